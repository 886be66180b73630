//! A Pipe's rules as they were written.

/// A text from the manifest, with the path of its field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// Such as `spec.sinks[0].when`.
    pub at: String,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Spec {
    pub filter: Option<Written>,
    pub delete_when: Option<Written>,
    /// Whether the records are Debezium's, so that expressions see `change`.
    pub has_changes: bool,
    /// At most 64.
    pub quality: Vec<QualitySpec>,
    /// At most 32.
    pub sinks: Vec<SinkSpec>,
    pub map: Vec<StepSpec>,
    /// The names that `hmac` may use.
    pub hmac_keys: Vec<String>,
}

#[derive(Debug)]
pub struct QualitySpec {
    pub name: String,
    pub check: CheckSpec,
    pub on_failure: OnFailure,
}

#[derive(Debug)]
pub enum CheckSpec {
    Expect(Written),
    JsonSchema(Written),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Count,
    DeadLetter,
    Drop,
}

#[derive(Debug, Default)]
pub struct SinkSpec {
    pub when: Option<Written>,
    /// Whether tombstones are sent; `None` if the user has not said.
    pub tombstones: Option<bool>,
    pub keeps: SinkKeeps,
    /// `pathExpression`.
    pub path: Option<Written>,
    /// `indexExpression` or `topicExpression`.
    pub name: Option<Written>,
    pub key: Option<Written>,
    /// The expressions behind [`crate::Placement::headers`].
    pub headers: Vec<Written>,
    pub on_delete: Option<DeleteSpec>,
    /// Runs after the Pipe's.
    pub map: Vec<StepSpec>,
    /// `bodyExpression`.
    pub body: Option<Written>,
    /// `replyExpression`.
    pub reply: Option<Written>,
}

/// The placement expressions of a sink's tombstones, where they differ from those of its other records.
#[derive(Debug)]
pub struct DeleteSpec {
    pub at: String,
    pub path: Option<Written>,
    pub headers: Vec<Written>,
    pub body: Option<Written>,
}

/// What becomes of the records that a sink is sent.
#[derive(Clone, Debug, Default)]
pub enum SinkKeeps {
    /// Each is an entry of its own, a delete too.
    #[default]
    Log,
    /// That is up to whoever reads them.
    Unknown,
    /// It keeps one row for each key.
    Rows(Rows),
}

#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// Equal for two sinks on one cluster or database.
    pub server: String,
    /// The index or table, unless an expression gives it.
    pub name: Option<String>,
    /// Whether a record may leave a column as it is stored.
    pub keeps_unchanged: bool,
}

#[derive(Debug)]
pub enum StepSpec {
    /// Field paths, each with its expression.
    Set(Vec<(String, Written)>),
    Remove(Vec<Written>),
    /// Field paths, each with its new path.
    Rename(Vec<(String, Written)>),
    Keep(Vec<Written>),
    /// The expression that gives the whole value.
    Replace(Written),
    /// What joins the names.
    Flatten(Written),
}

/// Why a rule is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleError {
    pub at: String,
    pub message: String,
}

impl Written {
    pub fn new(at: impl Into<String>, text: impl Into<String>) -> Self {
        Self { at: at.into(), text: text.into() }
    }

    /// Notes the result's error, if it is one, against this field.
    pub(crate) fn check<T>(
        &self,
        result: Result<T, impl Into<String>>,
        errors: &mut Vec<RuleError>,
    ) -> Option<T> {
        result.map_err(|message| self.refuse(message, errors)).ok()
    }

    pub(crate) fn refuse(&self, message: impl Into<String>, errors: &mut Vec<RuleError>) {
        errors.push(RuleError { at: self.at.clone(), message: message.into() });
    }
}
