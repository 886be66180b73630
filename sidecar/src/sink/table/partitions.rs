//! The partitions that the sidecar owns, each with the checkpoint under which its offsets are stored.
//!
//! The checkpoint is a random id, which is committed with the partition's offset before any row is written. It lasts
//! through kills and rebalances. A reset of the group's offsets, a deleted group or another cluster has none, and so
//! starts afresh where the old stored offsets would have hidden its records.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::HashMap;
use penstock_net::Failure;
use tokio::{sync::watch, time::timeout};

use crate::{
    record::{Assignment, AssignmentId, Record},
    sink::{Checkpoints, SinkEvent, SinkEvents},
};

/// A lake's checkpoint starts the same way, so that a sink can keep its name when it changes its kind.
const VERSION: &str = "1";
const MAX_REMEMBERED_TABLES: usize = 1000;

#[derive(Default)]
pub(super) struct Partitions(Mutex<BTreeMap<AssignmentId, Arc<Partition>>>);

pub(super) struct Partition {
    pub assignment: Arc<Assignment>,
    pub checkpoint: String,
    /// Whether an earlier owner made the checkpoint, and so may have written rows.
    pub is_resumed: bool,
    /// It has changed once the checkpoint is committed, or the partition is lost.
    state: watch::Sender<State>,
    /// By table, the next offset that the database has confirmed to this owner.
    confirmed: Mutex<HashMap<String, i64>>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Uncommitted,
    Committed,
    Lost,
}

impl Partitions {
    pub fn open(
        &self,
        assignment: Arc<Assignment>,
        sink: &str,
        checkpoints: &Checkpoints,
        events: &SinkEvents,
    ) {
        let found = checkpoints.get(sink).and_then(|text| text.split(' ').nth(1));
        let found = found.and_then(|id| u64::from_str_radix(id, 16).ok());
        let id = found.unwrap_or_else(|| RandomState::new().hash_one(()));
        let checkpoint = format!("{id:016x}");
        let entry = Checkpoints::from([(sink.to_owned(), format!("{VERSION} {checkpoint}"))]);
        let state = if found.is_some() { State::Committed } else { State::Uncommitted };
        let partition = Partition {
            assignment,
            checkpoint,
            is_resumed: found.is_some(),
            state: watch::Sender::new(state),
            confirmed: Mutex::default(),
        };
        lock(&self.0).insert(partition.assignment.id, Arc::new(partition));
        // Whatever is accepted from now on is durable already.
        events(SinkEvent::Durable { through: i64::MAX });
        if found.is_none() {
            events(SinkEvent::Prepared(entry));
        }
    }

    pub fn confirm(&self, id: AssignmentId) {
        self.get(id).into_iter().for_each(|it| _ = it.state.send_replace(State::Committed));
    }

    pub fn close(&self, id: AssignmentId) {
        lock(&self.0).remove(&id).into_iter().for_each(|it| _ = it.state.send_replace(State::Lost));
    }

    pub fn get(&self, id: AssignmentId) -> Option<Arc<Partition>> {
        lock(&self.0).get(&id).cloned()
    }

    /// Those of the records, once Kafka has their checkpoints.
    pub async fn of(
        &self,
        records: &[Record<'_>],
        within: Duration,
    ) -> Result<Vec<Arc<Partition>>, Failure> {
        let not_ready = || {
            let message =
                "Kafka has not taken the commit that must come before a partition's first row";
            Failure::outage("KafkaUnavailable", message)
        };
        let mut ids = Vec::from_iter(records.iter().map(|record| record.assignment.id));
        ids.dedup();
        let mut owned = Vec::new();
        for id in ids {
            let partition = self.get(id).ok_or_else(not_ready)?;
            let mut state = partition.state.subscribe();
            let _ = timeout(within, state.wait_for(|state| *state != State::Uncommitted)).await;
            if *state.borrow() != State::Committed {
                return Err(not_ready());
            }
            owned.push(partition);
        }
        Ok(owned)
    }
}

impl Partition {
    /// Empty at first, and new with each replay and each time that the topic is replaced.
    pub fn pass(&self) -> &str {
        self.assignment.replay.as_deref().unwrap_or_default()
    }

    pub fn confirmed(&self, table: &str) -> Option<i64> {
        lock(&self.confirmed).get(table).copied()
    }

    pub fn note_confirmed(&self, table: &str, next: i64) {
        let mut confirmed = lock(&self.confirmed);
        if confirmed.len() >= MAX_REMEMBERED_TABLES {
            confirmed.clear();
        }
        confirmed.insert(table.to_owned(), next);
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
