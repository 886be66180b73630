use super::*;
use crate::MAX_DEPTH;

/// Decodes a value of `ty` as the one field of a record, and gives that field's JSON.
fn value(options: Options, ty: Value, datum: impl AsRef<[u8]>) -> Outcome {
    let json =
        Topic::with(options, Some(&avro(record("R", json!({"v": ty}))))).read_framed(datum)?;
    Ok(json[r#"{"v":"#.len()..json.len() - 1].to_owned())
}

fn plain(ty: Value, datum: impl AsRef<[u8]>) -> Outcome {
    value(Options::default(), ty, datum)
}

#[test]
fn numbers_are_exact_and_floats_shortest_at_their_width() {
    assert_json(plain(json!("int"), long(i32::MIN.into())), "-2147483648");
    assert_json(plain(json!("long"), long(i64::MIN)), "-9223372036854775808");
    assert_json(plain(json!("float"), 0.3_f32.to_le_bytes()), "0.3");
    assert_json(plain(json!("double"), f64::from(0.3_f32).to_le_bytes()), "0.30000001192092896");
    assert_json(plain(json!("float"), f32::NAN.to_le_bytes()), r#""NaN""#);
    assert_json(plain(json!("float"), f32::INFINITY.to_le_bytes()), r#""Infinity""#);
    assert_json(plain(json!("double"), f64::NEG_INFINITY.to_le_bytes()), r#""-Infinity""#);
}

#[test]
fn dates_and_times_are_text_over_their_whole_range() {
    for (base, name, count, expected) in [
        ("int", "date", 19_782, "2024-02-29"),
        ("int", "date", -719_162, "0001-01-01"),
        ("int", "date", -719_529, "-0001-12-31"),
        ("int", "date", i32::MAX.into(), "+5881580-07-11"),
        ("int", "time-millis", 86_399_999, "23:59:59.999"),
        ("long", "time-micros", 1, "00:00:00.000001"),
        ("long", "time-micros", -3_020_399_000_001, "-838:59:59.000001"),
        ("long", "timestamp-millis", -1, "1969-12-31T23:59:59.999Z"),
        ("long", "timestamp-millis", i64::MAX, "+292278994-08-17T07:12:55.807Z"),
        ("long", "timestamp-millis", i64::MIN, "-292275055-05-16T16:47:04.192Z"),
        ("long", "timestamp-micros", 0, "1970-01-01T00:00:00.000000Z"),
        ("long", "timestamp-nanos", i64::MIN, "1677-09-21T00:12:43.145224192Z"),
        ("long", "local-timestamp-micros", 1, "1970-01-01T00:00:00.000001"),
    ] {
        assert_json(plain(logical(base, name), long(count)), &format!("\"{expected}\""));
    }
}

#[test]
fn decimals_keep_every_digit() {
    let huge = "-".to_owned() + &"1234567890".repeat(6);
    assert_json(plain(decimal(0), sized(unscaled(&huge))), &huge);
    for (digits, scale, expected) in [
        ("1990", 2, "19.90"),
        ("-5", 3, "-0.005"),
        ("0", 2, "0.00"),
        ("128", 0, "128"),
        ("7", 500, "7e-500"),
    ] {
        assert_json(plain(decimal(scale), sized(unscaled(digits))), expected);
    }
    assert_json(plain(decimal(1), sized("")), "0.0");
    let fixed = json!({"type": "fixed", "name": "F", "size": 20, "logicalType": "decimal", "precision": 40, "scale": 1});
    assert_json(plain(fixed, [0xff; 20]), "-0.1");
    assert_bad(plain(decimal(0), sized([1; 2000])), "decimal is longer");
}

#[test]
fn a_big_decimal_brings_its_own_scale() {
    let big = |digits, scale| {
        plain(
            logical("bytes", "big-decimal"),
            sized([sized(unscaled(digits)), long(scale)].concat()),
        )
    };
    assert_json(big("-1234", 3), "-1.234");
    assert_json(big("12", -2), "1200");
    assert_json(big("0", -2), "0");
    assert_json(big("12", i32::MIN.into()), "12e2147483648");
}

#[test]
fn uuids_and_durations_have_forms_of_their_own() {
    let fixed =
        |size, name| json!({"type": "fixed", "name": "F", "size": size, "logicalType": name});
    let uuid = hex("ffeeddccbbaa99887766554433221100");
    assert_json(plain(fixed(16, "uuid"), uuid), r#""ffeeddcc-bbaa-9988-7766-554433221100""#);
    assert_json(plain(logical("string", "uuid"), sized("none")), r#""none""#);
    let duration = hex("ffffffff 02000000 00010000");
    assert_json(
        plain(fixed(12, "duration"), duration),
        r#"{"months":4294967295,"days":2,"milliseconds":256}"#,
    );
}

#[test]
fn an_invalid_logical_type_is_its_base_type() {
    assert_json(plain(logical("bytes", "decimal"), sized([1])), r#""AQ==""#);
    assert_json(plain(decimal(1001), sized([1])), r#""AQ==""#);
    assert_json(
        plain(
            json!({"type": "fixed", "name": "F", "size": 1, "logicalType": "decimal", "precision": 3}),
            [1],
        ),
        r#""AQ==""#,
    );
    assert_json(plain(logical("int", "timestamp-millis"), long(5)), "5");
    assert_json(plain(logical("long", "date"), long(5)), "5");
    assert_json(plain(logical("long", "moon-phase"), long(5)), "5");
}

#[test]
fn debezium_and_connect_types_come_out_as_avro_types_do() {
    for (base, name, expected) in [
        ("int", "io.debezium.time.Date", r#""1970-01-02""#),
        ("int", "io.debezium.time.Time", r#""00:00:00.001""#),
        ("long", "io.debezium.time.MicroTime", r#""00:00:00.000001""#),
        ("long", "io.debezium.time.NanoTime", r#""00:00:00.000000001""#),
        ("long", "io.debezium.time.Timestamp", r#""1970-01-01T00:00:00.001Z""#),
        ("long", "io.debezium.time.NanoTimestamp", r#""1970-01-01T00:00:00.000000001Z""#),
        ("long", "org.apache.kafka.connect.data.Timestamp", r#""1970-01-01T00:00:00.001Z""#),
        ("int", "io.debezium.time.Year", "1"),
    ] {
        assert_json(plain(json!({"type": base, "connect.name": name}), long(1)), expected);
    }
    let numeric =
        record("io.debezium.data.VariableScaleDecimal", json!({"scale": "int", "value": "bytes"}));
    assert_json(plain(numeric, [long(3), sized(unscaled("-1500"))].concat()), "-1.500");
    let old = json!({"type": "bytes", "connect.name": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "1"}});
    assert_json(plain(old, sized([15])), "1.5");
}

#[test]
fn blocks_may_be_many_and_carry_sizes() {
    assert_json(
        plain(json!({"type": "array", "items": "int"}), hex("03 04 02 04  02 06  00")),
        "[1,2,3]",
    );
    assert_json(
        plain(json!({"type": "map", "values": "null"}), hex("01 04 0222 00")),
        r#"{"\"":null}"#,
    );
}

#[test]
fn the_root_may_be_any_type() {
    assert_json(Topic::of(&avro(r#""bytes""#)).read_framed([1, 2, 3]), r#""AQID""#);
    assert_json(Topic::of(&avro(decimal(1))).read_framed([15]), "1.5");
    assert_json(Topic::of(&avro(r#""string""#)).read_framed(sized("a")), r#""a""#);
    assert_json(Topic::of(&avro(record("R", json!({})))).read_framed([]), "{}");
    let union = Topic::of(&avro(json!([
        "null",
        record("a.R", json!({"a": "int"})),
        record("b.R", json!({"b": "int"}))
    ])));
    assert_json(union.read_framed([4, 2]), r#"{"b":1}"#);
    assert_json(union.read_framed([0]), "null");
}

#[test]
fn defaults_and_names_of_the_writer_are_not_judged() {
    let fields = json!([
        {"name": "a \"b\"", "type": ["string", "null"], "default": "x"},
        {"name": "a name that is longer than a short literal", "type": "int", "default": null},
    ]);
    let topic = Topic::of(&avro(
        json!({"type": "record", "name": "R", "namespace": "my-db.1", "fields": fields}),
    ));
    assert_json(
        topic.read_framed([2, 2]),
        r#"{"a \"b\"":null,"a name that is longer than a short literal":1}"#,
    );
}

#[test]
fn references_supply_named_types() {
    let (id, user) = (
        record("n.Id", json!({"n": "int"})).to_string(),
        record("n.User", json!({"id": "Id"})).to_string(),
    );
    let writer =
        schema(SchemaType::Avro, r#"["n.Id", "n.User"]"#, &[("n.Id", &id), ("n.User", &user)]);
    assert_json(Topic::of(&writer).read_framed([2, 6]), r#"{"id":{"n":3}}"#);
}

#[test]
fn damaged_data_is_bad_and_names_the_field() {
    assert_bad(
        plain(record("In", json!({"s": "string"})), hex("0a 6162")),
        "field v.s: the data ends",
    );
    assert_bad(plain(json!("string"), long(1 << 50)), "the data ends");
    assert_bad(plain(json!("string"), long(-1)), "negative");
    assert_bad(plain(json!("string"), sized([0xc3])), "UTF-8");
    assert_bad(plain(json!("int"), long(1 << 31)), "32 bits");
    assert_bad(plain(json!("long"), [0xff; 11]), "64 bits");
    assert_bad(plain(json!("boolean"), [2]), "boolean");
    assert_bad(plain(json!(["null", "int"]), long(-1)), "branch index");
    assert_bad(
        plain(json!({"type": "enum", "name": "E", "symbols": ["A"]}), long(1)),
        "enum's index",
    );
    assert_bad(plain(json!("int"), [2, 0, 0]), "2 bytes are left");
}

#[test]
fn nesting_is_limited_before_the_stack_is() {
    let list = avro(record("L", json!({"next": ["null", "L"], "n": "null"})));
    let reordered = avro(record("L", json!({"n": "null", "next": ["null", "L"]})));
    let chain = |depth: usize| [vec![2; depth - 1], vec![0]].concat();
    for reader in [None, Some(&reordered)] {
        let topic = Topic::new(Part::Value, Options::default(), Some(&list), reader);
        let deepest = topic.read_framed(chain(MAX_DEPTH)).unwrap();
        assert!(crate::json::check(deepest.as_bytes()).is_ok());
        assert_bad(topic.read_framed(chain(MAX_DEPTH + 1)), "nested more than 200");
    }
    assert_bad(
        Topic::of(&avro(record("L", json!({"next": "L"})))).read_framed([]),
        "nested more than 200",
    );
}

#[test]
fn values_of_no_bytes_cannot_grow_without_end() {
    let nulls = json!({"type": "array", "items": "null"});
    assert_bad(plain(nulls.clone(), [long(1 << 40), long(0)].concat()), "larger than");
    assert_bad(plain(nulls, [long(i64::MIN), long(0)].concat()), "larger than");
    let name = "n".repeat(10_000);
    let doubling = (1..40).fold(record("T0", json!({name: "null"})), |inner, level| {
        record(&format!("T{level}"), json!({"a": inner, "b": format!("T{}", level - 1)}))
    });
    assert_bad(plain(doubling, []), "larger than");
}

#[test]
fn options_change_the_mapping() {
    let raw = || styled(|style| style.raw_logical_types = true);
    assert_json(value(raw(), logical("long", "timestamp-millis"), long(5)), "5");
    assert_json(value(raw(), decimal(2), sized([0, 1])), r#""AAE=""#);

    let strings = || styled(|style| style.big_numbers_as_strings = true);
    assert_json(value(strings(), json!("long"), long(5)), r#""5""#);
    assert_json(value(strings(), json!("int"), long(5)), "5");
    assert_json(value(strings(), decimal(2), sized([1])), r#""0.01""#);

    let union = json!(["null", "int", record("n.A", json!({}))]);
    let tagged =
        |datum: &[u8]| value(styled(|style| style.tagged_unions = true), union.clone(), datum);
    assert_json(tagged(&[0]), "null");
    assert_json(tagged(&[2, 2]), r#"{"int":1}"#);
    assert_json(tagged(&[4]), r#"{"n.A":{}}"#);
}
