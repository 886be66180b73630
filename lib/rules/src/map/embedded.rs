//! Recognises an object that was serialised into a string, where no path can reach its fields.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    Segment,
    json::{self, Json, JsonType},
};

/// The text of a string that holds a JSON object, alone or in a list. Bytes count too, which a record shows as base64.
pub(super) fn object_text(json: Json<'_>) -> Option<Cow<'_, str>> {
    if json.type_of() != JsonType::Text {
        return None;
    }
    // A string with half a surrogate pair has no text, and is judged as it is written.
    let text = json.text().unwrap_or_else(|| String::from_utf8_lossy(json.bytes()));
    if holds_object(&text) {
        return Some(text);
    }
    let decoded = String::from_utf8_lossy(&BASE64_STANDARD.decode(&*text).ok()?).into_owned();
    holds_object(&decoded).then_some(decoded.into())
}

/// JSON that was cut short, or serialised yet again, leaks as much as valid JSON does.
fn holds_object(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let ends_a_name = |text: &str| text.trim_end().ends_with('"') || text.ends_with("u0022");
    let has_member = || text.contains('{') && text.rsplit(':').skip(1).any(ends_a_name);
    text.starts_with(['{', '[', '"'])
        && (starts_a_member(text) || has_member() && json::check(text).is_ok())
}

/// Whether the text starts like `{"name":`, within any lists or quotes. Python prints an object with `'` instead.
fn starts_a_member(text: &str) -> bool {
    const QUOTES: [char; 2] = ['"', '\''];
    let inside =
        text.trim_start_matches(|next: char| "[\"\\".contains(next) || next.is_whitespace());
    let Some((name, _)) = inside.strip_prefix('{').and_then(|rest| rest.split_once(':')) else {
        return false;
    };
    let name = name.trim().trim_start_matches('\\');
    name.strip_prefix(QUOTES).is_some_and(|rest| rest.ends_with(QUOTES))
}

/// Whether the text may hold the field at the end of the path. An escape can spell any name.
pub(super) fn may_have(text: &str, path: &[Segment]) -> bool {
    let name = path.iter().rev().find_map(Segment::name);
    text.contains('\\') || name.is_none_or(|name| text.contains(name))
}

pub(super) fn remedy(is_whole_value: bool) -> &'static str {
    if is_whole_value {
        "parse it first, with the step `replace: fromJson(value)`"
    } else {
        "parse it first, with `fromJson` in a `set` step"
    }
}
