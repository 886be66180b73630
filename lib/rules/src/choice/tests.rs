use penstock_schema::debezium::{
    Event,
    Operation::{self, Create, Delete, Read, Truncate, Update},
};

use super::sinks_in;
use crate::{
    Input, Rows, SinkKeeps, SinkSpec, Spec, StepSpec, Verdict,
    testing::{compile, pairs, paths, written},
};

const LEFT_OUT: &str = r#"{"id":1,"bio":"__debezium_unavailable_value","n":2}"#;

fn table(name: &str, when: &str) -> SinkSpec {
    let rows = Rows { name: Some(name.into()), keeps_unchanged: true, ..Rows::default() };
    SinkSpec { keeps: SinkKeeps::Rows(rows), ..receiver(when) }
}

fn receiver(when: &str) -> SinkSpec {
    SinkSpec {
        when: Some(written(when)),
        tombstones: Some(true),
        keeps: SinkKeeps::Unknown,
        ..SinkSpec::default()
    }
}

fn of_changes(sinks: Vec<SinkSpec>) -> Spec {
    Spec { has_changes: true, sinks, ..Spec::default() }
}

fn event(operation: Operation, before: &str) -> Event {
    let source = br#"{"table":"users","ts_ms":1500}"#.into();
    Event { before: before.into(), source, ..Event::new(operation) }
}

/// What each sink gets of a record with the key 7 on the topic `users`. An empty row is none.
fn sent(spec: Spec, event: Option<Event>, row: &str) -> String {
    sent_with_key(spec, event, row, Some(b"7"))
}

fn sent_with_key(spec: Spec, event: Option<Event>, row: &str, key: Option<&[u8]>) -> String {
    let event = event.map(|it| Event { has_placeholders: row.contains("__debezium"), ..it });
    let value = Some(row.as_bytes()).filter(|row| !row.is_empty());
    let input = Input { value, event: event.as_ref(), key, topic: "users", ..Input::default() };
    let mut evaluator = compile(spec).unwrap().evaluator();
    let delivery = match evaluator.apply(&input).verdict {
        Verdict::Send(delivery) => delivery,
        Verdict::Drop(cause) => return format!("dropped by {}", cause.as_str()),
        Verdict::Bad(bad) => return format!("bad: {}", bad.message),
    };
    let text = |json: &[u8]| String::from_utf8_lossy(json).into_owned();
    let shown = sinks_in(delivery.sinks).map(|sink| {
        let placement = delivery.placements.get(sink).cloned().unwrap_or_default();
        let own = placement.value.as_ref().map(|own| &own.json[..]);
        let mut words = vec![match own.or(delivery.mapped.as_ref().map(|it| it.json)).or(value) {
            _ if placement.refusal.is_some() => "refused".into(),
            Some(json) if !delivery.is_delete && !placement.deletes => text(json),
            _ => "delete".into(),
        }];
        words.extend(placement.key.iter().chain(&placement.delete_fields).map(|it| text(it)));
        words.extend(placement.unchanged.iter().map(|name| format!("keeps {name}")));
        format!("{sink}: {}", words.join(" "))
    });
    Vec::from_iter(shown).join("; ")
}

