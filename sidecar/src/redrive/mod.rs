//! Turns dead letters back into the records that they were, and keeps each from the sinks at which it would undo a
//! newer record.

mod evidence;
mod identity;
mod reader;
mod repeats;
mod scan;
mod tally;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use evidence::{Evidence, Findings, LetterAt};
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use penstock_crds::Unverifiable;
use penstock_net::Failure;
use reader::Reader;
pub use tally::Tally;

use crate::{
    dead_letter::DeadLetterHeaders,
    progress::{SinkSet, sinks_in},
    record::Record,
    sink::{Batch, Reply, Sink, Verdict},
    source::{PipeContext, cluster::Offsets},
};

/// What lasts for a whole redrive, however often its consumer is replaced.
#[derive(Default)]
pub struct RedriveState {
    /// The user's choice.
    unverifiable: Option<Unverifiable>,
    tally: Mutex<Tally>,
}

impl RedriveState {
    pub fn new(unverifiable: Option<Unverifiable>) -> Arc<Self> {
        Arc::new(Self { unverifiable, ..Self::default() })
    }

    pub fn tally(&self) -> Tally {
        lock(&self.tally).clone()
    }
}

pub struct Redrive {
    context: PipeContext,
    envelope: DeadLetterHeaders,
    ends: Offsets,
    /// Locked while Kafka is asked, so never by the consumer's thread.
    reader: Mutex<Reader>,
    evidence: Mutex<Evidence>,
    refusal: Option<String>,
    /// By letter, the sinks that get its record from a later letter.
    repeated: HashMap<LetterAt, SinkSet>,
    /// By partition of the dead-letter topic, the offset after the last foreign letter, which may be fetched again.
    fetched: Mutex<HashMap<i32, i64>>,
}

impl Redrive {
    /// For the letters from `starts` to `ends`. It blocks while it reads them, and the source if a sink is guarded.
    pub fn prepare(
        context: &PipeContext,
        starts: &Offsets,
        ends: &Offsets,
    ) -> Result<Arc<Self>, Failure> {
        let mut reader = Reader::new(context)?;
        let evidence = reader.gather(starts, ends)?;
        let refusal =
            context.redrive.unverifiable.is_none().then(|| refusal(&reader, &lock(&evidence)));
        Ok(Arc::new(Self {
            context: context.clone(),
            envelope: DeadLetterHeaders::of(&context.pipe),
            ends: ends.clone(),
            repeated: std::mem::take(&mut reader.repeats).finish(),
            reader: Mutex::new(reader),
            evidence,
            refusal: refusal.flatten(),
            fetched: Mutex::default(),
        }))
    }

    /// Why the redrive must not begin until the user has chosen.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    /// Returns the sinks that the record goes to: those that missed it, less those that it is left out of.
    pub fn restore(&self, letter: &mut Record) -> SinkSet {
        let at @ (partition, offset) = letter_at(letter);
        let is_due = self.ends.get(&(letter.assignment.topic.clone(), partition)) > Some(&offset);
        let Some((position, missed)) = self.envelope.open(&mut letter.raw) else {
            let mut fetched = lock(&self.fetched);
            let next = fetched.entry(partition).or_default();
            if is_due && offset >= *next {
                *next = offset + 1;
                lock(&self.context.redrive.tally).not_this_pipes += 1;
            }
            return 0;
        };
        letter.redriven_from = Some(Box::new(position));
        let missed = missed & !self.repeated.get(&at).copied().unwrap_or(0);
        missed & !self.leave_out(at, missed).0
    }

