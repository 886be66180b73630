//! Quality rules: a CEL expectation or a JSON Schema.

use std::sync::Arc;

use penstock_json::schema::{self, Validator};
use penstock_schema::{Schema, SchemaSource, SchemaType, Shape, shape::Kind};
use serde_json::Value;

use crate::{
    BadRecord, CheckSpec, OnFailure, QualityResults, QualitySpec, RuleError, Stage, Written,
    expr::{Expression, Scope},
};

pub(crate) struct QualityRule {
    pub name: String,
    pub check: Check,
    pub on_failure: OnFailure,
}

pub(crate) enum Check {
    Expect(Expression),
    /// With the shape of what it accepts.
    JsonSchema(Box<Validator>, Written, Arc<Shape>),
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
        let check = match &spec.check {
            CheckSpec::Expect(written) => {
                Check::Expect(Expression::compile(written, Stage::Quality, errors)?)
            }
            CheckSpec::JsonSchema(written) => {
                let schema = serde_json::from_str::<Value>(&written.text);
                let schema = written
                    .check(schema.map_err(|error| format!("is not JSON: {error}")), errors)?;
                let validator = Box::new(written.check(validator(&schema), errors)?);
                let parsed =
                    Schema::parse(&SchemaSource::new(SchemaType::Json, &written.text)).ok();
                let shape = parsed.and_then(|schema| schema.accepted_shape(None));
                Check::JsonSchema(
                    validator,
                    written.clone(),
                    shape.unwrap_or_else(|| Shape::of(Kind::Any)),
                )
            }
        };
        Some(Self { name: spec.name.clone(), check, on_failure: spec.on_failure })
    }

    pub fn expression(&self) -> Option<&Expression> {
        if let Check::Expect(expression) = &self.check { Some(expression) } else { None }
    }

    /// `None` for a tombstone, if the rule is about the value.
    fn passes(&self, scope: &Scope<'_>) -> Option<Result<bool, BadRecord>> {
        match &self.check {
            Check::Expect(expression) => {
                (!expression.lacks_input(scope)).then(|| expression.holds(scope))
            }
            Check::JsonSchema(validator, ..) => {
                Some(validator.accepts(scope.value?.0.bytes()).map_err(|reason| {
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
            Check::JsonSchema(validator, ..) => {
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
