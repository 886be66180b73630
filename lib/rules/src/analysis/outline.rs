//! A field with all that it contains, as its receiver gets it.

use std::{collections::VecDeque, rc::Rc};

use indexmap::IndexMap;
use penstock_schema::{SchemaType, shape::Kind};

use super::{Harm, declared::Declared};
use crate::{
    FieldPath, Rule, Segment,
    path::MAX_LIST_NESTING,
    typing::{Branches, Case, Lookup, Nesting, Object, Origin, Others, Presence, Ty, Type},
};

/// More than a shape spells out. Outer fields come first, so it is the deepest that would be left out.
const MAX_VISITS: usize = 120_000;

/// A path that a receiver relies on, in what it is sent.
pub(super) struct Required {
    pub rule: Rc<Rule>,
    /// See [`super::Receiver::decodes`].
    pub decodes: bool,
    /// Up to the field, and without what it contains.
    pub way: Outline,
    sent: Type,
    path: FieldPath,
}

impl Required {
    pub fn new(rule: Rc<Rule>, decodes: bool, sent: &Type, path: FieldPath) -> Self {
        let mut way =
            Outline::new(Visit { steps: Vec::new(), ty: sent.clone(), rest: &path.0, links: None });
        let deepest = way.entries.iter().rfind(|(_, entry)| entry.is_named);
        way.missing =
            deepest.filter(|_| way.end.presence < Presence::Open).map(|(steps, _)| path_of(steps));
        Self { rule, decodes, way, sent: sent.clone(), path }
    }

    /// The field may be of a recursive type that starts with a link, so one of those is followed.
    pub fn whole(&self) -> Outline {
        Outline::new(Visit {
            steps: Vec::new(),
            ty: self.sent.clone(),
            rest: &self.path.0,
            links: Some(1),
        })
    }
}

#[derive(Default)]
pub(super) struct Outline {
    entries: IndexMap<Vec<Step>, Entry>,
    /// How far the schema has the path.
    pub end: Lookup,
    /// The path up to the first name that no branch has.
    pub missing: Option<FieldPath>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Name(Rc<str>),
    /// Any member of a map.
    Each,
    /// Any item of a list.
    Item,
    /// An item of a tuple.
    Position(usize),
}

#[derive(Default)]
struct Entry {
    cases: Vec<Case>,
    branches: Branches,
    /// It leads to the field that is asked for, or is that field.
    is_named: bool,
    /// It is the field that is asked for, or lies within it.
    is_within: bool,
    /// What it contains is not spelled out.
    is_cut: bool,
}

struct Visit<'p> {
    steps: Vec<Step>,
    ty: Type,
    rest: &'p [Segment],
    /// How many more links are followed within the field. `None` stops at the field.
    links: Option<usize>,
}

impl Outline {
    pub fn of_all(ty: &Type) -> Self {
        Self::new(Visit { steps: Vec::new(), ty: ty.clone(), rest: &[], links: Some(0) })
    }

    fn new(start: Visit<'_>) -> Self {
        let (mut outline, links) = (Self::default(), start.links);
        // What lies behind a link is mostly spelled out elsewhere, so it comes last.
        let (mut pending, mut behind_links, mut visits) =
            (VecDeque::from([start]), VecDeque::new(), 0);
        while visits + pending.len() + behind_links.len() < MAX_VISITS
            && let Some(visit) = pending.pop_front().or_else(|| behind_links.pop_front())
        {
            visits += visit
                .ty
                .cases()
                .iter()
                .filter(|case| matches!(case.ty, Ty::Object(_)))
                .count()
                .max(1);
            let entry = outline.entries.entry(visit.steps.clone()).or_default();
            entry.cases.extend_from_slice(visit.ty.cases());
            entry.is_within |= visit.rest.is_empty();
            for case in visit.ty.cases() {
                let is_behind = visit.links != links
                    || (visit.rest.is_empty() && case.ty.nesting() == Nesting::Link);
                outline.descend(
                    &visit,
                    case,
                    if is_behind { &mut behind_links } else { &mut pending },
                );
            }
        }
        for visit in pending.into_iter().chain(behind_links) {
            if let Some(holder) = outline.entries.get_mut(&visit.steps[..visit.steps.len() - 1]) {
                holder.is_cut = true;
            }
        }
        outline
    }

