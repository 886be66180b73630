use serde_json::value::RawValue;

use super::functions::FUNCTIONS;
use crate::{
    Input, SchemaFacts, SinkSpec, Spec, StepSpec, Verdict,
    testing::{compile, map_rules, mapped, order_shape, pairs, record, written},
};

const RECORD: &str = r#"{"n": 7, "x": 7.0, "price": 19.99, "exact": 12.50, "big": 123456789012345678901234567890.123456789,
    "id": 18446744073709551615, "huge": 1e999999999, "none": null, "name": " Zoë ", "at": "2026-03-29T00:30:00.000Z",
    "items": [{"sku": "a", "qty": 2, "price": 0.1}, {"sku": "b", "qty": 1, "price": 0.10}], "attrs": {"z": 1, "a-b": 2}}"#;

fn eval_on(expression: &str, input: &Input<'_>) -> Result<String, String> {
    let output = mapped(&map_rules(vec![StepSpec::Set(pairs(&[("out", expression)]))])?, input)?;
    let members: std::collections::BTreeMap<String, &RawValue> =
        serde_json::from_str(&output).unwrap();
    Ok(members["out"].get().into())
}

#[track_caller]
fn assert_gives(input: &Input<'_>, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        assert_eq!(eval_on(expression, input).as_deref(), Ok(*expected), "{expression}");
    }
}

#[track_caller]
fn assert_fails(input: &Input<'_>, cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        let message = eval_on(expression, input).expect_err(expression);
        assert!(message.contains(expected), "{expression}: {message}");
    }
}

#[test]
fn ints_doubles_and_decimals_mix_and_stay_exact() {
    assert_gives(
        &record(RECORD),
        &[
            ("[value.n + 1, value.x + 1, value.price + 1, 1 + 0.5, 2u - 3]", "[8,8,20.99,1.5,-1]"),
            (
                "[value.n / 2, value.x / 2, 8 / 2, value.n % 2, -value.price]",
                "[3.5,3.5,4,1,-19.99]",
            ),
            (
                "[value.price * 100, 0.1 + 0.2 == 0.3, 2 / 3]",
                "[1999,true,0.6666666666666666666666666666666667]",
            ),
            ("[-2 / 3, 2 / -3 + 2 / 3]", "[-0.6666666666666666666666666666666667,0]"),
            (
                "[value.price > 10, value.n == value.x, value.n in [7.0], value.exact == 12.5]",
                "[true,true,true,true]",
            ),
            (
                "[value.big + 1, value.id - 1]",
                "[123456789012345678901234567891.123456789,18446744073709551614]",
            ),
            (
                "[9223372036854775807 + 1, -9223372036854775808 / -1]",
                "[9223372036854775808,9223372036854775808]",
            ),
            (
                "[value.id > 18446744073709551614u, value.big > value.big - 0.000000001, value.huge > 1]",
                "[true,true,true]",
            ),
            ("value.items.map(i, i.qty * i.price).sum()", "0.3"),
            (
                "['é', value.big == 123456789012345678901234567890.123456789, -0.10000000000000000001, 1.5e3]",
                r#"["é",true,-0.10000000000000000001,1500.0]"#,
            ),
        ],
    );
    assert_fails(
        &record(RECORD),
        &[
            ("value.n / 0", "division by zero"),
            ("value.huge + 1", "more than 1000 digits"),
            ("int(value.id)", "64 bits"),
            ("double('.-' + string(value.n))", "not a number"),
        ],
    );
}

