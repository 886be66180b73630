//! What is wrong between rules and a schema, whether or not either changes.

use super::{Analysis, outline::Required};
use crate::{
    Deed, FieldPath, Rule, closest,
    typing::{Class, Found, Lookup, Need, Presence, Site},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    pub rule: Rule,
    pub path: FieldPath,
    pub defect: Defect,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Defect {
    /// The schema lacks the field. It `is_allowed` if an open JSON Schema lets a record have it all the same.
    Missing { is_allowed: bool, similar: Option<FieldPath> },
    /// A mask needs the field in every branch, and this one lacks it.
    MissingIn { branch: String },
    /// The rule fails on every value that the field can have.
    Mistyped { found: String, problem: String },
    /// No value of the field is the constant that the rule compares it with.
    NeverEqual { found: String, constant: String, similar: Option<String> },
    /// What is sent does not fit the sink's schema: never, or not always.
    Misfit { problem: String, is_certain: bool },
}

impl Analysis {
    /// The flaws of one set of rules on all the types that its topics carry. What suits any one of them is no flaw.
    pub fn flaws(all: &[&Self]) -> Vec<Flaw> {
        let mut flaws: Vec<Flaw> = Vec::new();
        let mut add = |rule: &Rule, path: &FieldPath, defect| {
            let flaw = Flaw { rule: rule.clone(), path: path.clone(), defect };
            let is_symbol = matches!(flaw.defect, Defect::NeverEqual { .. });
            if !flaws
                .iter()
                .any(|it| *it == flaw || (!is_symbol && it.rule == *rule && it.path == *path))
            {
                flaws.push(flaw);
            }
        };
        for one in all {
            one.missing_fields(all, &mut add);
            one.mistyped_fields(all, &mut add);
            one.impossible_constants(all, &mut add);
            one.unmet_receivers(all, &mut add);
        }
        flaws
    }

    fn missing_fields(&self, all: &[&Self], add: &mut impl FnMut(&Rule, &FieldPath, Defect)) {
        let notes = &self.reached.notes;
        for (site, lookup) in &notes.lookups {
            let fails = notes.failures.contains_key(&(site.clone(), Found::Missing));
            let is_needed =
                fails || (site.rule.deed == Deed::Keeps && lookup.need == Need::Present);
            let (true, Some(path)) = (is_needed, &site.path) else { continue };
            let everywhere = all.iter().flat_map(|it| &it.named.notes.lookups);
            let same = everywhere.filter(|(it, _)| it.part == site.part && it.rule == site.rule);
            let is_mask = site.rule.deed.only_moves() || site.rule.deed == Deed::Transforms;
            match missing(same.map(|(_, lookup)| lookup)) {
                Some(defect) => add(&site.rule, path, defect),
                None if fails && is_mask && lookup.presence == Presence::Declared => {
                    let branch = lookup.branches.without.first().map(ToString::to_string);
                    add(&site.rule, path, Defect::MissingIn { branch: branch.unwrap_or_default() });
                }
                _ => {}
            }
        }
    }

    fn mistyped_fields(&self, all: &[&Self], add: &mut impl FnMut(&Rule, &FieldPath, Defect)) {
        let mut failures: Vec<_> = self.reached.notes.failures.iter().collect();
        failures.sort_by_key(|((_, found), _)| *found == Found::Type(Class::Null));
        for ((site, found), problem) in failures {
            let (Found::Type(_), Some(path), false) = (found, &site.path, works(all, site, None))
            else {
                continue;
            };
            let found = self.declared(path).describe();
            let lookups = self.named.notes.lookups.iter().filter(|(it, _)| it.path == site.path);
            let defect = match found.is_empty() {
                true => missing(lookups.map(|(_, lookup)| lookup)),
                false => Some(Defect::Mistyped { found, problem: problem.clone() }),
            };
            defect.into_iter().for_each(|defect| add(&site.rule, path, defect));
        }
    }

    fn impossible_constants(&self, all: &[&Self], add: &mut impl FnMut(&Rule, &FieldPath, Defect)) {
        for (key @ (site, constant), _) in &self.named.notes.matches {
            // A test that a guard keeps every record from is there for another version.
            let is_reached = self.reached.notes.matches.contains_key(key);
            let Some(path) = site.path.as_ref().filter(|it| !it.0.is_empty() && is_reached) else {
                continue;
            };
            if !works(all, site, Some(constant)) {
                let declared = self.declared(path);
                let similar =
                    closest(constant.trim_matches('"'), declared.symbols()).map(Into::into);
                add(
                    &site.rule,
                    path,
                    Defect::NeverEqual {
                        found: declared.describe(),
                        constant: constant.clone(),
                        similar,
                    },
                );
            }
        }
    }

    fn unmet_receivers(&self, all: &[&Self], add: &mut impl FnMut(&Rule, &FieldPath, Defect)) {
        for Required { rule, way, .. } in &self.named.required {
            let same = all.iter().flat_map(|it| &it.named.required).filter(|it| it.rule == *rule);
            if let Some((path, defect)) =
                way.missing.as_ref().zip(missing(same.map(|it| &it.way.end)))
            {
                add(rule, path, defect);
            }
        }
        // A quality rule is there to find the records that do not fit it.
        for (rule, misfit) in
            self.reached.misfits.iter().filter(|(rule, _)| rule.deed == Deed::Encodes)
        {
            let never_fits = |one: &&Self| {
                one.reached.misfits.iter().any(|(it, found)| it == rule && found.is_certain)
            };
            let is_certain = misfit.is_certain && all.iter().all(never_fits);
            add(rule, &misfit.path, Defect::Misfit { problem: misfit.problem.clone(), is_certain });
        }
    }
}

fn works(all: &[&Analysis], site: &Site, constant: Option<&String>) -> bool {
    let key = (site.rule.clone(), site.part, constant.cloned());
    all.iter().any(|analysis| analysis.named.notes.working.contains(&key))
}

/// `None` if any of the lookups finds the field, or there are none.
fn missing<'a>(lookups: impl Iterator<Item = &'a Lookup>) -> Option<Defect> {
    let lookups: Vec<_> = lookups.collect();
    let most = lookups.iter().map(|lookup| lookup.presence).max()?;
    (most < Presence::Open && !lookups.iter().any(|lookup| lookup.is_free)).then(|| {
        Defect::Missing {
            is_allowed: most == Presence::Undeclared,
            similar: lookups.iter().find_map(|lookup| lookup.similar.clone()),
        }
    })
}
