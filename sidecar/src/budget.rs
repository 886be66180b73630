//! How the one memory budget is divided.

use penstock_crds::{PipeSpec, Sink};

/// Parquet's open files take two thirds, where there are any. The rest is in eighths: one for librdkafka's queue, one
/// for the intakes, up to four for the windows, and two for the producers.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    records: usize,
    each_lake: usize,
    producers: usize,
}

impl Budget {
    pub fn of(spec: &PipeSpec) -> Self {
        let total = spec.memory_budget();
        let lakes = spec.sinks.iter().filter(|sink| sink.parquet.is_some()).count();
        let each_lake = (total / 3 * 2).checked_div(lakes).unwrap_or(0);
        let kafka_sinks = spec.sinks.iter().filter(|sink| sink.kafka.is_some()).count();
        Self { records: total - each_lake * lakes, each_lake, producers: kafka_sinks + 1 }
    }

    pub fn prefetch(self) -> usize {
        self.records / 8
    }

    /// As fetched, so a sixty-fourth leaves room for what compression hides.
    pub fn one_fetch(self) -> usize {
        self.records / 64
    }

    pub fn intake(self) -> usize {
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
        if sink.parquet.is_some() { self.each_lake } else { self.producer() }
    }
}
