//! Answers "which schema is this?" at once, for a thread that must never wait, and asks the registry in the background.
//!
//! There is one fetch for a key at a time. Schemas and misses are bounded apart, so junk never pushes a schema out.

mod miss;
mod pace;

use std::{
    hash::Hash,
    sync::{Arc, mpsc},
    time::{Instant, SystemTime},
};

use foldhash::HashMap;
use miss::Miss;
use pace::Pace;
use penstock_net::{Class, Failure};
use tokio::runtime::Handle;

const MAX_SCHEMAS: usize = 2048;
const MAX_SCHEMA_BYTES: usize = 4 << 20;
/// However large they are, so that the schemas which one record needs are held together.
const ALWAYS_KEPT: usize = 16;
const MAX_MISSES: usize = 8192;
/// A record at the head of its partition waits behind no more fetches ahead of need than these.
const MAX_PREFETCHES: usize = 16;

/// Called from another thread when it is worth asking again.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

#[derive(Debug, PartialEq, Eq)]
pub enum Lookup<T> {
    Ready(T),
    /// Ask again on the next wake, and every so often.
    Pending,
    /// Asking again is what retries: the cache does so with backoff, however often it is asked.
    Failed(Failure),
}

/// How long a schema that the registry lacks is waited for, in case the replica that was asked is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until the record is five seconds old.
    ForEachRecord,
    /// The same, but no longer than five seconds from the first question. For bytes that may only look like an id,
    /// where waiting for each record would delay a whole topic.
    OncePerId,
}

/// A fetch gives a value and the length of the text behind it. A bad record from it means "not there, so far".
type Fetched<T> = Result<(T, usize), Failure>;

pub struct Cache<K, T> {
    patience: Patience,
    ready: HashMap<K, Ready<T>>,
    /// Counts uses, to tell which entries were used last.
    clock: u64,
    misses: HashMap<K, Miss>,
    /// When each was begun.
    fetching: HashMap<K, SystemTime>,
    is_failing: bool,
    sender: mpsc::Sender<(K, Fetched<T>)>,
    finished: mpsc::Receiver<(K, Fetched<T>)>,
    pace: Arc<Pace>,
    runtime: Handle,
    wake: Wake,
}

struct Ready<T> {
    value: T,
    bytes: usize,
    used: u64,
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Clone + Send + 'static> Cache<K, T> {
    pub fn new(patience: Patience, runtime: Handle, wake: Wake) -> Self {
        let (sender, finished) = mpsc::channel();
        let (ready, misses, fetching, pace) = Default::default();
        Self {
            patience,
            ready,
            clock: 0,
            misses,
            fetching,
            is_failing: false,
            sender,
            finished,
            pace,
            runtime,
            wake,
        }
    }

    /// `timestamp` is the record's, in milliseconds since the epoch. A hit neither allocates nor reads the time.
    pub fn get<F>(
        &mut self,
        key: &K,
        timestamp: Option<i64>,
        fetch: impl FnOnce() -> F,
    ) -> Lookup<T>
    where
        F: Future<Output = Fetched<T>> + Send + 'static,
    {
        if let Some(value) = self.hit(key).or_else(|| self.collect_and_hit(key)) {
            return Lookup::Ready(value);
        }
        let advice = self
            .misses
            .get(key)
            .map(|miss| miss.advise(self.patience, timestamp, Instant::now(), SystemTime::now()));
        let (failure, ask_again) = advice.unwrap_or((None, true));
        if ask_again && !self.fetching.contains_key(key) {
            self.start(key.clone(), fetch());
        }
        failure.map_or(Lookup::Pending, Lookup::Failed)
    }

    /// Whether `get` may be called for a record whose turn has not come.
    pub fn has_room_to_prefetch(&self) -> bool {
        self.fetching.len() < MAX_PREFETCHES && !self.is_failing
    }

    /// Forgets every value, for when what they were built with has changed. Fetches under way are ignored.
    pub fn clear(&mut self) {
        *self = Self {
            pace: self.pace.clone(),
            ..Self::new(self.patience, self.runtime.clone(), self.wake.clone())
        };
    }

    fn hit(&mut self, key: &K) -> Option<T> {
        let ready = self.ready.get_mut(key)?;
        self.clock += 1;
        ready.used = self.clock;
        Some(ready.value.clone())
    }

    fn collect_and_hit(&mut self, wanted: &K) -> Option<T> {
        while let Ok((key, fetched)) = self.finished.try_recv() {
            let asked_at = self.fetching.remove(&key).unwrap_or_else(SystemTime::now);
            let earlier = self.misses.remove(&key);
            self.is_failing =
                fetched.as_ref().is_err_and(|failure| failure.class != Class::BadRecord);
            match fetched {
                Ok((value, bytes)) => {
                    self.clock += 1;
                    self.ready.insert(key, Ready { value, bytes, used: self.clock });
                    self.trim_ready();
                }
                Err(failure) => {
                    self.misses.insert(key, Miss::new(failure, asked_at, earlier, Instant::now()));
                    if self.misses.len() > MAX_MISSES {
                        drop_older_half(&mut self.misses, |miss| miss.answered_at);
                    }
                }
            }
        }
        self.hit(wanted)
    }

    fn trim_ready(&mut self) {
        let bytes: usize = self.ready.values().map(|ready| ready.bytes).sum();
        if self.ready.len() > MAX_SCHEMAS
            || (bytes > MAX_SCHEMA_BYTES && self.ready.len() > ALWAYS_KEPT)
        {
            drop_older_half(&mut self.ready, |ready| ready.used);
        }
    }

    fn start(&mut self, key: K, fetch: impl Future<Output = Fetched<T>> + Send + 'static) {
        self.fetching.insert(key.clone(), SystemTime::now());
        let (pace, sender, wake) = (self.pace.clone(), self.sender.clone(), self.wake.clone());
        self.runtime.spawn(async move {
            // In a task of its own, so that a panic over one schema cannot leave its key waiting for ever.
            let fetched = tokio::spawn(async move { pace.run(fetch).await }).await;
            let broken =
                |_| Err(Failure::bad_record("UnusableSchema", "the schema could not be compiled"));
            if sender.send((key, fetched.unwrap_or_else(broken))).is_ok() {
                wake();
            }
        });
    }
}

fn drop_older_half<K, V, Age: Ord>(entries: &mut HashMap<K, V>, touched: impl Fn(&V) -> Age) {
    let mut times: Vec<_> = entries.values().map(&touched).collect();
    let (_, median, _) = times.select_nth_unstable(entries.len() / 2);
    entries.retain(|_, entry| touched(entry) >= *median);
}

#[cfg(test)]
mod tests;
