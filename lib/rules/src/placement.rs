//! Where one record goes within one sink.

use std::sync::Arc;

use penstock_schema::Shape;

use crate::{
    BadRecord, DeleteSpec, RuleError, SinkSpec, Stage, Written,
    expr::{Expression, Scope, Variable, fault},
};

/// The results of a sink's placement expressions, as plain text. The sink escapes each for where it lands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// From `pathExpression`, a path segment each; from `indexExpression` or `topicExpression`, the one name.
    pub target: Vec<String>,
    /// From `keyExpression`, as JSON.
    pub key: Option<Vec<u8>>,
    /// One for each HTTP header and then each query parameter that has an `expression`, or each Parquet `partitionBy`, in their order. `None` is null.
    pub headers: Vec<Option<String>>,
    /// The row no longer passes this sink's conditions, so it gets a delete where others get the value.
    pub deletes: bool,
    /// Why this sink cannot take the record, although another can.
    pub refusal: Option<Box<BadRecord>>,
    /// The top-level fields that keep the value which the sink has stored. The record lacks them, unless it is a
    /// dead letter that newer records have replaced in part.
    pub unchanged: Vec<String>,
    /// For a delete event, at a sink that logs every change: the fields that `map` computes from `change`, as JSON.
    pub delete_fields: Option<Vec<u8>>,
    /// What the sink's own `map` made of the value or, for a tombstone, what `onDelete.bodyExpression` gave.
    pub value: Option<SinkValue>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SinkValue {
    pub json: Vec<u8>,
    /// Records with one shape going in share one coming out.
    pub shape: Option<Arc<Shape>>,
}

/// One sink's placement expressions.
pub(crate) struct Placer {
    pub path: Option<Expression>,
    pub name: Option<Expression>,
    pub key: Option<Expression>,
    pub headers: Vec<Expression>,
    /// The places of the `headers` that say which row to delete. Without one, a request could hit many rows.
    naming_headers: Vec<usize>,
    /// Only in an `on_delete`.
    pub body: Option<Expression>,
    /// Whether nothing but the body says which row to delete.
    body_names_row: bool,
    /// Places the tombstones instead.
    pub on_delete: Option<Box<Placer>>,
}

impl Placer {
    pub fn compile(sink: &SinkSpec, errors: &mut Vec<RuleError>) -> Self {
        let mut compile =
            |written: &Written| Expression::compile(written, Stage::Placement, errors);
        Self {
            path: sink.path.as_ref().and_then(&mut compile),
            name: sink.name.as_ref().and_then(&mut compile),
            key: sink.key.as_ref().and_then(&mut compile),
            headers: sink.headers.iter().filter_map(compile).collect(),
            naming_headers: Vec::new(),
            body: None,
            body_names_row: false,
            on_delete: sink.on_delete.as_ref().map(|it| Self::of_deletes(it, sink, errors).into()),
        }
    }

    fn of_deletes(delete: &DeleteSpec, sink: &SinkSpec, errors: &mut Vec<RuleError>) -> Self {
        let errors_before = errors.len();
        let mut compile =
            |written: &Written| Expression::compile(written, Stage::Placement, errors);
        let mut placer = Self {
            path: delete.path.as_ref().and_then(&mut compile),
            name: None,
            key: sink.key.as_ref().and_then(&mut compile),
            headers: delete.headers.iter().filter_map(&mut compile).collect(),
            naming_headers: Vec::new(),
            body: delete.body.as_ref().and_then(compile),
            body_names_row: false,
            on_delete: None,
        };
        // What `onDelete` takes over from the sink may be there for another purpose, as a trace id is.
        let is_own = |it: &Expression| it.written.at.starts_with(&delete.at);
        let reads_row = |it: &Expression| it.uses(Variable::Value) || it.uses(Variable::Change);
        let names_row = |it: &Expression| {
            it.uses(Variable::Key) || reads_row(it) || (is_own(it) && it.uses(Variable::Headers))
        };
        let in_request = placer.path.iter().chain(&placer.headers).chain(&placer.body);
        let naming = in_request.filter(|it| names_row(it)).count();
        let is_needed = |it: &Expression| {
            names_row(it) && (naming == 1 || is_own(it) || it.uses(Variable::Key))
        };
        placer.naming_headers =
            (0..placer.headers.len()).filter(|&place| is_needed(&placer.headers[place])).collect();
        placer.body_names_row = naming == 1 && placer.body.as_ref().is_some_and(names_row);
        // Otherwise every tombstone would ask the receiver to delete a whole collection.
        if errors.len() == errors_before && naming == 0 {
            errors.push(RuleError {
                at: delete.at.clone(),
                message:
                    "does not say which row to delete; name it, as in `pathExpression: '[key]'`"
                        .into(),
            });
        }
        placer
    }

    pub fn for_tombstones(&self) -> &Self {
        self.on_delete.as_deref().unwrap_or(self)
    }

    /// Those of `on_delete` too.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        [self].into_iter().chain(self.on_delete.as_deref()).flat_map(|placer| {
            let single = [&placer.path, &placer.name, &placer.key, &placer.body];
            single.into_iter().flatten().chain(&placer.headers)
        })
    }

    pub fn place(&self, scope: &Scope<'_>) -> Result<Placement, BadRecord> {
        let mut placement = Placement::default();
        if let Some(path) = &self.path {
            placement.target = path.path_segments(scope)?;
        }
        if let Some(name) = &self.name {
            placement.target.push(name.evaluate(scope, |name| name.to_text())?.into());
        }
        if let Some(key) = &self.key {
            let json = placement.key.insert(Vec::new());
            // Records with a null key would all overwrite one document.
            key.evaluate(scope, |key| {
                if key.is_null() {
                    Err(fault("a key cannot be null"))
                } else {
                    key.write_json(json, scope.budget)
                }
            })?;
        }
        for (place, header) in self.headers.iter().enumerate() {
            let text = header.evaluate(scope, |value| {
                let text = (!value.is_null()).then(|| value.to_text()).transpose()?;
                if self.naming_headers.contains(&place) && text.as_deref().is_none_or(str::is_empty)
                {
                    return Err(fault("it is null or empty, so the delete would name no row"));
                }
                Ok(text)
            })?;
            placement.headers.push(text.map(Into::into));
        }
        if let Some(body) = &self.body {
            let mut json = Vec::new();
            let names_no_row = self.body_names_row && body.takes_nothing(scope);
            body.evaluate(scope, |body| match names_no_row {
                true => Err(fault("all that it takes from the record is null or empty, so the delete would name no row")),
                false => body.write_json(&mut json, scope.budget),
            })?;
            placement.value = Some(SinkValue { json, shape: None });
        }
        Ok(placement)
    }
}
