//! Decides which dead letters a newer record has superseded, from what is left in the source's partitions.
//!
//! It is shown the letters, then the source's records from the oldest letter on. It does no I/O.

use std::collections::{BTreeMap, hash_map::Entry};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::remainders::{Field, Remainders, Write};
use crate::record::{SinkSet, sinks_in};

/// A digest of a sink and of what a record replaces or deletes there, such as an index and a document id.
pub type Id = [u8; 12];
/// A digest of a record's key as Kafka holds it, which is what compaction goes by.
pub type KeyDigest = u64;
/// A partition and an offset in the dead-letter topic.
pub type LetterAt = (i32, i64);

/// Where and when a record was written to the source.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The caller's number for the topic and partition.
    pub partition: u32,
    pub offset: i64,
    /// -1 if it has none, as in Kafka.
    pub timestamp: i64,
    pub key: KeyDigest,
}

/// The sinks that a record goes to, of those where it has an id, each with that id.
pub type Ids = SmallVec<[(usize, Id); 2]>;

/// What the Pipe's rules make of a dead letter's record.
#[derive(Default)]
pub struct Effect {
    pub ids: Ids,
    /// At those of the sinks in `ids` that can keep a stored value.
    pub writes: Vec<Write>,
    /// The sinks that missed it, and that it goes to now.
    pub due: SinkSet,
    /// Those of them that it must not reach if it is superseded.
    pub guarded: SinkSet,
    /// The sinks at which a tombstone with its key would delete it.
    pub deleted_by_tombstone: SinkSet,
    /// Whether it is a tombstone or stands for one.
    pub is_tombstone: bool,
    /// Set if it is still a bad record, which has no ids: the sinks at which its key alone would give them.
    pub if_bad: Option<SinkSet>,
}

/// For one letter, the sinks at which each finding holds. No sink is in two of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    pub superseded: SinkSet,
    /// Newer records are gone, and may have superseded it.
    pub unverifiable: SinkSet,
    /// It was still a bad record, so no newer record was looked for by its id.
    pub unchecked: SinkSet,
}

/// What stands at a letter's position in the source.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Original {
    Missing,
    Present,
    /// Another record does, so the topic was created again or truncated.
    Replaced,
}

struct DeadLetter {
    /// In the dead-letter topic.
    offset: i64,
    origin: Origin,
    original: Original,
    /// Less the sinks that it has been left out of.
    due: SinkSet,
    guarded: SinkSet,
    superseded: SinkSet,
    /// By records at lower offsets with later timestamps, which are newer only if the log was replaced.
    superseded_if_replaced: SinkSet,
    deleted_by_tombstone: SinkSet,
    is_tombstone: bool,
    is_bad: bool,
    is_unverifiable: bool,
}

/// One partition of the source.
#[derive(Default)]
struct Log {
    /// The letters whose positions reading has yet to reach, the highest offset first.
    ahead: Vec<u32>,
    /// `None` until reading begins.
    next: Option<i64>,
    /// The highest offset that held no record.
    last_missing: Option<i64>,
    /// Keys of letters whose originals are missing, and of which no later record has been seen.
    vanished: HashSet<KeyDigest>,
}

#[derive(Default)]
pub struct Evidence {
    letters: Vec<DeadLetter>,
    /// By partition of the dead-letter topic, in the order of their offsets.
    by_position: BTreeMap<i32, Vec<u32>>,
    /// The newest letter with each id. It has superseded the others.
    by_id: HashMap<Id, u32>,
    /// For letters that are still bad: by partition, key and sink, the last offset that went to that sink.
    by_key: HashMap<(u32, KeyDigest, usize), i64>,
    remainders: Remainders,
    logs: HashMap<u32, Log>,
}

impl Origin {
    /// Offsets order one partition's records, and only timestamps can order those of two.
    pub fn is_newer_than(&self, other: &Self) -> bool {
        match self.partition == other.partition {
            true => self.offset > other.offset,
            false => self.timestamp > other.timestamp,
        }
    }
}

