//! Functions on numbers, exact like the operators.

use std::cmp::Ordering;

use bigdecimal::RoundingMode;

use super::Call;
use crate::expr::{
    fault::{Result, fault},
    number::{Arithmetic, Number},
    operators::{Operator, compare},
    value::Value,
};

const MAX_ROUNDING_DIGITS: u64 = 100;

pub(super) fn sum<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    call.arguments[0].items()?.iter().try_fold(Value::int(0), |total, item| {
        call.budget.spend(total.cost())?;
        Operator::Arithmetic(Arithmetic::Add).apply(&total, item, call.budget)
    })
}

pub(super) fn abs<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::Number(Number::from_decimal(&call.arguments[0].as_number()?.decimal()?.abs())))
}

pub(super) fn ceil<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    rounded(call, RoundingMode::Ceiling)
}

pub(super) fn floor<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    rounded(call, RoundingMode::Floor)
}

pub(super) fn round<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    rounded(call, RoundingMode::HalfUp)
}

fn rounded<'a>(call: &Call<'_, 'a>, mode: RoundingMode) -> Result<Value<'a>> {
    let digits = call.arguments.get(1).map_or(Ok(0), Value::as_whole)?;
    if digits.unsigned_abs() > MAX_ROUNDING_DIGITS {
        return Err(fault(format!("rounds to at most {MAX_ROUNDING_DIGITS} digits")));
    }
    Ok(Value::Number(Number::from_decimal(
        &call.arguments[0].as_number()?.decimal()?.with_scale_round(digits, mode),
    )))
}

pub(super) fn greatest<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    extreme(call, Ordering::Greater)
}

pub(super) fn least<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    extreme(call, Ordering::Less)
}

/// Of two values, or of one list. Null for an empty list.
fn extreme<'a>(call: &Call<'_, 'a>, wanted: Ordering) -> Result<Value<'a>> {
    let items = if let [list] = call.arguments { list.items()? } else { call.arguments.into() };
    let Some(first) = items.first() else { return Ok(Value::NULL) };
    let best = items.iter().try_fold(first, |best, item| {
        call.budget.spend(item.cost())?;
        compare(item, best).map(|order| if order == wanted { item } else { best })
    });
    best.cloned()
}
