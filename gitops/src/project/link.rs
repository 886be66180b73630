//! Infers which subject refers to which, and puts each after those that it needs.

use std::collections::HashMap;
use std::path::Path;

use penstock_manifest::{Problem, Problems};
use penstock_registry::{in_context_of, split_context};
use penstock_schema::SchemaType;

use super::Declared;
use crate::paths::{beside, tidy};

#[derive(Clone)]
pub(crate) struct Link {
    pub name: String,
    pub subject: String,
    /// `None` follows the subject.
    pub pin: Option<u32>,
    /// The field of the manifest that answers for it.
    pub field: String,
}

#[derive(Clone)]
pub(crate) struct Linked<'a> {
    pub declared: &'a Declared,
    pub links: Vec<Link>,
}

/// A subject that is declared again, or is part of a cycle, is a problem and is left out.
pub(crate) fn link<'a>(subjects: &'a [Declared], problems: &mut Problems) -> Vec<Linked<'a>> {
    let mut unique: Vec<&Declared> = Vec::new();
    let mut positions: HashMap<&str, usize> = HashMap::new();
    let (imports, own): (Vec<_>, Vec<_>) = subjects.iter().partition(|subject| subject.is_import);
    for declared in own.into_iter().chain(imports) {
        let first = *positions.entry(declared.name()).or_insert(unique.len());
        let Some(first) = unique.get(first) else {
            unique.push(declared);
            continue;
        };
        // A declared subject takes the place of an import, and policies share an import that is the same.
        if declared.is_import {
            if first.is_import && first.source != declared.source {
                let place = first
                    .origin
                    .place("")
                    .map(|place| format!(" than at {place}"))
                    .unwrap_or_default();
                let message = format!(
                    "{} has another text here{place}; give both policies the same file",
                    declared.name()
                );
                problems.push(declared.origin.problem("", message));
            }
            continue;
        }
        // Within one policy, its own validation has said so.
        if first.policy.as_ref().map(std::sync::Arc::as_ptr)
            != declared.policy.as_ref().map(std::sync::Arc::as_ptr)
        {
            let place = first
                .origin
                .place(".name")
                .map(|place| format!(", at {place}"))
                .unwrap_or_default();
            problems.push(
                declared
                    .origin
                    .problem(".name", format!("{} is declared already{place}", declared.name())),
            );
        }
    }

    let links: Vec<_> =
        unique.iter().map(|declared| links_of(declared, &unique, problems)).collect();
    let needs: Vec<Vec<_>> = links
        .iter()
        .map(|links| {
            links.iter().filter_map(|link| positions.get(link.subject.as_str()).copied()).collect()
        })
        .collect();
    let (order, cycles) = in_order(&needs);
    for cycle in &cycles {
        let names: Vec<_> =
            cycle.iter().chain(cycle.first()).map(|&index| unique[index].name()).collect();
        let message = format!(
            "references form a cycle: {}; put types that need each other in one schema",
            names.join(" -> ")
        );
        problems.push(unique[cycle[0]].origin.problem(".name", message));
    }
    let sound = order.into_iter().filter(|index| !cycles.iter().any(|cycle| cycle.contains(index)));
    sound.map(|index| Linked { declared: unique[index], links: links[index].clone() }).collect()
}

/// Every index after those that it needs, and otherwise in its place; and the cycles that stood in the way.
pub(crate) fn in_order(needs: &[Vec<usize>]) -> (Vec<usize>, Vec<Vec<usize>>) {
    let (mut order, mut cycles) = (Vec::new(), Vec::new());
    let mut unvisited: Vec<_> = needs.iter().map(|needs| needs.iter().copied()).collect();
    let mut entered = vec![false; needs.len()];
    for start in 0..needs.len() {
        let mut trail =
            Vec::from_iter((!std::mem::replace(&mut entered[start], true)).then_some(start));
        while let Some(&current) = trail.last() {
            match unvisited[current].next() {
                None => order.extend(trail.pop()),
                Some(next) if !std::mem::replace(&mut entered[next], true) => trail.push(next),
                Some(next) => cycles
                    .extend(trail.iter().position(|&at| at == next).map(|at| trail[at..].to_vec())),
            }
        }
    }
    (order, cycles)
}

