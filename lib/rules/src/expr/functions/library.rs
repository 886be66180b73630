//! The standard functions that the `cel` crate carries out. They take only single values, which cross over without loss.

use std::{
    rc::Rc,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env,
    common::ast::{CallExpr, Expr, IdedExpr},
};
use regex::Regex;

use super::{Call, time::to_finite_time};
use crate::expr::{
    fault::{Result, expected, fault, fault_with},
    value::Value,
};

/// What crossing over and back costs.
const CALL_COST: usize = 20;
/// What a part of a string takes on its way out of the library.
const PART_BYTES: usize = 128;
const ARGUMENT_NAMES: [&str; 3] = ["a", "b", "c"];

static LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut library = Env::stdlib();
    cel::extensions::strings(&mut library)
        .expect("the string extension adds to the standard library");
    Arc::new(library)
});

pub(super) fn call<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    call.budget.spend(CALL_COST)?;
    let mut context = Context::with_env(LIBRARY.clone());
    let mut args = Vec::new();
    for (name, argument) in ARGUMENT_NAMES.into_iter().zip(call.arguments) {
        context.add_variable_from_value(name, to_library(argument)?);
        args.push(IdedExpr { id: 0, expr: Expr::Ident(name.into()) });
    }
    let is_conversion = matches!(call.name, "bool" | "bytes" | "duration");
    let target = (!is_conversion).then(|| Box::new(args.remove(0)));
    let tree = IdedExpr {
        id: 0,
        expr: Expr::Call(CallExpr { func_name: call.name.into(), target, args }),
    };
    // The library's own messages quote values.
    context.resolve(&tree).map(from_library).map_err(|error| {
        let types: Vec<_> = call.arguments.iter().map(Value::described).collect();
        let is_wrong_type = matches!(error, cel::ExecutionError::NoSuchOverload(_));
        if is_wrong_type {
            fault(format!("does not take {}", types.join(" and ")))
        } else {
            fault_with("an argument is malformed or out of range", error)
        }
    })
}

/// The library ignores whatever follows the parts that it understands, and would take `2mo` for two minutes.
pub(super) fn duration<'a>(duration: &Call<'_, 'a>) -> Result<Value<'a>> {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(h|m|s|ms|us|ns))+)$")
            .expect("it is valid")
    });
    match &duration.arguments[0] {
        Value::Text(text) if !WHOLE.is_match(text) => {
            Err(fault_with("write it as 1h30m, with the units h, m, s, ms, us and ns", text))
        }
        _ => call(duration),
    }
}

/// The library compares at every position.
pub(super) fn search<'a>(search: &Call<'_, 'a>) -> Result<Value<'a>> {
    search.budget.spend(search.text(0)?.len().saturating_mul(search.text(1)?.len()) / 256)?;
    call(search)
}

/// Pays for the parts before they are made.
pub(super) fn split<'a>(split: &Call<'_, 'a>) -> Result<Value<'a>> {
    let parts = split.text(0)?.matches(split.text(1)?).count();
    split.budget.spend(parts * 8)?;
    let limit = split.arguments.get(2).and_then(|limit| limit.as_whole().ok()?.try_into().ok());
    split.budget.hold(parts.min(limit.unwrap_or(parts)) * PART_BYTES + split.text(0)?.len())?;
    call(split)
}

pub(super) fn time_part<'a>(part: &Call<'_, 'a>) -> Result<Value<'a>> {
    let mut arguments = part.arguments.to_vec();
    if let Value::Text(_) | Value::Time(_) = arguments[0] {
        arguments[0] = Value::Time(to_finite_time(&arguments[0])?);
    }
    call(&Call { arguments: &arguments, ..*part })
}

fn to_library(value: &Value<'_>) -> Result<cel::Value> {
    Ok(match value {
        Value::Bool(value) => cel::Value::Bool(*value),
        Value::Number(_) => cel::Value::Int(value.as_whole()?),
        Value::Text(text) => cel::Value::String(Arc::new(text.to_string())),
        Value::Bytes(bytes) => cel::Value::Bytes(Arc::new(bytes.to_vec())),
        Value::Time(time) => cel::Value::Timestamp(time.fixed_offset()),
        Value::Duration(duration) => cel::Value::Duration(*duration),
        _ => return Err(expected("a single value", value)),
    })
}

fn from_library<'a>(value: cel::Value) -> Value<'a> {
    match value {
        cel::Value::Bool(value) => Value::Bool(value),
        cel::Value::Int(int) => Value::int(int),
        cel::Value::String(text) => Value::text(Arc::unwrap_or_clone(text)),
        cel::Value::Bytes(bytes) => Value::Bytes(Arc::unwrap_or_clone(bytes).into()),
        cel::Value::Duration(duration) => Value::Duration(duration),
        cel::Value::List(items) => Value::List(Rc::new(
            Arc::unwrap_or_clone(items).into_iter().map(from_library).collect(),
        )),
        _ => Value::NULL,
    }
}