    fn descend<'p>(&mut self, visit: &Visit<'p>, case: &Case, pending: &mut VecDeque<Visit<'p>>) {
        let Visit { steps, rest, links, .. } = visit;
        let (nesting, is_within) = (case.ty.nesting(), rest.is_empty());
        let lists = steps
            .iter()
            .rev()
            .take_while(|it| matches!(it, Step::Item | Step::Position(_)))
            .count();
        let is_open =
            nesting == Nesting::Any || (matches!(case.ty, Ty::Unknown) && case.origin.is_none());
        if is_open || (is_within && !matches!(case.ty, Ty::Absent | Ty::Unknown)) {
            self.end.presence = Presence::Declared;
        }
        if is_open
            || lists > MAX_LIST_NESTING
            || (is_within && links.is_none_or(|links| links == 0 && nesting == Nesting::Link))
        {
            self.entries[&steps[..]].is_cut = true;
            return;
        }
        let links = links.map(|links| links - usize::from(is_within && nesting == Nesting::Link));
        let after = |step| [&steps[..], &[step]].concat();
        let mut visit =
            |step, ty, rest| pending.push_back(Visit { steps: after(step), ty, rest, links });
        let past_each = rest.strip_prefix(&[Segment::Each]).unwrap_or(rest);
        match (&case.ty, rest.first()) {
            (Ty::List(list), _) => {
                visit(Step::Item, Type::of(case.items().present().cloned()), past_each);
                let positions = list.positions.iter().enumerate().filter(|_| case.origin.is_some());
                positions.for_each(|(at, item)| visit(Step::Position(at), item.clone(), past_each));
            }
            (Ty::Null | Ty::Absent | Ty::Unknown, _) => {}
            (_, Some(Segment::Name(name))) => {
                let (member, step) = (case.member(name), Step::Name(name.as_str().into()));
                let entry = self.entries.entry(after(step.clone())).or_default();
                entry.branches.note(case, member.presence);
                entry.is_named = true;
                if member.presence >= Presence::Open {
                    visit(step, member.ty, &rest[1..]);
                } else {
                    self.end.note(case, name, member.presence);
                }
            }
            (Ty::Object(object), _) => {
                if !is_within
                    && matches!(object.others, Others::Undeclared)
                    && object.members.is_empty()
                {
                    self.end.note(case, "", Presence::Undeclared);
                }
                let declared =
                    object.members.iter().filter(|(_, it)| it.presence >= Presence::Open);
                for (name, member) in declared.filter(|(_, it)| it.ty.present().next().is_some()) {
                    let entry = self.entries.entry(after(Step::Name(name.clone()))).or_default();
                    entry.branches.note(case, Presence::Declared);
                    visit(Step::Name(name.clone()), member.ty.clone(), past_each);
                }
                if is_map(object) {
                    visit(Step::Each, case.items(), past_each);
                }
            }
            _ => {}
        }
    }

    /// The declared fields that it is made of. Those that are only computed from count if `computed` says so.
    pub fn origins(&self, computed: bool) -> impl Iterator<Item = &FieldPath> {
        let cases =
            self.entries.values().filter(|entry| entry.is_within).flat_map(|entry| &entry.cases);
        let origins = cases
            .filter(move |case| computed || !case.is_computed)
            .filter_map(|it| it.origin.as_deref());
        origins.filter(|origin| origin.shape.is_some()).map(|origin| &origin.path)
    }

    /// How many names of the path are declared.
    pub fn depth_found(&self) -> usize {
        self.entries
            .values()
            .filter(|entry| entry.is_named && !entry.branches.with.is_empty())
            .count()
    }

    /// The outermost fields that are gone, each by its name here and by its name in the source.
    pub fn removed_since(&self, old: &Self) -> Vec<(FieldPath, Option<FieldPath>)> {
        let gone = old.entries.iter().filter(|(steps, was)| self.has_lost(steps, was));
        gone.map(|(steps, was)| (path_of(steps), was.cases.iter().find_map(Case::path).cloned()))
            .collect()
    }

    fn has_lost(&self, steps: &[Step], was: &Entry) -> bool {
        let Some((last, holder)) = steps.split_last() else { return false };
        let would_hold = |case: &Case| match (last, &case.ty) {
            (Step::Name(_), Ty::Object(_)) => true,
            (Step::Position(_), Ty::List(list)) => !matches!(list.others, Others::Typed(_)),
            _ => false,
        };
        let holds_fields = |it: &Entry| !it.is_cut && it.cases.iter().any(would_hold);
        !was.cases.is_empty()
            && self.entries.get(steps).is_none_or(|is| is.cases.is_empty())
            && self.entries.get(holder).is_some_and(holds_fields)
    }

    /// `wire` is the format, if the receiver decodes it itself.
    pub fn harms_since(&self, old: &Self, wire: Option<SchemaType>) -> Vec<(FieldPath, Harm)> {
        let mut harms = Vec::new();
        for (steps, was) in &old.entries {
            let mut add = |harm| harms.push((path_of(steps), harm));
            if self.has_lost(steps, was) {
                add(Harm::Removed { branch: None });
                continue;
            }
            let Some(is) = self.entries.get(steps).filter(|_| !was.cases.is_empty()) else {
                continue;
            };
            if let Some(branch) = self.branch_lost(steps, was, is) {
                add(Harm::Removed { branch: Some(branch.to_string()) });
            } else if let (true, Some(branch)) =
                (was.branches.without.is_empty(), is.branches.without.first())
            {
                add(Harm::BranchLacks { branch: branch.to_string(), is_fatal: true });
            }
            let is_any = was
                .cases
                .iter()
                .any(|it| it.ty.nesting() == Nesting::Any || matches!(it.ty, Ty::Unknown));
            let is_new =
                |case: &&Case| !was.cases.iter().any(|old| is_within(&case.ty, &old.ty, wire));
            let is_new = |case: &&Case| {
                // A Protobuf decoder gives a field that is left out its default.
                is_new(case)
                    && !(wire == Some(SchemaType::Protobuf) && matches!(case.ty, Ty::Absent))
            };
            let [old_origins, origins] = [was, is].map(Entry::origins);
            if let Some(case) = is.cases.iter().find(is_new).filter(|_| !is_any) {
                let found = case.ty.class().map_or("anything", |class| class.described());
                let (from, to) = (Declared(&old_origins).describe(), Declared(&origins).describe());
                add(Harm::Retyped { from, to, problem: format!("it may now be {found}") });
            } else if let Some(keywords) = Declared(&origins).unknown_since(&Declared(&old_origins))
            {
                add(Harm::Unknown { keywords, is_relied_on: false });
            }
        }
        harms
    }

    /// Within the field, only the branches that have a member are listed with it, so the others are found at its holder.
    fn branch_lost(&self, steps: &[Step], was: &Entry, is: &Entry) -> Option<Rc<str>> {
        if is.is_named {
            return is.branches.lost_since(&was.branches).cloned();
        }
        let holders = &self.entries.get(&steps[..steps.len().checked_sub(1)?])?.cases;
        let labels = holders.iter().filter_map(|case| match &case.ty {
            Ty::Object(object) => Some(&object.label),
            _ => None,
        });
        labels
            .into_iter()
            .find(|it| was.branches.with.contains(*it) && !is.branches.with.contains(*it))
            .cloned()
    }
}

