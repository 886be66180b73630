//! Undoes a string's escapes.

use std::borrow::Cow;

/// The text of a string, given with its quotes. In valid JSON, only half a surrogate pair has none.
pub fn unescape(quoted: &[u8]) -> Option<String> {
    serde_json::from_slice(quoted).ok()
}

/// Valid JSON with U+FFFD for each half of a surrogate pair that stands alone, so that a parser can take it apart.
pub fn without_half_pairs(json: &[u8]) -> Cow<'_, [u8]> {
    const ESCAPE: usize = r"\ud800".len();
    let is_first_half = |at: usize| match json.get(at..)? {
        [b'\\', b'u', b'd' | b'D', digit @ b'8'..=b'f', ..] => {
            Some(digit.to_ascii_lowercase() < b'c')
        }
        _ => None,
    };
    let (mut whole, mut at) = (Cow::Borrowed(json), 0);
    while let Some(distance) = memchr::memchr(b'\\', &json[at..]) {
        at += distance;
        at += match (is_first_half(at), is_first_half(at + ESCAPE)) {
            (None, _) => 2,
            (Some(true), Some(false)) => 2 * ESCAPE,
            _ => {
                whole.to_mut()[at..at + ESCAPE].copy_from_slice(br"\ufffd");
                ESCAPE
            }
        };
    }
    whole
}

/// A value as plain text: a string without its quotes, and anything else as its JSON. `None` for null.
pub fn unquoted(json: &str) -> Option<Cow<'_, str>> {
    let json = json.trim();
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => Some(plain.into()),
        // Half a surrogate pair has no text, so it keeps its JSON.
        Some(_) => Some(serde_json::from_str::<String>(json).map_or(json.into(), Cow::from)),
        None => (json != "null").then(|| json.into()),
    }
}
