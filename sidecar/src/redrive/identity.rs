//! Which sinks a redrive could corrupt, and what a record replaces or deletes at each of them.

use std::{sync::Arc, thread, time::Duration};

use penstock_crds::{Keeps, Sink, Target, Unwrap};
use penstock_json::{Json, JsonType};
use penstock_kafka::RawRecord;
use penstock_manifest::ValidatedPipe;
use penstock_net::{Class, Failure, HmacSecrets};
use penstock_rules::{Evaluator, Placement, Verdict};
use penstock_schema::debezium::Operation;
use sha2::{Digest, Sha256};

use super::{
    evidence::{Effect, Id, Ids, KeyDigest},
    remainders::{self, Write},
};
use crate::{
    context::PipeContext,
    decode::Decoder,
    record::{Position, SinkSet, sinks_in},
    sink::identifier_of,
};

const ASK_FOR_SCHEMA_EVERY: Duration = Duration::from_millis(2);

fn sinks_where(pipe: &ValidatedPipe, holds: impl Fn(&Sink) -> bool) -> SinkSet {
    let sinks = pipe.spec.sinks.iter().enumerate();
    sinks.filter(|(_, sink)| holds(sink)).fold(0, |set, (sink, _)| set | 1 << sink)
}

/// A Pipe's sinks, by when a superseded letter must not reach them.
#[derive(Clone, Copy)]
pub struct Guards {
    pub always: SinkSet,
    pub if_compacted: SinkSet,
    /// Those at which records of different topics can have one id.
    pub across_topics: SinkSet,
    /// Those that must get only one of a record's letters.
    pub exactly_once: SinkSet,
}

impl Guards {
    pub fn of(pipe: &ValidatedPipe) -> Self {
        let of_kind = |kind| sinks_where(pipe, |sink| sink.describe().keeps == kind);
        let (indexes, topics) = (of_kind(Keeps::OneRowForEachKey), of_kind(Keeps::UpToTheTopic));
        let others = topics | of_kind(Keeps::UpToTheReceiver);
        let holds_rows = pipe.spec.source.value.unwrap == Some(Unwrap::Debezium);
        Self {
            always: if holds_rows { indexes | others } else { indexes },
            if_compacted: if holds_rows { 0 } else { others },
            across_topics: indexes | topics,
            exactly_once: of_kind(Keeps::EveryRecordOnce),
        }
    }
}

/// Where the rules send a record.
#[derive(Default)]
pub struct Route {
    sinks: SinkSet,
    pub ids: Ids,
    pub writes: Vec<Write>,
    is_bad: bool,
    is_delete_event: bool,
}

/// Takes records through decoding and the rules, for their ids alone. It blocks while it waits for a schema.
pub struct Identifier {
    decoder: Decoder,
    rules: Evaluator,
    hmac_keys: HmacSecrets,
    /// The sinks whose `target` is the path of a request, and no table or index.
    with_paths: SinkSet,
    kinds: Vec<Keeps>,
    /// Whether a record is bad if its key cannot be decoded.
    needs_key: bool,
    /// The sinks that have no expression for the id, so that records with one key have one id.
    by_key: SinkSet,
    /// The sinks at which a record may leave some of its row as it is, and those at which every record does.
    keep_values: SinkSet,
    merge: SinkSet,
}

impl Identifier {
    pub fn new(context: &PipeContext) -> Result<Self, Failure> {
        let pipe = &context.pipe;
        let kinds: Vec<_> = pipe.spec.sinks.iter().map(|sink| sink.describe().keeps).collect();
        let (source, registry) = (&pipe.spec.source, pipe.registry.as_ref());
        let runtime = context.runtime.clone();
        Ok(Self {
            decoder: Decoder::new(source, registry, &context.secrets, runtime, Arc::new(|| ()))?,
            rules: pipe.rules.evaluator(),
            hmac_keys: HmacSecrets::new(&pipe.spec.hmac_keys, &context.secrets),
            with_paths: sinks_where(pipe, |sink| sink.describe().on_delete.is_some()),
            keep_values: sinks_where(pipe, |sink| {
                let sink = sink.describe();
                sink.merges
                    || (sink.keeps_unchanged && source.value.unwrap == Some(Unwrap::Debezium))
            }),
            merge: sinks_where(pipe, |sink| sink.describe().merges),
            needs_key: pipe.rules.reads_key()
                || pipe.rules.makes_deletes()
                || kinds.contains(&Keeps::OneRowForEachKey),
            kinds,
            by_key: sinks_where(pipe, |sink| {
                sink.key_expression.is_none()
                    && sink.describe().target.is_none_or(|(target, _)| target == Target::Path)
            }),
        })
    }

    /// For a dead letter's record, which must not reach the `guarded` sinks if it is superseded. Also says whether it
    /// is a Debezium delete event.
    pub fn effect(
        &mut self,
        at: Position<&str>,
        record: &RawRecord,
        missed: SinkSet,
        guarded: SinkSet,
    ) -> Result<(Effect, bool), Failure> {
        let tombstone = RawRecord { value: None, ..*record };
        let deletes =
            if record.key.is_some() { self.route(at, &tombstone)?.ids } else { Ids::new() };
        let Route { sinks, ids, writes, is_bad, is_delete_event } = self.route(at, record)?;
        let is_tombstone = record.value.is_none() || is_delete_event;
        if is_bad {
            let by_key = if record.key.is_some() { guarded & self.by_key } else { 0 };
            let (deleted_by_tombstone, if_bad) = (sinks_of(&deletes) & by_key, Some(by_key));
            let effect = Effect {
                ids,
                writes,
                due: missed,
                guarded,
                deleted_by_tombstone,
                is_tombstone,
                if_bad,
            };
            return Ok((effect, is_delete_event));
        }
        let effect = Effect {
            due: missed & sinks,
            guarded: guarded & sinks_of(&ids),
            deleted_by_tombstone: sinks_of(deletes.iter().filter(|id| ids.contains(id))),
            ids,
            writes,
            is_tombstone,
            if_bad: None,
        };
        Ok((effect, is_delete_event))
    }

