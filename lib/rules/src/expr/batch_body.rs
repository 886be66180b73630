//! `bodyExpression`: makes one request's body of its records' mapped values. It sees nothing else of them, so that no
//! masked field can come back.

use penstock_schema::Shape;

use super::{Budget, Expression, Node, Returns, Scope, Value, fault};
use crate::{BadRecord, Input, RuleError, Written, json::Json};

pub struct BatchBody {
    pub(crate) expression: Expression,
    wrapper: Option<(Vec<u8>, Vec<u8>)>,
}

impl BatchBody {
    pub(crate) fn compile(written: &Written, errors: &mut Vec<RuleError>) -> Option<Self> {
        let expression = Expression::compile_over(written, &["records"], errors)?;
        if !reads_records(&expression.node, 0, Use::Any) {
            written.refuse("does not use `records`, so none of them would be sent", errors);
        } else if !reads_records(&expression.node, 0, Use::Whole) {
            let message = "only counts `records` or picks from them, so the others would not be sent; for a request that \
                holds one record, leave out `batch` and wrap it with `replace` in the sink's `map`";
            written.refuse(message, errors);
        }
        let body = Self { expression, wrapper: None };
        let wrapper = only_wraps(&body.expression.node).then(|| body.find_wrapper()).flatten();
        Some(Self { wrapper, ..body })
    }

    /// The text before the first record and after the last, if the body holds the list of records once and as it is.
    /// Their bytes can then be copied, with no evaluation.
    pub fn wrapper(&self) -> Option<(&[u8], &[u8])> {
        self.wrapper.as_ref().map(|(before, after)| (&before[..], &after[..]))
    }

    /// The records go where the bodies for no record and for one begin to differ.
    fn find_wrapper(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let (mut empty, one) = (self.write(&[]).ok()?, self.write(&[(b"0", None)]).ok()?);
        let after = empty.split_off(empty.iter().zip(&one).position(|(a, b)| a != b)?);
        Some((empty, after))
    }

    /// Each record is its JSON, with its shape if it has a schema.
    pub fn write(&self, records: &[(&[u8], Option<&Shape>)]) -> Result<Vec<u8>, BadRecord> {
        let length = records.iter().map(|(json, _)| json.len()).sum();
        let (nothing, budget) = (Input::default(), Budget::for_record(length));
        let scope = Scope::without_record(&nothing, &budget);
        let values =
            records.iter().map(|(json, shape)| Value::from_json(Json::new(json), || *shape));
        let mut out = Vec::with_capacity(length + records.len());
        let written = Value::list(values, &budget)
            .and_then(|records| scope.eval_over(&self.expression.node, &[records], None))
            .and_then(|body| match body.is_null() {
                true => Err(fault("the body cannot be null")),
                false => body.write_json(&mut out, &budget),
            });
        self.expression.blame(written).map(|()| out)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Any,
    /// Neither `records[0]` nor `size(records)`.
    Whole,
}

/// `loops` is how many loops' variables are nearer than `records`.
fn reads_records(node: &Node, loops: usize, wanted: Use) -> bool {
    let is_part = match node {
        Node::Index { from, .. } => matches!(**from, Node::Local(_)),
        Node::Call { function, .. } => function.returns == Returns::Int,
        _ => false,
    };
    match node {
        _ if is_part && wanted == Use::Whole => false,
        Node::Local(depth) => *depth == loops,
        Node::Loop(parts) => {
            reads_records(&parts.range, loops, wanted)
                || [&parts.test, &parts.result]
                    .iter()
                    .any(|it| reads_records(it, loops + 1, wanted))
        }
        _ => node.children().into_iter().any(|child| reads_records(child, loops, wanted)),
    }
}

fn only_wraps(node: &Node) -> bool {
    match node {
        Node::Local(_) => true,
        Node::List(_) | Node::Map(_) => {
            let mut holders =
                node.children().into_iter().filter(|it| reads_records(it, 0, Use::Any));
            holders.next().is_some_and(only_wraps) && holders.next().is_none()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::testing::{order_shape, random_json, written};

    fn compile(text: &str) -> Result<BatchBody, String> {
        let mut errors = Vec::new();
        let body = BatchBody::compile(&written(text), &mut errors);
        errors.pop().map_or_else(|| Ok(body.unwrap()), |error| Err(error.message))
    }

    #[test]
    fn a_wrapper_gives_what_its_expression_gives() {
        let rng = &mut Rng::with_seed(1);
        for text in [
            "records",
            "{'allOrNone': false, 'records': records}",
            "{'a': '[]', 'b': [[], {'c': records}, [0]], 'd': [1, 2].map(n, n * 2)}",
        ] {
            let body = compile(text).unwrap();
            let (before, after) = body.wrapper().unwrap();
            for count in 1..50 {
                let texts: Vec<_> = (0..count).map(|_| random_json(rng, 2).to_string()).collect();
                let records: Vec<_> = texts.iter().map(|it| (it.as_bytes(), None)).collect();
                let copied = [before, texts.join(",").as_bytes(), after].concat();
                assert_eq!(body.write(&records).unwrap(), copied, "{text}");
            }
        }
    }

    #[test]
    fn anything_else_is_evaluated_for_each_batch() {
        let shape = order_shape();
        let records = [(&br#"{"country":"ES"}"#[..], Some(&*shape))];
        for (text, expected) in [
            ("{'n': size(records), 'r': records}", r#"{"n":1,"r":[{"country":"ES"}]}"#),
            ("[records[0].country, records]", r#"["ES",[{"country":"ES"}]]"#),
            ("records.map(r, [r.country, r.customer.id])", r#"[["ES",null]]"#),
        ] {
            let body = compile(text).unwrap();
            assert!(body.wrapper().is_none());
            assert_eq!(body.write(&records).unwrap(), expected.as_bytes());
        }
        let bad = compile("records.map(r, r.nope)").unwrap().write(&records).unwrap_err();
        assert!(bad.message.contains("no field `nope`"), "{}", bad.message);
    }

    #[test]
    fn it_sees_the_records_and_nothing_else() {
        for (text, expected) in [
            ("[records, value]", "sees only `records`"),
            ("records.map(r, key)", "sees only `records`"),
            ("{'event': records[0], 'of': size(records)}", "the others would not be sent"),
            ("[1].map(n, n)", "does not use `records`"),
            ("records.map(r, hmac(r, 'k'))", "use it in the sink's `map`"),
        ] {
            let message = compile(text).err().unwrap();
            assert!(message.contains(expected), "{message}");
        }
    }
}
