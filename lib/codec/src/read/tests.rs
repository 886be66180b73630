use penstock_schema::TimeUnit::{Micros, Millis, Nanos};

use super::*;

fn read<'j, T>(
    json: &'j str,
    how: impl FnOnce(&mut Reader<'j>) -> Result<T>,
) -> std::result::Result<T, Problem> {
    how(&mut Reader::new(json.as_bytes()).unwrap()).map_err(|mismatch| mismatch.problem().clone())
}

#[test]
fn integers_are_exact_in_any_spelling() {
    let long = |json| read(json, Reader::integer::<i64>);
    assert_eq!(long("9223372036854775807"), Ok(i64::MAX));
    assert_eq!(long(r#""-9223372036854775808""#), Ok(i64::MIN));
    assert_eq!(long("1.50e2"), Ok(150));
    assert_eq!(long("0e-99"), Ok(0));
    assert_eq!(long("9223372036854775808"), Err(Problem::OutOfRange));
    assert_eq!(long("1e999999999"), Err(Problem::OutOfRange));
    assert_eq!(long("1.5"), Err(Problem::Malformed("a whole number")));
    assert_eq!(long(r#""""#), Err(Problem::Malformed("a number")));
    assert_eq!(read("18446744073709551615", Reader::integer), Ok(u64::MAX));
    assert_eq!(read("-1", Reader::integer::<u32>), Err(Problem::OutOfRange));
}

#[test]
fn a_float_takes_only_digits_that_it_gives_back() {
    let (single, double) = (|json| read(json, Reader::float32), |json| read(json, Reader::float64));
    assert_eq!(double("0.1"), Ok(0.1));
    assert_eq!(double("0.10000000000000001"), Ok(0.1));
    assert_eq!(double("1.5000000000000000000000"), Ok(1.5));
    assert_eq!(double("9007199254740992"), Ok(9_007_199_254_740_992.0));
    assert_eq!(double("9007199254740993"), Err(Problem::Inexact));
    assert_eq!(double("1e-400"), Err(Problem::Inexact));
    assert_eq!(double("1e400"), Err(Problem::OutOfRange));
    assert_eq!(single("0.10000000149011612"), Ok(0.1));
    assert_eq!(single("16777217"), Err(Problem::Inexact));
    assert_eq!(single("1e39"), Err(Problem::OutOfRange));
    assert_eq!(double(r#""-Infinity""#), Ok(f64::NEG_INFINITY));
    assert!(single(r#""NaN""#).unwrap().is_nan());
    assert_eq!(double(r#""inf""#), Err(Problem::Malformed("a number")));
}

#[test]
fn every_float_is_read_back_from_its_shortest_and_its_longest_text() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (double, single) = (f64::from_bits(random.u64(..)), f32::from_bits(random.u32(..)));
        if double.is_finite() && single.is_finite() {
            for text in [format!("{double:e}"), format!("{double:.16e}")] {
                assert_eq!(read(&text, Reader::float64), Ok(double), "{text}");
            }
            for text in [format!("{single:e}"), format!("{single:.16e}")] {
                assert_eq!(read(&text, Reader::float32), Ok(single), "{text}");
            }
        }
    }
}

#[test]
fn a_decimal_is_padded_but_never_rounded() {
    let money = |json| read(json, Reader::decimal)?.fit(Some(5), 2)?.unscaled();
    assert_eq!(money("12.3"), Ok(1230));
    assert_eq!(money("-0.0100"), Ok(-1));
    assert_eq!(money(r#""9.9999e2""#), Ok(99999));
    assert_eq!(money("12.345"), Err(Problem::Inexact));
    assert_eq!(money("0.00001"), Err(Problem::Inexact));
    assert_eq!(money("1000"), Err(Problem::OutOfRange));
}

#[test]
fn timestamps_keep_their_instant_and_their_fraction() {
    let at = |text: &str, unit, utc| read(&format!("{text:?}"), |json| json.timestamp(unit, utc));
    assert_eq!(at("1969-12-31T23:59:59.999Z", Millis, true), Ok(-1));
    assert_eq!(at("1970-01-01T01:00:00.5+01:00", Micros, true), Ok(500_000));
    assert_eq!(at("1970-01-01 00:00:00-00:30", Millis, true), Ok(1_800_000));
    assert_eq!(at("2024-02-29T00:00:00.001000", Millis, false), Ok(1_709_164_800_001));
    assert_eq!(at("+292278994-08-17T07:12:55.807Z", Millis, true), Ok(i64::MAX));
    assert_eq!(at("1970-01-01T00:00:00.0001Z", Millis, true), Err(Problem::Inexact));
    assert_eq!(at("9999-12-31T00:00:00Z", Nanos, true), Err(Problem::OutOfRange));
    for (text, utc) in [
        ("2024-01-01T00:00:00", true),
        ("2024-01-01T00:00:00Z", false),
        ("2023-02-29T00:00:00Z", true),
        ("2024-01-01T24:00:00Z", true),
        ("2024-01-01", true),
    ] {
        assert!(matches!(at(text, Millis, utc), Err(Problem::Malformed(_))), "{text}");
    }
    assert_eq!(read("1700000000000", |json| json.timestamp(Millis, true)), Ok(1_700_000_000_000));
}

#[test]
fn dates_and_times_reach_as_far_as_their_types() {
    assert_eq!(read(r#""-0001-12-31""#, Reader::date), Ok(-719_529));
    assert_eq!(read(r#""-838:59:59.000""#, |json| json.time(Millis)), Ok(-3_020_399_000_i64));
}

#[test]
fn strings_and_names_are_unescaped() {
    let mut members = Vec::new();
    read(r#"{"a\u00e9": "x\n", "plain": "é"}"#, |json| {
        json.object(|json, name| {
            members.push(format!("{name}={}", json.string()?));
            Ok(())
        })
    })
    .unwrap();
    assert_eq!(members, ["aé=x\n", "plain=é"]);
}

#[test]
fn a_records_members_are_found_in_any_order_spacing_and_spelling() {
    let (fields, mut members) = (FieldNames::new(["a", "b\"", "c"].map(String::from)), Vec::new());
    let json = "{\"a\":1,\"b\\\"\":[\"]\\\\\", {}] ,\r\n \"ab\" : null, \"\\u0063\":\"\\ud83d\",\"a\":-1e3}";
    read(json, |json| {
        json.record(&fields, |json, member| {
            members.push(match member {
                Member::Field(place) => format!("{place}={}", json.raw()?),
                Member::Other(name) => format!("{name}={}", json.raw()?),
            });
            Ok(())
        })
    })
    .unwrap();
    assert_eq!(members, ["0=1", r#"1=["]\\", {}]"#, "ab=null", r#"2="\ud83d""#, "0=-1e3"]);
    assert!(matches!(read(r#""\ud83d""#, Reader::string), Err(Problem::Malformed(_))));
}

/// Reads whatever comes, as compact JSON.
fn rewrite(json: &mut Reader<'_>) -> Result<String> {
    let (quoted, mut parts) = (|text: &str| serde_json::Value::from(text).to_string(), Vec::new());
    Ok(match json.peek()? {
        Token::Boolean => json.boolean()?.to_string(),
        Token::String => quoted(&json.string()?),
        Token::Null | Token::Number => json.raw()?.into(),
        Token::Array => {
            json.array(|json, _| rewrite(json).map(|item| parts.push(item)))?;
            format!("[{}]", parts.join(","))
        }
        Token::Object => {
            json.object(|json, name| {
                rewrite(json).map(|value| parts.push(format!("{}:{value}", quoted(&name))))
            })?;
            format!("{{{}}}", parts.join(","))
        }
    })
}

#[test]
fn valid_text_is_read_as_a_checking_parser_reads_it_and_no_text_panics() {
    let pieces = [
        "[",
        "[",
        "]",
        "]",
        "{",
        "}",
        "{\"k\":",
        ",",
        ":",
        " ",
        "\n",
        "\"",
        "\\",
        "é",
        "1",
        "true",
        "false",
        "null",
        r#""\\""#,
        r#""é\"]""#,
    ];
    let (mut random, mut containers) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..40_000 {
        let text: String = (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
        let (walked, skipped) = (read(&text, rewrite), read(&text, Reader::raw));
        if let Ok(value) = serde_json::from_str::<serde_json::Value>(&text) {
            assert_eq!((walked, skipped), (Ok(value.to_string()), Ok(text.trim())), "{text}");
            containers += usize::from(value.is_array() || value.is_object());
        }
    }
    assert!(containers > 50, "{containers}");
}
