//! Dead letters: the original record, and headers that say where it was and why it failed.

use penstock_manifest::ValidatedPipe;
use penstock_net::Failure;

use crate::{
    kafka::{Message, Producer},
    progress::{Letter, Sinks, members},
    record::{Position, RawRecord},
    sink::{Reply, Verdict},
};

const PIPE: &str = "penstock.pipe";
const TOPIC: &str = "penstock.topic";
const PARTITION: &str = "penstock.partition";
const OFFSET: &str = "penstock.offset";
const TIMESTAMP: &str = "penstock.timestamp";
const SINKS: &str = "penstock.sinks";
const STAGE: &str = "penstock.stage";
const ERROR: &str = "penstock.error";
const HEADERS: [&str; 8] = [PIPE, TOPIC, PARTITION, OFFSET, TIMESTAMP, SINKS, STAGE, ERROR];

/// Keeps a letter close to its record's size, whatever a service answered.
const MAX_ERROR_BYTES: usize = 1000;

/// Writes and reads the headers of one Pipe's letters.
#[derive(Clone)]
pub struct Envelope {
    pipe: String,
    sinks: Vec<String>,
}

impl Envelope {
    pub fn of(pipe: &ValidatedPipe) -> Self {
        Self {
            pipe: pipe.id(),
            sinks: pipe.spec.sinks.iter().map(|sink| sink.name.clone()).collect(),
        }
    }

    /// The values of `HEADERS`.
    fn address(&self, Letter { record, cause }: &Letter) -> [String; HEADERS.len()] {
        let position = record.position();
        let missed: Vec<_> = members(cause.missed).map(|sink| self.sinks[sink].as_str()).collect();
        let mut error = cause.failure.message.clone();
        error.extend(cause.failure.detail.iter().flat_map(|detail| [": ", detail]));
        error.truncate(error.floor_char_boundary(MAX_ERROR_BYTES));
        [
            self.pipe.clone(),
            position.topic.into(),
            position.partition.to_string(),
            position.offset.to_string(),
            record.raw.timestamp.map(|timestamp| timestamp.to_string()).unwrap_or_default(),
            missed.join(","),
            cause.stage.into(),
            error,
        ]
    }

    /// A sink that a letter of this Pipe is for, and that the Pipe no longer has.
    pub fn unknown_sink<'a>(&self, letter: &'a RawRecord) -> Option<&'a str> {
        self.missed(letter)?.find_map(Result::err)
    }

    /// If the letter is this Pipe's, the sinks that missed it: each one's place, or its name if it has none.
    fn missed<'a>(
        &self,
        letter: &'a RawRecord,
    ) -> Option<impl Iterator<Item = Result<usize, &'a str>>> {
        text(letter, PIPE).filter(|&pipe| pipe == self.pipe)?;
        let place = |name: &'a str| self.sinks.iter().position(|sink| sink == name).ok_or(name);
        Some(text(letter, SINKS)?.split(',').map(place))
    }

    /// Makes a letter of this Pipe its original record again, and returns where it was and the sinks that missed it.
    pub fn open(&self, letter: &mut RawRecord) -> Option<(Position<String>, Sinks)> {
        let missed = self.missed(letter)?.flatten().fold(0, |sinks, sink| sinks | 1 << sink);
        let text = |name| text(letter, name);
        let (partition, offset) = (text(PARTITION)?.parse().ok()?, text(OFFSET)?.parse().ok()?);
        let position = Position { topic: text(TOPIC)?.to_owned(), partition, offset };
        letter.timestamp = text(TIMESTAMP).and_then(|timestamp| timestamp.parse().ok());
        // Only the last of each: the record may have been another Pipe's dead letter to begin with.
        for name in HEADERS {
            if let Some(at) = letter.headers.iter().rposition(|header| header.name == name) {
                letter.headers.remove(at);
            }
        }
        Some((position, missed))
    }
}

fn text<'a>(letter: &'a RawRecord, header: &str) -> Option<&'a str> {
    str::from_utf8(letter.header(header)?).ok()
}

pub struct LetterBox {
    pub topic: String,
    pub envelope: Envelope,
    pub producer: Producer,
}

impl LetterBox {
    pub async fn post(&self, letters: &[Letter]) -> Reply {
        let addresses: Vec<_> =
            letters.iter().map(|letter| self.envelope.address(letter)).collect();
        let messages = letters.iter().zip(&addresses).map(|(letter, address)| {
            let raw = &letter.record.raw;
            let added = HEADERS.into_iter().zip(address.iter().map(|value| Some(value.as_bytes())));
            Message {
                topic: &self.topic,
                key: raw.key.as_deref(),
                partition_key: None,
                value: raw.value.as_deref(),
                // The time of writing, so that retention gives an old record's letter its full term.
                timestamp: None,
                headers: raw.header_pairs().chain(added).collect(),
            }
        });
        let results = self.producer.send(messages.collect::<Vec<_>>()).await;
        Reply::Each(
            results
                .into_iter()
                .map(|it| it.map_or_else(|it| self.unwritten(it), |()| Verdict::Accepted))
                .collect(),
        )
    }

    fn unwritten(&self, failure: Failure) -> Verdict {
        let message = format!(
            "a dead letter cannot be written to {} (spec.deadLetter.topic): {}",
            self.topic, failure.message
        );
        Verdict::Failed(Failure { reason: "DeadLetterFailed", message, ..failure })
    }
}
