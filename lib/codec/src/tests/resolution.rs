use super::*;

fn read_with(options: Options, writer: Value, reader: Value, datum: impl AsRef<[u8]>) -> Outcome {
    Topic::new(Part::Value, options, Some(&avro(writer)), Some(&avro(reader))).read_framed(datum)
}

fn read(writer: Value, reader: Value, datum: impl AsRef<[u8]>) -> Outcome {
    read_with(Options::default(), writer, reader, datum)
}

/// Top-level bytes have no length, so a union carries the type.
fn only(ty: Value) -> Value {
    json!([ty])
}

fn first_branch(datum: Vec<u8>) -> Vec<u8> {
    [long(0), datum].concat()
}

fn with_fields(fields: Value) -> Value {
    json!({"type": "record", "name": "R", "fields": fields})
}

fn default_of(ty: Value, default: Value) -> Outcome {
    read(
        record("R", json!({})),
        with_fields(json!([{"name": "v", "type": ty, "default": default}])),
        [],
    )
}

#[test]
fn fields_are_dropped_added_and_reordered() {
    let writer = record(
        "R",
        json!({"a": "int", "old": {"type": "map", "values": ["null", "string"]}, "b": "string"}),
    );
    let datum = [long(1), hex("02 026b 02 0276 00"), sized("y")].concat();
    assert_json(
        read(writer.clone(), record("R", json!({"a": "long", "b": "string"})), &datum),
        r#"{"a":1,"b":"y"}"#,
    );
    assert_json(read(writer.clone(), record("R", json!({})), &datum), "{}");
    let reader = with_fields(json!([
        {"name": "first", "type": "int", "default": 0},
        {"name": "b", "type": "string"},
        {"name": "renamed", "aliases": ["a"], "type": "int", "default": 9},
        {"name": "last", "type": ["null", "int"], "default": null},
    ]));
    assert_json(
        read(writer.clone(), reader.clone(), &datum),
        r#"{"first":0,"b":"y","renamed":1,"last":null}"#,
    );
    assert_bad(read(writer, reader, [&datum[..], &[0]].concat()), "left after");
}

#[test]
fn only_the_readers_aliases_count() {
    let named =
        |name, aliases| json!({"type": "record", "name": name, "aliases": aliases, "fields": []});
    assert_json(read(named("a.Old", json!([])), named("a.New", json!(["Old"])), []), "{}");
    assert_json(read(named("a.Same", json!([])), named("b.Same", json!([])), []), "{}");
    assert_bad(
        read(named("a.Old", json!(["New"])), named("a.New", json!([])), []),
        "a.Old cannot be read as",
    );
}

