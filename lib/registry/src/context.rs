//! Schema contexts: the separate namespaces of one registry. `:.staging:orders` is `orders` in the context `.staging`.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

const DEFAULT: &str = ":.:";

/// The context of the subjects that name none, which a URL ending in `/contexts/.staging` chooses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context(String);

impl Default for Context {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl Context {
    /// A registry takes `staging`, `.staging` and `:.staging:` alike.
    pub(crate) fn of_url_path(path: &str) -> Self {
        let mut segments = path.trim_end_matches('/').rsplit('/');
        let (Some(name), Some("contexts")) = (segments.next(), segments.next()) else {
            return Self::default();
        };
        let name = percent_decode_str(name).decode_utf8_lossy();
        let name = name.trim_matches(':');
        Self(format!(":.{}:", name.strip_prefix('.').unwrap_or(name)))
    }

    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT
    }

    /// The subject's shortest name from here, which is the same for every way of writing it.
    pub fn shorten<'a>(&self, subject: &'a str) -> &'a str {
        subject.strip_prefix(&self.0).unwrap_or(subject)
    }

    pub fn holds(&self, subject: &str) -> bool {
        split_context(self.shorten(subject)).0.is_empty()
    }

    /// A prefix reaches into another context only by naming it.
    pub fn has_prefix(&self, subject: &str, prefix: &str) -> bool {
        let prefix = self.shorten(prefix);
        self.holds(subject) != prefix.starts_with(":.") && self.shorten(subject).starts_with(prefix)
    }

    /// Whether `found` is a namesake of the default context's `asked`, in another context.
    pub(crate) fn is_namesake(&self, asked: &str, found: &str) -> bool {
        let (named, name) = split_context(asked);
        let (context, found) = split_context(found);
        (named == DEFAULT || (named.is_empty() && self.is_default()))
            && !matches!(context, "" | DEFAULT)
            && found == name
    }
}

/// `:.staging:orders` is `(":.staging:", "orders")`, and `orders` is `("", "orders")`.
pub fn split_context(subject: &str) -> (&str, &str) {
    let end = subject.strip_prefix(":.").and_then(|rest| rest.find(':'));
    subject.split_at(end.map_or(0, |end| end + DEFAULT.len()))
}

/// The subject that a reference of `user` means: one that names no context is in its user's.
pub fn in_context_of(user: &str, subject: &str) -> String {
    match split_context(subject) {
        ("", name) => format!("{}{name}", split_context(user).0),
        _ => subject.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_context_in_a_url_is_the_same() {
        for name in ["staging", ".staging/", ":.staging:", "%3A.staging%3A"] {
            assert_eq!(Context::of_url_path(&format!("/sr/contexts/{name}")).0, ":.staging:");
        }
        for path in ["/", "/apis/ccompat/v7", "/contexts/:.:", "/contexts/a/registry"] {
            assert!(Context::of_url_path(path).is_default(), "{path}");
        }
    }

    #[test]
    fn a_prefix_stays_in_the_context_that_it_names() {
        let subjects = ["a", ":.:a", ":.staging:a", ":.staging2:a"];
        let under = |url, prefix| {
            subjects.map(|subject| Context::of_url_path(url).has_prefix(subject, prefix))
        };
        assert_eq!(under("/", ""), [true, true, false, false]);
        assert_eq!(under("/", ":"), [false; 4]);
        assert_eq!(under("/", ":.staging:"), [false, false, true, false]);
        for prefix in ["", "a", ":.staging:", ":.staging:a"] {
            assert_eq!(under("/contexts/.staging", prefix), [true, false, true, false]);
        }
    }
}