impl Evidence {
    /// Letters come in the order of their offsets, and before any record. Each is also a copy of a record that the
    /// source may have lost, so it can supersede another.
    pub fn add_letter(&mut self, (partition, offset): LetterAt, origin: Origin, effect: Effect) {
        let number = self.letters.len() as u32;
        let mut superseded = 0;
        for &(sink, id) in effect.ids.iter().filter(|(sink, _)| is_whole(&effect.writes, *sink)) {
            match self.by_id.entry(id) {
                Entry::Vacant(none) => _ = none.insert(number),
                Entry::Occupied(mut newest) => {
                    let other = &mut self.letters[*newest.get() as usize];
                    if other.origin.is_newer_than(&origin) {
                        superseded |= 1 << sink;
                    } else {
                        other.superseded |= 1 << sink;
                        newest.insert(number);
                    }
                }
            }
        }
        for sink in sinks_in(effect.if_bad.unwrap_or(0)) {
            self.by_key.insert((origin.partition, origin.key, sink), -1);
        }
        self.by_position.entry(partition).or_default().push(number);
        self.logs.entry(origin.partition).or_default().ahead.push(number);
        self.letters.push(DeadLetter {
            offset,
            origin,
            original: Original::Missing,
            due: effect.due,
            guarded: effect.guarded,
            superseded,
            superseded_if_replaced: 0,
            deleted_by_tombstone: effect.deleted_by_tombstone,
            is_tombstone: effect.is_tombstone,
            is_bad: effect.if_bad.is_some(),
            is_unverifiable: false,
        });
        for write in effect.writes {
            let sink = write.sink;
            let letters = self.remainders.add_letter(number, origin, write);
            self.supersede(letters, sink);
        }
    }

    fn supersede(&mut self, letters: Vec<u32>, sink: usize) {
        letters
            .into_iter()
            .for_each(|letter| self.letters[letter as usize].superseded |= 1 << sink);
    }

    pub fn letter_count(&self) -> usize {
        self.letters.len()
    }

    /// Where reading of the partition goes on, if it has begun.
    pub fn next_offset(&self, partition: u32) -> Option<i64> {
        self.logs.get(&partition)?.next
    }

    /// Reading begins at `offset`, or at the partition's oldest letter if that comes before.
    pub fn begin(&mut self, partition: u32, offset: i64) {
        let log = self.logs.entry(partition).or_default();
        let offset_of = |&letter: &u32| self.letters[letter as usize].origin.offset;
        log.ahead.sort_unstable_by_key(|letter| std::cmp::Reverse(offset_of(letter)));
        log.next = Some(log.ahead.last().map_or(offset, offset_of).min(offset));
    }

    /// The partition has no more records below `offset`.
    pub fn skip_to(&mut self, partition: u32, offset: i64) {
        let log = self.logs.entry(partition).or_default();
        if log.next < Some(offset) {
            (log.next, log.last_missing) = (Some(offset), Some(offset - 1));
        }
        let origin = |letter: u32| self.letters[letter as usize].origin;
        while let Some(letter) = log.ahead.pop_if(|letter| origin(*letter).offset < offset) {
            log.vanished.insert(origin(letter).key);
        }
    }

    /// A partition's records come in the order of their offsets.
    pub fn add_record(&mut self, record: Origin, ids: &Ids, writes: &[Write]) {
        self.skip_to(record.partition, record.offset);
        let log = self.logs.entry(record.partition).or_default();
        log.next = Some(record.offset + 1);
        log.vanished.remove(&record.key);
        while let Some(letter) =
            log.ahead.pop_if(|letter| self.letters[*letter as usize].origin.offset == record.offset)
        {
            let DeadLetter { origin, original, .. } = &mut self.letters[letter as usize];
            let is_same = (origin.timestamp, origin.key) == (record.timestamp, record.key);
            *original = if is_same { Original::Present } else { Original::Replaced };
        }
        for write in writes {
            let letters = self.remainders.narrow(write, |letter| record.is_newer_than(letter));
            self.supersede(letters, write.sink);
        }
        for &(sink, id) in ids.iter().filter(|(sink, _)| is_whole(writes, *sink)) {
            if let Some(last) = self.by_key.get_mut(&(record.partition, record.key, sink)) {
                *last = record.offset;
            }
            let Some(&letter) = self.by_id.get(&id) else { continue };
            let letter = &mut self.letters[letter as usize];
            let is_later = record.timestamp > letter.origin.timestamp;
            if record.is_newer_than(&letter.origin)
                || (is_later && letter.original == Original::Replaced)
            {
                letter.superseded |= 1 << sink;
            } else if is_later {
                letter.superseded_if_replaced |= 1 << sink;
            }
        }
    }

