//! CEL's operators, over [`Value`]s.

use std::cmp::Ordering;

use chrono::{DateTime, TimeDelta, Utc};
use penstock_schema::debezium::Infinity;

use super::{
    budget::Budget,
    fault::{Fault, Result, expected, fault, fault_with},
    functions::time::{infinity, instant, to_finite_time, to_time},
    number::{Arithmetic, Number},
    value::Value,
};

/// What arithmetic on decimals costs beyond an int's.
const DECIMAL_COST: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Arithmetic(Arithmetic),
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

impl Operator {
    pub fn apply<'a>(
        self,
        left: &Value<'a>,
        right: &Value<'a>,
        budget: &Budget,
    ) -> Result<Value<'a>> {
        Ok(Value::Bool(match self {
            Self::Arithmetic(operation) => return arithmetic(operation, left, right, budget),
            Self::Equal => equal(left, right, budget)?,
            Self::NotEqual => !equal(left, right, budget)?,
            Self::Less => compare(left, right)?.is_lt(),
            Self::LessOrEqual => compare(left, right)?.is_le(),
            Self::Greater => compare(left, right)?.is_gt(),
            Self::GreaterOrEqual => compare(left, right)?.is_ge(),
            Self::In => contains(right, left, budget)?,
        }))
    }
}

fn mismatch(verb: &str, left: &Value<'_>, right: &Value<'_>) -> Box<Fault> {
    fault(format!("cannot {verb} {} and {}", left.described(), right.described()))
}

/// A time in a record is a string, so a string that meets a timestamp is read as one.
fn are_times(left: &Value<'_>, right: &Value<'_>) -> bool {
    matches!(
        (left, right),
        (Value::Time(_), Value::Time(_) | Value::Text(_)) | (Value::Text(_), Value::Time(_))
    )
}

fn instants(left: &str, right: &str) -> Option<(DateTime<Utc>, DateTime<Utc>)> {
    Some((instant(left)?, instant(right)?))
}

pub(super) fn compare<'a>(left: &Value<'a>, right: &Value<'a>) -> Result<Ordering> {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => a.compare(b),
        (Value::Text(a), Value::Text(b))
            if Infinity::of_text(a).or_else(|| Infinity::of_text(b)).is_some()
                && let (Ok(a), Ok(b)) = (to_time(left), to_time(right)) =>
        {
            Ok(a.cmp(&b))
        }
        // Each format writes one instant in its own way: with other fraction digits, or another offset.
        (Value::Text(a), Value::Text(b)) => {
            Ok(instants(a, b).map_or_else(|| a.cmp(b), |(a, b)| a.cmp(&b)))
        }
        (Value::Bool(a), Value::Bool(b)) => Ok(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Ok(a.cmp(b)),
        (Value::Duration(a), Value::Duration(b)) => Ok(a.cmp(b)),
        _ if are_times(left, right) => Ok(to_time(left)?.cmp(&to_time(right)?)),
        _ => Err(mismatch("compare", left, right)),
    }
}

/// Values of different types are unequal, as in CEL. A quoted number also equals the string that it is printed as.
pub(super) fn equal<'a>(left: &Value<'a>, right: &Value<'a>, budget: &Budget) -> Result<bool> {
    budget.spend(left.cost() + right.cost())?;
    if let (Value::Number(Number::Quoted(digits)), Value::Text(text))
    | (Value::Text(text), Value::Number(Number::Quoted(digits))) = (left, right)
    {
        Ok(digits == text)
    } else if left.described() != right.described() && !are_times(left, right) {
        Ok(false)
    } else if left.is_null() {
        Ok(true)
    } else if left.is_list() {
        let pairs = left.items()?.zip(right.items()?);
        Ok(left.item_count() == right.item_count()
            && !any(pairs, |(a, b)| Ok(!equal(&*a?, &*b?, budget)?))?)
    } else if left.is_map() {
        budget.releasing(|| {
            let (ours, theirs) = (left.entries(budget)?, right.entries(budget)?);
            let differs = |(name, a): (_, &Value<'a>)| {
                theirs.get(name).map_or(Ok(true), |b| Ok(!equal(a, b, budget)?))
            };
            Ok(ours.len() == theirs.len() && !any(ours.iter(), differs)?)
        })
    } else {
        compare(left, right).map(Ordering::is_eq)
    }
}

