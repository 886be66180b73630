//! Kafka's consumer, as the engine's.

use std::{ops::Range, time::Duration};

use penstock_kafka::{Consumer, Event, Offsets, TopicPartition};
use penstock_net::Failure;

use crate::engine;

impl engine::Consumer for Consumer {
    fn subscribe(&mut self, topics: &[&str]) -> Result<(), Failure> {
        Consumer::subscribe(self, topics)
    }

    fn poll(&mut self, max_bytes: usize, events: &mut Vec<Event>) -> bool {
        self.poll(max_bytes, Duration::ZERO, events)
    }

    fn assign(&mut self, starts: &[(TopicPartition, Option<i64>)]) -> Result<(), Failure> {
        self.assign(starts)
    }

    fn unassign(&mut self) -> Result<(), Failure> {
        self.unassign()
    }

    fn is_assignment_lost(&self) -> bool {
        self.is_assignment_lost()
    }

    fn pause(&mut self, partition: &TopicPartition) -> Result<(), Failure> {
        Consumer::pause(self, partition)
    }

    fn resume_at(&mut self, partition: &TopicPartition, offset: i64) -> Result<(), Failure> {
        Consumer::resume_at(self, partition, offset)
    }

    fn positions(&self) -> Offsets {
        self.positions()
    }

    fn watermarks(&self, partition: &TopicPartition) -> Option<Range<i64>> {
        self.watermarks(partition)
    }

    fn set_quiet(&mut self, is_quiet: bool) {
        self.set_quiet(is_quiet);
    }

    fn failure(&self) -> Option<Failure> {
        self.client().failure()
    }

    fn clear_failure(&mut self) {
        self.client().clear_failure();
    }
}
