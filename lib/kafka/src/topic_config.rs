//! What a topic's settings mean for the records that are written to it.

use std::collections::HashMap;

/// The default stands for a topic whose settings cannot be read, and which is taken to keep everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TopicConfig {
    compacts: bool,
    retention_ms: Option<i64>,
    max_message_bytes: Option<usize>,
}

impl TopicConfig {
    pub(super) fn new(settings: &HashMap<String, String>) -> Self {
        let setting = |name| settings.get(name).map_or("", String::as_str);
        let policy = setting("cleanup.policy");
        let goes_by_timestamps =
            policy.contains("delete") && setting("message.timestamp.type") != "LogAppendTime";
        let retention_ms = setting("retention.ms").parse().ok();
        Self {
            compacts: policy.contains("compact"),
            retention_ms: retention_ms.filter(|&ms| goes_by_timestamps && ms >= 0),
            max_message_bytes: setting("max.message.bytes").parse().ok(),
        }
    }

    /// Whether it keeps only the last record of each key.
    pub fn compacts(self) -> bool {
        self.compacts
    }

    /// The largest record batch that it takes.
    pub fn max_message_bytes(self) -> Option<usize> {
        self.max_message_bytes
    }

    /// The age at which a record is deleted, if that goes by the timestamp that its producer gave it.
    pub fn retention_ms(self) -> Option<i64> {
        self.retention_ms
    }
}
