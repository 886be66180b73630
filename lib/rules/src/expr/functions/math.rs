//! Functions on numbers, exact like the operators.

use std::{borrow::Cow, cmp::Ordering};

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
    call.arguments[0].items()?.try_fold(Value::int(0), |total, item| {
        call.budget.spend(total.cost())?;
        Operator::Arithmetic(Arithmetic::Add).apply(&total, &*item?, call.budget)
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
    let list = match call.arguments {
        [list] => list.clone(),
        both => Value::list(both.iter().cloned().map(Ok), call.budget)?,
    };
    let mut best: Option<Cow<'_, Value<'a>>> = None;
    for item in list.items()? {
        let item = item?;
        call.budget.spend(item.cost())?;
        let order = compare(&item, best.as_ref().unwrap_or(&item))?;
        if best.is_none() || order == wanted {
            best = Some(item);
        }
    }
    Ok(best.map_or(Value::NULL, Cow::into_owned))
}
