//! Turns dead letters back into the records that they were.

mod compaction;

use compaction::LatestOffsets;
use penstock_net::Failure;

use crate::{
    letters::Envelope,
    progress::Sinks,
    record::Record,
    source::{Job, cluster::Offsets},
};

pub struct Redrive {
    envelope: Envelope,
    latest: LatestOffsets,
}

impl Redrive {
    /// For the letters from `starts` to `ends`. It blocks while it reads them, and any compacted topic that they are from.
    pub fn prepare(job: &Job, starts: &Offsets, ends: &Offsets) -> Result<Self, Failure> {
        let envelope = Envelope::of(&job.pipe);
        Ok(Self { latest: LatestOffsets::read(job, &envelope, starts, ends)?, envelope })
    }

    /// Returns the sinks that the record goes to: none if it is another Pipe's, or its key has a later value.
    pub fn restore(&self, letter: &mut Record) -> Sinks {
        let Some((position, missed)) = self.envelope.open(&mut letter.raw) else { return 0 };
        let is_superseded = self.latest.is_superseded(&position, letter.raw.key.as_deref());
        letter.redriven_from = Some(Box::new(position));
        if is_superseded { 0 } else { missed }
    }
}
