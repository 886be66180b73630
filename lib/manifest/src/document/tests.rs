use penstock_crds::Pipe;

use crate::{Document, Kind, Problems, load_text};

const PIPE: &str = "apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: orders}
spec:
  source:
    topics: [orders]
  map:
    - set: {customer.id: '1', customer: '2'}
  sinks:
    - name: partner
      http: {url: 'https://partner.example'}
";

fn document(text: &str) -> Document {
    let mut problems = Problems::new();
    let documents = load_text("pipe.yaml", text, &mut problems);
    problems.into_result(documents).unwrap().remove(0)
}

fn load_problems(text: &str) -> String {
    let mut problems = Problems::new();
    load_text("pipe.yaml", text, &mut problems);
    problems.to_string()
}

fn parse_problems(text: &str) -> Vec<String> {
    document(text).parse::<Pipe>().unwrap_err().iter().map(ToString::to_string).collect()
}

#[test]
fn a_field_path_leads_to_its_line_and_column() {
    let document = document(PIPE);
    for (field, place) in [
        ("spec.source.topics[0]", "6:14"),
        ("spec.sinks[0].http.url", "11:14"),
        ("spec.map[0].set.customer.id", "8:13"),
        ("spec.map[0].set.customer", "8:31"),
        ("spec.source.absent.too", "5:3"),
    ] {
        assert_eq!(document.place(field).to_string(), format!("pipe.yaml:{place}"), "{field}");
    }
}

#[test]
fn every_unknown_field_and_wrong_type_is_reported_once() {
    let text = PIPE.replace("topics", "topcs").replace("name: partner", "name: 7")
        + "  ordering: key\n  replicas: many\n";
    assert_eq!(
        parse_problems(&text),
        [
            "pipe.yaml:6:5: spec.source.topcs: unknown field; did you mean `topics`?",
            "pipe.yaml:10:7: spec.sinks[0].name: expected a string, found a number; put it in quotes",
            "pipe.yaml:12:3: spec.ordering: expected one of Key, Partition; did you mean `Key`?",
            "pipe.yaml:13:3: spec.replicas: expected a whole number up to 2147483647, found a string",
        ]
    );
}

#[test]
fn a_missing_field_is_reported_at_its_parent() {
    let text = PIPE.replace("http: {url: 'https://partner.example'}", "sqs: {}");
    assert_eq!(
        parse_problems(&text),
        ["pipe.yaml:11:7: spec.sinks[0].sqs: `queueUrl` is required"]
    );
}

#[test]
fn a_credential_typed_in_place_of_a_reference_is_not_repeated() {
    let text = PIPE.replace("example'}", "example', auth: {bearer: {token: hunter2}}}");
    assert_eq!(
        parse_problems(&text),
        ["pipe.yaml:11:62: spec.sinks[0].http.auth.bearer.token: expected a map, found a string"]
    );
}

#[test]
fn syntax_errors_have_a_place_and_show_no_value() {
    for value in [
        "*hunter2",
        "'hunter2",
        "hunter2: x",
        "[hunter2",
        "!!int hunter2",
        "hunter2\n  password: again",
    ] {
        let problems = load_problems(&format!("kind: Secret\nstringData:\n  password: {value}\n"));
        assert!(
            problems.starts_with("pipe.yaml:3:") || problems.starts_with("pipe.yaml:4:"),
            "{value}: {problems}"
        );
        assert!(!problems.contains("hunter2"), "{problems}");
    }
}

#[test]
fn a_no_break_space_is_named() {
    assert!(load_problems(&PIPE.replace("kind: ", "kind:\u{a0}")).contains("no-break space"));
}

#[test]
fn a_negation_that_yaml_would_drop_is_refused() {
    for filter in ["!has(value.x)", "! has(value.x)", "!value.deleted", "!(value.a) == true"] {
        let problems = load_problems(&format!("{PIPE}  filter: {filter}\n"));
        assert!(
            problems.starts_with("pipe.yaml:12:3: spec.filter: YAML takes"),
            "{filter}: {problems}"
        );
    }
    let when = load_problems(&format!("{PIPE}      when: !value.test\n"));
    assert!(when.contains("spec.sinks[0].when: YAML takes"), "{when}");
    for filter in ["'!value.x'", "!!str '!value.x'", ">-\n    !value.x"] {
        assert_eq!(
            document(&format!("{PIPE}  filter: {filter}\n")).text("spec.filter"),
            Some("!value.x")
        );
    }
    assert_eq!(document("Bucket: !Ref lake").text("Bucket"), Some("lake"));
}

