//! What a walk finds out. Two walks of the same rules use the same keys, so their notes can be compared.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{Hash, Hasher},
    rc::Rc,
    sync::Arc,
};

use indexmap::{IndexMap, IndexSet};

use super::{Case, Class, Member, Origin, Presence, Ty, Type, Walk};
use crate::{FieldPath, Segment, Written, closest};

/// One expression, path or schema of a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Such as `spec.sinks[0].when`.
    pub at: String,
    pub text: String,
    pub deed: Deed,
}

/// What a rule does with the fields that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Deed {
    Filters,
    /// A quality rule's `expect`.
    Checks,
    /// A quality rule's `jsonSchema`.
    Validates,
    /// A sink's `when` or placement.
    Routes,
    /// `set` or `replace`.
    Transforms,
    Removes,
    Renames,
    Keeps,
    /// An application receives the field with all that it contains.
    Requires,
    /// A Kafka sink writes it with a schema.
    Encodes,
}

/// The text can be long, and its place nearly always tells it from the others.
impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.at.hash(state);
    }
}

impl Rule {
    pub(crate) fn new(written: &Written, deed: Deed) -> Rc<Self> {
        Rc::new(Self { at: written.at.clone(), text: written.text.clone(), deed })
    }
}

/// Where a rule meets a field.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub rule: Rc<Rule>,
    /// The address of a part of the compiled rule.
    pub part: usize,
    pub path: Option<FieldPath>,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub lookups: IndexMap<Site, Lookup>,
    /// The needs that are not met, each with the runtime's words for it.
    pub failures: IndexMap<(Site, Found), String>,
    /// The kinds of value that a part interprets, and whether it takes them all as text.
    pub meanings: IndexMap<Site, (BTreeSet<Class>, bool)>,
    /// For each constant that a field is tested against, a value of the field that passes.
    pub matches: IndexMap<(Site, String), Option<Ty>>,
    /// The parts that work on some value that is not null, and the constants that something may equal.
    pub working: HashSet<(Rc<Rule>, usize, Option<String>)>,
    /// The declared fields that each rule comes to.
    pub reads: IndexSet<(Rc<Rule>, FieldPath)>,
    /// Their declarations, one for each branch that has them.
    pub declared: IndexMap<FieldPath, Vec<Rc<Origin>>>,
}

/// How a rule looks a member up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Need {
    /// It has something to use instead.
    #[default]
    Fallback,
    /// It goes on without the member, but not as it would with it.
    Test,
    Present,
}

#[derive(Default)]
pub(crate) struct Lookup {
    pub need: Need,
    /// In the branch that says most.
    pub presence: Presence,
    pub branches: Branches,
    /// The object is open and declares no member at all, so no name is suspect.
    pub is_free: bool,
    /// A declared member whose name is nearly the one looked for.
    pub similar: Option<FieldPath>,
}

/// The labels of the objects that have a member, and of those that do not.
#[derive(Clone, Default)]
pub(crate) struct Branches {
    pub with: BTreeSet<Rc<str>>,
    pub without: BTreeSet<Rc<str>>,
}

/// What a part of a rule cannot take.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Found {
    /// Any value of the class.
    Type(Class),
    /// Some values of the class, such as the strings that are no time.
    Values(Class),
    Constant(Class, String),
    /// A member that is declared and left out, where the runtime does not read that as null.
    LeftOut,
    /// A member that some object does not declare.
    Missing,
    /// As `Missing`, but another branch declares it, so that it reads as null.
    Lacking,
}

impl Branches {
    pub fn note(&mut self, holder: &Case, presence: Presence) {
        let label = match &holder.ty {
            Ty::Object(object) => object.label.clone(),
            other => other.class().map_or("", Class::described).into(),
        };
        if presence >= Presence::Open { &mut self.with } else { &mut self.without }.insert(label);
    }

    /// A branch that has lost the member. Branches come, go and change their labels, so fewer with it and more without counts too.
    pub fn lost_since(&self, old: &Self) -> Option<&Rc<str>> {
        let same =
            self.without.iter().find(|it| old.with.contains(*it) && !self.with.contains(*it));
        let has_shifted = self.with.len() < old.with.len()
            && (self.without.len() > old.without.len() || self.with.is_empty());
        same.or_else(|| self.gained_since(old).filter(|_| has_shifted))
    }

    /// A branch without the member, a new one if there is any.
    pub fn gained_since(&self, old: &Self) -> Option<&Rc<str>> {
        self.without.iter().find(|it| !old.without.contains(*it)).or(self.without.first())
    }
}

impl Lookup {
    pub fn note(&mut self, holder: &Case, name: &str, presence: Presence) {
        self.presence = self.presence.max(presence);
        self.branches.note(holder, presence);
        if let (Ty::Object(object), Presence::Nothing | Presence::Undeclared) =
            (&holder.ty, presence)
        {
            self.is_free |= presence == Presence::Undeclared && object.members.is_empty();
            let similar =
                closest(name, object.members.keys().map(|it| &**it)).filter(|it| *it != name);
            let similar =
                similar.map(|name| holder.undeclared(Some(Segment::Name(name.into())), Ty::Absent));
            self.similar = self.similar.take().or(similar.and_then(|it| it.path().cloned()));
        }
    }
}