#[test]
fn types_are_promoted_and_never_narrowed() {
    assert_json(read(json!("int"), json!("double"), long(2)), "2.0");
    assert_json(read(json!("long"), json!("float"), long(-3)), "-3.0");
    assert_json(
        read(json!("float"), json!("double"), 0.1_f32.to_le_bytes()),
        "0.10000000149011612",
    );
    assert_json(read(json!("string"), json!("bytes"), sized("a")), r#""YQ==""#);
    assert_json(read(json!("bytes"), json!("string"), "a"), r#""a""#);
    assert_bad(
        read(json!("long"), json!("int"), long(1)),
        "long cannot be read as the reader schema's int",
    );
    let fixed = |size| json!({"type": "fixed", "name": "F", "size": size});
    assert_bad(read(fixed(1), fixed(2), [0]), "cannot be read");
}

#[test]
fn a_union_takes_an_exact_branch_first_and_fails_only_on_a_branch_that_is_written() {
    assert_json(read(json!("int"), json!(["double", "int"]), long(2)), "2");
    assert_json(read(json!("int"), json!(["null", "double", "long"]), long(2)), "2.0");
    assert_json(read(json!(["null", "int"]), json!("long"), [2, 4]), "2");
    assert_bad(read(json!(["null", "int"]), json!("long"), [0]), "null cannot be read");
    let twins = json!([record("a.R", json!({"a": "int"})), record("b.R", json!({"b": "int"}))]);
    assert_json(read(record("b.R", json!({"b": "int"})), twins, [2]), r#"{"b":1}"#);
}

#[test]
fn an_unknown_symbol_takes_the_enums_default() {
    let symbols = |symbols, default| json!({"type": "enum", "name": "E", "symbols": symbols, "default": default});
    let writer = || symbols(json!(["A", "NEW"]), Value::Null);
    assert_json(read(writer(), symbols(json!(["OTHER", "A"]), json!("OTHER")), [0]), r#""A""#);
    assert_json(read(writer(), symbols(json!(["OTHER", "A"]), json!("OTHER")), [2]), r#""OTHER""#);
    assert_json(read(writer(), symbols(json!(["A"]), Value::Null), [0]), r#""A""#);
    assert_bad(read(writer(), symbols(json!(["A"]), Value::Null), [2]), "lacks the symbol");
}

#[test]
fn defaults_come_out_as_written_values_would() {
    let inner = json!({"type": "record", "name": "In", "fields": [
        {"name": "a", "type": {"type": "array", "items": "double"}},
        {"name": "b", "type": {"type": "map", "values": "boolean"}, "default": {"k": true}},
    ]});
    for (ty, default, expected) in [
        (json!("bytes"), json!("\u{ff}\0"), r#""/wA=""#),
        (decimal(2), json!("\u{7}\u{cf}"), "19.99"),
        (logical("int", "date"), json!(1), r#""1970-01-02""#),
        (json!("float"), json!("NaN"), r#""NaN""#),
        (json!(["null", "int", "string"]), json!("x"), r#""x""#),
        (inner, json!({"a": [1]}), r#"{"a":[1.0],"b":{"k":true}}"#),
    ] {
        assert_json(default_of(ty, default), &format!(r#"{{"v":{expected}}}"#));
    }
}

#[test]
fn a_missing_field_needs_a_default_that_fits() {
    assert_bad(
        read(record("R", json!({})), record("R", json!({"b": "int"})), []),
        "field b: the writer lacks it",
    );
    assert_bad(default_of(json!("string"), Value::Null), "default does not fit");
    assert_bad(default_of(json!("R"), json!({})), "default does not fit");
}

#[test]
fn a_new_scale_keeps_the_true_value() {
    let rescale = |options, digits, from, to| {
        read_with(
            options,
            only(decimal(from)),
            only(decimal(to)),
            first_branch(sized(unscaled(digits))),
        )
    };
    assert_json(rescale(Options::default(), "1999", 2, 4), "19.9900");
    assert_json(rescale(Options::default(), "199900", 4, 2), "19.99");
    assert_json(rescale(Options::default(), "-199910", 4, 2), "-19.991");
    assert_json(rescale(Options::default(), "5", 0, 1), "5.0");
    let raw = || styled(|style| style.raw_logical_types = true);
    assert_json(rescale(raw(), "1", 1, 2), r#""Cg==""#);
    assert_bad(rescale(raw(), "15", 2, 1), "cannot be given exactly");
    let fixed = json!({"type": "fixed", "name": "F", "size": 2, "logicalType": "decimal", "precision": 4, "scale": 1});
    assert_json(read(fixed.clone(), decimal(2), [0, 15]), "1.50");
    assert_json(read_with(raw(), decimal(1), fixed, [0xff]), r#""//8=""#);
}

#[test]
fn a_new_time_unit_keeps_the_true_value() {
    let (millis, micros) =
        (|| logical("long", "timestamp-millis"), || logical("long", "timestamp-micros"));
    assert_json(read(millis(), micros(), long(1500)), r#""1970-01-01T00:00:01.500000Z""#);
    assert_json(read(micros(), millis(), long(1_500_000)), r#""1970-01-01T00:00:01.500Z""#);
    assert_json(read(micros(), millis(), long(1_500_001)), r#""1970-01-01T00:00:01.500001Z""#);
    assert_json(read(logical("int", "date"), millis(), long(1)), r#""1970-01-02T00:00:00.000Z""#);
    assert_json(
        read(logical("int", "time-millis"), logical("long", "time-micros"), long(1)),
        r#""00:00:00.001000""#,
    );
    assert_json(read(json!("long"), millis(), long(1)), r#""1970-01-01T00:00:00.001Z""#);
    assert_json(read(millis(), json!("long"), long(1)), "1");
    assert_bad(read(logical("long", "time-micros"), micros(), long(1)), "means something other");
    let raw = || styled(|style| style.raw_logical_types = true);
    assert_json(read_with(raw(), millis(), micros(), long(-2)), "-2000");
    assert_bad(read_with(raw(), micros(), millis(), long(1)), "cannot be given exactly");
}

#[test]
fn a_dropped_field_is_within_the_limits_too() {
    let writer = record("R", json!({"nulls": {"type": "array", "items": "null"}}));
    assert_bad(
        read(writer, record("R", json!({})), [long(1 << 60), long(0)].concat()),
        "larger than",
    );
    assert_bad(
        read(record("R", json!({"next": "R"})), record("R", json!({})), []),
        "nested more than",
    );
}

#[test]
fn a_reader_of_another_format_fits_only_json() {
    let reader = avro(record("R", json!({})));
    let topic = |writer| Topic::new(Part::Value, Options::default(), Some(&writer), Some(&reader));
    assert_bad(
        topic(schema(SchemaType::Protobuf, "message R {}", &[])).read_framed([0]),
        "reader schema is Avro",
    );
    assert_json(topic(schema(SchemaType::Json, "{}", &[])).read_framed("[1]"), "[1]");
}
