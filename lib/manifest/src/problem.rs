//! What is wrong with a manifest, and where.

use std::{collections::HashSet, fmt, sync::Arc};

/// A place in a file. Lines and columns start at 1; line 0 stands for the whole file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u64,
    pub column: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// `None` for a resource that came from no file.
    pub place: Option<Place>,
    /// Such as `spec.sinks[0].name`; empty when no one field is at fault.
    pub field: String,
    pub message: String,
}

/// Every problem found so far, so that one run reports them all.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Problems(Vec<Problem>);

impl Problem {
    pub fn in_file(file: &str, message: impl fmt::Display) -> Self {
        let place = Some(Place { file: file.into(), line: 0, column: 0 });
        Self { place, field: String::new(), message: message.to_string() }
    }
}

impl Problems {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    /// Notes a problem that has no place yet.
    pub fn add(&mut self, field: impl Into<String>, message: impl fmt::Display) {
        self.push(Problem { place: None, field: field.into(), message: message.to_string() });
    }

    /// Notes the result's error, if it is one.
    pub fn check<T>(
        &mut self,
        field: impl Into<String>,
        result: Result<T, impl fmt::Display>,
    ) -> Option<T> {
        result.map_err(|message| self.add(field, message)).ok()
    }

    /// Takes over the result's problems, if it has any.
    pub fn absorb<T>(&mut self, result: Result<T, Problems>) -> Option<T> {
        result.map_err(|problems| self.extend(problems)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Problem> {
        self.0.iter()
    }

    /// The value, unless there is a problem. Problems come back in the order of their places.
    pub fn into_result<T>(self, value: T) -> Result<T, Self> {
        self.finish(Some(value))
    }

    /// As [`Self::into_result`], for a value that is only missing where a problem says why.
    pub fn finish<T>(mut self, value: Option<T>) -> Result<T, Self> {
        let mut seen = HashSet::new();
        self.0.retain(|problem| seen.insert(problem.to_string()));
        self.0.sort_by(|a, b| a.place.cmp(&b.place));
        value.filter(|_| self.is_empty()).ok_or(self)
    }
}

/// A message's ending that lists the right names after a wrong one, such as ` (its keys are ca.crt, password)`.
pub fn choices(lead: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const MOST: usize = 20;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MOST).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        _ if shown.is_empty() => String::new(),
        0 => format!(" ({lead} {})", shown.join(", ")),
        more => format!(" ({lead} {} and {more} more)", shown.join(", ")),
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl Extend<Problem> for Problems {
    fn extend<I: IntoIterator<Item = Problem>>(&mut self, problems: I) {
        self.0.extend(problems);
    }
}

impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(problems: I) -> Self {
        Self(problems.into_iter().collect())
    }
}

impl IntoIterator for Problems {
    type Item = Problem;
    type IntoIter = std::vec::IntoIter<Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => out.write_str(&self.file),
            line => write!(out, "{}:{line}:{}", self.file, self.column),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(out, "{place}: ")?;
        }
        if !self.field.is_empty() {
            write!(out, "{}: ", self.field)?;
        }
        out.write_str(&self.message)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Debug for Problems {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Problems {}
