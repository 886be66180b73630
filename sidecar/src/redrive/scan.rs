//! Reads a range of offsets once, outside any group.

use std::time::{Duration, Instant};

use penstock_kafka::{Consumer, Event, Offsets, RawRecord, TIMEOUT};
use penstock_net::{Class, Failure};

use crate::record::Position;

const POLL_BYTES: usize = 256 << 10;

/// Shows `visit` at least every record from `starts` to `ends`.
pub fn scan(
    consumer: &mut Consumer,
    starts: &Offsets,
    ends: &Offsets,
    mut visit: impl FnMut(Position<&str>, RawRecord<'_>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut open: Offsets = ends.clone();
    open.retain(|partition, end| starts.get(partition).is_some_and(|start| start < end));
    if open.is_empty() {
        return Ok(());
    }
    consumer.assign(&Vec::from_iter(
        open.keys().map(|partition| (partition.clone(), Some(starts[partition]))),
    ))?;
    let (mut events, mut last_heard) = (Vec::new(), Instant::now());
    while !open.is_empty() {
        consumer.poll(POLL_BYTES, Duration::from_millis(20), &mut events);
        for event in events.drain(..) {
            match event {
                Event::Records((topic, partition), batch) => {
                    let at = |offset| Position { topic: topic.as_str(), partition, offset };
                    batch.iter_from(0).try_for_each(|record| visit(at(record.offset), record))?;
                    last_heard = Instant::now();
                }
                // It is no fault of the dead letter that is being checked.
                Event::FetchFailed((topic, partition), offset, failure)
                    if failure.class == Class::BadRecord =>
                {
                    let message =
                        format!("{}: {}", Position { topic, partition, offset }, failure.message);
                    return Err(Failure { class: Class::Misconfiguration, message, ..failure });
                }
                Event::FetchFailed(.., failure) | Event::Error(failure) | Event::Fatal(failure) => {
                    return Err(failure);
                }
                Event::End(_) | Event::Assigned(_) | Event::Revoked(_) => {}
            }
        }
        let positions = consumer.positions();
        open.retain(|partition, end| positions.get(partition) < Some(end));
        if last_heard.elapsed() > 3 * TIMEOUT {
            return Err(Failure::outage("KafkaTimedOut", "Kafka sent no records for the redrive"));
        }
    }
    consumer.unassign()
}
