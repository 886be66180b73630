//! A partition, from when the group assigns it to this sidecar until it is revoked.

use penstock_kafka::TopicPartition;

use super::Position;

/// New with each assignment, so that a reply to what was sent under an earlier one settles nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssignmentId(pub u64);

#[derive(Default)]
pub struct Assignment {
    pub id: AssignmentId,
    pub topic: String,
    pub partition: i32,
    /// The id of the last replay applied to the partition.
    pub replay: Option<String>,
    /// The offsets that requests ask to be passed over.
    pub skips: Vec<i64>,
}

impl Assignment {
    pub fn position(&self, offset: i64) -> Position<&str> {
        Position { topic: &self.topic, partition: self.partition, offset }
    }

    pub fn topic_partition(&self) -> TopicPartition {
        (self.topic.clone(), self.partition)
    }
}
