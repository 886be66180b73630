//! Decides what to change and whether to refuse, from declared state, known history and Pipes alone.

mod blame;
mod contract;
mod deletes;
mod docs;
mod evolution;
mod finding;
mod flaws;
mod guards;
mod impact;
mod ingests;
mod older;
mod pinned;
mod rules;
#[cfg(test)]
mod soundness;
mod tables;
#[cfg(test)]
mod tests;

pub use deletes::DeleteScope;
pub use finding::{Code, Finding, Severity};
use indexmap::IndexSet;
use penstock_manifest::{Place, Problems};
use penstock_registry::Body;
use penstock_schema::compat::Level;
use serde::Serialize;

use crate::fields::{FieldChange, diff};
use crate::history::{History, Sources};
use crate::project::Project;
use crate::reading::Known;
use crate::resolve::{Resolution, Resolved, Standing, resolve};

/// What a registry applies where nobody has set a level.
const DEFAULT_LEVEL: Level = Level::Backward;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Soft-deletes the undeclared subjects that start with one of these prefixes, or with none given those of the
    /// registry URL's context.
    pub deletes: Option<Vec<String>>,
    /// Lets a state file set `NONE` on a subject that would inherit a stricter level.
    pub allow_none: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub level: Option<Change<Level>>,
    pub normalize: Option<Change<bool>>,
    /// Each after those that it refers to.
    pub subjects: Vec<SubjectPlan>,
    /// Each before those that it refers to.
    pub deletes: Vec<String>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change<T> {
    pub from: T,
    pub to: T,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SubjectPlan {
    pub name: String,
    pub action: Action,
    /// The latest version and its id, before the plan is applied and after.
    pub version: Option<u32>,
    pub id: Option<u32>,
    /// Whether this run has registered the schema, which a plan that breaks off may have done too.
    pub registered: bool,
    /// The level that governs the subject, before and after.
    pub level: Change<Level>,
    /// Whether the subject's own level is written.
    pub sets_level: bool,
    pub changes: Vec<FieldChange>,
    pub readers: Vec<String>,
    #[serde(skip)]
    pub(crate) body: Body,
    #[serde(skip)]
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Keep,
}

impl Plan {
    pub fn passes(&self) -> bool {
        self.errors().next().is_none()
    }

    /// Whether applying it met an error, as opposed to a no.
    pub fn broke_off(&self) -> bool {
        self.errors().any(|error| error.code == Code::WriteFailed)
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    pub(crate) fn changes_anything(&self) -> bool {
        self.level.is_some()
            || self.normalize.is_some()
            || !self.deletes.is_empty()
            || self.subjects.iter().any(SubjectPlan::writes)
    }

    /// Joins another registry's plan to this one, to be reported as one.
    pub fn join(mut self, other: Self) -> Self {
        (self.level, self.normalize) =
            (self.level.or(other.level), self.normalize.or(other.normalize));
        self.subjects.extend(other.subjects);
        self.deletes.extend(other.deletes);
        self.findings.extend(other.findings);
        self
    }
}

impl SubjectPlan {
    pub(crate) fn writes(&self) -> bool {
        self.action != Action::Keep || self.sets_level
    }
}

/// An `Err` is input that cannot be judged. A change that is refused is a plan that does not pass.
pub fn plan(project: &Project, history: &History, options: &Options) -> Result<Plan, Problems> {
    let mut resolution = resolve(project, history);
    resolution.invalid.extend(std::mem::take(&mut resolution.missing));
    plan_resolved(project, history, options, resolution)
}

pub(crate) fn plan_resolved(
    project: &Project,
    history: &History,
    options: &Options,
    resolution: Resolution,
) -> Result<Plan, Problems> {
    let Resolution { subjects, invalid: mut problems, .. } = resolution;
    let before = history.compatibility.unwrap_or(DEFAULT_LEVEL);
    let global = Change { from: before, to: project.level.unwrap_or(before) };
    let normalized = history.normalize.unwrap_or_default();
    let mut plan = Plan {
        level: Some(global).filter(|global| global.from != global.to),
        normalize: project
            .normalize
            .filter(|&to| to != normalized)
            .map(|to| Change { from: normalized, to }),
        ..Plan::default()
    };

    let mut sources = Sources::new(history);
    let known = Known { project, history, subjects: &subjects };
    let mut impact = impact::Impact::new(known);
    plan.findings.extend(rules::owners(project));
    for subject in subjects.values() {
        let (declared, name) = (subject.declared, subject.declared.name());
        let readers = known.readers_of(declared);
        let global = history.inherited_level(name).map_or(global, |to| Change { from: to, to });
        let mut planned = levels(subject, history, global);
        let names: IndexSet<_> = readers.iter().map(|reader| reader.name.clone()).collect();
        planned.readers = Vec::from_iter(names);
        let mut findings = Vec::new();

        if subject.standing == Standing::Changed {
            let earlier = evolution::Earlier::parse(name, planned.level.to, history, &mut sources);
            let Some(earlier) = problems.absorb(
                earlier.map_err(|message| declared.origin.problem(".name", message).into()),
            ) else {
                continue;
            };
            findings.extend(earlier.judge(subject, planned.level.to, &readers));
            findings.extend(rules::key_schema(subject, earlier.latest(), history));
            if let Some(latest) = earlier.latest() {
                planned.changes = diff(latest, &subject.schema);
            }
            planned.changes.extend(contract::changes(subject, history));
        }
        findings.extend(impact.of_subject(subject, &readers));
        blame::move_to_changed_files(known, subject, &mut findings);
        if subject.standing == Standing::Changed {
            findings.extend(rules::new_subject(declared, &findings, &readers, &subjects));
        }
        findings.extend(evolution::going_back(subject, history));
        findings.extend(rules::checks_off(declared, &planned, history, global.to, options));
        findings.extend(docs::check(subject));
        findings.extend(rules::deprecation(declared, &readers));
        findings.extend(rules::spent_waivers(subject));
        findings.extend(flaws::message_type(declared, &subject.schema));
        findings.extend(impact.of_consumers(name, &subject.schema, &readers));
        plan.findings.extend(findings);
        plan.subjects.push(planned);
    }
    plan.findings.extend(impact.of_other_subjects());
    plan.findings.extend(impact.of_pipes());
    plan.findings.extend(ingests::check(known));
    plan.findings.extend(rules::forbidden(history));
    deletes::plan(&mut plan, project, history, options, &subjects);
    problems.into_result(plan)
}

/// The subject's entry with its levels settled. A change is judged under the level that it asks for.
fn levels(subject: &Resolved, history: &History, global: Change<Level>) -> SubjectPlan {
    let (declared, name) = (subject.declared, subject.declared.name());
    let (own, latest) = (history.own_level(name), history.latest(name));
    let may_be_set =
        history.hides_inheritance && latest.is_some() && own.is_none() && global.from == global.to;
    SubjectPlan {
        name: name.into(),
        action: match subject.standing {
            Standing::New => Action::Create,
            Standing::Changed => Action::Update,
            Standing::Latest | Standing::Older(_) => Action::Keep,
        },
        version: latest.map(|latest| latest.version),
        id: latest.and_then(|latest| latest.id),
        registered: false,
        level: Change {
            from: own.unwrap_or(global.from),
            to: declared.level.or(own).unwrap_or(global.to),
        },
        sets_level: declared
            .level
            .is_some_and(|level| Some(level) != own && !(may_be_set && level == global.to)),
        changes: Vec::new(),
        readers: Vec::new(),
        body: subject.body.clone(),
        place: declared.place_of(""),
    }
}