#[test]
fn copies_keep_their_digits_and_their_order() {
    assert_gives(
        &record(RECORD),
        &[
            ("value.n > 0 ? value.exact : 0", "12.50"),
            (
                "{'z': value.big, 'a': [value.x, value.huge]}",
                r#"{"z":123456789012345678901234567890.123456789,"a":[7.0,1e999999999]}"#,
            ),
            ("toJson(value.attrs)", r#""{\"z\":1,\"a-b\":2}""#),
            ("value.attrs.map(name, name)", r#"["z","a-b"]"#),
            (r#"fromJson('{"b": 1.10, "a": [-0]}')"#, r#"{"b":1.10,"a":[-0]}"#),
        ],
    );
}

#[test]
fn loops_and_logic_follow_cel() {
    assert_gives(
        &record(RECORD),
        &[
            (
                "[value.items.all(i, i.qty > 0), value.items.exists(i, i.sku == 'c'), value.items.exists_one(i, i.qty == 1)]",
                "[true,false,true]",
            ),
            ("value.items.filter(i, i.qty > 1)[0].sku", r#""a""#),
            (
                "value.items.map(i, i.qty > 1, value.items.map(j, i.sku + j.sku))",
                r#"[["aa","ab"]]"#,
            ),
            ("[1].map(value, value + 1)", "[2]"),
            (
                "[value.absent || true, value.absent && false, [0, 1].exists(n, 1 / n == 1)]",
                "[true,false,true]",
            ),
            (
                "[value.attrs == {'a-b': 2.0, 'z': 1}, value.items[0] == value.items[1], value.n == '7']",
                "[true,false,false]",
            ),
            (
                "['z' in value.attrs, value.attrs['a-b'], value.attrs.`a-b`, {1: 'one'}[value.attrs.z]]",
                r#"[true,2,2,"one"]"#,
            ),
        ],
    );
    assert_fails(
        &record(RECORD),
        &[
            ("value.absent || false", "there is no field `absent`"),
            ("value.name > 1", "cannot compare a string and a number"),
            ("value.items[2]", "nothing at that index"),
            ("value.items.sku", "cannot read `sku` of a list"),
            ("value.none.id", "cannot read `id` of null"),
        ],
    );
}

#[test]
fn null_and_left_out_are_one_thing() {
    let shape = order_shape();
    for json in [
        r#"{"items": []}"#,
        r#"{"customer": null}"#,
        r#"{"customer": {"email": null}}"#,
        r#"{"customer": {}}"#,
    ] {
        let lenient = [(
            "[has(value.customer.email), value.?customer.email.orValue('-'), value.?items[3].sku]",
            r#"[false,"-",null]"#,
        )];
        assert_gives(&record(json), &lenient);
        let input = Input { shape: Some(&shape), ..record(json) };
        assert_gives(&input, &lenient);
        assert_gives(
            &input,
            &[("[value.customer.email, sha256(value.customer.email.trim())]", "[null,null]")],
        );
        assert_fails(&input, &[("value.customer.phone", "`phone`")]);
    }
}

#[test]
fn the_last_of_two_members_is_read_however_it_is_spelled() {
    assert_gives(
        &record(r#"{"role": "user", "r\u006fle": "admin"}"#),
        &[("[value.role, size(value)]", r#"["admin",1]"#)],
    );
}

#[test]
fn every_variable_is_there() {
    let input = Input {
        key: Some(br#"{"id": 3}"#),
        headers: &[
            ("trace", Some(b"old")),
            ("raw", Some(b"\xff")),
            ("empty", None),
            ("trace", Some(b"new")),
        ],
        topic: "orders",
        partition: 2,
        offset: 9,
        timestamp: Some(1_700_000_000_123),
        schema: SchemaFacts {
            format: "avro",
            id: Some(5),
            subject: Some("orders-value"),
            version: None,
        },
        ..record("{}")
    };
    assert_gives(
        &input,
        &[
            (
                "[key.id, topic, partition, offset, timestamp]",
                r#"[3,"orders",2,9,"2023-11-14T22:13:20.123Z"]"#,
            ),
            ("headers", r#"{"trace":"new","raw":"/w==","empty":null}"#),
            (
                "schema",
                r#"{"format":"avro","id":5,"name":null,"subject":"orders-value","version":null}"#,
            ),
        ],
    );
}

#[test]
fn times_are_read_from_strings_and_know_their_zones() {
    assert_gives(
        &record(RECORD),
        &[
            (
                "[value.at < timestamp('2026-03-29T02:31:00+02:00'), value.at + duration('1h')]",
                r#"[true,"2026-03-29T01:30:00Z"]"#,
            ),
            ("timestamp(value.at) - timestamp('2026-03-29') == duration('30m')", "true"),
            (
                "formatTime(value.at + duration('1h'), '%H:%M %z', 'Europe/Madrid')",
                r#""03:30 +0200""#,
            ),
            (
                "parseTime('29/03/2026 02:30', '%d/%m/%Y %H:%M', 'Europe/Madrid')",
                r#""2026-03-29T01:30:00Z""#,
            ),
            (
                "[parseTime('20260102', '%Y%m%d'), parseTime('60', '%s')]",
                r#"["2026-01-02T00:00:00Z","1970-01-01T00:01:00Z"]"#,
            ),
            (
                "[value.at.getFullYear(), value.at.getHours('Asia/Tokyo'), int(timestamp('1970-01-01T00:00:05.500'))]",
                "[2026,9,5]",
            ),
        ],
    );
    assert_fails(
        &record(RECORD),
        &[
            ("timestamp(value.n * 1000000000000)", "fromUnixMillis"),
            ("fromUnixMillis(value.n * 1000000000000000000)", "out of range"),
        ],
    );
}

#[test]
fn no_part_of_a_duration_or_a_time_is_ignored() {
    let input = record(r#"{"wait": "1h 30m", "at": "2026-01-31 10:00 EST"}"#);
    assert_gives(
        &input,
        &[
            (
                "['-1h30m', '.5s', '1m1ms', '0'].map(d, duration(d))",
                r#"["-5400s","0.5s","60.001s","0s"]"#,
            ),
            ("parseTime(value.at, '%F %R %Z', 'America/New_York')", r#""2026-01-31T15:00:00Z""#),
            ("parseTime(value.at + ' -0500', '%F %R %Z %z')", r#""2026-01-31T15:00:00Z""#),
        ],
    );
    assert_fails(
        &input,
        &[
            ("duration(value.wait)", "write it as 1h30m"),
            ("duration('2mo')", "write it as 1h30m"),
            ("duration('1h30')", "write it as 1h30m"),
            ("duration('1h1d')", "write it as 1h30m"),
            ("parseTime(value.at, '%F %R %Z')", "give the zone too"),
        ],
    );
}

#[test]
fn two_timestamps_compare_as_instants_however_they_are_written() {
    let json = r#"{"whole": "2026-01-01T00:00:00Z", "padded": "2026-01-01T00:00:00.000Z",
        "later": "2026-01-01T00:00:00.500Z", "earlier": "2026-01-01T00:30:00+01:00"}"#;
    assert_gives(
        &record(json),
        &[
            ("[value.whole == value.padded, value.whole in [value.padded]]", "[true,true]"),
            ("[value.whole < value.later, value.earlier < value.whole]", "[true,true]"),
            ("value.whole - value.earlier == duration('30m')", "true"),
            ("[value.whole > '2025', 'ABCDEFGHIJT1' < 'ABCDEFGHIJT2']", "[true,true]"),
        ],
    );
}

#[test]
fn a_mistake_is_refused_at_once_with_its_place_marked() {
    for (expression, expected) in [
        (
            "'é' == valu.a",
            "unknown variable `valu`; did you mean `value`?\n    'é' == valu.a\n           ^",
        ),
        (
            "true &&\n  value.a.startswith('x')",
            "unknown function `startswith`; did you mean `startsWith`?\n      value.a.startswith('x')\n                        ^",
        ),
        ("value.a = 1", "compare with `==`\n    value.a = 1\n            ^"),
        ("value.a >", "syntax error"),
        ("value.a == ES", "a string is 'ES'"),
        ("round(value.a) > 1", "did you mean `math.round`?"),
        ("value.a.matches('(')", "invalid pattern: unclosed group"),
        ("value.a.matches(value.b)", "must be a string literal"),
        ("value.a.contains()", "write it as contains(text, part)"),
        ("value.a.all(1, true)", "write it as list.all(item, expression)"),
        ("value.a > duration('5 minutes')", "duration: write it as 1h30m"),
        ("formatTime(value.a, 'yyyy-MM') == ''", "strftime"),
        ("formatTime(value.a, '%Y', 'Mars') == ''", "the zone"),
        ("schema.nmae == ''", "`schema` has the fields"),
        ("self.a", "only in `set`"),
        ("has(value)", "`has` takes a field"),
        ("size(value.a)", "must be true or false"),
        ("", "write a CEL expression"),
    ] {
        let message = compile(Spec { filter: Some(written(expression)), ..Spec::default() })
            .err()
            .expect(expression);
        assert!(message.contains(expected), "{expression}: {message}");
    }
}

#[test]
fn deep_expressions_are_refused_before_the_stack_runs_out() {
    let nested = |open: &str, close: &str, depth| {
        format!("{}value{}", open.repeat(depth), close.repeat(depth))
    };
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("size(", ")"),
        ("", ".a"),
        ("", "[0]"),
        ("", "+1"),
        ("true?1:", ""),
        ("{1:", "}"),
    ] {
        assert!(
            map_rules(vec![StepSpec::Set(pairs(&[("out", &nested(open, close, 28))]))]).is_ok(),
            "{open}{close}"
        );
        assert!(
            map_rules(vec![StepSpec::Set(pairs(&[("out", &nested(open, close, 1000))]))])
                .is_err_and(|message| message.starts_with("nested more than 32 deep")),
            "{open}{close}"
        );
    }
    assert_gives(&record(RECORD), &[(&["value.n == 7"; 100].join(" && "), "true")]);
}

#[test]
fn costly_expressions_run_out_of_budget() {
    let json =
        format!(r#"{{"list": [{}0], "text": "{}"}}"#, "0,".repeat(2000), "x".repeat(100_000));
    for expression in [
        "value.list.all(a, value.list.all(b, a == b)) || true".into(),
        format!("[value.text]{}", ".map(t, t + t + t + t)".repeat(12)),
        format!("[value.text]{}", ".map(t, [t, t, t, t])".repeat(12)),
        "value.text.replace('x', value.text)".into(),
        "regex.replace(value.text, 'x', value.text)".into(),
        "value.list.join(value.text)".into(),
        "value.list.all(a, size(value) > 0)".into(),
        "value.text.indexOf(value.text.substring(50000) + 'y')".into(),
    ] {
        assert_fails(&record(&json), &[(&expression, "cost budget")]);
    }
}

#[test]
fn a_message_names_the_expression_and_only_the_detail_quotes_the_record() {
    let input = record(r#"{"s": "hunter2", "m": {}, "n": 4242}"#);
    let calls = FUNCTIONS.iter().flat_map(|function| {
        ["value.s", "value.n"].map(|argument| {
            let arguments: Vec<_> = function
                .parameters()
                .map(|name| match name {
                    "pattern" | "keyName" => "'u'",
                    "precision" | "scale" => "2",
                    _ => argument,
                })
                .collect();
            format!("{}({})", function.name(), arguments.join(", "))
        })
    });
    let mut details = 0;
    for expression in calls.chain(
        ["value.m[value.s]", "value.s + value.n", "value.s.substring(value.n)"].map(String::from),
    ) {
        let sink = SinkSpec {
            key: Some(written(&expression)),
            tombstones: Some(false),
            ..SinkSpec::default()
        };
        let mut evaluator =
            compile(Spec { sinks: vec![sink], hmac_keys: vec!["u".into()], ..Spec::default() })
                .unwrap()
                .evaluator();
        if let Verdict::Bad(bad) = evaluator.apply(&input).verdict {
            assert!(bad.message.starts_with(&format!("here `{expression}`: ")), "{}", bad.message);
            assert!(
                !bad.message.contains("hunter2") && !bad.message.contains("4242"),
                "{}",
                bad.message
            );
            details += usize::from(bad.detail.is_some_and(|detail| detail.contains("hunter2")));
        }
    }
    assert!(details > 3);
}

/// The manual's tables have rows of an expression and its result.
#[test]
fn the_manual_shows_every_function_and_its_results_are_right() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md"))
            .unwrap();
    let section = manual.split_once("### Functions").unwrap().1.split("\n#").next().unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | `"));
    let cases: Vec<_> =
        rows.map(|(expression, rest)| (expression, rest.split_once("` |").unwrap().0)).collect();
    assert!(cases.len() > 20);
    assert_gives(&record("{}"), &cases);
    for function in FUNCTIONS {
        assert!(section.contains(function.name()), "{}", function.name());
    }
}

#[test]
fn a_number_in_quotes_is_a_number_where_the_schema_says_so() {
    let shape = order_shape();
    let json = r#"{"country": "34", "customer": {"id": "7"}, "items": [{"price": "9.50"}, {"price": "10.00"}]}"#;
    assert_gives(
        &Input { shape: Some(&shape), ..record(json) },
        &[
            (
                "[value.customer.id == 7, value.customer.id in [7], value.customer.id == '7']",
                "[true,true,true]",
            ),
            (
                "[value.customer.id != 7, value.customer.id == '8', value.country == 34]",
                "[false,false,false]",
            ),
            ("value.items[0].price < value.items[1].price", "true"),
            (
                "[value.items[0].price + value.items[1].price, double(value.customer.id)]",
                "[19.5,7]",
            ),
            ("value.items.map(item, item.price)", r#"["9.50","10.00"]"#),
        ],
    );
}

#[test]
fn an_infinite_time_is_beyond_all_others_and_gives_no_number() {
    let input = record(
        r#"{"to": "infinity", "from": "-infinity", "far": "+20000-01-01", "old": "-0043-03-15"}"#,
    );
    assert_gives(
        &input,
        &[
            (
                "[value.to > timestamp('9999-12-31'), value.to > value.far, value.to == 'infinity']",
                "[true,true,true]",
            ),
            (
                "[value.from < value.old, value.from < value.far, value.from < value.to]",
                "[true,true,true]",
            ),
            ("[value.to - duration('1h'), timestamp(value.from)]", r#"["infinity","-infinity"]"#),
            ("formatTime(value.to, '%Y')", r#""infinity""#),
        ],
    );
    let numbers = [
        "toUnixMillis(value.to)",
        "value.from.getFullYear()",
        "int(timestamp(value.to))",
        "value.to - value.old",
    ];
    assert_fails(&input, &numbers.map(|expression| (expression, "the time is infinite")));
}

#[test]
fn decimal_rounds_to_its_scale_and_names_its_columns_type() {
    let all = "[decimal(value.n / 3, 4, 3), decimal(-2.675, 3, 2), decimal('7', 3, 2), decimal(0, 2, 2), decimal(value.none, 1, 0)]";
    assert_gives(&record(RECORD), &[(all, "[2.333,-2.68,7.00,0.00,null]")]);
    assert_fails(
        &record(RECORD),
        &[
            (
                "decimal(value.price, 2, 0) + decimal(value.price, 3, 2)",
                "more than 1 digits before the point",
            ),
            ("decimal(value.price * 5, 2, 0)", "more than 2 digits before the point"),
            ("decimal(1, value.n, 2)", "write the precision as a number"),
            ("decimal(1, 2, 3)", "write the precision as a number"),
        ],
    );
    let rules = map_rules(vec![StepSpec::Set(pairs(&[("out", "decimal(1 / 3, 9, 2)")]))]).unwrap();
    let shape = rules.output_shape(&order_shape()).unwrap();
    assert_eq!(shape.field("out").unwrap().shape.describe(), "decimal(9, 2) or null");
}