    /// A bad record has no ids, since it reaches no sink.
    pub fn route(&mut self, at: Position<&str>, record: &RawRecord) -> Result<Route, Failure> {
        self.hmac_keys.supply(&mut self.rules)?;
        let mut wants_key = self.needs_key || self.kinds.contains(&Keeps::UpToTheReceiver);
        let headers: Vec<_> = record.headers.collect();
        loop {
            let decoded = match self.decoder.decode(at.topic, record, wants_key) {
                Ok(Some(decoded)) => decoded,
                Ok(None) => {
                    thread::sleep(ASK_FOR_SCHEMA_EVERY);
                    continue;
                }
                Err(failure) if failure.class != Class::BadRecord => return Err(failure),
                // A receiver of batches gets a record whose key cannot be decoded.
                Err(_) if wants_key && !self.needs_key => {
                    wants_key = false;
                    continue;
                }
                Err(_) => return Ok(Route { is_bad: true, ..Route::default() }),
            };
            let is_delete_event = decoded.event.is_some_and(|it| it.operation == Operation::Delete);
            let nowhere = Route { is_delete_event, ..Route::default() };
            let outcome = self.rules.apply(&decoded.input(at, record.timestamp, &headers));
            let delivery = match outcome.verdict {
                Verdict::Send(delivery) => delivery,
                Verdict::Drop(_) => return Ok(nowhere),
                Verdict::Bad(_) => return Ok(Route { is_bad: true, ..nowhere }),
            };
            let keys = Keys { topic: at.topic, raw: record.key, json: decoded.key };
            let placement = |sink: usize| delivery.placements.get(sink);
            let takes_it = |sink: &usize| placement(*sink).is_none_or(|it| it.refusal.is_none());
            let ids = sinks_in(delivery.sinks).filter(takes_it).filter_map(|sink| {
                let has_path = self.with_paths >> sink & 1 == 1;
                let kind = if has_path { Keeps::UpToTheReceiver } else { self.kinds[sink] };
                Some((sink, keys.id(sink, kind, delivery.placements.get(sink))?))
            });
            let ids: Ids = ids.collect();
            let value = delivery.mapped.as_ref().map(|it| it.json).or(decoded.json);
            let value = value.filter(|_| !delivery.is_delete);
            let writes = ids.iter().filter(|(sink, _)| self.keep_values >> sink & 1 == 1);
            let writes = writes.map(|&(sink, id)| {
                write(sink, id, value, placement(sink), self.merge >> sink & 1 == 1)
            });
            return Ok(Route { sinks: delivery.sinks, writes: writes.collect(), ids, ..nowhere });
        }
    }
}

/// `value` is what the Pipe's `map` left.
fn write(
    sink: usize,
    id: Id,
    value: Option<&[u8]>,
    placement: Option<&Placement>,
    merges: bool,
) -> Write {
    let own = placement.and_then(|it| it.value.as_ref()).map(|own| &own.json[..]);
    let value =
        value.filter(|_| placement.is_none_or(|it| !it.deletes)).map(|it| own.unwrap_or(it));
    let members = value.map(Json::new).filter(|it| it.type_of() == JsonType::Object);
    let names = members.into_iter().flat_map(Json::members).filter_map(|member| member.text());
    let mut fields = Vec::from_iter(names.map(|name| remainders::field(&name)));
    fields.sort_unstable();
    let keeps_any = merges || placement.is_some_and(|it| !it.unchanged.is_empty());
    Write { sink, id, fields, is_whole: value.is_none() || !keeps_any }
}

/// A record's key, as it was written and as it was decoded.
struct Keys<'a> {
    topic: &'a str,
    raw: Option<&'a [u8]>,
    json: Option<&'a [u8]>,
}

impl Keys<'_> {
    /// `None` if the record replaces nothing at that sink.
    fn id(&self, sink: usize, kind: Keeps, placement: Option<&Placement>) -> Option<Id> {
        let computed = placement.and_then(|placement| placement.key.as_deref());
        let target = placement.and_then(|it| it.target.first()).map_or("", String::as_str);
        let text = computed.or(self.json).and_then(identifier_of);
        let text = text.as_deref().map(str::as_bytes);
        let (scope, key) = match kind {
            Keeps::EveryRecord | Keeps::EveryRecordOnce => return None,
            Keeps::OneRowForEachKey => (target, text?),
            Keeps::UpToTheTopic => (target, computed.or(self.raw)?),
            // The path is no part of it, since an update and a delete of one thing may have different paths.
            Keeps::UpToTheReceiver => (self.topic, text.or(computed).or(self.raw)?),
        };
        // No UTF-8 holds 0xff, so it marks the end of the scope.
        Some(digest(&[&[sink as u8], scope.as_bytes(), &[0xff], key]))
    }
}

pub fn key_digest(record: &RawRecord) -> KeyDigest {
    record.key.map_or(0, |key| KeyDigest::from_be_bytes(digest(&[key])))
}

fn digest<const BYTES: usize>(parts: &[&[u8]]) -> [u8; BYTES] {
    let whole = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part)).finalize();
    std::array::from_fn(|at| whole[at])
}

fn sinks_of<'a>(ids: impl IntoIterator<Item = &'a (usize, Id)>) -> SinkSet {
    ids.into_iter().fold(0, |sinks, (sink, _)| sinks | 1 << sink)
}
