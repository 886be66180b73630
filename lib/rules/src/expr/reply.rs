//! `replyExpression`: says what a receiver's reply means, as a whole or for each record.

use std::borrow::Cow;

use super::{
    Budget, Expression, LoopKind, Node, Operator, Result, Scope, Value, eval::header, fault,
};
use crate::{
    Input, RuleError, Written, did_you_mean,
    json::{self, Json},
};

const USAGE: &str = "it must give 'Delivered', 'BadRecord', 'Outage', 'Misconfiguration', 'Unauthorized' or null, or a list of them";

pub struct ReplyRule(Expression);

pub struct SeenReply<'a> {
    pub status: u16,
    /// With their names in lower case.
    pub headers: &'a [(&'a str, &'a [u8])],
    pub body: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Delivered,
    BadRecord,
    Outage,
    Misconfiguration,
    Unauthorized,
}

/// `None` leaves the status its usual meaning.
#[derive(Debug, PartialEq, Eq)]
pub enum Judgement {
    Whole(Option<Meaning>),
    Each {
        meanings: Vec<Option<Meaning>>,
        /// The JSON that each meaning was made from. Empty if all are delivered, or the list is no `map` of another.
        items: Vec<String>,
    },
}

impl Meaning {
    pub const ALL: [Self; 5] = [
        Self::Delivered,
        Self::BadRecord,
        Self::Outage,
        Self::Misconfiguration,
        Self::Unauthorized,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Delivered => "Delivered",
            Self::BadRecord => "BadRecord",
            Self::Outage => "Outage",
            Self::Misconfiguration => "Misconfiguration",
            Self::Unauthorized => "Unauthorized",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|meaning| meaning.name() == name)
    }

    fn of(value: &Value<'_>) -> Result<Option<Self>> {
        let named = || value.as_str().ok().and_then(Self::named).ok_or_else(|| fault(USAGE));
        (!value.is_null()).then(named).transpose()
    }
}

impl ReplyRule {
    pub(crate) fn compile(written: &Written, errors: &mut Vec<RuleError>) -> Option<Self> {
        let expression = Expression::compile_over(written, &["status", "headers", "body"], errors)?;
        written.check(check_results(&expression.node), errors)?;
        Some(Self(expression))
    }

    /// Whether it can give a list.
    pub fn may_judge_each(&self) -> bool {
        results(&self.0.node).into_iter().any(|it| !matches!(it, Node::Text(_) | Node::Null))
    }

    /// The error says why the expression failed, and never quotes the reply.
    pub fn judge(&self, reply: &SeenReply<'_>) -> std::result::Result<Judgement, String> {
        self.evaluate(reply).map_err(|fault| fault.reason)
    }

    fn evaluate(&self, reply: &SeenReply<'_>) -> Result<Judgement> {
        let text = String::from_utf8_lossy(reply.body);
        let text = text.trim_start_matches('\u{feff}');
        let (nothing, budget) = (Input::default(), Budget::for_record(text.len()));
        let scope = Scope::without_record(&nothing, &budget);
        let headers =
            (reply.headers.iter()).map(|(name, value)| Ok(((*name).into(), header(Some(value)))));
        let body = match json::check(text) {
            Ok(_) => Value::from_json(Json::new(text.as_bytes()), || None)?,
            Err(_) => Value::text(text),
        };
        let variables = [Value::int(reply.status), Value::map(headers, &budget)?, body];
        let result = scope.eval_over(&self.0.node, &variables, None)?;
        if !result.is_list() {
            return Meaning::of(&result).map(Judgement::Whole);
        }
        let meanings =
            result.items()?.map(|item| Meaning::of(&*item?)).collect::<Result<Vec<_>>>()?;
        let items = match meanings.iter().all(|it| *it == Some(Meaning::Delivered)) {
            true => None,
            false => judged_items(&self.0.node, &variables).ok(),
        };
        let items = items.filter(|items| items.len() == meanings.len()).unwrap_or_default();
        Ok(Judgement::Each { meanings, items })
    }
}

