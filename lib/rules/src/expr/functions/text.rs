//! The string functions that filters lean on, and those whose result must be paid for before it is made.

use super::Call;
use crate::expr::{fault::Result, operators, value::Value};

pub(super) fn contains<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::Bool(match call.arguments {
        [list, item] if list.is_list() => operators::contains(list, item, call.budget)?,
        _ => call.text(0)?.contains(call.text(1)?),
    }))
}

pub(super) fn starts_with<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::Bool(call.text(0)?.starts_with(call.text(1)?)))
}

pub(super) fn ends_with<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::Bool(call.text(0)?.ends_with(call.text(1)?)))
}

pub(super) fn matches<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::Bool(call.pattern().is_match(call.text(0)?)))
}

/// The first group, or with no group the whole match. Null if nothing matches.
pub(super) fn regex_extract<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let found = call
        .pattern()
        .captures(call.text(0)?)
        .and_then(|groups| groups.get(usize::from(groups.len() > 1)));
    Ok(found.map_or(Value::NULL, |found| Value::text(found.as_str().to_owned())))
}

pub(super) fn regex_replace<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, replacement) = (call.text(0)?, call.text(2)?);
    let (mut out, mut copied) = (String::new(), 0);
    for groups in call.pattern().captures_iter(text) {
        let whole = groups.get_match();
        out.push_str(&text[copied..whole.start()]);
        copied = whole.end();
        call.budget.spend_bytes(replacement.len())?;
        let mut chars = replacement.chars().peekable();
        while let Some(next) = chars.next() {
            let is_group = |digit: &char| {
                matches!(next, '\\' | '$')
                    && digit.to_digit(10).is_some_and(|group| (group as usize) < groups.len())
            };
            match chars.next_if(is_group).and_then(|digit| digit.to_digit(10)) {
                Some(group) => {
                    let part = groups.get(group as usize).map_or("", |part| part.as_str());
                    call.budget.spend_bytes(part.len())?;
                    out.push_str(part);
                }
                None => out.push(
                    chars
                        .next_if(|escaped| next == '\\' && matches!(escaped, '\\' | '$'))
                        .unwrap_or(next),
                ),
            }
        }
    }
    Ok(Value::text(out + &text[copied..]))
}

pub(super) fn replace<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    call.budget.spend_bytes(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(Value::text(text.replace(old, new)))
}

pub(super) fn join<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let separator = call.optional_text(1)?.unwrap_or_default();
    let items = call.arguments[0].items()?;
    let parts = items.iter().map(|item| {
        call.budget.spend(item.cost() + separator.len() / 16).and_then(|()| item.to_text())
    });
    Ok(Value::text(parts.collect::<Result<Vec<_>>>()?.join(separator)))
}
