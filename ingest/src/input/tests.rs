//! Fuzzes the readers against serde_json. `PENSTOCK_FUZZ_SEEDS` sets how many inputs each test tries.

use std::io::Write;

use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use http::HeaderMap;
use serde_json::value::RawValue;

use super::*;
use crate::{
    limits::{MAX_BODY_BYTES, MAX_LINE_BYTES},
    refusal::{Reason, Refusal},
};

const VALUES: [&str; 9] = [
    r#"{"a": [1, {"b": "],\n"}], "é": null}"#,
    "[[], {}]",
    r#""\ud83d\ude00 \"""#,
    "-0.5e+10",
    "12",
    "true",
    "null",
    "{}",
    r#""""#,
];
const NOISE: [&[u8]; 16] = [
    b",",
    b"[",
    b"]",
    b"{",
    b"}",
    b"\"",
    b"\\",
    b"\n",
    b"\r\n",
    b" ",
    b"\0",
    b"\xff",
    b"\xc3\xa9",
    b"1",
    b":",
    b"\x0c",
];

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("PENSTOCK_FUZZ_SEEDS").map_or(20_000, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

fn joined(random: &mut Rng, separators: &[&str]) -> String {
    let values: Vec<_> = (0..random.usize(..5)).map(|_| random.choice(VALUES).unwrap()).collect();
    values.join(random.choice(separators).unwrap())
}

fn mutated(random: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..random.usize(..3) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..3));
        let noise = if random.bool() { random.choice(NOISE).unwrap() } else { &[] };
        bytes.splice(start..end, noise.iter().copied());
    }
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn read(headers: &[(&'static str, &str)], body: &[u8]) -> Result<Vec<String>, Refusal> {
    let headers: HeaderMap = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    let format = BodyFormat::of(&headers)?;
    let body = format.inflate(body.into())?;
    format.records(&format.text(&body)?).map(|record| record.map(String::from)).collect()
}

fn raw(json: &[u8]) -> Option<String> {
    Some(serde_json::from_str::<&RawValue>(str::from_utf8(json).ok()?).ok()?.get().into())
}

#[test]
fn a_body_gives_the_records_that_serde_json_finds_or_is_refused_as_it_refuses() {
    let mut accepted = 0;
    for (seed, mut random) in seeds() {
        let items = joined(&mut random, &[",", " ,\r\n\t"]);
        let body = if random.u8(..4) == 0 { items } else { format!(" [{items} ]\n") };
        let body = mutated(&mut random, body.into());
        let expected =
            raw(&body).map(|whole| match serde_json::from_str::<Vec<&RawValue>>(&whole) {
                Ok(items) => items.iter().map(|item| item.get().to_owned()).collect(),
                Err(_) => vec![whole.clone()],
            });
        accepted += usize::from(expected.is_some());
        assert_eq!(read(&[], &body).ok(), expected, "seed {seed}");
    }
    assert!(accepted > seeds().count() / 4);
}

#[test]
fn lines_give_the_same_records_however_the_stream_is_cut() {
    for (seed, mut random) in seeds() {
        let stream = joined(&mut random, &["\n", "\r\n", "\n \n\n"]);
        let stream = mutated(&mut random, stream.into());
        let lines = stream.split(|&byte| byte == b'\n');
        let lines = lines.filter(|line| !line.iter().all(|byte| b" \t\r".contains(byte)));
        let mut expected: Vec<_> = lines.map(raw).collect();
        expected
            .truncate(expected.iter().position(Option::is_none).map_or(usize::MAX, |at| at + 1));

        let (mut buffer, mut found) = (LineBuffer::default(), Vec::new());
        for chunk in stream.chunks(random.usize(1..20)).map(Some).chain([None]) {
            match chunk {
                Some(chunk) => buffer.push(chunk),
                None => buffer.finish(),
            }
            if !found.contains(&None) {
                found.extend(
                    Records::lines(buffer.whole_lines()).map(|it| it.ok().map(String::from)),
                );
            }
            buffer.discard_whole_lines();
        }
        assert_eq!((found, buffer.held()), (expected, 0), "seed {seed}");
    }
}

#[test]
fn damaged_gzip_is_refused_or_gives_what_was_sent() {
    let whole = gzip(format!("[{}]", VALUES.join(",")).as_bytes());
    for (seed, mut random) in seeds().step_by(10) {
        match read(&[("content-encoding", "gzip")], &mutated(&mut random, whole.clone())) {
            Ok(records) => assert_eq!(records, VALUES, "seed {seed}"),
            Err(refusal) => assert_eq!(refusal.reason, Reason::Unreadable, "seed {seed}"),
        }
    }
}

#[test]
fn headers_decide_the_charset_and_the_layout() {
    let utf16: Vec<_> = "\u{feff}\"é\"".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content_type, body, expected) in [
        ("Application/JSON; Charset=\"UTF-8\"", &b"\xef\xbb\xbf\"\xc3\xa9\""[..], Ok("\"é\"")),
        ("text/plain;charset=ISO-8859-1", b"\"\xe9\"", Ok("\"é\"")),
        ("application/cloudevents+json", &utf16, Ok("\"é\"")),
        ("application/x-ndjson", b"[1]\r\n", Ok("[1]")),
        ("application/json", b"\"\xe9\"", Err(Reason::Unreadable)),
        ("application/json; charset=klingon", b"1", Err(Reason::UnsupportedType)),
        ("application/xml", b"1", Err(Reason::UnsupportedType)),
    ] {
        let found = read(&[("content-type", content_type)], body).map_err(|it| it.reason);
        assert_eq!(found, expected.map(|record| vec![record.to_owned()]), "{content_type}");
    }
}

#[test]
fn the_limits_are_exact() {
    let padded = |length: usize| [&b"1"[..], &b" ".repeat(length - 1)].concat();
    for (excess, expected) in [(0, None), (1, Some(Reason::TooLarge))] {
        let body = gzip(&padded(MAX_BODY_BYTES + excess));
        let refusal = read(&[("content-encoding", "gzip")], &body).err();
        assert_eq!(refusal.map(|it| it.reason), expected);

        let mut buffer = LineBuffer::default();
        buffer.push(&padded(MAX_LINE_BYTES + excess));
        assert_eq!(buffer.check_length().err().map(|it| it.reason), expected);
        buffer.push(b"\n");
        let refusal = Records::lines(buffer.whole_lines()).find_map(Result::err);
        assert_eq!(refusal.map(|it| it.reason), expected);
    }
}
