//! Reads a range of offsets once, outside any group.

use std::time::{Duration, Instant};

use penstock_net::Failure;
use rdkafka::{Message, Offset, consumer::Consumer, message::BorrowedMessage};

use crate::source::{
    cluster::{Offsets, TIMEOUT, classified, list_of, offsets_in},
    consumer::GroupConsumer,
};

/// Shows `visit` at least every record from `starts` to `ends`.
pub fn scan(
    consumer: &GroupConsumer,
    starts: &Offsets,
    ends: &Offsets,
    mut visit: impl FnMut(&BorrowedMessage<'_>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut open: Offsets = ends.clone();
    open.retain(|partition, end| starts.get(partition).is_some_and(|start| start < end));
    if open.is_empty() {
        return Ok(());
    }
    classified(consumer.assign(&list_of(
        open.keys().map(|partition| (partition, Offset::Offset(starts[partition]))),
    )))?;
    let mut last_heard = Instant::now();
    while !open.is_empty() {
        for message in (0..1000).map_while(|_| consumer.poll(Duration::from_millis(20))) {
            let message = classified(message)?;
            visit(&message)?;
            last_heard = Instant::now();
            // A partition that is still written to never falls silent, so its end is looked for here too.
            let partition = (message.topic().to_owned(), message.partition());
            if open.get(&partition).is_some_and(|&end| message.offset() + 1 >= end) {
                open.remove(&partition);
                break;
            }
        }
        let positions = offsets_in(&classified(consumer.position())?)?;
        open.retain(|partition, end| positions.get(partition) < Some(end));
        if last_heard.elapsed() > 3 * TIMEOUT {
            return Err(Failure::outage("KafkaTimedOut", "Kafka sent no records for the redrive"));
        }
    }
    classified(consumer.unassign())
}
