//! The things that pages name and link to, and the files that their pages are in.

use penstock_manifest::DEFAULT_CONNECTION;
use serde::Serialize;
use sha2::{Digest, Sha256};
use url::form_urlencoded::byte_serialize;

use crate::ingests::IngestWriter;
use crate::project::Declared;
use crate::readers::PipeReader;

const SUBJECTS: &str = "subjects";
const PIPES: &str = "pipes";
const APPLICATIONS: &str = "applications";
const TOPICS: &str = "topics";
pub(super) const FOLDERS: [&str; 4] = [SUBJECTS, PIPES, APPLICATIONS, TOPICS];
const LONGEST_STEM: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Producer,
    Topic,
    Subject,
    Pipe,
    Consumer,
    Sink,
    Field,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(super) struct Node {
    pub kind: Kind,
    pub name: String,
    /// A few words to go below the name.
    pub note: Option<String>,
    /// Its page, from the site's root.
    pub href: Option<String>,
}

impl Node {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into(), note: None, href: None }
    }

    pub fn noted(self, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..self }
    }

    pub fn subject(declared: &Declared) -> Self {
        let href = page(SUBJECTS, declared.connection(), declared.name());
        Self { href, ..Self::new(Kind::Subject, declared.name()) }
    }

    pub fn topic(connection: Option<&str>, name: &str) -> Self {
        Self { href: page(TOPICS, connection, name), ..Self::new(Kind::Topic, name) }
    }

    /// Something on this one's page.
    pub fn part(&self, kind: Kind, name: &str, anchor: &str) -> Self {
        let encoded: String = byte_serialize(anchor.as_bytes()).collect();
        let href = self.href.as_ref().map(|page| format!("{page}#{}", encoded.replace('+', "%20")));
        Self { href, ..Self::new(kind, name) }
    }

    pub fn pipe(pipe: &PipeReader) -> Self {
        // A namespace holds no dot, so this keeps Pipes apart.
        let href = page(PIPES, None, &pipe.id.replacen('/', ".", 1));
        Self { href, ..Self::new(Kind::Pipe, &pipe.id) }.noted(if pipe.spec.suspend {
            "Pipe, suspended"
        } else {
            "Pipe"
        })
    }

    /// An application has one page, whether it writes, reads or does both.
    pub fn producer(name: &str) -> Self {
        Self { href: page(APPLICATIONS, None, name), ..Self::new(Kind::Producer, name) }
    }

    /// Its page is an application's.
    pub fn ingest(ingest: &IngestWriter) -> Self {
        Self::producer(&ingest.id).noted("Ingest")
    }

    pub fn consumer(name: &str) -> Self {
        Self { kind: Kind::Consumer, ..Self::producer(name) }.noted("consumer")
    }
}

/// Two connections may each have something of this name.
fn page(folder: &str, connection: Option<&str>, name: &str) -> Option<String> {
    let identity = match connection {
        None | Some(DEFAULT_CONNECTION) => name.to_owned(),
        Some(connection) => format!("{connection}\0{name}"),
    };
    Some(format!("{folder}/{}.html", file_stem(&identity)))
}

/// A name that needs no escaping in a URL, and is a file of its own on every system, also one that ignores case.
fn file_stem(name: &str) -> String {
    let is_kept = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    let first_part = name.split('.').next().unwrap_or_default();
    let is_windows_device = matches!(
        first_part.trim_end_matches(|c: char| c.is_ascii_digit()),
        "con" | "prn" | "aux" | "nul" | "com" | "lpt"
    );
    if name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| is_kept(c) || c == '.')
        && name.len() <= LONGEST_STEM
        && !is_windows_device
    {
        return name.into();
    }
    let lowercase = name.to_ascii_lowercase();
    let words: Vec<_> = lowercase.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    stem.truncate(LONGEST_STEM);
    let digest: String =
        Sha256::digest(name)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    // GitHub Pages leaves out files that start with punctuation.
    format!("x-{stem}~{digest}")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_plain_name_is_its_own_file_name() {
        assert_eq!(file_stem("shop.public_2.orders-value"), "shop.public_2.orders-value");
    }

    #[test]
    fn other_names_get_safe_file_names_that_differ_in_more_than_case() {
        let long = ["a".repeat(300), "a".repeat(301)];
        let names =
            ["Orders", "ORDERS", "a/b", "a:b", "../up", ".", "", "_a", "注文", "nul", "com1.x"];
        let names: Vec<_> = names.into_iter().chain(long.iter().map(String::as_str)).collect();
        let stems: HashSet<_> = names.iter().map(|name| file_stem(name)).collect();
        assert_eq!(stems.len(), names.len());
        for stem in stems {
            let is_safe = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '~');
            assert!(
                stem.starts_with("x-") && stem.len() < 100 && stem.chars().all(is_safe),
                "{stem}"
            );
        }
    }
}
