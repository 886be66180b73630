//! Writes a plan for people, and for CI systems.

mod ci;
mod text;

use std::str::FromStr;

use crate::plan::{Action, Plan, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Junit,
    /// The text, and then a workflow command for each finding.
    Github,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "junit" => Ok(Self::Junit),
            "github" => Ok(Self::Github),
            _ => Err("write text, json, junit or github"),
        }
    }
}

impl Plan {
    /// `applied` says that the plan has been carried out.
    pub fn report(&self, format: Format, applied: bool) -> String {
        match format {
            Format::Text => text::write(self, applied),
            Format::Json => ci::json(self, applied),
            Format::Junit => ci::junit(self),
            Format::Github => text::write(self, applied) + &ci::github(self),
        }
    }

    fn count(&self, action: Action) -> usize {
        self.subjects.iter().filter(|subject| subject.action == action).count()
    }

    fn count_findings(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// Names come from schemas, and a line break in one must not start a line of its own in a log.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
