//! Each part is held to `serde_json`, `jiter` or `jsonschema` on its own values, over seeded random input.

mod schema;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::*;

/// Runs `check` for each seed, `$PENSTOCK_FUZZ` times as many if that is set.
fn for_seeds(count: u64, mut check: impl FnMut(&mut Rng)) {
    let times: u64 = std::env::var("PENSTOCK_FUZZ").map_or(1, |times| times.parse().unwrap());
    (0..count * times).for_each(|seed| check(&mut Rng::with_seed(seed)));
}

/// Of every length around a block's, and mostly plain.
fn random_text(rng: &mut Rng) -> String {
    let special =
        ['"', '\\', '\n', '\0', '\u{1f}', '\u{7f}', '\u{8}', 'é', '😀', ' ', '!', ']', '/'];
    let (length, rarity) = (rng.usize(..70) >> rng.u32(..4), rng.u8(1..));
    let pick =
        |_| if rng.u8(..rarity) == 0 { rng.choice(special).unwrap() } else { rng.alphanumeric() };
    (0..length).map(pick).collect()
}

fn random_value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => (rng.i64(..) >> rng.u32(..64)).into(),
        3 => ((rng.f64() - 0.5) * 10_f64.powi(rng.i32(-30..30))).into(),
        4 => random_text(rng).into(),
        5 | 6 => (0..rng.usize(..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => {
            (0..rng.usize(..4)).map(|_| (random_text(rng), random_value(rng, depth - 1))).collect()
        }
    }
}

fn damaged(rng: &mut Rng, text: &str) -> String {
    let pieces = [
        "{", "}", "[", "]", ",", ":", "\"", "\\", " ", "\t", "\r\n", "\u{c}", "\0", "\u{1f}", "0",
        "-", "+", ".", "e", "E", "1", "true", "nul", "NaN", "\\u00e9", "\\ud83d", "\\u12", "\\/",
        "\\x", "é",
    ];
    let mut text = text.to_owned();
    for _ in 0..rng.usize(..3) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.choice([0, 0, 1, 1, 2, 1000]).unwrap());
        text.replace_range(
            start..end,
            if rng.u8(..4) == 0 { "" } else { rng.choice(pieces).unwrap() },
        );
    }
    text
}

/// `jiter` refuses half a surrogate pair, so it is given other escapes of the same length.
fn jiter_accepts(text: &str) -> bool {
    let text = text.replace("\\ud", "\\u0").replace("\\uD", "\\u0");
    let mut parser = jiter::Jiter::new(text.as_bytes());
    parser.next_skip().and_then(|()| parser.finish()).is_ok()
}

#[test]
fn the_check_gives_the_verdicts_of_two_parsers() {
    let mut verdicts = [0, 0];
    for_seeds(4000, |rng| {
        let value = random_value(rng, 3);
        let whole = if rng.bool() { value.to_string() } else { format!("{value:#}") };
        for _ in 0..10 {
            let text = damaged(rng, &whole);
            let verdict = check(&text).is_ok();
            assert_eq!(verdict, jiter_accepts(&text), "{text:?}");
            let skipped = serde_json::from_str::<&serde_json::value::RawValue>(&text);
            assert_eq!(verdict, skipped.is_ok(), "{text:?}");
            verdicts[usize::from(verdict)] += 1;
        }
    });
    assert!(verdicts.iter().all(|count| *count > 10_000), "{verdicts:?}");
}

#[test]
fn the_check_has_the_limits_of_the_parser_that_may_follow_it() {
    let nested =
        |depth, inside: &str| format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth));
    let texts =
        (199..203).flat_map(|depth| ["", "1", "{}", r#"{"a":1}"#].map(|it| nested(depth, it)));
    let numbers = [4300, 4301].map(|digits| format!("-{}.5", "1".repeat(digits)));
    for text in texts.chain(numbers) {
        assert_eq!(check(&text).is_ok(), jiter_accepts(&text), "{text}");
    }
}

#[test]
fn a_flaw_is_named_with_its_place() {
    for (text, message) in [
        (r#"{"a":1"#, "it ends too early at byte 6"),
        ("{'a':1}", "expected a member's name in double quotes at byte 1"),
        ("[1,]", "expected a value at byte 3"),
        ("[1}", "expected `,` or a closing bracket at byte 2"),
        ("[01]", "a number is malformed at byte 1"),
        ("\"a\n\"", "a string has a control character that is not escaped at byte 2"),
        ("{} {}", "more follows the value at byte 3"),
    ] {
        assert_eq!(check(text).unwrap_err().to_string(), message);
    }
}

#[test]
fn strings_are_escaped_as_serde_json_does() {
    for_seeds(20_000, |rng| {
        let (text, mut out) = (random_text(rng), b"[".to_vec());
        write_text(&text, &mut out);
        assert_eq!(String::from_utf8(out).unwrap(), format!("[{}", json!(text)));
    });
}

#[test]
fn a_string_that_cannot_be_written_leaves_nothing() {
    for (length, at) in (1..80).flat_map(|length| (0..length).map(move |at| (length, at))) {
        let (mut text, mut out) = (vec![b'a'; length], b"[".to_vec());
        text[at] = 0x80;
        assert_eq!(write_string(&text, 100, &mut out), Err(Unwritable::NotUtf8));
        text[at] = 0;
        assert_eq!(write_string(&text, 5, &mut out), Err(Unwritable::TooLong));
        assert_eq!(out, b"[");
    }
}

fn read(json: Json<'_>) -> Value {
    match json.type_of() {
        JsonType::Object => json.members().map(|it| (it.text().unwrap(), read(it.value))).collect(),
        JsonType::List => json.items().map(read).collect(),
        JsonType::Text => json.text().unwrap().into(),
        _ => serde_json::from_slice(json.bytes()).unwrap(),
    }
}

#[test]
fn the_cursor_and_the_scanner_agree_with_a_parser() {
    for_seeds(500, |rng| {
        let value = random_value(rng, 4);
        for text in [value.to_string(), format!("\r\n {value:#}\n")] {
            assert_eq!(read(Json::new(text.as_bytes())), value);
            assert_eq!(read(Json::indexed(text.as_bytes(), &mut Vec::new())), value);
            let mut compact = Vec::new();
            Json::new(text.as_bytes()).write_compact(&mut compact);
            assert_eq!(compact, value.to_string().as_bytes());
            assert_eq!(Scanner::new(&format!("{text},1")).value(), Ok(text.trim()));
        }
    });
}

#[test]
fn an_object_too_large_to_index_is_read_all_the_same() {
    let text = format!(r#"{{{}"last":1}}"#, r#""":0,"#.repeat(600_000));
    let mut index = Vec::new();
    assert_eq!(Json::indexed(text.as_bytes(), &mut index).get("last").unwrap().bytes(), b"1");
    assert!(index.len() < 600_000);
}

#[test]
fn any_bytes_come_to_an_end() {
    for_seeds(20_000, |rng| {
        let bytes: Vec<u8> =
            (0..rng.usize(..24)).map(|_| *rng.choice(b"{}[]\"\\:, a1\xff").unwrap()).collect();
        let json = Json::new(&bytes);
        let members = json.members().filter(|it| !it.is("") || it.value.text().is_none());
        assert!(members.count() + json.items().count() <= 2 * bytes.len());
    });
}
