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
    Ok(Value::Bool(call.pattern().regex.is_match(call.text(0)?)))
}

/// The first group, or with no group the whole match. Null if nothing matches.
pub(super) fn regex_extract<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, regex) = (call.text(0)?, &call.pattern().regex);
    let mut groups = regex.create_captures();
    regex.captures(text, &mut groups);
    let found = groups.get_group(usize::from(groups.group_len() > 1));
    Ok(found.map_or(Value::NULL, |found| Value::text(text[found.range()].to_owned())))
}

pub(super) fn regex_replace<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, pattern, replacement) = (call.text(0)?, call.pattern(), call.text(2)?);
    let (mut out, mut copied) = (String::new(), 0);
    let mut groups = replacement.contains(['\\', '$']).then(|| pattern.regex.create_captures());
    let pay = |bytes| call.budget.spend_bytes(bytes).and_then(|()| call.budget.hold(bytes));
    pattern.for_each_match(text, call.budget, |whole| {
        out.push_str(&text[copied..whole.start]);
        copied = whole.end;
        pay(replacement.len())?;
        let Some(groups) = &mut groups else {
            out.push_str(replacement);
            return Ok(());
        };
        pattern.fill_groups(text, whole, groups);
        let mut chars = replacement.chars().peekable();
        while let Some(next) = chars.next() {
            let is_group = |digit: &char| {
                matches!(next, '\\' | '$')
                    && digit.to_digit(10).is_some_and(|group| (group as usize) < groups.group_len())
            };
            match chars.next_if(is_group).and_then(|digit| digit.to_digit(10)) {
                Some(group) => {
                    let part =
                        groups.get_group(group as usize).map_or("", |part| &text[part.range()]);
                    pay(part.len())?;
                    out.push_str(part);
                }
                None => out.push(
                    chars
                        .next_if(|escaped| next == '\\' && matches!(escaped, '\\' | '$'))
                        .unwrap_or(next),
                ),
            }
        }
        Ok(())
    })?;
    Ok(Value::text(out + &text[copied..]))
}

pub(super) fn replace<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    let added = text.matches(old).count().saturating_mul(new.len());
    call.budget.spend_bytes(added)?;
    call.budget.hold(added)?;
    Ok(Value::text(text.replace(old, new)))
}

pub(super) fn join<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (separator, mut out) = (call.optional_text(1)?.unwrap_or_default(), String::new());
    for (index, item) in call.arguments[0].items()?.enumerate() {
        let item = item?;
        call.budget.spend(item.cost() + separator.len() / 16)?;
        let text = item.to_text()?;
        call.budget.hold(separator.len() + text.len())?;
        out.extend([if index == 0 { "" } else { separator }, &text]);
    }
    Ok(Value::text(out))
}
