//! Conversions and encodings.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use bigdecimal::{BigDecimal, RoundingMode};

use super::{Call, time::to_finite_time};
use crate::{
    expr::{
        budget::Budget,
        fault::{Result, expected, fault, fault_with},
        node::Node,
        number::{MAX_DIGITS, Number, parse_decimal},
        value::{Value, not_unicode},
    },
    json::{self, Json},
};

pub(super) fn size<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let size = match &call.arguments[0] {
        Value::Text(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        list if list.is_list() => list.item_count(),
        map if map.is_map() => map.entries(call.budget)?.len(),
        other => return Err(expected("a string, a list or a map", other)),
    };
    Ok(Value::int(size as i64))
}

pub(super) fn type_name<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::text(match &call.arguments[0] {
        Value::Null(_) => "null_type",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.whole().is_some() => "int",
        Value::Number(_) => "double",
        Value::Text(_) => "string",
        Value::Bytes(_) => "bytes",
        Value::Time(_) => "timestamp",
        Value::Duration(_) => "duration",
        list if list.is_list() => "list",
        _ => "map",
    }))
}

pub(super) fn string<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    match &call.arguments[0] {
        Value::Bytes(bytes) => String::from_utf8(bytes.to_vec())
            .map(Value::text)
            .map_err(|_| fault("the bytes are not UTF-8")),
        value => value.to_text().map(Value::Text),
    }
}

fn to_decimal(value: &Value<'_>) -> Result<BigDecimal> {
    match value {
        // The decimal parser alone would take `1_000` and `.-5`.
        Value::Text(text) => parse_decimal(text)
            .filter(|_| text.parse::<f64>().is_ok())
            .ok_or_else(|| fault_with("the string is not a number", text)),
        _ => value.as_number()?.decimal(),
    }
}

pub(super) fn int<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let whole = match &call.arguments[0] {
        Value::Number(Number::Int(int)) => Some(*int),
        time @ Value::Time(_) => Some(to_finite_time(time)?.timestamp()),
        value => Number::from_decimal(&to_decimal(value)?.with_scale_round(0, RoundingMode::Down))
            .whole(),
    };
    whole.map(Value::int).ok_or_else(|| fault("the number needs more than 64 bits"))
}

pub(super) fn double<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::Number(Number::from_decimal(&to_decimal(&call.arguments[0])?)))
}

/// The precision and scale of a call of `decimal`. They are literals, so that its column's type is known beforehand.
pub(in crate::expr) fn decimal_type(arguments: &[Node]) -> Option<(u32, u32)> {
    let [_, Node::Number(Number::Int(precision)), Node::Number(Number::Int(scale))] = *arguments
    else {
        return None;
    };
    let is_valid = (1..=MAX_DIGITS as i64).contains(&precision) && (0..=precision).contains(&scale);
    is_valid.then_some((precision as u32, scale as u32))
}

/// As SQL's cast: it rounds half away from zero, and fails if too many digits are left before the point.
pub(super) fn decimal<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (precision, scale) = (call.arguments[1].as_whole()?, call.arguments[2].as_whole()?);
    let rounded = to_decimal(&call.arguments[0])?.with_scale_round(scale, RoundingMode::HalfUp);
    if rounded.digits() > precision.unsigned_abs() {
        let reason =
            format!("the number has more than {} digits before the point", precision - scale);
        return Err(fault_with(reason, rounded));
    }
    Ok(Value::Number(Number::from_json(rounded.to_plain_string())))
}

pub(super) fn to_json<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mut json = Vec::new();
    call.arguments[0].write_json(&mut json, call.budget)?;
    String::from_utf8(json).map(Value::text).map_err(|_| fault("the record is not UTF-8"))
}

pub(super) fn from_json<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let text = call.text(0)?;
    json::check(text).map_err(|error| fault_with("the string is not JSON", error))?;
    owned(&Value::from_json(Json::new(text.as_bytes()), || None)?, call.budget)
}

/// A copy of parsed JSON that outlives its text.
fn owned<'a>(value: &Value<'_>, budget: &Budget) -> Result<Value<'a>> {
    budget.spend(value.cost() + 2)?;
    let copy = match value {
        Value::Bool(value) => Value::Bool(*value),
        Value::Number(number) => Value::Number(Number::from_json(number.digits().into_owned())),
        Value::Text(text) => Value::text(text.to_string()),
        list if list.is_list() => {
            Value::list(list.items()?.map(|item| owned(&*item?, budget)), budget)?
        }
        Value::Json(object, _) => {
            let entries = object.members().map(|member| {
                let name = member.text().ok_or_else(not_unicode)?.into_owned();
                Ok((name.into(), owned(&Value::from_json(member.value, || None)?, budget)?))
            });
            Value::map(entries, budget)?
        }
        _ => Value::NULL,
    };
    budget.hold(copy.owned_bytes())?;
    Ok(copy)
}

pub(super) fn bytes_of<'v>(value: &'v Value<'_>) -> Result<Cow<'v, [u8]>> {
    Ok(match value {
        Value::Bytes(bytes) => (**bytes).into(),
        Value::Text(text) => text.as_bytes().into(),
        _ => value.to_text()?.into_owned().into_bytes().into(),
    })
}

pub(super) fn base64_encode<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let bytes = bytes_of(&call.arguments[0])?;
    call.budget.hold(bytes.len() / 3 * 4)?;
    Ok(Value::text(BASE64_STANDARD.encode(bytes)))
}

pub(super) fn base64_decode<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    BASE64_STANDARD
        .decode(call.text(0)?)
        .map(|bytes| Value::Bytes(bytes.into()))
        .map_err(|_| fault("the string is not base64"))
}
