//! How the one memory budget is divided.

use penstock_crds::{Buffers, PipeSpec, Sink};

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
        let count =
            |buffers| spec.sinks.iter().filter(|sink| sink.describe().buffers == buffers).count();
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
