use std::io;

use penstock_manifest::load_text;
use serde_json::{Value, json};

use super::*;

fn policy(subjects: Value) -> Value {
    let spec = json!({"owner": {"team": "checkout"}, "subjects": subjects});
    json!({"apiVersion": "penstock.dev/v1alpha1", "kind": "SchemaPolicy", "metadata": {"name": "orders"}, "spec": spec})
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> =
        fields.iter().map(|(name, ty)| json!({"name": name, "type": ty})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn order(customer: &[(&str, Value)]) -> Value {
    let items = json!({"type": "array", "items": record("Item", &[("sku", json!("string"))])});
    record("Order", &[("customer", record("Customer", customer)), ("items", items)])
}

fn with_email() -> Value {
    order(&[("id", json!("int")), ("email", json!("string"))])
}

fn without_email() -> Value {
    order(&[("id", json!("int"))])
}

fn orders(schema: &Value) -> Value {
    policy(json!([{"name": "orders-value", "schema": schema.to_string()}]))
}

fn project(manifest: &Value, problems: &mut Problems) -> Project {
    let documents = load_text("policy.yaml", &manifest.to_string(), problems);
    Project::declared_in(&documents, &[], &mut |_| Err(io::ErrorKind::NotFound.into()), problems)
}

fn history(earlier: &[Value]) -> History {
    let mut history = History::default();
    earlier.iter().for_each(|manifest| history.record(&project(manifest, &mut Problems::new())));
    history
}

/// `pipe` is merged into a Pipe that reads `orders`.
fn try_plan(
    earlier: &[Value],
    new: &Value,
    pipe: Option<Value>,
    options: &Options,
) -> Result<Plan, Problems> {
    let mut problems = Problems::new();
    let mut project = project(new, &mut problems);
    if let Some(mut spec) = pipe {
        spec["source"]["topics"] = json!(["orders"]);
        spec["tombstones"] = json!("Skip");
        if spec.get("sinks").is_none() {
            spec["sinks"] = json!([{"name": "out", "http": {"url": "http://localhost"}, "requiredFields": spec.get("requiredFields").unwrap_or(&json!([]))}]);
        }
        let pipe = serde_json::from_value(
            json!({"metadata": {"name": "partner", "namespace": "shop"}, "spec": spec}),
        )
        .unwrap();
        assert!(project.add_pipes([&pipe]).is_empty());
    }
    let plan = problems.absorb(plan(&project, &history(earlier), options));
    problems.finish(plan)
}

fn planned(earlier: &[Value], new: &Value, pipe: Option<Value>) -> Plan {
    try_plan(earlier, new, pipe, &Options::default()).unwrap()
}

/// But for the proposal of a new subject, which follows every refused change.
fn found(plan: &Plan) -> Vec<String> {
    let line = |found: &Finding| {
        format!(
            "{:?} {} {}",
            found.severity,
            found.code,
            found.field.as_deref().unwrap_or_default()
        )
    };
    let findings = plan.findings.iter().filter(|found| found.code != Code::NewSubject);
    findings.map(|found| line(found).trim_end().into()).collect()
}

#[test]
fn a_removal_is_refused_for_each_way_that_a_pipe_depends_on_the_field() {
    const REFUSED: &[&str] = &["Error FieldRemoved customer.email"];
    const WARNED: &[&str] = &["Warning ForwardedFieldRemoved customer.email"];
    let requiring = |name: &str| {
        let schema = json!({"properties": {"customer": {"required": [name]}, "later": {"required": ["id"]}}});
        json!({"quality": [{"name": "q", "jsonSchema": schema.to_string()}]})
    };
    for (pipe, expected) in [
        (requiring("email"), REFUSED),
        (requiring("id"), WARNED),
        (json!({"filter": "value.customer.email != ''"}), REFUSED),
        (json!({"filter": "has(value.customer.email)"}), REFUSED),
        (json!({"quality": [{"name": "q", "expect": "size(value.customer.email) > 0"}]}), REFUSED),
        (json!({"map": [{"remove": ["customer.email"]}]}), REFUSED),
        (json!({"requiredFields": ["customer.email"]}), REFUSED),
        (json!({"requiredFields": ["customer"]}), REFUSED),
        (json!({"filter": "has(value.customer.email)", "requiredFields": ["customer"]}), REFUSED),
        (
            json!({"map": [{"rename": {"customer": "buyer"}}], "requiredFields": ["buyer.email"]}),
            &["Error FieldRemoved buyer.email"],
        ),
        (
            json!({"source": {"value": {"readerSchema": {"subject": "orders-value", "version": 1}}}}),
            &["Error ReaderSchema customer.email"],
        ),
        (json!({"filter": "value.customer.id > 0"}), WARNED),
        (json!({"source": {"value": {"readerSchema": {"subject": "orders-value"}}}}), WARNED),
        (json!({"map": [{"remove": ["customer.email?"]}], "requiredFields": ["customer"]}), &[]),
        (json!({"map": [{"keep": ["items"]}]}), &[]),
    ] {
        let plan = planned(&[orders(&with_email())], &orders(&without_email()), Some(pipe.clone()));
        assert_eq!(found(&plan), expected, "{pipe}");
        assert!(plan.errors().all(|found| found.pipe.as_deref() == Some("shop/partner")));
    }
}

#[test]
fn a_removal_from_one_branch_of_a_union_is_refused() {
    let branch = |(name, field): &(&str, &str)| record(name, &[(field, json!("string"))]);
    let paid_by = |branches: &[(&str, &str)]| {
        let items: Vec<_> = branches.iter().map(branch).collect();
        orders(&record("Order", &[("payers", json!({"type": "array", "items": items}))]))
    };
    let earlier = [paid_by(&[("Person", "email"), ("Firm", "email"), ("Guest", "id")])];
    for (branches, is_refused) in [
        (&[("Person", "email"), ("Firm", "mail"), ("Guest", "id")][..], true),
        (&[("Person", "email"), ("Company", "mail"), ("Guest", "id")], true),
        (&[("Person", "email"), ("Firm", "id"), ("Guest", "email")], true),
        (&[("Guest", "id"), ("Firm", "email"), ("Person", "email")], false),
        (&[("Person", "email"), ("Firm", "email"), ("Guest", "id"), ("Robot", "id")], false),
        (&[("Person", "email"), ("Guest", "id")], false),
    ] {
        let pipe = json!({"map": [{"remove": ["payers.email"]}]});
        let found = found(&planned(&earlier, &paid_by(branches), Some(pipe)));
        let refusal = "Error FieldRemoved payers.email".to_owned();
        assert_eq!(found.contains(&refusal), is_refused, "{branches:?}: {found:?}");
    }
}

#[test]
fn a_new_type_is_refused_for_a_reader_until_it_is_waived() {
    let pipe = || Some(json!({"filter": "value.customer.id > 0"}));
    let earlier = [orders(&without_email())];
    assert!(planned(&earlier, &orders(&order(&[("id", json!("double"))])), pipe()).passes());
    for ty in [json!(["int", "string"]), json!(["null", "int"])] {
        let mut new = orders(&order(&[("id", ty)]));
        assert_eq!(found(&planned(&earlier, &new, pipe())), ["Error FieldRetyped customer.id"]);
        new["spec"]["subjects"][0]["waivers"] =
            json!([{"change": "FieldRetyped", "field": "customer.other", "reason": "agreed"}]);
        assert!(!planned(&earlier, &new, pipe()).passes());
        new["spec"]["subjects"][0]["waivers"][0]["field"] = json!("customer.id");
        assert_eq!(found(&planned(&earlier, &new, pipe())), ["Warning FieldRetyped customer.id"]);
    }
}

#[test]
fn a_field_that_the_schema_never_had_fails_with_a_hint() {
    let same = orders(&with_email());
    let plan = planned(
        std::slice::from_ref(&same),
        &same,
        Some(json!({"filter": "value.items.all(i, i.skew != '')"})),
    );
    assert_eq!(found(&plan), ["Error FieldMissing items.skew"]);
    let plan = planned(&[], &same, Some(json!({"filter": "value.customer.emial != ''"})));
    assert!(plan.findings[0].sentence().contains("did you mean `customer.email`?"));
    let dropped = json!({"map": [{"keep": ["items"]}], "requiredFields": ["customer"]});
    assert_eq!(found(&planned(&[], &same, Some(dropped))), ["Error FieldMissing customer"]);
}

#[test]
fn a_debezium_pipe_reads_the_row() {
    let envelope = |row: Value| {
        let fields = [
            ("before", json!(["null", row])),
            ("after", json!(["null", "Order"])),
            ("op", json!("string")),
            ("source", record("Source", &[])),
        ];
        orders(&record("Envelope", &fields))
    };
    let pipe = json!({"source": {"value": {"unwrap": "Debezium"}}, "filter": "value.customer.email != ''"});
    let plan = planned(&[envelope(with_email())], &envelope(without_email()), Some(pipe));
    assert_eq!(found(&plan), ["Error FieldRemoved customer.email"]);
}

#[test]
fn protobuf_and_json_schema_have_readers_too() {
    let pipe = || Some(json!({"filter": "value.customer.email != ''"}));
    let proto = |email: &str| {
        let schema = format!(
            "syntax = 'proto3'; message Customer {{ {email} }} message Order {{ Customer customer = 1; }}"
        );
        policy(json!([{"name": "orders-value", "type": "PROTOBUF", "schema": schema}]))
    };
    assert_eq!(
        found(&planned(&[proto("string email = 1;")], &proto(""), pipe())),
        ["Error FieldRemoved customer.email"]
    );
    let open = |properties: Value| {
        let schema = json!({"type": "object", "properties": {"customer": {"type": "object", "properties": properties}}});
        policy(json!([{"name": "orders-value", "type": "JSON", "schema": schema.to_string()}]))
    };
    let (old, new) =
        (open(json!({"id": {}, "email": {"type": "string"}})), open(json!({"id": {}})));
    assert_eq!(found(&planned(&[old], &new, pipe())), ["Error FieldRemoved customer.email"]);
    assert_eq!(found(&planned(&[], &new, pipe())), ["Warning FieldMissing customer.email"]);
}

#[test]
fn a_first_message_stays_the_record_when_another_contains_it() {
    let pipe = || Some(json!({"filter": "value.total > 0"}));
    let proto = |total: &str, more: &str| {
        let schema = format!("syntax = 'proto3'; message Order {{ {total} }} {more}");
        let consumers = json!([{"name": "billing", "fields": ["total"]}]);
        policy(
            json!([{"name": "orders-value", "type": "PROTOBUF", "schema": schema, "consumers": consumers}]),
        )
    };
    let (total, batch) = ("int32 total = 1;", "message Batch { repeated Order orders = 1; }");
    assert_eq!(found(&planned(&[proto(total, "")], &proto(total, batch), pipe())), [""; 0]);
    assert_eq!(
        found(&planned(&[proto(total, batch)], &proto("int64 total = 1;", batch), pipe())),
        ["Error FieldRetyped total"]
    );
}

#[test]
fn a_pipe_reads_the_subject_that_it_follows_as_its_reader_schema() {
    let view =
        |id: Value| policy(json!([{"name": "view", "schema": order(&[("id", id)]).to_string()}]));
    let judged = |reader_schema: Value| {
        let source = json!({"value": {"readerSchema": reader_schema}});
        let pipe = json!({"source": source, "filter": "value.customer.id > 0"});
        found(&planned(&[view(json!("int"))], &view(json!(["null", "int"])), Some(pipe)))
    };
    assert_eq!(
        judged(json!({"subject": "view"})),
        ["Error FieldRetyped customer.id", "Note NoSubject"]
    );
    assert_eq!(judged(json!({"subject": "view", "version": 1})), ["Note NoSubject"]);
}

#[test]
fn a_breaking_change_proposes_a_subject_and_lists_who_must_move() {
    let mut new = orders(&order(&[("id", json!("string")), ("email", json!("string"))]));
    new["spec"]["subjects"][0]["consumers"] =
        json!([{"name": "billing", "contact": "#billing", "fields": ["customer.id"]}]);
    let plan = planned(&[orders(&with_email())], &new, Some(json!({})));
    assert_eq!(found(&plan), ["Error Incompatible customer.id", "Error FieldRetyped customer.id"]);
    let proposal = &plan.findings[2].message;
    assert!(proposal.contains("subject orders.v2-value on a new topic orders.v2"), "{proposal}");
    assert!(proposal.ends_with("Pipe shop/partner, consumer billing (#billing)"), "{proposal}");
}

#[test]
fn a_change_is_judged_under_the_level_that_it_asks_for() {
    let at = |level: &str, schema: Value| {
        let mut manifest = orders(&schema);
        manifest["spec"]["compatibility"] = json!(level);
        manifest
    };
    assert!(planned(&[at("FULL", with_email())], &at("BACKWARD", without_email()), None).passes());
    assert!(!planned(&[at("BACKWARD", with_email())], &at("FULL", without_email()), None).passes());
    assert!(!planned(&[at("FULL", with_email())], &orders(&without_email()), None).passes());
}

#[test]
fn a_shared_type_changes_before_its_users_and_takes_them_along() {
    let manifest = |amount: &str| {
        policy(json!([
            {"name": "orders-value", "schema": record("Order", &[("total", json!("Money"))]).to_string()},
            {"name": "money", "schema": record("Money", &[("amount", json!(amount))]).to_string()},
        ]))
    };
    let plan = planned(&[manifest("int")], &manifest("long"), None);
    let steps: Vec<_> =
        plan.subjects.iter().map(|subject| (subject.name.as_str(), subject.action)).collect();
    assert_eq!(steps, [("money", Action::Update), ("orders-value", Action::Update)]);
    assert_eq!(
        plan.subjects[1].changes,
        [FieldChange {
            path: "total.amount".into(),
            from: Some("int".into()),
            to: Some("long".into())
        }]
    );
    let broken = planned(&[manifest("int")], &manifest("string"), None);
    assert!(broken.findings[1].message.ends_with("Readers to move: subject orders-value"));
    assert!(
        !planned(&[manifest("int"), manifest("long")], &manifest("long"), None).changes_anything()
    );
}

#[test]
fn going_back_is_explained() {
    let plan =
        planned(&[orders(&with_email()), orders(&without_email())], &orders(&with_email()), None);
    assert_eq!(found(&plan), ["Error OlderSchema"]);
    assert!(!plan.changes_anything());
}

#[test]
fn a_policy_needs_an_owner_docs_where_asked_and_a_fixed_key() {
    let key = |doc: &str| {
        let schema = json!({"type": "record", "name": "Key", "doc": doc, "fields": [{"name": "id", "type": {"type": "enum", "name": "Id", "symbols": ["A"]}}]});
        policy(json!([{"name": "orders-key", "schema": schema.to_string()}]))
    };
    assert_eq!(found(&planned(&[key("a")], &key("b"), None)), ["Error KeySchema"]);
    let mut strict = key("a");
    strict["spec"]["owner"] = Value::Null;
    strict["spec"]["rules"] = json!({"requireDocs": true});
    assert_eq!(
        found(&planned(&[], &strict, None)),
        ["Error NoOwner", "Error Undocumented Key.id", "Error Undocumented Id"]
    );
}

#[test]
fn an_old_dump_does_not_switch_checks_off() {
    let state = json!({"compatibility": "BACKWARD", "subjects": [{"name": "a", "file": null, "schema": "\"int\"", "compatibility": "NONE"}]});
    assert_eq!(found(&planned(&[], &state, None)), ["Error ChecksOff"]);
    assert!(
        try_plan(&[], &state, None, &Options { allow_none: true, ..Options::default() })
            .unwrap()
            .passes()
    );
    assert!(planned(std::slice::from_ref(&state), &state, None).passes());
}

#[test]
fn deletes_are_scoped_go_users_first_and_spare_what_is_in_use() {
    let subject = |name: &str, schema: Value| json!({"name": name, "schema": schema.to_string()});
    let earlier = [policy(json!([
        subject("old.a", record("A", &[])),
        subject("old.b", record("B", &[("a", json!("A"))])),
        subject("orders-value", with_email()),
        subject("copy-value", with_email()),
    ]))];
    let sink =
        json!({"name": "copy", "kafka": {"topic": "copy", "schema": {"subject": "copy-value"}}});
    let deleting = |prefix: &str| {
        let options = Options { deletes: Some(vec![prefix.into()]), ..Options::default() };
        try_plan(
            &earlier,
            &policy(json!([subject("kept", json!("int"))])),
            Some(json!({"sinks": [sink]})),
            &options,
        )
        .unwrap()
    };
    assert_eq!(deleting("old.").deletes, ["old.b", "old.a"]);
    assert!(deleting("old.").passes());
    assert_eq!(found(&deleting("old.a")), ["Error StillInUse"]);
    assert_eq!(found(&deleting("orders")), ["Error StillInUse"]);
    assert_eq!(found(&deleting("copy")), ["Error StillInUse"]);
}

#[test]
fn all_bad_input_is_reported_in_one_run() {
    let manifest = policy(json!([
        {"name": "a", "schema": record("A", &[("b", json!("B"))]).to_string()},
        {"name": "b", "schema": record("B", &[("a", json!("A"))]).to_string()},
        {"name": "c", "schema": "{"},
        {"name": "d", "schemaFile": "absent.avsc"},
        {"name": "e", "schema": "\"X\"", "references": [{"name": "X", "subject": "absent"}]},
        {"name": "f", "schema": "\"Y\""},
        {"name": "h", "type": "PROTOBUF", "schema": "// soon"},
        {"name": "g", "schema": "\"int\"", "compatability": "FULL"},
    ]));
    let problems = try_plan(&[], &manifest, None, &Options::default()).unwrap_err().to_string();
    for expected in [
        "a -> b -> a",
        "not valid JSON",
        "absent.avsc cannot be read",
        "absent is neither",
        "subjects[5].schema",
        "list it under `references`",
        "declares no message",
        "`compatibility`?",
    ] {
        assert!(problems.contains(expected), "{expected} in {problems}");
    }
    assert_eq!(problems.lines().count(), 7, "{problems}");
}