impl Notes {
    pub fn declare(&mut self, origin: &Rc<Origin>) {
        let Some(shape) = &origin.shape else { return };
        let known = self.declared.entry(origin.path.clone()).or_default();
        let is_it = |it: &Rc<Origin>| {
            it.optional == origin.optional
                && it.shape.as_ref().is_some_and(|it| Arc::ptr_eq(it, shape))
        };
        if !known.iter().any(is_it) {
            known.push(origin.clone());
        }
    }
}

impl Walk {
    fn site(&self, part: usize, path: Option<&FieldPath>) -> Site {
        Site { rule: self.rule.clone(), part, path: path.cloned() }
    }

    /// The member of an object, with a note that the rule names it.
    pub fn look_up(&mut self, part: usize, holder: &Case, name: &str, need: Need) -> Member {
        let member = holder.member(name);
        self.read(&member.ty);
        // A step may have moved the member here. The key of a map has no origin of its own.
        let case = match member.presence {
            Presence::Declared => member.ty.cases().iter().find(|it| it.origin.is_some()).cloned(),
            _ => Some(holder.undeclared(Some(Segment::Name(name.into())), Ty::Absent)),
        };
        if let Some(path) = case.as_ref().and_then(Case::path) {
            self.note_lookup(part, path, need, |it| it.note(holder, name, member.presence));
        }
        member
    }

    pub(super) fn note_lookup(
        &mut self,
        part: usize,
        path: &FieldPath,
        need: Need,
        note: impl FnOnce(&mut Lookup),
    ) {
        if !self.is_trying {
            let site = self.site(part, Some(path));
            note(
                self.notes
                    .lookups
                    .entry(site)
                    .or_insert_with(|| Lookup { need, ..Lookup::default() }),
            );
        }
    }

    pub fn read(&mut self, ty: &Type) {
        if self.narrows {
            return;
        }
        let mut origins: Vec<_> = ty.cases().iter().filter_map(|it| it.origin.as_ref()).collect();
        origins.dedup_by(|one, other| Rc::ptr_eq(one, other));
        for origin in origins.into_iter().filter(|origin| origin.shape.is_some()) {
            self.notes.reads.insert((self.rule.clone(), origin.path.clone()));
            self.notes.declare(origin);
        }
    }

    pub fn fail(&mut self, part: usize, case: &Case, found: Found, reason: &str) {
        self.has_failed |= found != Found::Lacking;
        if !self.is_trying {
            let key = (self.site(part, case.path()), found);
            self.notes.failures.entry(key).or_insert_with(|| reason.into());
        }
    }

    /// Notes that no value of the case's class will do.
    pub fn refuse(&mut self, part: usize, case: &Case, wanted: &str) {
        let Some(class) = case.ty.class().map(Class::plain) else { return };
        let reason = format!("expected {wanted}, found {}", class.described());
        self.fail(part, case, Found::Type(class), &reason);
    }

    /// Notes a member that is not there, and does not read as null.
    pub fn miss(&mut self, part: usize, member: &Member) {
        let found = if member.presence >= Presence::Open { Found::LeftOut } else { Found::Missing };
        for case in member.ty.cases().iter().filter(|case| matches!(case.ty, Ty::Absent)) {
            self.fail(part, case, found.clone(), "the record has no such field");
        }
    }

    pub fn works(&mut self, part: usize) {
        self.excuse(part, None);
    }

    pub(super) fn excuse(&mut self, part: usize, constant: Option<String>) {
        if !self.is_trying {
            self.notes.working.insert((self.rule.clone(), part, constant));
        }
    }

    /// Needs every case to be of a class that the part `takes`.
    pub fn expect(&mut self, part: usize, ty: &Type, wanted: &str, takes: impl Fn(Class) -> bool) {
        for case in ty.cases() {
            match case.ty.class() {
                Some(class) if !takes(class) => self.refuse(part, case, wanted),
                Some(Class::Null) => {}
                _ => self.works(part),
            }
        }
    }

    /// Notes that the part's result depends on what kind of value it gets, even where no kind fails.
    pub fn interpret(&mut self, part: usize, ty: &Type, as_text: bool) {
        if self.narrows {
            return;
        }
        for case in ty.cases() {
            let (Some(path), Some(class)) = (case.path(), case.ty.class()) else { continue };
            let site = self.site(part, Some(path));
            let (classes, _) =
                self.notes.meanings.entry(site).or_insert((BTreeSet::new(), as_text));
            classes.extend((class != Class::Null).then_some(class));
        }
    }

    pub(super) fn note_match(&mut self, part: usize, field: &Case, constant: &str, passes: bool) {
        if !self.is_trying && field.origin.is_some() && field.ty.class() != Some(Class::Null) {
            let key = (self.site(part, field.path()), constant.to_owned());
            let found = self.notes.matches.entry(key).or_default();
            *found = found.take().or(passes.then(|| field.ty.clone()));
        }
    }
}
