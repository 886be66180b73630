use std::sync::Arc;

use crate::{
    CheckSpec, DropCause, Input, OnFailure, Placement, QualityResults, QualitySpec, SinkSpec, Spec,
    Stage, StepSpec, Verdict,
    testing::{compile, map_rules, order_shape, paths, record, written},
};

fn sink(when: &str, tombstones: Option<bool>) -> SinkSpec {
    SinkSpec { when: Some(written(when)), tombstones, ..SinkSpec::default() }
}

fn expect(expression: &str, on_failure: OnFailure) -> QualitySpec {
    QualitySpec { name: "rule".into(), check: CheckSpec::Expect(written(expression)), on_failure }
}

/// The sinks, or else what stopped the record.
fn summary(verdict: &Verdict<'_>) -> String {
    match verdict {
        Verdict::Send(delivery) => format!("{:02b}", delivery.sinks),
        Verdict::Drop(cause) => format!("dropped by {}", cause.as_str()),
        Verdict::Bad(bad) => format!("bad at {}", bad.stage.as_str()),
    }
}

fn placed(sink: SinkSpec, json: &str) -> Result<Placement, String> {
    let rules = compile(Spec {
        sinks: vec![SinkSpec { tombstones: Some(false), ..sink }],
        ..Spec::default()
    })?;
    match rules.evaluator().apply(&record(json)).verdict {
        Verdict::Send(mut delivery) => Ok(delivery.placements.remove(0)),
        other => Err(summary(&other)),
    }
}

