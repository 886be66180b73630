//! Evaluates an expression on one record.

use std::borrow::Cow;

use chrono::DateTime;
use penstock_schema::shape::{Kind, Shape};
use smallvec::SmallVec;

use super::{
    budget::Budget,
    change::check_available,
    fault::{Result, fault},
    functions::{Call, HmacKeys},
    node::{Loop, LoopKind, Node, SCHEMA_FIELDS, Variable},
    number::Number,
    operators::{self, Operator},
    value::Value,
};
use crate::{Input, json::Json};

/// Some JSON, with its shape if it has a schema.
pub(crate) type Shaped<'a> = (Json<'a>, Option<&'a Shape>);

/// What the variables stand for.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub input: &'a Input<'a>,
    /// The value as decoded or, in a map step, as the steps before have left it. `None` is a tombstone.
    pub value: Option<Shaped<'a>>,
    pub holder: Option<Shaped<'a>>,
    pub hidden: Hidden,
    pub budget: &'a Budget,
    /// `None` where there is no record, and so no result that is sent.
    pub hmac_keys: Option<&'a HmacKeys>,
}

/// A part of the record that an expression is run without. Reading `Value` or `Before` fails, which shows whether a
/// condition depends on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hidden {
    Nothing,
    /// The row, and the schema if the record is a bare tombstone.
    Value,
    /// `change.before`.
    Before,
    /// The row of a delete, for which one of nulls stands in.
    Row,
}