pub(super) fn any<T>(
    items: impl IntoIterator<Item = T>,
    mut holds: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    for item in items {
        if holds(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn contains<'a>(
    container: &Value<'a>,
    wanted: &Value<'a>,
    budget: &Budget,
) -> Result<bool> {
    match container {
        _ if container.is_list() => any(container.items()?, |item| equal(&*item?, wanted, budget)),
        _ if container.is_map() && wanted.is_null() => Ok(false),
        Value::Json(object, _) => Ok(object.get(&wanted.to_text()?).is_some()),
        Value::Map(entries) => Ok(entries.contains_key(&*wanted.to_text()?)),
        _ => Err(expected("a list or a map", container)),
    }
}

fn arithmetic<'a>(
    operation: Arithmetic,
    left: &Value<'a>,
    right: &Value<'a>,
    budget: &Budget,
) -> Result<Value<'a>> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    let in_range = |value: Option<Value<'a>>| value.ok_or_else(|| fault("a time is out of range"));
    match (left, operation, right) {
        (Value::Number(a), _, Value::Number(b)) => {
            budget.spend(if left.cost() + right.cost() > 2 || operation == Divide {
                DECIMAL_COST
            } else {
                0
            })?;
            a.apply(operation, b).map(Value::Number)
        }
        (Value::Text(a), Add, Value::Text(b)) => {
            budget.hold(a.len() + b.len())?;
            Ok(Value::text([&**a, b].concat()))
        }
        (Value::Bytes(a), Add, Value::Bytes(b)) => {
            budget.hold(a.len() + b.len())?;
            Ok(Value::Bytes([&**a, b].concat().into()))
        }
        (_, Add, _) if left.is_list() && right.is_list() => {
            let copies = left.items()?.chain(right.items()?).map(|item| {
                let item = item?;
                budget.spend(item.owned_bytes() / 16)?;
                budget.hold(item.owned_bytes()).map(|()| item.into_owned())
            });
            Value::list(copies, budget)
        }
        (Value::Duration(a), Add, Value::Duration(b)) => {
            in_range(a.checked_add(b).map(Value::Duration))
        }
        (Value::Duration(a), Subtract, Value::Duration(b)) => {
            in_range(a.checked_sub(b).map(Value::Duration))
        }
        (time @ (Value::Time(_) | Value::Text(_)), Add, Value::Duration(by))
        | (Value::Duration(by), Add, time @ (Value::Time(_) | Value::Text(_))) => {
            in_range(moved(to_time(time)?, *by))
        }
        (Value::Time(_) | Value::Text(_), Subtract, Value::Duration(by)) => {
            in_range(moved(to_time(left)?, -*by))
        }
        (Value::Time(_) | Value::Text(_), Subtract, Value::Time(_) | Value::Text(_)) => {
            Ok(Value::Duration(to_finite_time(left)? - to_finite_time(right)?))
        }
        (_, Add, _) => Err(mismatch("add", left, right)),
        (_, Subtract, _) => Err(mismatch("subtract", left, right)),
        (_, Multiply, _) => Err(mismatch("multiply", left, right)),
        (_, Divide | Remainder, _) => Err(mismatch("divide", left, right)),
    }
}

/// An infinite time stays where it is.
fn moved<'a>(time: DateTime<Utc>, by: TimeDelta) -> Option<Value<'a>> {
    infinity(time).map_or(time.checked_add_signed(by), |_| Some(time)).map(Value::Time)
}

/// `container.name`. If it is `lenient`, what is missing is null.
pub(super) fn select<'a>(container: &Value<'a>, name: &str, lenient: bool) -> Result<Value<'a>> {
    let unreadable = || fault(format!("cannot read `{name}` of {}", container.described()));
    if !container.is_map() && !container.is_null() {
        return Err(unreadable());
    }
    match container.member(name)? {
        Some(member) => Ok(member),
        None if lenient => Ok(Value::NULL),
        None if container.is_null() => Err(unreadable()),
        None => Err(fault(format!(
            "there is no field `{name}`; if it may be absent, test it with has() or write `.?{name}`"
        ))),
    }
}

/// `container[index]`, where the index may come from the record and so stays out of the reason.
pub(super) fn index<'a>(
    container: &Value<'a>,
    index: &Value<'a>,
    lenient: bool,
) -> Result<Value<'a>> {
    let found = match container {
        _ if lenient && (container.is_null() || index.is_null()) => None,
        _ if container.is_list() => {
            usize::try_from(index.as_whole()?).map_or(Ok(None), |index| container.item(index))?
        }
        _ => container.member(&index.to_text()?)?,
    };
    match found {
        Some(value) => Ok(value),
        None if lenient => Ok(Value::NULL),
        None => Err(fault_with(
            format!("there is nothing at that index of {}", container.described()),
            index.to_text()?,
        )),
    }
}
