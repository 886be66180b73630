//! How a Pipe's memory is divided.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use penstock_crds::{Buffers, PipeSpec, Sink, member::OPEN_FILES_SHARE};

/// A running Pipe's budget. In a pool, its part for records changes as other Pipes come and go.
#[derive(Clone)]
pub struct Share {
    most: Budget,
    records: Arc<AtomicUsize>,
}

impl Share {
    /// The Pipe's own `memoryBudget`, or its default.
    pub fn own(spec: &PipeSpec) -> Self {
        let most = Budget::of(spec);
        Self { most, records: Arc::new(most.records.into()) }
    }

    /// A sink's open files cannot shrink, so they have a fixed part.
    pub fn in_pool(spec: &PipeSpec, records: usize) -> Self {
        let mut share = Self::own(spec);
        share.most.open_files = OPEN_FILES_SHARE;
        share.resize(records);
        share
    }

    /// A Pipe never gets more than it would have by itself.
    pub fn resize(&self, records: usize) {
        self.records.store(records.min(self.most.records), Relaxed);
    }

    pub fn now(&self) -> Budget {
        Budget { records: self.records.load(Relaxed), ..self.most }
    }

    pub fn is_reduced(&self) -> bool {
        self.now().records < self.most.records
    }

    pub fn most(&self) -> Budget {
        self.most
    }
}

/// Sinks' open files take two thirds, where there are any. The rest is in eighths: one for librdkafka's queue, one for
/// the fetch buffers, up to four for the windows, and two for the producers.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    records: usize,
    open_files: usize,
    producers: usize,
}

impl Budget {
    pub fn of(spec: &PipeSpec) -> Self {
        let total = spec.memory_budget();
        let count = |buffers| spec.sinks_with(buffers);
        let open_files = (total / 3 * 2).checked_div(count(Buffers::OpenFiles)).unwrap_or(0);
        let records = total - open_files * count(Buffers::OpenFiles);
        // One more producer writes the dead letters.
        Self { records, open_files, producers: count(Buffers::ProducerQueue) + 1 }
    }

    pub fn prefetch(self) -> usize {
        self.records / 8
    }

    pub fn fetch_buffers(self) -> usize {
        self.records / 8
    }

    /// What the windows share. They may come to twice this when some partitions are stuck.
    pub fn windows(self) -> usize {
        self.records / 4
    }

    pub fn producer(self) -> usize {
        self.records / 4 / self.producers
    }

    pub fn sink(self, sink: &Sink) -> usize {
        match sink.describe().buffers {
            Buffers::None => 0,
            Buffers::ProducerQueue => self.producer(),
            Buffers::OpenFiles => self.open_files,
        }
    }
}