#[test]
fn with_no_rules_the_record_is_not_even_looked_at() {
    let rules =
        compile(Spec { sinks: vec![SinkSpec::default(), SinkSpec::default()], ..Spec::default() })
            .unwrap();
    let mut evaluator = rules.evaluator();
    let Verdict::Send(delivery) = evaluator.apply(&record(r#"{"a":1}"#)).verdict else {
        panic!("not sent")
    };
    assert_eq!(
        (delivery.sinks, delivery.placements.capacity(), delivery.mapped.is_none()),
        (0b11, 0, true)
    );
    assert_eq!(
        (evaluator.index.capacity(), rules.reads_key(), rules.reads_headers()),
        (0, false, false)
    );
}

#[test]
fn filter_quality_and_when_run_in_order_on_the_record_as_decoded() {
    let spec = Spec {
        filter: Some(written("value.n != 0")),
        quality: vec![
            expect("value.n != 1", OnFailure::Drop),
            expect("value.n > 5", OnFailure::Count),
            expect("value.n != 2", OnFailure::DeadLetter),
        ],
        sinks: vec![
            sink("value.n > 3", Some(false)),
            sink("value.n > 5 && value.flag", Some(false)),
        ],
        map: vec![StepSpec::Remove(paths(&["n"]))],
        ..Spec::default()
    };
    let mut evaluator = compile(spec).unwrap().evaluator();
    for (json, expected, passed, failed) in [
        ("{}", "bad at filter", 0, 0),
        (r#"{"n":0}"#, "dropped by filter", 0, 0),
        (r#"{"n":1}"#, "dropped by quality", 0b100, 0b011),
        (r#"{"n":2}"#, "bad at quality", 0b001, 0b110),
        (r#"{"n":"text"}"#, "bad at quality", 0b101, 0b010),
        (r#"{"n":3}"#, "dropped by when", 0b101, 0b010),
        (r#"{"n":4}"#, "01", 0b101, 0b010),
        (r#"{"n":6,"flag":null}"#, "bad at when", 0b111, 0),
        (r#"{"n":6,"flag":true}"#, "11", 0b111, 0),
    ] {
        let outcome = evaluator.apply(&record(json));
        assert_eq!(
            (&*summary(&outcome.verdict), outcome.quality),
            (expected, QualityResults { passed, failed }),
            "{json}"
        );
    }
}

#[test]
fn a_json_schema_names_its_keyword_and_never_reaches_outside() {
    let rules = |schema| {
        let rule = QualitySpec {
            check: CheckSpec::JsonSchema(written(schema)),
            ..expect("", OnFailure::DeadLetter)
        };
        compile(Spec { quality: vec![rule], sinks: vec![SinkSpec::default()], ..Spec::default() })
    };
    let mut evaluator =
        rules(r#"{"additionalProperties": {"format": "email"}}"#).unwrap().evaluator();
    assert_eq!(evaluator.apply(&record(r#"{"to":"a@b.example"}"#)).quality.passed, 1);
    assert_eq!(evaluator.apply(&Input::default()).quality, QualityResults::default());
    let Verdict::Bad(bad) = evaluator.apply(&record(r#"{"hunter2":"hunter2"}"#)).verdict else {
        panic!("not bad")
    };
    assert_eq!(
        (bad.stage, &*bad.message),
        (
            Stage::Quality,
            "quality rule rule failed: the value breaks its JSON Schema at #/additionalProperties/format"
        )
    );
    assert!(bad.detail.unwrap().contains("hunter2"));
    for schema in ["{", r#"{"type": "text"}"#, r#"{"$ref": "file:///absent.json"}"#] {
        assert!(rules(schema).is_err(), "{schema}");
    }
}

#[test]
fn a_tombstone_goes_through_the_rules_that_do_not_read_the_value() {
    let spec = |sinks| Spec {
        filter: Some(written("key != 'ignored'")),
        quality: vec![expect("value.n > 0", OnFailure::DeadLetter)],
        sinks,
        map: vec![StepSpec::Remove(paths(&["n"]))],
        ..Spec::default()
    };
    let sinks =
        vec![sink("key == 'a'", None), sink("value.n > 0", Some(true)), sink("true", Some(false))];
    let mut evaluator = compile(spec(sinks)).unwrap().evaluator();
    for (key, expected) in
        [(r#""a""#, "11"), (r#""b""#, "10"), (r#""ignored""#, "dropped by filter")]
    {
        assert_eq!(
            summary(
                &evaluator.apply(&Input { key: Some(key.as_bytes()), ..Input::default() }).verdict
            ),
            expected
        );
    }
    let mut evaluator = compile(spec(vec![sink("true", Some(false))])).unwrap().evaluator();
    assert!(matches!(
        evaluator.apply(&Input::default()).verdict,
        Verdict::Drop(DropCause::Tombstone)
    ));
}

#[test]
fn a_sink_chosen_by_value_never_gets_other_keys_unasked() {
    let refusal = |filter: &str, sink| {
        compile(Spec { filter: Some(written(filter)), sinks: vec![sink], ..Spec::default() })
            .err()
            .unwrap_or_default()
    };
    let keyed =
        |key, tombstones| SinkSpec { key: Some(written(key)), tombstones, ..SinkSpec::default() };
    assert!(refusal("value.a", SinkSpec::default()).contains("or `Send`"));
    assert!(refusal("true", sink("schema.name == 'Order'", None)).contains("or `Send`"));
    assert!(
        refusal("true", keyed("value.id", Some(true)))
            .contains("set `tombstones: Skip`, or use `key`")
    );
    assert_eq!(refusal("value.a", keyed("key.id", Some(true))), "");
}

#[test]
fn only_a_slash_in_the_expression_splits_a_path() {
    let path = |expression, json| {
        placed(SinkSpec { path: Some(written(expression)), ..SinkSpec::default() }, json)
            .map(|placement| placement.target.join("|"))
    };
    let json = r#"{"id":"x/a?b","n":7}"#;
    for (expression, expected) in [
        ("value.id", "x/a?b"),
        ("['orders', value.id, value.n]", "orders|x/a?b|7"),
        ("'/orders/' + value.id + '/v' + (value.n + 1)", "orders|x/a?b|v8"),
        ("value.n > 0 ? 'a/b' : 'c'", "a|b"),
    ] {
        assert_eq!(path(expression, json).unwrap(), expected);
    }
    for json in
        [r#"{"id":".."}"#, r#"{"id":"../a"}"#, r#"{"id":""}"#, r#"{"id":null}"#, r#"{"id":{}}"#]
    {
        assert_eq!(path("'/orders/' + value.id", json).unwrap_err(), "bad at placement", "{json}");
    }
}

#[test]
fn keys_names_and_headers_are_placed() {
    let sink = || SinkSpec {
        name: Some(written("'t-' + value.t")),
        key: Some(written("value.id")),
        headers: paths(&["value.id", "value.?absent"]),
        ..SinkSpec::default()
    };
    let expected = Placement {
        target: vec!["t-a".into()],
        key: Some(b"1.50".into()),
        headers: vec![Some("1.50".into()), None],
        ..Placement::default()
    };
    assert_eq!(placed(sink(), r#"{"t":"a","id":1.50}"#), Ok(expected));
    assert_eq!(placed(sink(), r#"{"t":"a","id":null}"#).unwrap_err(), "bad at placement");
}

#[test]
fn records_of_one_shape_share_one_output_shape() {
    let (shape, mut evaluator) = (
        order_shape(),
        map_rules(vec![StepSpec::Remove(paths(&["country"]))]).unwrap().evaluator(),
    );
    let mut output_shape =
        || match evaluator.apply(&Input { shape: Some(&shape), ..record("{}") }).verdict {
            Verdict::Send(delivery) => delivery.mapped.unwrap().shape.unwrap().clone(),
            other => panic!("{other:?}"),
        };
    assert!(Arc::ptr_eq(&output_shape(), &output_shape()));
}