    /// Called once, when every partition has been read to its end, to judge the letters whose originals are gone.
    /// `first_offsets` lacks the partitions that no longer exist. Records that are added later still supersede.
    pub fn conclude(&mut self, first_offsets: &HashMap<u32, i64>) {
        for letter in &mut self.letters {
            let Origin { partition, offset, key, .. } = letter.origin;
            let log = &self.logs[&partition];
            for sink in sinks_in(if letter.is_bad { letter.guarded } else { 0 }) {
                let last = self.by_key.get(&(partition, key, sink));
                letter.superseded |= SinkSet::from(last > Some(&offset)) << sink;
            }
            if log.next <= Some(offset) {
                letter.original = Original::Replaced;
            }
            match letter.original {
                // Retention and compaction both remove older records first, so nothing newer is missing.
                Original::Present => {}
                Original::Replaced => {
                    letter.superseded |= letter.superseded_if_replaced;
                    letter.is_unverifiable = true;
                }
                Original::Missing => {
                    // Compaction keeps a key's last record unless that is a tombstone, so this key ended in one.
                    let was_deleted = log.vanished.contains(&key)
                        && first_offsets.get(&partition).is_some_and(|&first| first <= offset);
                    if was_deleted && letter.is_tombstone {
                        continue;
                    }
                    letter.superseded |= if was_deleted { letter.deleted_by_tombstone } else { 0 };
                    letter.is_unverifiable = log.last_missing > Some(offset);
                }
            }
        }
        self.by_key = HashMap::default();
    }

    /// There are none for a letter that was never added.
    pub fn findings(&self, at: LetterAt) -> Findings {
        self.find(at).map(|letter| self.letters[letter].findings()).unwrap_or_default()
    }

    /// The only fields that the letter may write at the sink, if newer records carry the others.
    pub fn remainder(&self, at: LetterAt, sink: usize) -> Option<&[Field]> {
        self.remainders.of(self.find(at)? as u32, sink)
    }

    pub fn is_guarded(&self, at: LetterAt, sink: usize) -> bool {
        self.find(at).is_some_and(|letter| self.letters[letter].guarded & 1 << sink != 0)
    }

    /// Notes that the letter is left out of these sinks. Returns those for which that is new, and those still due.
    pub fn withhold(&mut self, at: LetterAt, sinks: SinkSet) -> (SinkSet, SinkSet) {
        let Some(letter) = self.find(at) else { return (0, 0) };
        let due = &mut self.letters[letter].due;
        let new = *due & sinks;
        *due &= !sinks;
        (new, *due)
    }

    fn find(&self, (partition, offset): LetterAt) -> Option<usize> {
        let numbers = self.by_position.get(&partition)?;
        let place = numbers.binary_search_by_key(&offset, |&it| self.letters[it as usize].offset);
        Some(numbers[place.ok()?] as usize)
    }

    /// The letters that are unverifiable at some sink.
    pub fn unverifiable(&self) -> impl Iterator<Item = &Origin> {
        let letters = self.letters.iter().filter(|letter| letter.findings().unverifiable != 0);
        letters.map(|letter| &letter.origin)
    }
}

/// Whether a record replaces all that the sink has under its id.
fn is_whole(writes: &[Write], sink: usize) -> bool {
    writes.iter().all(|write| write.sink != sink || write.is_whole)
}

impl DeadLetter {
    fn findings(&self) -> Findings {
        let open = self.guarded & !self.superseded;
        Findings {
            superseded: self.guarded & self.superseded,
            unverifiable: if self.is_unverifiable && !self.is_bad { open } else { 0 },
            unchecked: if self.is_bad { open } else { 0 },
        }
    }
}

#[cfg(test)]
mod tests;
