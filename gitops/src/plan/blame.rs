//! Places a finding in the file that was changed, which may be a shared type's and not the subject's own.

use indexmap::IndexMap;
use penstock_manifest::Place;

use super::Finding;
use crate::project::Declared;
use crate::reading::Known;
use crate::resolve::Resolved;

/// Moves the findings that lie in the subject's schema.
pub(super) fn move_to_changed_files(known: Known, subject: &Resolved, findings: &mut [Finding]) {
    if subject.links.is_empty() {
        return;
    }
    let edited = edited(known, subject);
    for finding in findings {
        let path = finding.field.clone().unwrap_or_default();
        if finding.place != subject.declared.place_of(&path) {
            continue;
        }
        let name = names(&path).last().copied().unwrap_or_default();
        let lines = |text| {
            Vec::from_iter(str::lines(text).filter(|line| line.contains(name)).map(str::trim))
        };
        // Of several, the one that says something else about the field, or else one that has it at all.
        let likeliest = edited.iter().rev().max_by_key(|&&(declared, old)| {
            let new = declared.source.text.as_str();
            (
                old.matches(name).count() != new.matches(name).count(),
                lines(old) != lines(new),
                new.contains(name),
            )
        });
        if let Some((declared, _)) =
            likeliest.filter(|(it, _)| it.name() != subject.declared.name())
        {
            finding.place = place_in(declared, &path);
        }
    }
}

/// The subject and all that it refers to, where their text is edited, each with the text that it had.
fn edited<'a>(known: Known<'a>, subject: &'a Resolved<'a>) -> Vec<(&'a Declared, &'a str)> {
    let mut all = IndexMap::from([(subject.declared.name(), subject)]);
    let mut next = 0;
    while let Some((_, &user)) = all.get_index(next) {
        let used = user.links.iter().filter_map(|link| known.subjects.get(link.subject.as_str()));
        all.extend(used.filter(|it| it.standing.registers()).map(|it| (it.declared.name(), it)));
        next += 1;
    }
    let edited = all.into_iter().filter_map(|(name, it)| {
        let old = known.history.latest(name)?.body.schema.as_str();
        let visible = |text| str::chars(text).filter(|it| !it.is_whitespace());
        (!visible(old).eq(visible(&it.declared.source.text))).then_some((it.declared, old))
    });
    edited.collect()
}

/// The path starts in another file, so its first names are dropped until this one has the rest.
fn place_in(declared: &Declared, path: &str) -> Option<Place> {
    let (names, top) = (names(path), declared.place_of(""));
    let mut places = (0..names.len()).map(|start| declared.place_of(&names[start..].join(".")));
    places.find(|place| *place != top).unwrap_or(top)
}

fn names(path: &str) -> Vec<&str> {
    path.split(['.', '[', ']']).filter(|name| !matches!(*name, "" | "*")).collect()
}
