//! What is left of a dead letter at a sink where a newer record may write only some of a row's fields.
//!
//! Such a letter is superseded only once newer records have carried all of its fields. Until then it is sent for the
//! sake of the others.

use std::hash::BuildHasher;

use foldhash::{HashMap, quality::FixedState};
use smallvec::SmallVec;

use super::evidence::{Id, Origin};

/// A hash of the name of a top-level field.
pub type Field = u32;

pub fn field(name: &str) -> Field {
    FixedState::default().hash_one(name) as Field
}

/// What a record does to its row at such a sink.
#[derive(Clone)]
pub struct Write {
    pub sink: usize,
    pub id: Id,
    /// Sorted. A delete has none.
    pub fields: Vec<Field>,
    /// Whether it leaves nothing of the stored row.
    pub is_whole: bool,
}

struct Remainder {
    letter: u32,
    origin: Origin,
    /// Less the fields that newer records carry.
    write: Write,
    is_narrowed: bool,
}

/// Letters are known by the numbers that the evidence gives them.
#[derive(Default)]
pub struct Remainders {
    /// No two of a list have a field in common, so it is never longer than a row is wide.
    by_id: HashMap<Id, SmallVec<[Remainder; 1]>>,
    /// By letter and sink, where a newer record has taken some of its fields.
    narrowed: HashMap<(u32, usize), Id>,
}

impl Remainder {
    /// Says whether anything is left.
    fn yield_to(&mut self, newer: &Write) -> bool {
        self.is_narrowed = true;
        self.write.fields.retain(|it| !newer.is_whole && newer.fields.binary_search(it).is_err());
        !self.write.fields.is_empty()
    }
}

impl Remainders {
    /// Returns the letters of which nothing is left, and this may be one of them.
    pub fn add_letter(&mut self, letter: u32, origin: Origin, write: Write) -> Vec<u32> {
        let mut superseded = self.narrow(&write, |other| !other.is_newer_than(&origin));
        let (id, sink) = (write.id, write.sink);
        let others = self.by_id.entry(id).or_default();
        let mut own = Remainder { letter, origin, write, is_narrowed: false };
        let mut newer = others.iter().filter(|other| other.origin.is_newer_than(&origin));
        if !newer.all(|other| own.yield_to(&other.write)) {
            superseded.push(letter);
            return superseded;
        }
        if own.is_narrowed {
            self.narrowed.insert((letter, sink), id);
        }
        others.push(own);
        superseded
    }

    /// Takes the write's fields from the letters that are older, and returns those of which nothing is left.
    pub fn narrow(&mut self, write: &Write, is_older: impl Fn(&Origin) -> bool) -> Vec<u32> {
        let mut superseded = Vec::new();
        let Some(letters) = self.by_id.get_mut(&write.id) else { return superseded };
        letters.retain(|it| {
            if !is_older(&it.origin) {
                return true;
            }
            self.narrowed.insert((it.letter, write.sink), write.id);
            let is_left = it.yield_to(write);
            superseded.extend((!is_left).then_some(it.letter));
            is_left
        });
        superseded
    }

    /// The only fields that the letter may still write, unless no newer record has written to its row.
    pub fn of(&self, letter: u32, sink: usize) -> Option<&[Field]> {
        let letters = self.by_id.get(self.narrowed.get(&(letter, sink))?)?;
        letters.iter().find(|it| it.letter == letter).map(|it| &it.write.fields[..])
    }
}