#[test]
fn a_row_is_deleted_only_where_its_own_values_keep_it_out() {
    let row = r#"{"public":false,"n":1}"#;
    for (condition, operation, expected) in [
        ("value.public", Update, "0: delete"),
        ("value.public", Read, "0: delete"),
        ("topic == 'users' && value.public", Update, "0: delete"),
        ("(change.op == 'd' ? change.before : value).public", Update, "0: delete"),
        ("value.public && value.n != change.before.n", Update, "0: delete"),
        ("value.public", Create, "dropped"),
        ("topic == 'orders' && value.public", Update, "dropped"),
        ("value.public && change.source.table == 'orders'", Update, "dropped"),
        ("key != 7", Update, "dropped"),
        ("change.op != 'r'", Read, "dropped"),
        ("value.n != change.before.n", Update, "dropped"),
    ] {
        let in_when = of_changes(vec![table("a", condition), receiver(condition)]);
        let sinks = vec![table("a", "true"), receiver("true")];
        let in_filter = Spec { filter: Some(written(condition)), ..of_changes(sinks) };
        for spec in [in_when, in_filter] {
            let sent = sent(spec, Some(event(operation, r#"{"n":1}"#)), row);
            assert_eq!(sent.split(" by").next(), Some(expected), "{condition}");
        }
    }
    let skipping = SinkSpec { tombstones: Some(false), ..table("a", "value.public") };
    assert_eq!(sent(of_changes(vec![skipping]), Some(event(Update, "")), row), "dropped by when");
}

#[test]
fn a_row_that_moves_between_sinks_is_deleted_unless_they_share_a_place() {
    let moved = |other: SinkSpec| {
        sent(
            of_changes(vec![table("a", "value.n == 1"), other]),
            Some(event(Update, "")),
            r#"{"n":2}"#,
        )
    };
    assert_eq!(moved(table("a", "value.n == 2")), r#"1: {"n":2}"#);
    assert_eq!(moved(table("b", "value.n == 2")), r#"0: delete; 1: {"n":2}"#);
    let under_another_key = SinkSpec { key: Some(written("key + 1")), ..table("a", "true") };
    assert_eq!(moved(under_another_key), r#"0: delete; 1: {"n":2} 8"#);
}

#[test]
fn a_delete_is_placed_by_the_row_as_it_was() {
    let by_sku = || {
        let key = Some(written("(change.op == 'd' ? change.before : value).sku"));
        of_changes(vec![SinkSpec { key, ..table("a", "value.sku != 'x'") }])
    };
    assert_eq!(sent(by_sku(), Some(event(Delete, r#"{"sku":"a"}"#)), ""), r#"0: delete "a""#);
    assert_eq!(
        sent(by_sku(), Some(event(Update, r#"{"sku":"a"}"#)), r#"{"sku":"x"}"#),
        r#"0: delete "a""#
    );
    assert!(sent(by_sku(), None, "").starts_with("bad"));
}

#[test]
fn another_tables_delete_removes_no_row() {
    let sinks = || {
        ["users", "orders"].map(|it| table(it, &format!("topic == '{it}' && value.public"))).into()
    };
    assert_eq!(sent(of_changes(sinks()), Some(event(Delete, "")), ""), "0: delete");
    assert_eq!(sent(Spec { sinks: sinks(), ..Spec::default() }, None, ""), "0: delete");
}

#[test]
fn a_truncate_is_bad_unless_a_condition_drops_it() {
    let truncated = |when| sent(of_changes(vec![table("a", when)]), Some(event(Truncate, "")), "");
    assert!(truncated("value.public").contains("truncates"));
    assert_eq!(truncated("value.public && change.op != 't'"), "dropped by when");
}

#[test]
fn delete_when_makes_a_tombstone_that_its_value_can_place() {
    let spec = || Spec {
        delete_when: Some(written("value.gone")),
        filter: Some(written("has(value.id)")),
        sinks: vec![SinkSpec { key: Some(written("value.id")), ..receiver("value.n > 0") }],
        ..Spec::default()
    };
    assert_eq!(sent_with_key(spec(), None, r#"{"id":3,"gone":true}"#, None), "0: delete 3");
    assert_eq!(sent(spec(), None, r#"{"id":3,"gone":false,"n":0}"#), "dropped by when");
    assert_eq!(sent(spec(), None, "{}"), "dropped by filter");
    assert!(sent(spec(), None, r#"{"id":3}"#).contains("no field `gone`"));
}

#[test]
fn a_delete_without_a_key_goes_only_to_a_log() {
    let deleted = |sinks| sent_with_key(of_changes(sinks), Some(event(Delete, "")), "", None);
    assert!(deleted(vec![table("a", "true"), receiver("true")]).contains("has no key"));
    assert_eq!(deleted(vec![table("a", "true"), SinkSpec::default()]), "0: refused; 1: delete");
    assert_eq!(sent_with_key(of_changes(vec![receiver("true")]), None, "", None), "0: delete");
}

#[test]
fn a_log_gets_what_change_says_of_a_delete() {
    let set = [("at", "change.time"), ("n", "value.n + 1"), ("op", "change.op"), ("via", "'x'")];
    let map = vec![StepSpec::Set(pairs(&set)), StepSpec::Remove(paths(&["secret"]))];
    let spec = Spec { map, ..of_changes(vec![SinkSpec::default(), table("a", "true")]) };
    assert_eq!(
        sent(spec, Some(event(Delete, r#"{"n":1,"secret":2}"#)), ""),
        r#"0: delete {"at":"1970-01-01T00:00:01.500Z","op":"d"}; 1: delete"#
    );
}

#[test]
fn an_unchanged_value_is_followed_through_the_map() {
    let set = |path, expression| StepSpec::Set(pairs(&[(path, expression)]));
    for (step, expected) in [
        (StepSpec::Remove(paths(&["bio"])), r#"0: {"id":1,"n":2}"#),
        (StepSpec::Keep(paths(&["id", "bio.first"])), r#"0: {"id":1} keeps bio"#),
        (StepSpec::Rename(pairs(&[("bio", "about")])), r#"0: {"id":1,"n":2} keeps about"#),
        (set("bio", "fromJson(value.bio)"), r#"0: {"id":1,"n":2} keeps bio"#),
        (set("n", "size(self.bio)"), r#"0: {"id":1} keeps bio keeps n"#),
        (
            set("bio", "has(value.bio) && 'bio' in value && value.n > 0"),
            r#"0: {"id":1,"bio":true,"n":2}"#,
        ),
        (set("n", "size(value.bio) + value.n"), "Debezium marks `bio` as unavailable"),
        (set("bio", "sha256(toJson(value))"), "Debezium marks a column as unavailable"),
        (
            set("bio", "value.map(name, value[name]).size()"),
            "Debezium marks a column as unavailable",
        ),
        (StepSpec::Rename(pairs(&[("bio", "about.bio")])), "bad: field about: Debezium marks"),
    ] {
        let spec = Spec { map: vec![step], ..of_changes(vec![table("a", "true")]) };
        let sent = sent(spec, Some(event(Update, "")), LEFT_OUT);
        assert!(sent == expected || (sent.starts_with("bad") && sent.contains(expected)), "{sent}");
    }
}

#[test]
fn an_unchanged_value_troubles_only_the_sinks_that_need_it() {
    let sinks = || {
        let without = SinkSpec { map: vec![StepSpec::Keep(paths(&["n"]))], ..receiver("true") };
        of_changes(vec![table("a", "true"), receiver("true"), without])
    };
    assert_eq!(
        sent(sinks(), Some(event(Update, "")), LEFT_OUT),
        r#"0: {"id":1,"n":2} keeps bio; 1: refused; 2: {"n":2}"#
    );
    assert_eq!(
        sent(sinks(), Some(event(Create, "")), LEFT_OUT),
        r#"0: refused; 1: refused; 2: {"n":2}"#
    );
}

#[test]
fn change_needs_debezium_and_has_four_fields() {
    let refusal = |spec| compile(spec).err().unwrap();
    assert!(
        refusal(Spec { sinks: vec![receiver("change.op == 'c'")], ..Spec::default() })
            .contains("unwrap: Debezium")
    );
    assert!(
        refusal(of_changes(vec![receiver("change.after == null")]))
            .contains("op, before, source, time")
    );
}
