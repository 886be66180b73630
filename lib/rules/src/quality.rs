//! Quality rules: a CEL expectation or a JSON Schema.

use penstock_json::schema::{self, Validator};
use serde_json::Value;

use crate::{
    BadRecord, CheckSpec, FieldPath, FieldRead, OnFailure, QualityResults, QualitySpec, Root,
    RuleError, Segment, Stage, Written,
    expr::{Expression, Scope},
};

pub(crate) struct QualityRule {
    pub name: String,
    check: Check,
    on_failure: OnFailure,
    /// The fields that its JSON Schema requires.
    pub required: Vec<FieldRead>,
}

enum Check {
    Expect(Expression),
    JsonSchema(Box<Validator>),
}

/// Runs every rule, so that each one's counts are whole, and says whether the record goes on.
pub(crate) fn judge(
    rules: &[QualityRule],
    scope: &Scope<'_>,
    results: &mut QualityResults,
) -> Result<bool, BadRecord> {
    let mut verdict = Ok(true);
    for (index, rule) in rules.iter().enumerate() {
        let Some(passes) = rule.passes(scope) else { continue };
        if passes == Ok(true) {
            results.passed |= 1 << index;
            continue;
        }
        results.failed |= 1 << index;
        match (passes, rule.on_failure) {
            _ if verdict.is_err() => {}
            (Err(bad), _) => verdict = Err(bad),
            (_, OnFailure::DeadLetter) => verdict = Err(rule.explain(scope)),
            (_, OnFailure::Drop) => verdict = Ok(false),
            (_, OnFailure::Count) => {}
        }
    }
    verdict
}

impl QualityRule {
    pub fn compile(spec: &QualitySpec, errors: &mut Vec<RuleError>) -> Option<Self> {
        let mut required = Vec::new();
        let check = match &spec.check {
            CheckSpec::Expect(written) => {
                Check::Expect(Expression::compile(written, Stage::Quality, errors)?)
            }
            CheckSpec::JsonSchema(written) => {
                let schema = serde_json::from_str::<Value>(&written.text);
                let schema = written
                    .check(schema.map_err(|error| format!("is not JSON: {error}")), errors)?;
                note_required(&written.at, &schema, &[], false, &mut required);
                Check::JsonSchema(Box::new(written.check(validator(&schema), errors)?))
            }
        };
        Some(Self { name: spec.name.clone(), check, on_failure: spec.on_failure, required })
    }

    pub fn expression(&self) -> Option<&Expression> {
        if let Check::Expect(expression) = &self.check { Some(expression) } else { None }
    }

    /// `None` for a tombstone, if the rule is about the value.
    fn passes(&self, scope: &Scope<'_>) -> Option<Result<bool, BadRecord>> {
        match &self.check {
            Check::Expect(expression) => (scope.value.is_some() || !expression.needs_value())
                .then(|| expression.holds(scope)),
            Check::JsonSchema(validator) => {
                Some(validator.accepts(scope.input.value?).map_err(|reason| {
                    let message =
                        format!("quality rule {} cannot read the value: {reason}", self.name);
                    BadRecord::new(Stage::Quality, message, None)
                }))
            }
        }
    }

    fn explain(&self, scope: &Scope<'_>) -> BadRecord {
        let (cause, detail) = match &self.check {
            Check::Expect(expression) => (format!("{} is false", expression.quoted()), None),
            Check::JsonSchema(validator) => {
                let broken = validator.explain(scope.input.value.unwrap_or_default());
                (format!("the value breaks its JSON Schema at #{}", broken.keyword), broken.detail)
            }
        };
        BadRecord::new(
            Stage::Quality,
            format!("quality rule {} failed: {cause}", self.name),
            detail.as_deref(),
        )
    }
}

/// Follows `properties` and `items`. Below a property that may be absent, a field is `optional`.
fn note_required(
    at: &str,
    schema: &Value,
    path: &[Segment],
    optional: bool,
    found: &mut Vec<FieldRead>,
) {
    let below = |name: &str| [path, &[Segment::Name(name.into())]].concat();
    let required: Vec<_> =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    for name in &required {
        let written = Written::new(at, format!("required: {name}"));
        found.push(FieldRead::new(&written, Root::Value, FieldPath(below(name)), optional));
    }
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        let optional = optional || !required.contains(&name.as_str());
        note_required(at, member, &below(name), optional, found);
    }
    if let Some(items) = schema.get("items") {
        note_required(at, items, path, optional, found);
    }
}

/// Patterns run in linear time, since no budget can stop one that backtracks.
fn validator(schema: &Value) -> Result<Validator, String> {
    let options = schema::options()
        .should_validate_formats(true)
        .with_pattern_options(jsonschema::PatternOptions::regex());
    options
        .build(schema)
        .map(Validator::new)
        .map_err(|error| format!("is not a JSON Schema that stands alone: {error}"))
}
