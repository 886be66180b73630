//! Turns dead letters back into the records that they were, and keeps each from the sinks at which it would undo a
//! newer record.

mod evidence;
mod identity;
mod reader;
mod remainders;
mod repeats;
mod scan;
mod tally;

use std::{
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::Instant,
};

use evidence::{Evidence, Findings, LetterAt};
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use penstock_crds::Unverifiable;
use penstock_json::Json;
use penstock_kafka::{HeaderBuffer, Offsets, RawRecord};
use penstock_net::Failure;
use reader::Reader;
pub use tally::Tally;
use tokio::task::JoinError;

use crate::{
    context::PipeContext,
    dead_letter::DeadLetterHeaders,
    record::{Assignment, Position, Record, SinkSet, sinks_in},
    sink::{Recheck, Reply, Request, Sink, Verdict},
};

/// Empty until the plan is made, and for good unless the consumer is a redrive's.
pub type SharedRedrive = Arc<OnceLock<Arc<Redrive>>>;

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
    state: Arc<RedriveState>,
    headers: DeadLetterHeaders,
    ends: Offsets,
    /// Locked while Kafka is asked, so never by the engine's thread.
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
        state: Arc<RedriveState>,
        starts: &Offsets,
        ends: &Offsets,
    ) -> Result<Arc<Self>, Failure> {
        let mut reader = Reader::new(context)?;
        let evidence = reader.gather(starts, ends)?;
        let refusal = state.unverifiable.is_none().then(|| refusal(&reader, &lock(&evidence)));
        Ok(Arc::new(Self {
            context: context.clone(),
            state,
            headers: DeadLetterHeaders::of(&context.pipe),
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

    /// Returns the original record, where it was, and the sinks that it goes to: those that missed it, less those that
    /// it is left out of.
    pub fn restore<'a>(
        &self,
        assignment: &Assignment,
        letter: RawRecord<'a>,
        headers: &'a mut HeaderBuffer,
    ) -> (RawRecord<'a>, Option<Position<String>>, SinkSet) {
        let at @ (partition, offset) = (assignment.partition, letter.offset);
        let is_due = self.ends.get(&assignment.topic_partition()) > Some(&offset);
        let Some((record, position, missed)) = self.headers.open(&letter, headers) else {
            let mut fetched = lock(&self.fetched);
            let next = fetched.entry(partition).or_default();
            if is_due && offset >= *next {
                *next = offset + 1;
                lock(&self.state.tally).not_this_pipes += 1;
            }
            return (letter, None, 0);
        };
        let missed = missed & !self.repeated.get(&at).copied().unwrap_or(0);
        (record, Some(position), missed & !self.leave_out(at, missed).0)
    }

    /// Makes one attempt, without the letters that have been superseded since they were queued.
    pub fn send(
        self: Arc<Self>,
        index: usize,
        sink: Arc<dyn Sink>,
        request: Request,
    ) -> BoxFuture<'static, Reply> {
        let is_guarded = |record| lock(&self.evidence).is_guarded(letter_at(record), index);
        if !request.records.iter().any(is_guarded) {
            return sink.send(request);
        }
        let began = Instant::now();
        Box::pin(async move {
            let check = move || self.check_and_send(index, sink, request, began);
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

    /// An index takes its version from `request.owned_at`, which is before the source is read here. So a record that is
    /// written too late to be seen gets a higher version, and wins even if the letter arrives after it. The reader
    /// stays locked until the sink has taken that version, since a later request's would raise it.
    fn check_and_send(
        self: &Arc<Self>,
        index: usize,
        sink: Arc<dyn Sink>,
        mut request: Request,
        began: Instant,
    ) -> Result<BoxFuture<'static, Reply>, Failure> {
        let mut reader = lock(&self.reader);
        reader.catch_up(&self.evidence, began)?;
        let mut verdicts = Vec::with_capacity(request.records.len());
        request.records.retain(|record| {
            verdicts.push(self.verdict_without_sending(letter_at(record), index));
            verdicts.last().is_some_and(Option::is_none)
        });
        request.records.leave_unchanged(|record| self.fields_to_leave(record, index));
        let attempt = (!request.records.is_empty()).then(|| {
            let recheck =
                self.clone().recheck(index, request.records.iter().map(letter_at).collect());
            sink.send_rechecked(request, recheck)
        });
        Ok(Box::pin(async move {
            let reply = if let Some(attempt) = attempt { attempt.await } else { Reply::Accepted };
            reply.merged_into(verdicts)
        }))
    }

    /// Whatever the Pipe has written to the sink was in Kafka before, so this sees it.
    fn recheck(self: Arc<Self>, sink: usize, letters: Vec<LetterAt>) -> Recheck {
        // A remainder only ever shrinks.
        let fields_left =
            move |evidence: &Evidence, at| evidence.remainder(at, sink).map(<[_]>::len);
        let letters: Arc<[_]> =
            letters.iter().map(|&at| (at, fields_left(&lock(&self.evidence), at))).collect();
        Box::new(move || {
            let (redrive, letters, now) = (self.clone(), letters.clone(), Instant::now());
            let check = move || {
                lock(&redrive.reader).catch_up(&redrive.evidence, now)?;
                let evidence = lock(&redrive.evidence);
                let is_overtaken = |&(at, fields): &(LetterAt, Option<usize>)| {
                    evidence.findings(at).superseded & 1 << sink != 0
                        || fields_left(&evidence, at) != fields
                };
                match letters.iter().any(is_overtaken) {
                    true => Err(Failure::outage(
                        "VersionConflict",
                        "a newer record has overtaken a letter",
                    )),
                    false => Ok(()),
                }
            };
            Box::pin(async move {
                let lost =
                    |error: JoinError| Failure::outage("KafkaUnavailable", error.to_string());
                tokio::task::spawn_blocking(check).await.map_err(lost)?
            })
        })
    }

    /// For a letter of which newer records carry some fields: those, and any that it left unchanged itself.
    fn fields_to_leave(&self, letter: Record<'_>, sink: usize) -> Option<Vec<String>> {
        let evidence = lock(&self.evidence);
        let remainder = evidence.remainder(letter_at(letter), sink)?;
        let names = Json::new(letter.json?).members().filter_map(|member| member.text());
        let taken = names.filter(|name| !remainder.contains(&remainders::field(name)));
        Some(letter.unchanged(sink).iter().cloned().chain(taken.map(Into::into)).collect())
    }

    fn verdict_without_sending(&self, at: LetterAt, sink: usize) -> Option<Verdict> {
        let (left_out, was_last) = self.leave_out(at, 1 << sink);
        if left_out != 0 {
            lock(&self.state.tally).withdrawn += u64::from(was_last);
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
        let sends_all = self.state.unverifiable == Some(Unverifiable::Send);
        let left_out = sinks & if sends_all { superseded } else { superseded | unverifiable };
        let (uncounted, remaining) = evidence.withhold(at, left_out);
        for sink in sinks_in(uncounted) {
            let name = &self.context.pipe.spec.sinks[sink].name;
            let mut tally = lock(&self.state.tally);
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

fn letter_at(letter: Record<'_>) -> LetterAt {
    (letter.assignment.partition, letter.raw.offset)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
