//! The headers that say where a dead letter's record was, and why it failed.

use penstock_kafka::{HeaderBuffer, RawRecord};
use penstock_manifest::ValidatedPipe;

use super::DeadLetter;
use crate::record::{Position, SinkSet, sinks_in};

const PIPE: &str = "penstock.pipe";
const TOPIC: &str = "penstock.topic";
const PARTITION: &str = "penstock.partition";
const OFFSET: &str = "penstock.offset";
const TIMESTAMP: &str = "penstock.timestamp";
const SINKS: &str = "penstock.sinks";
const STAGE: &str = "penstock.stage";
const ERROR: &str = "penstock.error";
pub(super) const HEADERS: [&str; 8] =
    [PIPE, TOPIC, PARTITION, OFFSET, TIMESTAMP, SINKS, STAGE, ERROR];

/// Keeps a letter close to its record's size, whatever a service answered.
const MAX_ERROR_BYTES: usize = 1000;

/// Writes and reads the headers of one Pipe's letters.
#[derive(Clone)]
pub struct DeadLetterHeaders {
    pipe: String,
    sinks: Vec<String>,
}

impl DeadLetterHeaders {
    pub fn of(pipe: &ValidatedPipe) -> Self {
        Self {
            pipe: pipe.id(),
            sinks: pipe.spec.sinks.iter().map(|sink| sink.name.clone()).collect(),
        }
    }

    /// The values of `HEADERS`.
    pub(super) fn values(&self, dead_letter: &DeadLetter) -> [String; HEADERS.len()] {
        let (record, cause) = (dead_letter.record(), &dead_letter.cause);
        let position = record.position();
        let mut error = cause.failure.message.clone();
        error.extend(cause.failure.detail.iter().flat_map(|detail| [": ", detail]));
        error.truncate(error.floor_char_boundary(MAX_ERROR_BYTES));
        [
            self.pipe.clone(),
            position.topic.into(),
            position.partition.to_string(),
            position.offset.to_string(),
            record.raw.timestamp.map(|timestamp| timestamp.to_string()).unwrap_or_default(),
            self.missed_by(cause.missed),
            cause.stage.into(),
            error,
        ]
    }

    pub(super) fn missed_by(&self, sinks: SinkSet) -> String {
        sinks_in(sinks).map(|sink| self.sinks[sink].as_str()).collect::<Vec<_>>().join(",")
    }

    /// A sink that a letter of this Pipe is for, and that the Pipe no longer has.
    pub fn unknown_sink<'a>(&self, letter: &RawRecord<'a>) -> Option<&'a str> {
        self.missed(letter)?.find_map(Result::err)
    }

    /// If the letter is this Pipe's, the sinks that missed it: each one's place, or its name if it has none.
    fn missed<'a>(
        &self,
        letter: &RawRecord<'a>,
    ) -> Option<impl Iterator<Item = Result<usize, &'a str>>> {
        text(letter, PIPE).filter(|&pipe| pipe == self.pipe)?;
        let place = |name: &'a str| self.sinks.iter().position(|sink| sink == name).ok_or(name);
        Some(text(letter, SINKS)?.split(',').map(place))
    }

    /// Makes a letter of this Pipe its original record again, and returns where it was and the sinks that missed it.
    /// Its headers are put in `headers`.
    pub fn open<'a>(
        &self,
        letter: &RawRecord<'a>,
        headers: &'a mut HeaderBuffer,
    ) -> Option<(RawRecord<'a>, Position<String>, SinkSet)> {
        let missed = self.missed(letter)?.flatten().fold(0, |sinks, sink| sinks | 1 << sink);
        let text = |name| text(letter, name);
        let (partition, offset) = (text(PARTITION)?.parse().ok()?, text(OFFSET)?.parse().ok()?);
        let position = Position { topic: text(TOPIC)?.to_owned(), partition, offset };
        let timestamp = text(TIMESTAMP).and_then(|timestamp| timestamp.parse().ok());
        let mut original: Vec<_> = letter.headers.collect();
        // Only the last of each: the record may have been another Pipe's dead letter to begin with.
        for added in HEADERS {
            if let Some(at) = original.iter().rposition(|&(name, _)| name == added) {
                original.remove(at);
            }
        }
        *headers = original.into_iter().collect();
        Some((RawRecord { timestamp, headers: headers.headers(), ..*letter }, position, missed))
    }
}

fn text<'a>(letter: &RawRecord<'a>, header: &str) -> Option<&'a str> {
    str::from_utf8(letter.header(header)?).ok()
}
