//! Keeps what is queued for a partition within one record batch, which the broker takes or refuses as a whole.

/// The messages that are queued in librdkafka and not yet flushed.
pub(super) struct Round {
    /// The bytes that one record batch holds.
    capacity: usize,
    /// By partition number. Topics share these counts, which only makes rounds smaller.
    offered: Vec<usize>,
    /// The bytes of messages without a key, which librdkafka may put into any partition.
    unplaced: usize,
}

impl Round {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, offered: Vec::new(), unplaced: 0 }
    }

    /// Once a partition has turned a message away, it turns away all later ones too.
    pub fn admits(&mut self, partition: Option<i32>, bytes: usize) -> bool {
        let Some(partition) = partition.map(|number| number as usize) else {
            self.unplaced += bytes;
            return true;
        };
        self.offered.resize(self.offered.len().max(partition + 1), 0);
        let is_first = self.offered[partition] == 0;
        self.offered[partition] += bytes;
        is_first || self.offered[partition] + self.unplaced <= self.capacity
    }

    /// Begins the next round, and returns whether this one had any message.
    pub fn end(&mut self) -> bool {
        let had_messages = !self.offered.is_empty() || self.unplaced > 0;
        self.offered.clear();
        self.unplaced = 0;
        had_messages
    }
}
