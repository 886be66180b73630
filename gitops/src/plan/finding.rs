//! One thing that a plan has to say.

use penstock_crds::WaivedChange;
use penstock_manifest::{Place, Problem};
use serde::Serialize;

use crate::project::Declared;
use crate::reading::Reader;

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub severity: Severity,
    pub code: Code,
    pub subject: Option<String>,
    pub field: Option<String>,
    /// The Pipe that it concerns, as `namespace/name`.
    pub pipe: Option<String>,
    /// The policy whose `consumes` it concerns, as `namespace/name`.
    pub policy: Option<String>,
    /// The Ingest that a change would have refuse records, as `namespace/name`.
    pub ingest: Option<String>,
    pub message: String,
    pub fix: Option<String>,
    /// The registry's own words, which never go into a resource's status.
    pub detail: Option<String>,
    pub place: Option<Place>,
}

/// Only an error refuses the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Code {
    Invalid,
    Incompatible,
    RegistryRefuses,
    /// The registry would not take a step for another reason than compatibility: it is read-only, say.
    WriteFailed,
    OlderSchema,
    FieldRemoved,
    FieldMissing,
    TypeMismatch,
    NeverEqual,
    NoSuchMessage,
    GuardRemoved,
    ReaderSchema,
    ForwardedFieldRemoved,
    TableChange,
    NoSubject,
    NoAccess,
    NoOwner,
    Undocumented,
    ChecksOff,
    StillInUse,
    Deprecated,
    NewSubject,
    SpentWaiver,
    #[serde(untagged)]
    Waivable(WaivedChange),
}

impl std::fmt::Display for Code {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

impl Finding {
    pub(crate) fn error(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            severity: Severity::Error,
            code,
            subject: None,
            field: None,
            pipe: None,
            policy: None,
            ingest: None,
            message,
            fix: None,
            detail: None,
            place: None,
        }
    }

    pub(crate) fn warning(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    pub(crate) fn note(code: Code, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(code, message) }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn of(self, reader: &Reader) -> Self {
        let policy = reader.entry().map(|entry| entry.policy.clone());
        Self { pipe: reader.pipe().map(|pipe| pipe.id.clone()), policy, ..self }
    }

    /// Places it in the subject's schema, at a field unless `path` is empty.
    pub(crate) fn about(self, declared: &Declared, path: &str) -> Self {
        let field = Some(path.to_owned()).filter(|path| !path.is_empty());
        Self {
            subject: Some(declared.name().into()),
            field,
            place: declared.place_of(path),
            ..self
        }
    }

    /// Lowers it to a warning if the manifest accepts it, and otherwise says how the manifest could.
    pub(crate) fn unless_waived(self, declared: &Declared) -> Self {
        let Code::Waivable(change) = self.code else { return self };
        let mut waivers = declared.spec.waivers.iter().filter(|waiver| waiver.change == change);
        match waivers.find(|waiver| covers(waiver.field.as_deref(), self.field.as_deref())) {
            Some(waiver) => Self {
                severity: Severity::Warning,
                message: format!("{} (waived: {})", self.message, waiver.reason),
                fix: None,
                ..self
            },
            None => {
                let field = self
                    .field
                    .as_ref()
                    .map(|field| format!(" field: {field:?},"))
                    .unwrap_or_default();
                let fix = format!(
                    "{}; or accept it with `waivers: [{{change: {change:?},{field} reason: ...}}]`",
                    self.fix.as_deref().unwrap_or_default()
                );
                self.fix(fix)
            }
        }
    }

    /// The message after the subject's name.
    pub fn headline(&self) -> String {
        self.subject
            .as_ref()
            .map_or_else(|| self.message.clone(), |subject| format!("{subject}: {}", self.message))
    }

    /// The headline and the fix, on one line.
    pub(crate) fn sentence(&self) -> String {
        self.fix
            .as_ref()
            .map_or_else(|| self.headline(), |fix| format!("{}; {fix}", self.headline()))
    }
}

/// Whether a waiver's `field` names this one. In a pattern, `*` stands for any text, dots included.
fn covers(pattern: Option<&str>, field: Option<&str>) -> bool {
    let (Some(pattern), Some(field)) = (pattern, field) else {
        return pattern == field || pattern == Some("*");
    };
    let [pattern, field] = [pattern, field].map(|path| path.replace("[]", ""));
    let mut parts = pattern.split('*');
    let after_start = parts.next().and_then(|start| field.strip_prefix(start));
    let middle = after_start.zip(parts.next_back()).and_then(|(rest, end)| rest.strip_suffix(end));
    let rest = middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some() || pattern.replace(".*", "") == field.replace(".*", "")
}

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        let place = problem.place.clone();
        Self::error(Code::Invalid, Problem { place: None, ..problem }.to_string()).at(place)
    }
}
