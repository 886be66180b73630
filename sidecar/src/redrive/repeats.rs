//! Finds records that have several dead letters, so that a sink which writes each record once gets only the last.
//!
//! A record gets a second dead letter when it is read again, after a kill or a drain that could not finish. The last
//! is the one to keep, because a redrive that is restarted halfway still finds it among the letters that are left.

use foldhash::HashMap;

use super::evidence::{KeyDigest, LetterAt, Origin};
use crate::record::{SinkSet, sinks_in};

/// About 10 MiB. A record's letters are seldom this far apart: they are separated by what was not yet committed.
const MAX_REMEMBERED: usize = 100_000;

/// A record's partition, offset, timestamp and key. The last two tell it from a record of a recreated topic.
type RecordId = (u32, i64, i64, KeyDigest);

#[derive(Default)]
pub struct Repeats {
    /// By record and sink.
    last_letter: HashMap<(RecordId, usize), LetterAt>,
    /// By letter, the sinks for which a later letter has the same record.
    repeated: HashMap<LetterAt, SinkSet>,
}

impl Repeats {
    /// `sinks` are those that missed the record and must get it only once.
    pub fn add(&mut self, at: LetterAt, origin: Origin, sinks: SinkSet) {
        if self.last_letter.len() >= MAX_REMEMBERED {
            self.last_letter.clear();
        }
        let record = (origin.partition, origin.offset, origin.timestamp, origin.key);
        for sink in sinks_in(sinks) {
            if let Some(earlier) = self.last_letter.insert((record, sink), at) {
                *self.repeated.entry(earlier).or_default() |= 1 << sink;
            }
        }
    }

    /// By letter, the sinks to leave out.
    pub fn finish(self) -> HashMap<LetterAt, SinkSet> {
        self.repeated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sink_gets_the_last_letter_that_names_it() {
        let record = Origin { partition: 0, offset: 7, timestamp: 1, key: 0 };
        let mut repeats = Repeats::default();
        repeats.add((0, 0), record, 0b11);
        repeats.add((0, 1), Origin { timestamp: 2, ..record }, 0b11);
        repeats.add((1, 0), record, 0b01);
        assert_eq!(Vec::from_iter(repeats.finish()), [((0, 0), 0b01)]);
    }
}
