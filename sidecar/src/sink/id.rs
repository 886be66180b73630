//! The ids by which a receiver tells a retry from a new delivery.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::record::Record;

/// No record has this offset.
const NEW_RUN: i64 = -1;

/// Makes the ids of one sink of one Pipe.
pub struct DeliveryIds(Sha256);

impl DeliveryIds {
    pub fn new(pipe: &str, sink: &str) -> Self {
        let mut hash = Sha256::new();
        add_text(&mut hash, pipe);
        add_text(&mut hash, sink);
        Self(hash)
    }

    /// The same for the same records, on any replica and after any restart, until a replay or redrive sends them anew.
    pub fn of<'a>(&self, records: impl IntoIterator<Item = &'a Record<'a>>) -> String {
        let mut hash = self.0.clone();
        let mut last = None;
        for record in records {
            let position = record.position();
            // A run of records from one partition names it once.
            let run = Some(std::ptr::from_ref(record.assignment))
                .filter(|_| record.redriven_from.is_none());
            if run.is_none() || run != last {
                hash.update(NEW_RUN.to_be_bytes());
                add_text(&mut hash, position.topic);
                hash.update(position.partition.to_be_bytes());
                add_text(&mut hash, &record.pass());
            }
            last = run;
            hash.update(position.offset.to_be_bytes());
            // A topic that is made anew uses its offsets again, and its records must not pass for duplicates.
            hash.update(record.raw.timestamp.unwrap_or(-1).to_be_bytes());
        }
        digest(hash)
    }

    /// Stands for a key that is held back. It differs from sink to sink, so that two receivers cannot join on it.
    pub fn of_key(&self, key: &str) -> String {
        digest(self.0.clone().chain_update(key))
    }
}

/// Stands for text that a service would not take as an id.
pub fn hashed(text: &str) -> String {
    digest(Sha256::new_with_prefix(text))
}

fn add_text(hash: &mut Sha256, text: &str) {
    hash.update(text);
    // No UTF-8 holds this byte, so it marks the end.
    hash.update([0xff]);
}

/// The first 128 bits, in hexadecimal.
fn digest(hash: Sha256) -> String {
    let bits = hash.finalize()[..16].iter().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
    let mut text = String::with_capacity(32);
    let _ = write!(text, "{bits:032x}");
    text
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::sink::samples::{assignment, record};

    #[test]
    fn an_id_changes_with_the_pipe_sink_position_time_replay_and_batch() {
        let ids = DeliveryIds::new("shop/orders", "out");
        let changed = |change: fn(&mut Record)| {
            let mut record = record("1");
            change(&mut record);
            ids.of([&record])
        };
        let all = [
            changed(|_| ()),
            changed(|record| record.raw.offset += 1),
            changed(|record| record.raw.timestamp = Some(1)),
            changed(|record| record.assignment = assignment("other", 3, None)),
            changed(|record| record.assignment = assignment("orders", 4, None)),
            changed(|record| record.assignment = assignment("orders", 3, Some("again"))),
            ids.of([&record("1"), &record("1")]),
            DeliveryIds::new("shop/orders", "other").of([&record("1")]),
            DeliveryIds::new("shop/order", "sout").of([&record("1")]),
        ];
        assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len());
        assert_eq!(all[0], DeliveryIds::new("shop/orders", "out").of([&record("1")]));
    }

    #[test]
    fn hashed_text_is_the_start_of_its_sha256() {
        assert_eq!(hashed("abc"), "ba7816bf8f01cfea414140de5dae2223");
    }
}
