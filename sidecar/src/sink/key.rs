//! The key that a sink sees, as text.

use std::borrow::Cow;

use penstock_json::{Json, JsonType, unquoted};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::record::Record;

/// Leaves only RFC 3986's unreserved characters, which every decoder reads alike.
pub const ALL_BUT_UNRESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A string without its quotes, and anything else as its JSON.
pub fn text<'a>(record: &Record<'a>, sink: usize) -> Option<Cow<'a, str>> {
    text_of(record.key_for(sink)?)
}

/// The same, from the key's JSON.
pub fn text_of(key: &[u8]) -> Option<Cow<'_, str>> {
    unquoted(str::from_utf8(key).ok()?)
}

/// The same as bytes, which saves checking again that a plain string is UTF-8.
#[inline]
pub fn text_bytes(key: &[u8]) -> Option<Cow<'_, [u8]>> {
    match key {
        [b'"', plain @ .., b'"'] if memchr::memchr(b'\\', plain).is_none() => Some(plain.into()),
        _ => text_of(key).map(|text| text.into_owned().into_bytes().into()),
    }
}

/// The value of `Kafka-Key`.
pub fn percent_encoded(record: &Record, sink: usize) -> Option<String> {
    Some(utf8_percent_encode(&text(record, sink)?, ALL_BUT_UNRESERVED).collect())
}

/// The key as a document id or a message group: a record of one field stands for that field, and an empty key for none.
pub fn identifier<'a>(record: &Record<'a>, sink: usize) -> Option<Cow<'a, str>> {
    identifier_of(record.key_for(sink)?)
}

/// The same, from the key's JSON.
pub fn identifier_of(key: &[u8]) -> Option<Cow<'_, str>> {
    let json = str::from_utf8(key).ok()?;
    unquoted(only_field(json).unwrap_or(json)).filter(|id| !id.is_empty())
}

fn only_field(json: &str) -> Option<&str> {
    let key = Some(Json::new(json.as_bytes())).filter(|key| key.type_of() == JsonType::Object)?;
    let name = key.members().next()?.text()?;
    // Of a repeated name, the last value counts.
    let value =
        key.members().try_fold(key, |_, member| member.is(&name).then_some(member.value))?;
    str::from_utf8(value.bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::samples::keyed;

    #[test]
    fn an_identifier_is_the_bare_key_or_its_only_field() {
        for (key, expected) in [
            (r#""order-1""#, Some("order-1")),
            (r#""a\"b\u00e9""#, Some("a\"bé")),
            (r#""null""#, Some("null")),
            ("12345678901234567890.10", Some("12345678901234567890.10")),
            (r#"{"id":7}"#, Some("7")),
            (r#" { "id" : "x" } "#, Some("x")),
            (r#"{"id":"\ud800"}"#, Some(r#""\ud800""#)),
            (r#"{"a":1,"b":2}"#, Some(r#"{"a":1,"b":2}"#)),
            (r#"{"a":1,"\u0061":2}"#, Some("2")),
            ("{}", Some("{}")),
            (r#""""#, None),
            ("null", None),
            (r#"{"id":null}"#, None),
        ] {
            assert_eq!(identifier(&keyed(key, Some("1")), 0).as_deref(), expected, "{key}");
        }
    }

    #[test]
    fn a_key_has_the_same_text_as_bytes() {
        for key in [r#""é""#, r#""a\"b""#, "\"\"", r#" "a" "#, "12", r#"{"id":"7"}"#, "null"] {
            let (text, bytes) = (text_of(key.as_bytes()), text_bytes(key.as_bytes()));
            assert_eq!(bytes.as_deref(), text.as_deref().map(str::as_bytes), "{key}");
        }
    }

    #[test]
    fn the_header_form_keeps_a_record_whole() {
        let encoded = |key| percent_encoded(&keyed(key, None), 0).unwrap();
        assert_eq!(encoded(r#"{"id":7}"#), "%7B%22id%22%3A7%7D");
        assert_eq!(encoded(r#""a b+c\r\né""#), "a%20b%2Bc%0D%0A%C3%A9");
    }
}