    /// Makes one attempt, without the letters that have been superseded since they were queued.
    pub fn send(
        self: Arc<Self>,
        index: usize,
        sink: Arc<dyn Sink>,
        batch: Batch,
    ) -> BoxFuture<'static, Reply> {
        let is_guarded = |record| lock(&self.evidence).is_guarded(letter_at(record), index);
        if !batch.records.iter().map(Arc::as_ref).any(is_guarded) {
            return sink.send(batch);
        }
        let began = Instant::now();
        Box::pin(async move {
            let check = move || self.check_and_send(index, sink, batch, began);
            match tokio::task::spawn_blocking(check).await {
                Ok(Ok(attempt)) => attempt.await,
                Ok(Err(failure)) => Reply::Failed(Failure {
                    message: format!(
                        "the redrive cannot look for newer records: {}",
                        failure.message
                    ),
                    ..failure
                }),
                Err(error) => Reply::Failed(Failure::outage("KafkaUnavailable", error.to_string())),
            }
        })
    }

    /// An index takes its version from `batch.owned_at`, which is before the source is read here. So a record that is
    /// written too late to be seen gets a higher version, and wins even if the letter arrives after it. The reader
    /// stays locked until the sink has taken that version, since a later batch's would raise it.
    fn check_and_send(
        &self,
        index: usize,
        sink: Arc<dyn Sink>,
        mut batch: Batch,
        began: Instant,
    ) -> Result<BoxFuture<'static, Reply>, Failure> {
        let mut reader = lock(&self.reader);
        reader.catch_up(&self.evidence, began)?;
        let mut verdicts = Vec::with_capacity(batch.records.len());
        batch.records.retain(|record| {
            verdicts.push(self.verdict_without_sending(letter_at(record), index));
            verdicts.last().is_some_and(Option::is_none)
        });
        let attempt = (!batch.records.is_empty()).then(|| sink.send(batch));
        Ok(Box::pin(async move {
            let reply = if let Some(attempt) = attempt { attempt.await } else { Reply::Accepted };
            merged(verdicts, reply)
        }))
    }

    fn verdict_without_sending(&self, at: LetterAt, sink: usize) -> Option<Verdict> {
        let (left_out, was_last) = self.leave_out(at, 1 << sink);
        if left_out != 0 {
            lock(&self.context.redrive.tally).withdrawn += u64::from(was_last);
            return Some(Verdict::Accepted);
        }
        (lock(&self.evidence).findings(at).unchecked & 1 << sink != 0).then(|| {
            let message =
                "the record could not be read when the redrive began, so it may be superseded";
            Verdict::Failed(
                Failure::bad_record("LetterUnchecked", message).with_fix("redrive again"),
            )
        })
    }

    /// Returns which of these sinks the letter must not reach, and whether that has just left it with none at all.
    fn leave_out(&self, at: LetterAt, sinks: SinkSet) -> (SinkSet, bool) {
        let mut evidence = lock(&self.evidence);
        let Findings { superseded, unverifiable, .. } = evidence.findings(at);
        let sends_all = self.context.redrive.unverifiable == Some(Unverifiable::Send);
        let left_out = sinks & if sends_all { superseded } else { superseded | unverifiable };
        let (uncounted, remaining) = evidence.withhold(at, left_out);
        for sink in sinks_in(uncounted) {
            let name = &self.context.pipe.spec.sinks[sink].name;
            let mut tally = lock(&self.context.redrive.tally);
            let counts = tally.sinks.entry(name.clone()).or_default();
            let (count, reason) = match superseded & 1 << sink {
                0 => (&mut counts.unverifiable, "unverifiable"),
                _ => (&mut counts.superseded, "superseded"),
            };
            *count += 1;
            self.context.metrics.letters_left_out.with_label_values(&[name.as_str(), reason]).inc();
        }
        (left_out, uncounted != 0 && remaining == 0)
    }
}

fn refusal(reader: &Reader, evidence: &Evidence) -> Option<String> {
    let first = reader.position(evidence.unverifiable().next()?)?;
    let count = evidence.unverifiable().count();
    Some(format!(
        "no letter was sent: {count} cannot be verified, the first from {first}. Records that came after them can no \
         longer be read, as retention or compaction removed them, so these letters may undo an update or a delete. \
         Choose to send or skip them: in a new request with `redrive: {{unverifiable: Send}}` or `Skip`, or with \
         `penstock redrive --unverifiable send` or `skip`"
    ))
}

/// The reply for a whole batch, of which the records that had no verdict were sent.
fn merged(verdicts: Vec<Option<Verdict>>, reply: Reply) -> Reply {
    let sent = verdicts.iter().filter(|verdict| verdict.is_none()).count();
    let mut answers = match reply {
        Reply::Accepted => vec![Verdict::Accepted; sent].into_iter(),
        Reply::Each(answers) => answers.into_iter(),
        Reply::Failed(failure) => return Reply::Failed(failure),
    };
    Reply::Each(
        verdicts.into_iter().map_while(|verdict| verdict.or_else(|| answers.next())).collect(),
    )
}

fn letter_at(letter: &Record) -> LetterAt {
    (letter.assignment.partition, letter.raw.offset)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
