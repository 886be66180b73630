//! Dead letters: the original record, and headers that say where it was and why it failed.

mod headers;
mod log_limit;
mod producer;

use std::{sync::Arc, time::Duration};

pub use headers::DeadLetterHeaders;
pub use producer::DeadLetterProducer;

use crate::{
    record::{Batch, Cause, Record},
    sink::{Batching, Limits},
};

pub struct DeadLetter {
    batch: Arc<Batch>,
    row: usize,
    pub cause: Cause,
}

impl DeadLetter {
    pub fn new(batch: Arc<Batch>, row: usize, cause: Cause) -> Self {
        Self { batch, row, cause }
    }

    pub fn record(&self) -> Record<'_> {
        self.batch.record(self.row)
    }
}

pub struct DeadLetterBatching;

impl Batching for DeadLetterBatching {
    /// One request at a time, so that dead letters are written in the order in which they arose.
    fn limits(&self) -> Limits {
        Limits {
            max_records: 500,
            max_bytes: 512 << 10,
            max_wait: Duration::ZERO,
            max_in_flight: 1,
            repeats_keys: true,
        }
    }

    fn size(&self, record: &Record<'_>) -> usize {
        record.raw.memory()
    }
}
