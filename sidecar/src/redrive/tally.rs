//! Counts the letters that a redrive leaves out.

use std::{collections::BTreeMap, fmt};

/// What one sidecar has left out of one redrive.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// By the sink's name. A letter counts at each sink that it is kept from.
    pub sinks: BTreeMap<String, LeftOut>,
    /// Records of the dead-letter topic that this Pipe did not write.
    pub not_this_pipes: u64,
    /// Letters that were queued, and then kept from all their sinks. The metrics count them as delivered.
    pub withdrawn: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LeftOut {
    pub superseded: u64,
    pub unverifiable: u64,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} superseded, {} unverifiable", self.superseded, self.unverifiable)
    }
}

impl Tally {
    /// One for each sink that letters were kept from, and one for other Pipes' letters.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let others = Some(self.not_this_pipes).filter(|&count| count > 0);
        let sinks =
            self.sinks.iter().map(|(sink, counts)| format!("left out of sink {sink}: {counts}"));
        sinks.chain(others.map(|count| format!("left out as not this Pipe's: {count}")))
    }
}
