//! What expressions see of a Debezium event: the variable `change`, and never a placeholder.

use chrono::DateTime;
use memchr::memmem;
use penstock_schema::debezium::{PLACEHOLDER, PLACEHOLDER_JSON};

use super::{
    Expression,
    eval::{Hidden, Scope},
    fault::{Result, fault},
    node::{CHANGE_FIELDS, Node, Variable},
    value::Value,
};
use crate::{BadRecord, json::Json};

impl<'a> Scope<'a> {
    pub(super) fn change(&self) -> Result<Value<'a>> {
        let entries =
            CHANGE_FIELDS.into_iter().map(|name| Ok((name.into(), self.change_field(name)?)));
        Value::map(entries, self.budget)
    }

    /// `name` is one of [`CHANGE_FIELDS`].
    pub(super) fn change_field(&self, name: &str) -> Result<Value<'a>> {
        let input = self.input;
        let Some(event) = input.event else {
            // Compaction may have removed the delete event that came before this tombstone.
            let is_delete = name == "op" && input.value.is_none();
            return Ok(if is_delete { Value::text("d") } else { Value::NULL });
        };
        let part = |json: &'a [u8]| {
            Value::from_json(Json::new(json), || Some(&*input.shape?.change()?.field(name)?.shape))
        };
        match name {
            "op" => Ok(event.operation.letter().map_or(Value::NULL, Value::text)),
            "before" if self.hidden == Hidden::Before => Err(fault("it is hidden")),
            "before" => part(&event.before),
            "source" => part(&event.source),
            _ => Ok(commit_time(Json::new(&event.source))),
        }
    }
}

fn commit_time<'a>(source: Json<'_>) -> Value<'a> {
    let count =
        |name| str::from_utf8(source.get(name)?.bytes()).ok()?.trim_matches('"').parse().ok();
    let time = count("ts_us").and_then(DateTime::from_timestamp_micros);
    time.or_else(|| DateTime::from_timestamp_millis(count("ts_ms")?))
        .map_or(Value::NULL, Value::Time)
}

pub(crate) fn holds_placeholder(json: Json<'_>) -> bool {
    // After a backslash, a quote is inside a longer text that only mentions the placeholder.
    let bytes = json.bytes();
    memmem::find_iter(bytes, PLACEHOLDER_JSON).any(|at| !bytes[..at].ends_with(b"\\"))
}

/// Fails if the node's value is a placeholder or, if it is used `whole`, holds one.
pub(super) fn check_available(node: &Node, value: &Value<'_>, whole: bool) -> Result<()> {
    let is_unavailable = match value {
        Value::Text(text) => text == PLACEHOLDER,
        Value::Json(json, _) => whole && holds_placeholder(*json),
        Value::Map(entries) if whole && matches!(node, Node::Variable(Variable::Change)) => {
            return entries.values().try_for_each(|entry| check_available(node, entry, whole));
        }
        _ => false,
    };
    if !is_unavailable {
        return Ok(());
    }
    let what = match (node, value) {
        (Node::Select { name, .. }, Value::Text(_)) => format!("`{name}`"),
        _ => "a column".into(),
    };
    Err(fault(format!(
        "Debezium marks {what} as unavailable, since it did not change; set the table's REPLICA IDENTITY to FULL"
    )))
}

impl Expression {
    /// Writes a `set`'s field. What is computed from nothing but an unchanged column is unchanged too. A delete has no
    /// row, so of its fields all are null but those that `change` gives.
    pub fn write_field(
        &self,
        scope: &Scope<'_>,
        out: &mut Vec<u8>,
    ) -> std::result::Result<(), BadRecord> {
        let start = out.len();
        if scope.has_placeholders() && self.reads_only_a_placeholder(scope) {
            out.extend_from_slice(PLACEHOLDER_JSON);
            return Ok(());
        }
        let written = self.evaluate(scope, |value| value.write_json(out, scope.budget));
        if scope.hidden == Hidden::Row && (written.is_err() || !self.uses(Variable::Change)) {
            out.truncate(start);
            out.extend_from_slice(b"null");
            return Ok(());
        }
        written
    }

    fn reads_only_a_placeholder(&self, scope: &Scope<'_>) -> bool {
        let is_placeholder = |holder: &Node, name: &str| {
            let object = match holder {
                Node::Variable(Variable::Value) => scope.value,
                Node::Variable(Variable::Holder) => scope.holder,
                _ => None,
            };
            object
                .and_then(|(json, _)| json.get(name))
                .is_some_and(|it| it.bytes() == PLACEHOLDER_JSON)
        };
        !self.variables.is_empty() && reads_only(&self.node, &is_placeholder)
    }
}

/// Whether all that the node reads of the record are fields that pass the test.
fn reads_only(node: &Node, test: &impl Fn(&Node, &str) -> bool) -> bool {
    match node {
        Node::Select { from, name, .. } if test(from, name) => true,
        Node::Variable(_) => false,
        _ => node.children().into_iter().all(|child| reads_only(child, test)),
    }
}
