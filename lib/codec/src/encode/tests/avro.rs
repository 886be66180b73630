use super::*;

fn record(fields: &str) -> Pair {
    Pair::new(SchemaType::Avro, &format!(r#"{{"type":"record","name":"R","fields":[{fields}]}}"#))
}

const EVERYTHING: &str = r#"{"type":"record","name":"All","fields":[
    {"name":"flag","type":"boolean"}, {"name":"int","type":"int"}, {"name":"long","type":"long"},
    {"name":"float","type":"float"}, {"name":"double","type":["double","null"]},
    {"name":"text","type":"string"}, {"name":"bytes","type":"bytes"},
    {"name":"kind","type":{"type":"enum","name":"Kind","symbols":["A","B","C"]}},
    {"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":50,"scale":4}},
    {"name":"fee","type":{"type":"fixed","name":"Fee","size":9,"logicalType":"decimal","precision":20,"scale":2}},
    {"name":"big","type":{"type":"bytes","logicalType":"big-decimal"}},
    {"name":"variable","type":{"type":"record","name":"io.debezium.data.VariableScaleDecimal",
        "fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
    {"name":"id","type":{"type":"string","logicalType":"uuid"}},
    {"name":"packed","type":{"type":"fixed","name":"Packed","size":16,"logicalType":"uuid"}},
    {"name":"day","type":{"type":"int","logicalType":"date"}},
    {"name":"millis","type":{"type":"int","logicalType":"time-millis"}},
    {"name":"micros","type":{"type":"long","logicalType":"time-micros"}},
    {"name":"at","type":{"type":"long","logicalType":"timestamp-nanos"}},
    {"name":"local","type":{"type":"long","logicalType":"local-timestamp-millis"}},
    {"name":"choice","type":["null","int","string","Kind",{"type":"array","items":"long"},
        {"type":"record","name":"Left","fields":[{"name":"x","type":"int"}]},
        {"type":"record","name":"Right","fields":[{"name":"x","type":"string"}]}]},
    {"name":"lists","type":{"type":"map","values":{"type":"array","items":["null","string"]}}},
    {"name":"chain","type":{"type":"record","name":"Chain","fields":[{"name":"next","type":["null","Chain"]}]}}
]}"#;

#[test]
fn random_records_survive_and_another_library_reads_them_whole() {
    let theirs = apache_avro::Schema::parse_str(EVERYTHING).unwrap();
    let reader = apache_avro::reader::datum::GenericDatumReader::builder(&theirs).build().unwrap();
    let quoted = JsonStyle { big_numbers_as_strings: true, ..JsonStyle::default() };
    Pair::new(SchemaType::Avro, EVERYTHING).check_random_records(
        &[JsonStyle::default(), quoted],
        |bytes| {
            let mut datum = &bytes[5..];
            reader.read_value(&mut datum).unwrap();
            assert!(datum.is_empty());
        },
    );
}

#[test]
fn an_absent_field_takes_its_default_or_null() {
    let pair = record(
        r#"{"name":"a","type":"bytes","default":"\u00ff"}, {"name":"b","type":["null","int"]},
           {"name":"c","type":{"type":"int","logicalType":"date"},"default":1},
           {"name":"d","type":"int","aliases":["old"]}, {"name":"e","type":["null","float"],"default":0.123456789}"#,
    );
    assert_eq!(
        pair.round_trip(r#"{"old":5}"#),
        r#"{"a":"/w==","b":null,"c":"1970-01-02","d":5,"e":0.12345679}"#
    );
    assert_eq!(pair.refusal("{}"), "value.d is missing, and has no default");
    assert_eq!(pair.refusal(r#"{"d":1,"old":2}"#), "value.d is given twice");
    let invalid = record(r#"{"name":"a","type":"string","default":null}"#);
    assert_eq!(
        invalid.refusal("{}"),
        "value.a is missing, and the schema's default for it is invalid"
    );
}

#[test]
fn fixeds_durations_and_bare_bytes_keep_their_lengths() {
    let pair = record(
        r#"{"name":"f","type":{"type":"fixed","name":"F","size":2}},
           {"name":"d","type":{"type":"fixed","name":"D","size":12,"logicalType":"duration"}}"#,
    );
    let json = r#"{"f":"AAE=","d":{"months":1,"days":2,"milliseconds":4294967295}}"#;
    assert_eq!(pair.round_trip(json), json);
    assert_eq!(pair.refusal(r#"{"f":"AA=="}"#), "value.f is not 2 bytes long");
    assert_eq!(
        Pair::new(SchemaType::Avro, r#""bytes""#).encode(r#""AAE=""#),
        b"\0\0\0\0\x07\0\x01"
    );
}

#[test]
fn a_union_takes_the_branch_that_changes_least() {
    let branch = |union: &str, json: &str| Pair::new(SchemaType::Avro, union).encode(json)[5] / 2;
    assert_eq!(branch(r#"["long","bytes","string"]"#, r#""1234""#), 2);
    assert_eq!(branch(r#"["double","int","long"]"#, "4294967296"), 2);
    assert_eq!(branch(r#"["int","float","double"]"#, "0.5"), 2);
    let records = r#"[{"type":"record","name":"A","fields":[{"name":"x","type":"int"},{"name":"y","type":"int","default":0}]},
                      {"type":"record","name":"B","fields":[{"name":"x","type":"int"}]}]"#;
    assert_eq!(branch(records, r#"{"x":1}"#), 1);
}

#[test]
fn a_mismatch_gives_its_path_and_nothing_from_the_record() {
    let pair = record(
        r#"{"name":"by","type":{"type":"map","values":{"type":"array","items":["null",
            {"type":"record","name":"I","fields":[{"name":"n","type":"int"}]}]}}}"#,
    );
    for (item, message) in [
        (r#"{"n":2147483648}"#, ".n is out of its type's range"),
        (r#"{"n":"secret"}"#, ".n is not a number"),
        (r#"{"n":null}"#, ".n is null, not an integer"),
        (r#"{"n":1,"secret":2}"#, " has a field that the schema lacks"),
        ("true", " fits no branch of its union"),
    ] {
        assert_eq!(
            pair.refusal(&format!(r#"{{"by":{{"secret":[null,{item}]}}}}"#)),
            format!("value.by.*[1]{message}")
        );
    }
}

#[test]
fn deep_and_ambiguous_values_are_refused_quickly() {
    let nested = |depth| format!("{}null{}", r#"{"next":"#.repeat(depth), "}".repeat(depth));
    let chain = record(r#"{"name":"next","type":["null","R"]}"#);
    assert_eq!(chain.round_trip(&nested(150)), nested(150));
    assert!(chain.refusal(&nested(10_000)).ends_with("is nested too deeply"));
    let ambiguous = record(
        r#"{"name":"next","type":["R",{"type":"record","name":"S","fields":[{"name":"next","type":["R","S"]}]}]}"#,
    );
    assert!(ambiguous.refusal(&nested(60)).contains("too many tries"));
}
