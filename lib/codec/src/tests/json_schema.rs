use super::*;

fn validating(text: Value, references: &[(&str, &str)]) -> Topic {
    Topic::with(
        Options { validate: true, ..Options::default() },
        Some(&schema(SchemaType::Json, text, references)),
    )
}

#[test]
fn a_framed_payload_passes_unchecked_by_default() {
    let topic = Topic::of(&schema(
        SchemaType::Json,
        json!({"type": "integer", "$ref": "nowhere.json"}),
        &[],
    ));
    assert_json(topic.read_framed("\u{feff}{\"a\": 1.10}"), r#"{"a": 1.10}"#);
    assert_bad(topic.read_framed(""), "not valid JSON");
}

#[test]
fn validation_names_the_rule_and_not_the_value() {
    let topic = validating(json!({"additionalProperties": {"type": "integer"}}), &[]);
    assert_json(topic.read_framed(r#"{"a":1}"#), r#"{"a":1}"#);
    let message = topic.read_framed(r#"{"secret":"secret"}"#).unwrap_err();
    assert_eq!(
        message,
        "the record does not satisfy its JSON Schema at #/additionalProperties/type"
    );
}

#[test]
fn a_schema_that_names_no_draft_is_draft_7() {
    let topic = validating(json!({"items": [{"type": "string"}], "additionalItems": false}), &[]);
    assert!(topic.read_framed(r#"["a"]"#).is_ok());
    assert_json(topic.read_framed(r#"["\ud83d"]"#), r#"["\ud83d"]"#);
    assert_bad(topic.read_framed(r#"["a",1]"#), "does not satisfy");
}

#[test]
fn a_ref_leads_to_a_reference_however_it_is_named() {
    let money = json!({"definitions": {"cents": {"type": "integer"}}}).to_string();
    for name in
        ["money.json", "./types/money.json", "../money.json", "https://shop.example/money.json"]
    {
        for id in [json!({}), json!({"$id": "https://shop.example/schemas/order.json"})] {
            let mut order = id;
            order["properties"] = json!({"total": {"$ref": format!("{name}#/definitions/cents")}});
            let topic = validating(order, &[(name, &money)]);
            assert_eq!(topic.read_shaped(&framed(r#"{"total":1}"#)), json!({"total": 1}));
            assert_bad(topic.read_framed(r#"{"total":"1"}"#), "does not satisfy");
        }
    }
}

#[test]
fn a_ref_is_never_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    for target in [
        format!("http://{}/a.json", listener.local_addr().unwrap()),
        format!("file://{}", file.path().display()),
    ] {
        assert_bad(
            validating(json!({"$ref": target}), &[]).read_framed("1"),
            "not among the schema's references",
        );
    }
    assert!(listener.accept().is_err());
}

#[test]
fn a_schema_that_only_refers_to_itself_ends() {
    for text in [
        json!({"$ref": "#"}),
        json!({"anyOf": [{"$ref": "#"}, {"type": "integer"}]}),
        json!({"allOf": [{"$ref": "#"}]}),
    ] {
        assert_eq!(validating(text, &[]).read_shaped(&framed("1")), json!(1));
    }
}

#[test]
fn deep_records_are_validated_within_the_stack() {
    let topic = validating(json!({"type": "array", "items": {"$ref": "#"}}), &[]);
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(topic.read_framed(nested(127)).is_ok());
    assert_bad(topic.read_framed(nested(150)), "cannot be validated");
}

#[test]
fn a_reader_leaves_out_what_only_the_writer_declares() {
    let person = |contact: &str| {
        let fields =
            json!({contact: {}, "labels": {"type": "object"}, "friends": {"items": {"$ref": "#"}}});
        schema(SchemaType::Json, json!({"properties": fields}), &[])
    };
    let read = |writer, json| {
        let (writer, reader) = (person(writer), person("email"));
        Topic::new(Part::Value, Options::default(), Some(&writer), Some(&reader)).read_framed(json)
    };
    let json = r#"{"m\u0061il": "a", "extra": 1.10, "labels": {"mail": 1}, "friends": [{"mail": "b"}, 2]}"#;
    assert_json(read("mail", json), r#"{"extra":1.10,"labels":{"mail":1},"friends":[{},2]}"#);
    assert_json(read("email", json), json);
    assert_json(read("mail", r#"{"mail":"\ud83d","a":"\ud83d"}"#), r#"{"a":"\ufffd"}"#);
}
