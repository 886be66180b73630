//! Turns dead letters back into the records that they were.

mod compaction;
mod scan;

use compaction::LatestOffsets;
use penstock_net::Failure;

use crate::{
    kafka,
    letters::Envelope,
    progress::Sinks,
    record::Record,
    source::{Job, cluster::Offsets, consumer},
};

pub struct Redrive {
    envelope: Envelope,
    latest: LatestOffsets,
}

impl Redrive {
    /// For the letters from `starts` to `ends`. It blocks while it reads them, and any compacted topic that they are from.
    pub fn prepare(job: &Job, starts: &Offsets, ends: &Offsets) -> Result<Self, Failure> {
        let envelope = Envelope::of(&job.pipe);
        let consumer = consumer::bystander(job, &format!("{}.redrive", job.pipe.group))?;
        let mut latest = LatestOffsets::default();
        scan::scan(&consumer, starts, ends, |message| {
            let mut letter = kafka::raw_record(message);
            if let Some(sink) = envelope.unknown_sink(&letter) {
                return Err(Failure::misconfiguration(
                    "SinkGone",
                    format!("dead letters wait for sink {sink:.63}, which the Pipe no longer has"),
                    r#"give a sink that name again; with `when: "false"` it drops them"#,
                ));
            }
            match envelope.open(&mut letter).zip(letter.key) {
                Some(((at, _), key)) => latest.add_letter(&consumer, at, &key),
                None => Ok(()),
            }
        })?;
        latest.catch_up(&consumer)?;
        Ok(Self { latest, envelope })
    }

    /// Returns the sinks that the record goes to: none if it is another Pipe's, or its key has a later value.
    pub fn restore(&self, letter: &mut Record) -> Sinks {
        let Some((position, missed)) = self.envelope.open(&mut letter.raw) else { return 0 };
        let is_superseded = self.latest.is_superseded(&position, letter.raw.key.as_deref());
        letter.redriven_from = Some(Box::new(position));
        if is_superseded { 0 } else { missed }
    }
}