/// The variables of the enclosing loops, innermost first.
pub(super) struct Locals<'l, 'a>(&'l Value<'a>, Option<&'l Locals<'l, 'a>>);

pub(super) fn evaluate_constant(node: &Node) -> Result<()> {
    Scope::without_record(&Input::default(), &Budget::for_record(0)).eval(node, None).map(drop)
}

impl<'a> Scope<'a> {
    #[inline]
    pub(super) fn has_placeholders(&self) -> bool {
        self.input.event.is_some_and(|event| event.has_placeholders)
    }

    #[inline]
    pub(super) fn without_record(nothing: &'a Input<'a>, budget: &'a Budget) -> Self {
        Self {
            input: nothing,
            value: None,
            holder: None,
            hidden: Hidden::Nothing,
            budget,
            hmac_keys: None,
        }
    }

    /// With `values` as further locals, the first one outermost.
    pub(super) fn eval_over(
        &self,
        node: &'a Node,
        values: &[Value<'a>],
        outer: Option<&Locals<'_, 'a>>,
    ) -> Result<Value<'a>> {
        match values {
            [] => self.eval(node, outer),
            [first, rest @ ..] => self.eval_over(node, rest, Some(&Locals(first, outer))),
        }
    }

    pub(super) fn eval(
        &self,
        node: &'a Node,
        locals: Option<&Locals<'_, 'a>>,
    ) -> Result<Value<'a>> {
        if self.has_placeholders() {
            self.eval_available(node, locals, true)
        } else {
            self.eval_any(node, locals)
        }
    }

    /// For a value of which only a part is read, so that its other parts may be placeholders.
    #[inline]
    fn eval_holder(&self, node: &'a Node, locals: Option<&Locals<'_, 'a>>) -> Result<Value<'a>> {
        if self.has_placeholders() {
            self.eval_available(node, locals, false)
        } else {
            self.eval_any(node, locals)
        }
    }

    #[cold]
    fn eval_available(
        &self,
        node: &'a Node,
        locals: Option<&Locals<'_, 'a>>,
        whole: bool,
    ) -> Result<Value<'a>> {
        let value = self.eval_any(node, locals)?;
        check_available(node, &value, whole).map(|()| value)
    }

    /// Its result may be a placeholder, or hold one.
    fn eval_any(&self, node: &'a Node, locals: Option<&Locals<'_, 'a>>) -> Result<Value<'a>> {
        let eval = |node| self.eval(node, locals);
        let (holder, any) =
            (|node| self.eval_holder(node, locals), |node| self.eval_any(node, locals));
        let held = self.budget.held();
        let value = match node {
            Node::Null => Value::NULL,
            Node::Bool(value) => Value::Bool(*value),
            Node::Number(Number::Int(int)) => Value::int(*int),
            Node::Number(Number::Digits(digits) | Number::Quoted(digits)) => {
                Value::Number(Number::Digits((**digits).into()))
            }
            Node::Text(text) => Value::text(text),
            Node::Bytes(bytes) => Value::Bytes(bytes.into()),
            Node::Variable(variable) => self.variable(*variable)?,
            Node::Local(depth) => std::iter::successors(locals, |locals| locals.1)
                .nth(*depth)
                .map_or(Value::NULL, |local| local.0.clone()),
            Node::List(items) => Value::list(items.iter().map(eval), self.budget)?,
            Node::Map(entries) => {
                let entries =
                    entries.iter().map(|(key, value)| Ok((eval(key)?.to_text()?, eval(value)?)));
                Value::map(entries, self.budget)?
            }
            Node::Select { from, name, .. }
                if matches!(**from, Node::Variable(Variable::Change)) =>
            {
                self.change_field(name)?
            }
            Node::Select { from, name, lenient } => {
                operators::select(&holder(from)?, name, *lenient)?
            }
            Node::Index { from, index, lenient } => {
                operators::index(&holder(from)?, &eval(index)?, *lenient)?
            }
            Node::Not(operand) => Value::Bool(!eval(operand)?.as_bool()?),
            Node::Logic { settled_by, operands } => {
                self.settle(*settled_by, operands.iter().map(eval))?
            }
            Node::Binary(operator, operands) => match (operator, &**operands) {
                // The usual `x in [...]` need not build its list.
                (Operator::In, [wanted, Node::List(items)]) => {
                    let wanted = eval(wanted)?;
                    Value::Bool(operators::any(items, |item| {
                        operators::equal(&wanted, &eval(item)?, self.budget)
                    })?)
                }
                // A value that did not change is not null, and its column is there.
                (Operator::Equal | Operator::NotEqual, [left, Node::Null]) => {
                    operator.apply(&any(left)?, &Value::NULL, self.budget)?
                }
                (Operator::In, [name @ Node::Text(_), row @ Node::Variable(_)]) => {
                    operator.apply(&eval(name)?, &holder(row)?, self.budget)?
                }
                (_, [left, right]) => operator.apply(&eval(left)?, &eval(right)?, self.budget)?,
            },
            Node::Conditional(parts) => {
                any(&parts[if eval(&parts[0])?.as_bool()? { 1 } else { 2 }])?
            }
            Node::OrValue(operands) => match any(&operands[0])? {
                Value::Null(_) => any(&operands[1])?,
                value => value,
            },
            Node::Loop(parts) => self.run_loop(parts, locals)?,
            Node::Call { function, arguments, pattern } => {
                let arguments = arguments.iter().map(eval).collect::<Result<SmallVec<[_; 3]>>>()?;
                function.call(&Call {
                    name: function.name(),
                    arguments: &arguments,
                    pattern: pattern.as_deref(),
                    budget: self.budget,
                    hmac_keys: self.hmac_keys,
                })?
            }
        };
        self.budget.spend(value.cost())?;
        // A list or a map may hold what was made on the way to it. Any other value holds only its own bytes.
        if !matches!(value, Value::List(_) | Value::Map(_)) {
            self.budget.release_to(held);
            self.budget.hold(value.owned_bytes())?;
        }
        Ok(value)
    }

    /// CEL's logic: an operand that settles the answer outweighs another's failure, whichever comes first.
    fn settle(
        &self,
        settled_by: bool,
        operands: impl Iterator<Item = Result<Value<'a>>>,
    ) -> Result<Value<'a>> {
        let (held, mut failure) = (self.budget.held(), None);
        for operand in operands {
            match operand.and_then(|value| value.as_bool()) {
                Ok(value) if value == settled_by => return Ok(Value::Bool(settled_by)),
                Ok(_) => {}
                Err(fault) => {
                    self.budget.spend(1)?;
                    self.budget.release_to(held);
                    failure.get_or_insert(fault);
                }
            }
        }
        failure.map_or(Ok(Value::Bool(!settled_by)), Err)
    }

    fn run_loop(&self, parts: &'a Loop, locals: Option<&Locals<'_, 'a>>) -> Result<Value<'a>> {
        let range = match self.eval(&parts.range, locals)? {
            // Null in is null out, as for functions.
            Value::Null(_) if parts.kind == LoopKind::Collect => return Ok(Value::NULL),
            map if map.is_map() => {
                let entries = map.entries(self.budget)?;
                Value::list(entries.keys().map(|name| Ok(Value::Text(name.clone()))), self.budget)?
            }
            list => list,
        };
        let items = range.items()?.map(|item| self.budget.spend(1).and(item));
        let on = |node, item: &Value<'a>| self.eval(node, Some(&Locals(item, locals)));
        match parts.kind {
            LoopKind::All | LoopKind::Exists => self
                .settle(parts.kind == LoopKind::Exists, items.map(|item| on(&parts.test, &*item?))),
            LoopKind::ExistsOne => {
                let passed = items.map(|item| on(&parts.test, &*item?)?.as_bool().map(usize::from));
                Ok(Value::Bool(passed.sum::<Result<usize>>()? == 1))
            }
            LoopKind::Collect => {
                let results = items.map(|item| {
                    let item = item?;
                    on(&parts.test, &item)?.as_bool()?.then(|| on(&parts.result, &item)).transpose()
                });
                Value::list(results.filter_map(Result::transpose), self.budget)
            }
        }
    }

    fn variable(&self, variable: Variable) -> Result<Value<'a>> {
        let input = self.input;
        let from_json = |json: Option<Shaped<'a>>| {
            json.map_or(Ok(Value::NULL), |(json, shape)| Value::from_json(json, || shape))
        };
        let is_bare_tombstone = || input.value.is_none() && input.event.is_none();
        Ok(match variable {
            Variable::Value | Variable::Schema
                if self.hidden == Hidden::Value
                    && (variable == Variable::Value || is_bare_tombstone()) =>
            {
                return Err(fault("it is hidden"));
            }
            Variable::Change => self.change()?,
            Variable::Value => from_json(self.value)?,
            Variable::Holder => from_json(self.holder)?,
            Variable::Key => from_json(
                input.key.map(|key| (Json::new(key), input.key_shape.map(|shape| &**shape))),
            )?,
            Variable::Headers => Value::map(
                input.headers.iter().map(|(name, value)| Ok(((*name).into(), header(*value)))),
                self.budget,
            )?,
            Variable::Topic => Value::text(input.topic),
            Variable::Partition => Value::int(input.partition),
            Variable::Offset => Value::int(input.offset),
            Variable::Timestamp => match input.timestamp {
                Some(millis) => Value::Time(
                    DateTime::from_timestamp_millis(millis)
                        .ok_or_else(|| fault("the record's timestamp is out of range"))?,
                ),
                None => Value::NULL,
            },
            Variable::Schema => Value::map(schema_entries(input).map(Ok), self.budget)?,
        })
    }
}

pub(super) fn header(value: Option<&[u8]>) -> Value<'_> {
    value.map_or(Value::NULL, |bytes| {
        str::from_utf8(bytes).map_or(Value::Bytes(bytes.into()), Value::text)
    })
}

fn schema_entries<'a>(
    input: &Input<'a>,
) -> impl Iterator<Item = (Cow<'a, str>, Value<'a>)> + use<'a> {
    let facts = input.schema;
    let name = input.shape.and_then(|shape| {
        if let Kind::Record(record) = &shape.resolved().kind {
            record.name.as_deref()
        } else {
            None
        }
    });
    let values = [
        Some(Value::text(facts.format)),
        facts.id.map(Value::int),
        name.map(Value::text),
        facts.subject.map(Value::text),
        facts.version.map(Value::int),
    ];
    SCHEMA_FIELDS
        .into_iter()
        .zip(values)
        .map(|(field, value)| (field.into(), value.unwrap_or(Value::NULL)))
}
