//! CEL expressions.
//!
//! The `cel` crate parses them and carries out the standard string and time functions; only `compile` and
//! `functions::library` name it. The tree is walked here, since the crate's values would turn a decimal into a double,
//! lose a map's order, refuse `1 + 1.5`, and quote the record in errors.

mod batch_body;
mod budget;
mod change;
mod compile;
mod eval;
mod fault;
mod functions;
mod infer;
mod node;
mod number;
mod operators;
mod pattern;
mod reply;
#[cfg(test)]
mod tests;
mod url_path;
mod value;

use std::sync::Arc;

pub use batch_body::BatchBody;
pub(crate) use budget::{Budget, check_output};
pub(crate) use change::holds_placeholder;
pub(crate) use eval::{Hidden, Scope};
pub(crate) use fault::{Result, fault};
pub use functions::HmacKeys;
pub(crate) use functions::{Call, Function, Returns};
pub(crate) use infer::either;
pub(crate) use node::{Loop, LoopKind, Node, VARIABLES, Variable};
pub(crate) use number::{Arithmetic, Number};
pub(crate) use operators::Operator;
pub(crate) use pattern::Pattern;
use penstock_schema::shape::{Kind, Shape};
pub use reply::{Judgement, Meaning, ReplyRule, SeenReply};
pub(crate) use url_path::has_slash;
pub(crate) use value::Value;

use crate::{BadRecord, RuleError, Stage, Written, did_you_mean};

/// The most of an expression that a bad record's message repeats.
const MAX_QUOTED_CHARS: usize = 120;

pub(crate) struct Expression {
    pub written: Written,
    stage: Stage,
    pub node: Node,
    variables: Vec<Variable>,
}

impl Expression {
    pub fn compile(written: &Written, stage: Stage, errors: &mut Vec<RuleError>) -> Option<Self> {
        let node = written.check(compile::compile(&written.text, stage == Stage::Map), errors)?;
        let is_used = |variable: &Variable| {
            node.any(&|node| matches!(node, Node::Variable(used) if used == variable))
        };
        let variables = VARIABLES.iter().map(|(_, variable)| *variable).filter(is_used).collect();
        let expression = Self { written: written.clone(), stage, node, variables };
        let any = Shape::of(Kind::Any);
        let is_condition = matches!(stage, Stage::Filter | Stage::Quality | Stage::When);
        if is_condition
            && !matches!(
                expression.shape(&any, &any).kind,
                Kind::Boolean | Kind::Any | Kind::Union(_)
            )
        {
            written.refuse("must be true or false, such as value.total > 0", errors);
        }
        Some(expression)
    }

    /// For an expression about a request or a reply, which sees only `names` and none of a record's variables.
    fn compile_over(
        written: &Written,
        names: &[&'static str],
        errors: &mut Vec<RuleError>,
    ) -> Option<Self> {
        let node = written.check(compile::compile_over(&written.text, names), errors)?;
        if node.any(&|node| functions::hmac_key_of(node).is_some()) {
            written
                .refuse("`hmac` is for a record's own rules; use it in the sink's `map`", errors);
        }
        Some(Self { written: written.clone(), stage: Stage::Map, node, variables: Vec::new() })
    }

    pub fn check_hmac_keys(&self, known: &[String], errors: &mut Vec<RuleError>) {
        let mut pending = vec![&self.node];
        while let Some(node) = pending.pop() {
            pending.extend(node.children());
            if let Some(name) = functions::hmac_key_of(node)
                && !known.iter().any(|key| key == name)
            {
                let hint = did_you_mean(name, known.iter().map(String::as_str));
                self.written.refuse(format!("`hmacKeys` has no key `{name}`{hint}"), errors);
            }
        }
    }

    /// Whether it is the same for every record.
    pub fn is_constant(&self) -> bool {
        self.variables.is_empty()
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.variables.contains(&variable)
    }

    /// Whether it is about something that a tombstone lacks.
    pub fn needs_value(&self) -> bool {
        self.uses(Variable::Value) || self.uses(Variable::Schema)
    }

    /// Whether it reads the value of a delete, or the change of a bare tombstone.
    #[inline]
    pub fn lacks_input(&self, scope: &Scope<'_>) -> bool {
        scope.value.is_none()
            && (self.needs_value() || (scope.input.event.is_none() && self.uses(Variable::Change)))
    }

    pub fn holds(&self, scope: &Scope<'_>) -> std::result::Result<bool, BadRecord> {
        self.evaluate(scope, |value| value.as_bool())
    }

    /// Hands the result to `then`, whose failure also counts as the expression's.
    pub fn evaluate<'a, T>(
        &'a self,
        scope: &Scope<'a>,
        then: impl FnOnce(Value<'a>) -> Result<T>,
    ) -> std::result::Result<T, BadRecord> {
        self.blame(scope.budget.releasing(|| scope.eval(&self.node, None).and_then(then)))
    }

    /// Whether all that it takes from the record is null or empty text, whatever constants it puts around that.
    pub fn takes_nothing(&self, scope: &Scope<'_>) -> bool {
        let mut parts = vec![&self.node];
        while let Some(part) = parts.pop() {
            let is_empty = |value: Value<'_>| {
                value.is_null() || value.to_text().is_ok_and(|text| text.is_empty())
            };
            if let Node::List(_) | Node::Map(_) = part {
                parts.extend(part.children());
            } else if part.any(&|node| matches!(node, Node::Variable(_)))
                && !scope.budget.releasing(|| scope.eval(part, None).map(is_empty)).unwrap_or(false)
            {
                return false;
            }
        }
        true
    }

    pub fn path_segments(&self, scope: &Scope<'_>) -> std::result::Result<Vec<String>, BadRecord> {
        self.blame(scope.budget.releasing(|| url_path::segments(&self.node, scope)))
    }

    fn blame<T>(&self, result: Result<T>) -> std::result::Result<T, BadRecord> {
        result.map_err(|fault| {
            BadRecord::new(
                self.stage,
                format!("{}: {}", self.quoted(), fault.reason),
                fault.detail.as_deref(),
            )
        })
    }

    /// Its field and its text, on one line.
    pub fn quoted(&self) -> String {
        let line = self.written.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let start: String = line.chars().take(MAX_QUOTED_CHARS).collect();
        format!(
            "{} `{start}{}`",
            self.written.at,
            if start.len() < line.len() { "..." } else { "" }
        )
    }

    pub fn shape(&self, value: &Arc<Shape>, holder: &Arc<Shape>) -> Arc<Shape> {
        infer::Known { value, holder }.shape_of(&self.node)
    }
}