#[test]
fn a_syntax_error_names_its_likely_fix() {
    for line in [
        "  filter: value.a ? true : false",
        "  filter: !value.id.startsWith(\"a\")",
        "      keyExpression: 'order-' + value.id",
    ] {
        let problems = load_problems(&format!("{PIPE}{line}\n"));
        assert!(problems.ends_with("put the whole expression in quotes"), "{line}: {problems}");
    }
    assert!(!load_problems(&format!("{PIPE}   filter: value.a\n")).contains("quotes"));
    assert!(load_problems(&PIPE.repeat(2)).ends_with("`---` between resources"));
}

#[test]
fn a_quantity_without_its_unit_is_shown_one() {
    assert_eq!(
        parse_problems(&format!("{PIPE}      batch: {{maxWait: 500}}\n")),
        [
            "pipe.yaml:12:15: spec.sinks[0].batch.maxWait: expected an amount with its unit, such as 30s, found a number"
        ]
    );
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let clean = document(PIPE).parse::<Pipe>().unwrap().spec;
    let json = serde_json::to_string_pretty(&document(PIPE).to_json()).unwrap();
    for text in [
        PIPE.replace('\n', "\r\n"),
        format!("\u{feff}# orders\n---\n{PIPE}---\n# nothing\n...\n"),
        format!("{PIPE}  quality:\n  suspend: no\n"),
        PIPE.replace("- name: partner", "- <<: {name: partner}"),
        json.replace("  ", "\t"),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{json}]}}"#),
    ] {
        assert_eq!(document(&text).parse::<Pipe>().unwrap().spec, clean, "{text}");
    }
}

#[test]
fn other_kinds_are_told_from_misspelled_ones() {
    for (text, kind) in [
        ("{apiVersion: camel.apache.org/v1, kind: Pipe}", Kind::Other),
        ("{apiVersion: apps/v1, kind: Deployment}", Kind::Other),
        ("{apiVersion: v1, kind: Secret}", Kind::Secret),
        ("{subjects: []}", Kind::None),
        ("[1, 2]", Kind::None),
    ] {
        assert_eq!(document(text).kind(), kind, "{text}");
    }
    for (text, expected) in [
        ("{apiVersion: penstock.dev/v1alpha1, kind: pipe}", "did you mean `Pipe`?"),
        ("{apiVersion: penstock.dev/v1alpha1}", "kind: must be one of"),
        ("{apiVersion: penstock.dev/v1, kind: Pipe}", "apiVersion: must be"),
        ("{apiVersion: pnestock.dev/v1alpha1, kind: Pipe}", "apiVersion: must be"),
        ("{apiVersion: penstock.io/v1alpha1, kind: Pip}", "apiVersion: must be"),
        ("{kind: SchemaPolicy}", "apiVersion: must be"),
    ] {
        assert!(load_problems(text).contains(expected), "{text}");
    }
}

#[test]
fn json_text_keeps_every_digit_and_reads_no_as_text() {
    let document = document(
        "é: 1\nv: {a: 12.50, b: 123456789012345678901234567890, c: 0x10, d: NO, e: [~, true], 1: 1e3}",
    );
    let expected =
        r#"{"a":12.50,"b":123456789012345678901234567890,"c":16,"d":"NO","e":[null,true],"1":1e3}"#;
    assert_eq!(document.json_text("v").unwrap(), expected);
    let codes = self::document("v: [01234, +34600, 0, 0.5]");
    assert_eq!(codes.json_text("v").unwrap(), r#"["01234","+34600",0,0.5]"#);
}

#[test]
fn deep_nesting_and_alias_bombs_are_refused() {
    assert!(load_problems(&"[".repeat(10_000)).contains("invalid YAML"));
    let levels = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    assert!(
        load_problems(&format!("a0: &a0 x\n{}", levels.collect::<String>()))
            .contains("invalid YAML")
    );
}