/// Follows the conditions that were taken to the list whose items the expression mapped.
fn judged_items(mut node: &Node, variables: &[Value<'_>]) -> Result<Vec<String>> {
    let length = variables.iter().map(|it| 16 * it.cost()).sum();
    let (nothing, budget) = (Input::default(), Budget::for_record(length));
    let (scope, mut is_mapped) = (Scope::without_record(&nothing, &budget), false);
    loop {
        node = match node {
            Node::Conditional(parts) => {
                &parts[if scope.eval_over(&parts[0], variables, None)?.as_bool()? { 1 } else { 2 }]
            }
            // One that also filters has other positions than its range.
            Node::Loop(parts)
                if parts.kind == LoopKind::Collect && matches!(parts.test, Node::Bool(true)) =>
            {
                is_mapped = true;
                &parts.range
            }
            _ if is_mapped => break,
            _ => return Ok(Vec::new()),
        };
    }
    let list = scope.eval_over(node, variables, None)?;
    let as_json = |item: Result<Cow<'_, Value<'_>>>| {
        let mut json = Vec::new();
        item?.write_json(&mut json, &budget)?;
        Ok(String::from_utf8_lossy(&json).into_owned())
    };
    list.items()?.map(as_json).collect()
}

/// The parts of an expression, one of which gives its result.
fn results(node: &Node) -> Vec<&Node> {
    match node {
        Node::Conditional(parts) => parts[1..].iter().flat_map(results).collect(),
        Node::OrValue(operands) => operands.iter().flat_map(results).collect(),
        Node::Index { from, .. } if let Node::Map(entries) = &**from => {
            entries.iter().flat_map(|(_, value)| results(value)).collect()
        }
        _ => vec![node],
    }
}

/// Refuses a result that is written out and is no meaning, which would otherwise show only with a rare reply.
fn check_results(node: &Node) -> std::result::Result<(), String> {
    results(node).into_iter().try_for_each(|result| match result {
        Node::Text(name) if Meaning::named(name).is_none() => {
            let hint = did_you_mean(name, Meaning::ALL.map(Meaning::name));
            Err(format!("can give '{name}', but {USAGE}{hint}"))
        }
        Node::List(items) => items.iter().try_for_each(check_results),
        Node::Loop(parts) if parts.kind == LoopKind::Collect => check_results(&parts.result),
        Node::Binary(Operator::Arithmetic(_), _) => Ok(()),
        Node::Bool(_) | Node::Number(_) | Node::Not(_) | Node::Logic { .. } => Err(USAGE.into()),
        Node::Binary(..) | Node::Loop(_) | Node::Map(_) => Err(USAGE.into()),
        _ => Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use super::{Meaning::*, *};
    use crate::testing::written;

    fn judge(text: &str, body: &str) -> std::result::Result<Judgement, String> {
        let mut errors = Vec::new();
        let rule = ReplyRule::compile(&written(text), &mut errors);
        let reply = SeenReply { status: 200, headers: &[("x-left", b"0")], body: body.as_bytes() };
        rule.ok_or_else(|| errors.remove(0).message)?.judge(&reply)
    }

    #[test]
    fn a_body_is_parsed_only_if_it_is_json() {
        for (text, body, expected) in [
            ("body.ok ? 'Delivered' : 'BadRecord'", "\u{feff}{\"ok\": false}\r\n", Some(BadRecord)),
            ("body == 'ok' ? 'Delivered' : null", "ok", Some(Delivered)),
            ("body == '' && status == 200 ? null : 'Outage'", "", None),
            ("{'0': 'Outage'}[headers['x-left']]", "{", Some(Outage)),
        ] {
            assert_eq!(judge(text, body), Ok(Judgement::Whole(expected)), "{text}");
        }
    }

    #[test]
    fn each_meaning_comes_with_the_item_that_it_was_made_from() {
        let body = r#"{"other": [1, 2], "result": [{"ok": true}, {"ok": false, "why": "long"}]}"#;
        let quoted = [r#"{"ok":true}"#, r#"{"ok":false,"why":"long"}"#];
        for (text, items) in [
            (
                "status != 200 ? null : body.result.map(r, r.ok ? 'Delivered' : 'BadRecord')",
                &quoted[..],
            ),
            ("body.result.map(r, r.ok).map(ok, ok ? 'Delivered' : 'BadRecord')", &quoted),
            ("['Delivered', 'BadRecord']", &[]),
        ] {
            let (meanings, items) = (
                vec![Some(Delivered), Some(BadRecord)],
                items.iter().map(|&it| it.into()).collect(),
            );
            assert_eq!(judge(text, body), Ok(Judgement::Each { meanings, items }), "{text}");
        }
    }

    #[test]
    fn what_is_no_meaning_is_refused_and_the_reply_is_not_quoted() {
        for (text, expected) in [
            ("body.ok ? 'Delivered' : 'Outtage'", "`Outage`"),
            ("body.map(r, 'ok')", "can give 'ok'"),
            ("status == 200", "it must give"),
            ("value.ok", "sees only `status`, `headers`, `body`"),
            ("body.word", "it must give"),
            ("[[body.?none]]", "it must give"),
            ("body.missing", "no field `missing`"),
        ] {
            let message = judge(text, r#"{"word": "hunter2"}"#).unwrap_err();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