/// A name that no subject offers is left for the parser to report, since a written reference may still define it.
fn links_of(declared: &Declared, all: &[&Declared], problems: &mut Problems) -> Vec<Link> {
    let written = declared.spec.references.iter().enumerate().map(|(index, reference)| Link {
        name: reference.name.clone(),
        subject: in_context_of(declared.name(), &reference.subject),
        pin: reference.version.and_then(|version| version.try_into().ok()),
        field: format!(".references[{index}]"),
    });
    let mut links: Vec<_> = written.collect();
    for name in &declared.outline.needs {
        if links.iter().any(|link| link.name == *name) {
            continue;
        }
        let brought_in = |other: &&Declared| {
            links.iter().any(|link| link.subject == other.name())
                && fit(declared, name, other).is_some()
        };
        if declared.source.schema_type == SchemaType::Avro && all.iter().any(brought_in) {
            continue;
        }
        match best(declared, name, all) {
            Ok(None) => {}
            Ok(Some(other)) => links.push(Link {
                name: name.clone(),
                subject: in_context_of(declared.name(), other.name()),
                pin: None,
                field: ".name".into(),
            }),
            Err(problem) => problems.push(problem),
        }
    }
    links
}

/// The subjects that answer best to a name that `user` needs.
pub(crate) fn sources_of<'a>(
    user: &Declared,
    name: &str,
    all: &[&'a Declared],
) -> Vec<&'a Declared> {
    // Contexts often hold copies of the same types, so the user's own comes first.
    let is_far = |other: &Declared| split_context(other.name()).0 != split_context(user.name()).0;
    let rank = |other: &Declared| fit(user, name, other).map(|fit| (is_far(other), fit));
    let offers: Vec<_> = all.iter().filter_map(|&other| Some((rank(other)?, other))).collect();
    let closest = offers.iter().map(|(rank, _)| *rank).min();
    offers.into_iter().filter(|(rank, _)| Some(*rank) == closest).map(|(_, other)| other).collect()
}

fn best<'a>(
    user: &Declared,
    name: &str,
    all: &[&'a Declared],
) -> Result<Option<&'a Declared>, Problem> {
    let offers = sources_of(user, name, all);
    if offers.len() > 1 {
        let names: Vec<_> = offers.iter().map(|other| other.name()).collect();
        let message = format!(
            "`{name}` could come from {}: choose one under `references`",
            names.join(" or ")
        );
        return Err(user.origin.problem(".name", message));
    }
    Ok(offers.first().copied())
}

/// How well `other` answers to a name that `user` needs. Lower is better.
fn fit(user: &Declared, name: &str, other: &Declared) -> Option<u8> {
    let schema_type = user.source.schema_type;
    if other.source.schema_type != schema_type || other.name() == user.name() || other.is_import {
        return None;
    }
    let defines = &other.outline.defines;
    if schema_type == SchemaType::Avro {
        let depth = defines.iter().position(|defined| defined == name)?;
        return Some(if other.name() == name { 0 } else { 1 + u8::from(depth > 0) });
    }
    let file = other.origin.schema_file.as_deref();
    let nearby = user.origin.schema_file.as_deref().map(|own| beside(own, name));
    let tests = [
        other.name() == name || defines.iter().any(|id| id == name),
        file.is_some() && file == nearby.as_deref(),
        file.is_some_and(|file| file.ends_with(tidy(Path::new(name)))),
        defines.iter().any(|id| id.strip_suffix(name).is_some_and(|base| base.ends_with('/'))),
    ];
    (0..).zip(tests).find_map(|(fit, holds)| holds.then_some(fit))
}