impl Entry {
    fn origins(&self) -> Vec<Rc<Origin>> {
        let mut origins: Vec<_> =
            self.cases.iter().filter_map(|case| case.origin.clone()).collect();
        origins.dedup_by(|one, other| Rc::ptr_eq(one, other));
        origins
    }
}

fn is_map(object: &Object) -> bool {
    !object.patterns.is_empty() || matches!(object.others, Others::Typed(_))
}

/// A path passes through a tuple as through a list, and only ends in one of its positions.
fn path_of(steps: &[Step]) -> FieldPath {
    let segments = steps.iter().zip(1..).filter_map(|(step, count)| match step {
        Step::Position(at) if count == steps.len() => Some(Segment::Name(at.to_string())),
        Step::Name(name) => Some(Segment::Name(name.to_string())),
        Step::Each => Some(Segment::Each),
        Step::Item | Step::Position(_) => None,
    });
    FieldPath(segments.collect())
}

/// Whether a receiver of the old values takes the new ones. Scales, units and symbols are the business of the
/// compatibility check.
fn is_within(new: &Ty, old: &Ty, wire: Option<SchemaType>) -> bool {
    use Kind::{Decimal, Enum, Float32, Float64, Int32, Int64, String, UInt64, Uuid};
    let kind = |ty: &Ty| match ty {
        Ty::Symbol(_) => Some((Enum(Vec::new()), false)),
        Ty::Digits(digits) => Some((if digits.contains('.') { Float64 } else { Int64 }, false)),
        Ty::Scalar { kind, quoted } => Some((kind.clone(), *quoted)),
        _ => None,
    };
    let ((is, is_quoted), (was, was_quoted)) = match (new, old) {
        (Ty::Unknown, _) => return true,
        (Ty::Object(is), Ty::Object(was)) => {
            let is_only_map = |it: &Object| is_map(it) && it.members.is_empty();
            return is.nesting != Nesting::Any
                && (is_only_map(is) == is_only_map(was)
                    || (was.members.is_empty() && !is_map(was)));
        }
        _ => match kind(new).zip(kind(old)) {
            Some(kinds) => kinds,
            None => return new.class() == old.class(),
        },
    };
    let is_json = wire.is_none_or(|format| format == SchemaType::Json);
    is_quoted == was_quoted
        && match (&is, &was) {
            (Kind::Timestamp { utc: is, .. }, Kind::Timestamp { utc: was, .. }) => is == was,
            _ if std::mem::discriminant(&is) == std::mem::discriminant(&was) => true,
            (Uuid, String) | (Int32, Int64) | (Int32 | Int64 | Float32, Float64) => true,
            (Int32 | Int64 | UInt64, Int32 | Int64 | UInt64) => is_json,
            (
                Int32 | Int64 | UInt64 | Float32 | Float64 | Decimal { .. },
                Float32 | Float64 | Decimal { .. },
            ) => is_json,
            (Enum(_) | Kind::Date | Kind::Time(_) | Kind::Timestamp { .. }, String) => is_json,
            (String, Enum(_)) => wire.is_none(),
            _ => false,
        }
}
