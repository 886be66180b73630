//! Proposes a subject's name for each schema file.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::project::topic_of;

/// What a name is made from.
pub(super) struct Naming<'a> {
    /// From the folder down.
    pub file: &'a Path,
    /// One of several records in an IDL file.
    pub record: Option<&'a str>,
    /// What other schemas call it, if they use it.
    pub used_as: Option<&'a str>,
}

/// A different name for each, and none of those `taken`. Files that would share one are told apart by their folders.
pub(super) fn names(files: &[Naming], taken: &HashSet<&str>) -> Vec<String> {
    let mut choices: Vec<_> = files.iter().map(|file| file.choices().into_iter()).collect();
    let mut names: Vec<_> =
        choices.iter_mut().map(|choices| choices.next().unwrap_or_default()).collect();
    loop {
        let mut users: HashMap<String, usize> = HashMap::new();
        names.iter().for_each(|name| *users.entry(name.clone()).or_default() += 1);
        let mut has_changed = false;
        for (name, choices) in names.iter_mut().zip(&mut choices) {
            if (users[name.as_str()] > 1 || taken.contains(name.as_str()))
                && let Some(next) = choices.next()
            {
                (*name, has_changed) = (next, true);
            }
        }
        if !has_changed {
            break;
        }
    }
    let mut used: HashSet<String> = taken.iter().map(|&name| name.into()).collect();
    let numbered = |name: String| {
        let topic = topic_of(&name).unwrap_or(&name);
        let others = (2..).map(|number| format!("{topic}-{number}{}", &name[topic.len()..]));
        [name.clone()].into_iter().chain(others).find(|name| used.insert(name.clone()))
    };
    names.into_iter().filter_map(numbered).collect()
}

impl Naming<'_> {
    /// The best first.
    fn choices(&self) -> Vec<String> {
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy();
        let stem = [".schema", ".avsc", ".avro"]
            .iter()
            .fold(&*stem, |stem, ending| stem.trim_end_matches(ending));
        let part = ["value", "key"]
            .into_iter()
            .find_map(|part| Some((stem.strip_suffix(part)?.strip_suffix(['-', '_', '.'])?, part)));
        if let Some(name) = self.used_as.filter(|_| topic_of(stem).is_none()) {
            return vec![name.into(), self.file.to_string_lossy().into()];
        }
        let (topic, part) = match self.record {
            Some(record) => (kebab_case(record.rsplit('.').next().unwrap_or(record)), "value"),
            None => part.map_or((stem.into(), "value"), |(topic, part)| (topic.into(), part)),
        };
        let folders = self.file.parent().into_iter().flatten().rev();
        let longer = folders.scan(topic.clone(), |topic, folder| {
            *topic = format!("{}.{topic}", folder.to_string_lossy());
            Some(topic.clone())
        });
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let topics = [topic].into_iter().chain(longer);
        topics.map(|topic| format!("{}-{part}", topic.replace(|c| !is_legal(c), "-"))).collect()
    }
}

fn kebab_case(name: &str) -> String {
    let mut words = String::new();
    let mut follows_lower = false;
    for letter in name.chars() {
        words.extend((letter.is_uppercase() && follows_lower).then_some('-'));
        words.extend(letter.to_lowercase());
        follows_lower = letter.is_lowercase() || letter.is_numeric();
    }
    words
}
