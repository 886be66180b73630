//! The needs that one schema met and the next does not.

use indexmap::{IndexMap, IndexSet};
use penstock_schema::{SchemaType, shape::Detail};

use super::{Analysis, declared::Declared};
use crate::{
    Deed, FieldPath, Rule,
    typing::{Class, Found, Need, Notes, Presence, Site, Ty},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Break {
    pub rule: Rule,
    /// As the source has it. For what a receiver needs, as it is sent.
    pub path: FieldPath,
    pub harm: Harm,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Harm {
    /// From one branch of a union, or else altogether.
    Removed { branch: Option<String> },
    /// A union gains a branch without the field. That is not fatal where it only makes a null in the output.
    BranchLacks { branch: String, is_fatal: bool },
    /// The types are in words, and empty if the field is not declared.
    Retyped { from: String, to: String, problem: String },
    /// The field can no longer be a value that the rule tests for.
    SymbolRemoved(String),
    /// The rule fails on a new symbol.
    SymbolAdded(String),
    /// What follows the field's name in a sentence.
    Misfit(String),
    /// Keywords that a shape cannot express have changed. The rule relies on them if it has a need that nothing else meets.
    Unknown { keywords: String, is_relied_on: bool },
}

impl Analysis {
    /// What breaks when this schema follows the one that `old` is of.
    pub fn breaks_since(&self, old: &Self) -> Vec<Break> {
        let mut all = Breaks::default();
        self.lost_fields(old, &mut all);
        self.new_failures(old, &mut all);
        self.changed_meanings(old, &mut all);
        self.lost_presence(old, &mut all);
        lost_symbols(&self.named.notes, &old.named.notes, &mut all);
        lost_symbols(&self.reached.notes, &old.reached.notes, &mut all);
        for is in &self.reached.required {
            let Some(was) = old.reached.required.iter().find(|it| it.rule == is.rule) else {
                continue;
            };
            for (path, harm) in
                is.whole().harms_since(&was.whole(), is.decodes.then_some(self.format))
            {
                all.add(&is.rule, &path, harm);
            }
        }
        self.new_misfits(old, &mut all);
        self.unknown_changes(old, &mut all);
        all.into_list()
    }

    /// What this schema's records fail on, where they join those of `other` on a topic.
    pub fn failures_beside(&self, other: &Self) -> Vec<Break> {
        let mut all = Breaks::default();
        self.new_failures(other, &mut all);
        self.new_misfits(other, &mut all);
        all.into_list()
    }

    /// The fields that are no longer sent: each as it was sent, and as the source had it.
    pub fn unsent_since(&self, old: &Self) -> Vec<(FieldPath, Option<FieldPath>)> {
        let removed = self.sent().zip(old.sent()).flat_map(|(is, was)| is.removed_since(&was));
        Vec::from_iter(removed.collect::<IndexSet<_>>())
    }

    fn lost_fields(&self, old: &Self, all: &mut Breaks) {
        for (site, was) in
            old.named.notes.lookups.iter().filter(|(_, it)| it.need != Need::Fallback)
        {
            let (Some(is), Some(path)) = (self.named.notes.lookups.get(site), &site.path) else {
                continue;
            };
            if is.presence < was.presence.min(Presence::Open) {
                all.add(&site.rule, path, Harm::Removed { branch: None });
            }
        }
        for (site, was) in
            old.reached.notes.lookups.iter().filter(|(_, it)| it.need != Need::Fallback)
        {
            let (Some(is), Some(path)) = (self.reached.notes.lookups.get(site), &site.path) else {
                continue;
            };
            if let Some(branch) = is.branches.lost_since(&was.branches) {
                all.add(&site.rule, path, Harm::Removed { branch: Some(branch.to_string()) });
            }
        }
    }

    fn new_failures(&self, old: &Self, all: &mut Breaks) {
        let failures = self.reached.notes.failures.iter();
        let new: Vec<_> =
            failures.filter(|((site, found), _)| !old.failed_already(site, found)).collect();
        let mut unexplained = Vec::new();
        for ((site, found), problem) in new {
            match site
                .path
                .as_ref()
                .and_then(|path| Some((path, self.harm(old, site, found, problem)?)))
            {
                Some((path, harm)) => all.add(&site.rule, path, harm),
                None => unexplained.push((site, problem)),
            }
        }
        // The field that fails is as it was, so the cause is another: a guard, or a fallback that is now taken.
        for (site, problem) in unexplained {
            if all.refuses(&site.rule) {
                continue;
            }
            let mut reads: Vec<_> = old.named.notes.reads.iter().collect();
            reads.sort_by_key(|(rule, _)| *rule != site.rule);
            let changed = reads
                .into_iter()
                .find_map(|(_, path)| Some((path, self.change_to(old, path, problem)?)));
            let own = site.path.clone().unwrap_or_default();
            let (path, harm) = changed.unwrap_or_else(|| (&own, self.retyped(old, &own, problem)));
            all.add(&site.rule, path, harm);
        }
    }

    /// Whether the need was not met before either.
    fn failed_already(&self, site: &Site, found: &Found) -> bool {
        let failures = &self.reached.notes.failures;
        let had = |found: Found| failures.contains_key(&(site.clone(), found));
        let had_wider = match found {
            Found::Values(class) => had(Found::Type(*class)),
            Found::Constant(class, _) => had(Found::Type(*class)) || had(Found::Values(*class)),
            _ => false,
        };
        // Every record failed for want of the field, or of what holds it.
        let was_never_there = || {
            let missed = failures.keys().filter(|(_, found)| *found == Found::Missing);
            missed.filter_map(|(earlier, _)| earlier.path.as_ref()).any(|start| {
                self.declared(start).0.is_empty()
                    && site.path.as_ref().is_some_and(|it| it.is_within(start))
            })
        };
        had(found.clone()) || had_wider || was_never_there()
    }

    /// `None` if the field that fails has not changed.
    fn harm(&self, old: &Self, site: &Site, found: &Found, problem: &str) -> Option<Harm> {
        let path = site.path.as_ref()?;
        match found {
            Found::Missing | Found::Lacking => {
                let Some(is) = self.reached.notes.lookups.get(site) else {
                    return self.change_to(old, path, problem);
                };
                if self.named.notes.lookups.get(site).is_none_or(|it| it.presence < Presence::Open)
                {
                    return old.declared(path).0.first().map(|_| Harm::Removed { branch: None });
                }
                let was = old
                    .reached
                    .notes
                    .lookups
                    .get(site)
                    .map(|it| it.branches.clone())
                    .unwrap_or_default();
                let is_fatal = *found == Found::Missing || site.rule.deed != Deed::Transforms;
                Some(Harm::BranchLacks {
                    branch: is.branches.gained_since(&was)?.to_string(),
                    is_fatal,
                })
            }
            Found::Constant(_, symbol)
                if self.change_to(old, path, problem).is_some()
                    && old.declared(path).has_symbols() =>
            {
                Some(Harm::SymbolAdded(symbol.clone()))
            }
            _ => self.change_to(old, path, problem),
        }
    }

    fn change_to(&self, old: &Self, path: &FieldPath, problem: &str) -> Option<Harm> {
        match self.retyped(old, path, problem) {
            Harm::Retyped { from, to, .. } if from == to => None,
            Harm::Retyped { to, .. } if to.is_empty() => Some(Harm::Removed { branch: None }),
            harm => Some(harm),
        }
    }

    fn retyped(&self, old: &Self, path: &FieldPath, problem: &str) -> Harm {
        let [from, to] = [old, self].map(|analysis| analysis.declared(path).describe());
        Harm::Retyped { from, to, problem: problem.into() }
    }

    pub(super) fn declared(&self, path: &FieldPath) -> Declared<'_> {
        Declared(self.named.notes.declared.get(path).map_or(&[], Vec::as_slice))
    }

    /// Nothing fails, but no value is of a kind that the rule was written for: text has become base64, say.
    fn changed_meanings(&self, old: &Self, all: &mut Breaks) {
        for (site, (was, as_text)) in &old.named.notes.meanings {
            let (Some((is, _)), Some(path)) = (self.named.notes.meanings.get(site), &site.path)
            else {
                continue;
            };
            let stays = was.is_empty()
                || was.iter().any(|was| is.iter().any(|is| are_alike(*was, *is, *as_text)));
            let problem = "the same value would give another result";
            if let Some(harm @ Harm::Retyped { .. }) =
                self.change_to(old, path, problem).filter(|_| !stays)
            {
                all.add(&site.rule, path, harm);
            }
        }
    }

    /// A Protobuf field that is no longer `optional` reads as zero where it is unset, so `has` and `orValue` stop working.
    fn lost_presence(&self, old: &Self, all: &mut Breaks) {
        let lookups =
            self.named.notes.lookups.iter().filter(|_| self.format == SchemaType::Protobuf);
        for (site, _) in
            lookups.filter(|(site, it)| it.need != Need::Present && !site.rule.deed.only_moves())
        {
            let Some(path) = &site.path else { continue };
            let ([was], [is]) = (old.declared(path).0, self.declared(path).0) else { continue };
            if was.optional && !is.optional && site.rule.deed != Deed::Validates {
                all.add(
                    &site.rule,
                    path,
                    self.retyped(old, path, "where it is unset, it now reads as zero"),
                );
            }
        }
    }

    fn new_misfits(&self, old: &Self, all: &mut Breaks) {
        for (rule, misfit) in &self.reached.misfits {
            let mut before = old
                .reached
                .misfits
                .iter()
                .filter(|(it, was)| it.at == rule.at && was.path == misfit.path);
            let is_text = misfit.found.starts_with('"') || misfit.found == "any uuid";
            let covers = |found: &str| {
                found == misfit.found || found == "any JSON" || (is_text && found == "any string")
            };
            if !before.any(|(_, was)| covers(&was.found) && (was.is_certain || !misfit.is_certain))
            {
                all.add(rule, &misfit.path, Harm::Misfit(misfit.problem.clone()));
            }
        }
    }

    fn unknown_changes(&self, old: &Self, all: &mut Breaks) {
        for (rule, path) in
            self.named.notes.reads.iter().filter(|(rule, _)| !rule.deed.only_moves())
        {
            let was = old.declared(path);
            let Some(keywords) =
                self.declared(path).unknown_since(&was).filter(|_| !was.0.is_empty())
            else {
                continue;
            };
            let mut unmet =
                self.reached.notes.failures.keys().filter(|(site, _)| site.rule == *rule);
            let is_relied_on = keywords.split(", ").any(|it| !Detail::BOUNDS.contains(&it))
                && unmet.any(|(site, _)| site.path.as_ref().is_some_and(|it| it.is_within(path)));
            all.add(rule, path, Harm::Unknown { keywords, is_relied_on });
        }
    }
}

impl Deed {
    /// Whether the rule needs the field to be there, whatever it holds.
    pub fn only_moves(self) -> bool {
        matches!(self, Self::Removes | Self::Renames | Self::Keeps)
    }
}

impl Harm {
    /// Whether it refuses the change, as opposed to deserving a warning.
    pub fn is_fatal(&self) -> bool {
        !matches!(
            self,
            Self::BranchLacks { is_fatal: false, .. } | Self::Unknown { is_relied_on: false, .. }
        )
    }
}

#[derive(Default)]
struct Breaks(IndexMap<Rule, IndexMap<FieldPath, Vec<Harm>>>);

impl Breaks {
    /// One change fails a rule in several ways, and the first that is found says it best. Each symbol counts by itself.
    fn add(&mut self, rule: &Rule, path: &FieldPath, harm: Harm) {
        let known = self.0.entry(rule.clone()).or_default().entry(path.clone()).or_default();
        let is_symbol = |harm: &Harm| matches!(harm, Harm::SymbolRemoved(_) | Harm::SymbolAdded(_));
        let says_it = |known: &Harm| match is_symbol(known) && is_symbol(&harm) {
            true => *known == harm,
            false => known.is_fatal() || !harm.is_fatal(),
        };
        if !known.iter().any(says_it) {
            known.retain(Harm::is_fatal);
            known.push(harm);
        }
    }

    fn refuses(&self, rule: &Rule) -> bool {
        self.0.get(rule).is_some_and(|paths| paths.values().flatten().any(Harm::is_fatal))
    }

    fn into_list(self) -> Vec<Break> {
        let mut all = Vec::new();
        for (rule, paths) in self.0 {
            for (path, harms) in paths {
                all.extend(harms.into_iter().map(|harm| Break {
                    rule: rule.clone(),
                    path: path.clone(),
                    harm,
                }));
            }
        }
        all
    }
}

fn lost_symbols(new: &Notes, old: &Notes, all: &mut Breaks) {
    for (key @ (site, constant), passing) in &old.matches {
        if let (Some(passing), Some(None), Some(path)) = (passing, new.matches.get(key), &site.path)
        {
            let symbol = match passing {
                Ty::Symbol(symbol) => &**symbol,
                _ => constant.trim_matches('"'),
            };
            all.add(&site.rule, path, Harm::SymbolRemoved(symbol.into()));
        }
    }
}

fn are_alike(was: Class, is: Class, as_text: bool) -> bool {
    use Class::{Base64, List, Number, Text, TimeText};
    match (was, is) {
        _ if was == is => true,
        (Text, TimeText) | (TimeText, Text) => true,
        (Base64 | List, _) | (_, Base64 | List) | (Number, TimeText) | (TimeText, Number) => false,
        _ => as_text,
    }
}
