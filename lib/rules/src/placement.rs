//! Where one record goes within one sink.

use crate::{
    BadRecord, RuleError, SinkSpec, Stage, Written,
    expr::{Expression, Scope, fault},
};

/// The results of a sink's placement expressions, as plain text. The sink escapes each for where it lands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// From `pathExpression`, a path segment each; from `indexExpression` or `topicExpression`, the one name.
    pub target: Vec<String>,
    /// From `keyExpression`, as JSON.
    pub key: Option<Vec<u8>>,
    /// One for each HTTP header that has an `expression`, or each Parquet `partitionBy`, in their order. `None` is null.
    pub headers: Vec<Option<String>>,
    /// The top-level fields that keep the value which the sink has stored. The record lacks them, unless it is a
    /// dead letter that newer records have replaced in part.
    pub unchanged: Vec<String>,
    /// For a delete event, at a sink that logs every change: the fields that `map` computes from `change`, as JSON.
    pub delete_fields: Option<Vec<u8>>,
}

/// One sink's placement expressions.
pub(crate) struct Placer {
    pub path: Option<Expression>,
    pub name: Option<Expression>,
    pub key: Option<Expression>,
    pub headers: Vec<Expression>,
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
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        [&self.path, &self.name, &self.key].into_iter().flatten().chain(&self.headers)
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
        for header in &self.headers {
            let text = header
                .evaluate(scope, |value| (!value.is_null()).then(|| value.to_text()).transpose())?;
            placement.headers.push(text.map(Into::into));
        }
        Ok(placement)
    }
}
