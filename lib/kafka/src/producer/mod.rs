//! Writes messages in order, and says of each whether all in-sync replicas hold it.
//!
//! A broker refuses a whole record batch for one of its messages, and librdkafka then goes on with the partition's
//! next batch. So that a message cannot overtake an earlier one in that way, messages are written in rounds, and a
//! round gives each partition a single batch.

mod backlog;
mod client;
mod inspector;
mod partition;
mod round;

use std::sync::Arc;

use backlog::Backlog;
use client::LazyClient;
pub use inspector::Inspector;
use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::Failure;
use tokio::sync::Semaphore;

/// What librdkafka keeps for each message, besides its bytes.
const MESSAGE_OVERHEAD: usize = 220;

#[derive(Clone, Default)]
pub struct Message<'a> {
    pub topic: &'a str,
    pub key: Option<&'a [u8]>,
    /// Chooses the partition and keeps the order as `key` would, but is not written.
    pub partition_key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Milliseconds since the epoch. Default: now.
    pub timestamp: Option<i64>,
    pub headers: Vec<(&'a str, Option<&'a [u8]>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Written,
    /// A message is blamed only if the broker refused it in a batch of its own.
    Failed(Failure),
    /// Not written, because another message failed.
    Unsent,
}

/// What becomes of the messages behind one that the broker refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterRefusal {
    WriteAll,
    /// Those with its key are left unsent.
    HoldKey,
    /// All that are not yet written are left unsent.
    HoldAll,
}

/// Connects on first use, and anew after a fatal error or a changed Secret.
pub struct Producer {
    client: LazyClient,
    after_refusal: AfterRefusal,
    /// A permit is a byte in librdkafka's queue. Whoever holds them all has the client to itself.
    room: Arc<Semaphore>,
    allowance: u32,
}

impl Producer {
    /// Callers wait while `memory` bytes are queued. One that brings more goes alone.
    pub fn new(
        connection: &KafkaConnection,
        secrets: &Secrets,
        memory: usize,
        after_refusal: AfterRefusal,
    ) -> Self {
        let allowance = memory.clamp(1, 1 << 28);
        Self {
            client: LazyClient::new(connection.clone(), secrets),
            after_refusal,
            room: Arc::new(Semaphore::new(allowance)),
            allowance: allowance as u32,
        }
    }

    /// One result for each message, in order. Calls that overlap are in no order among themselves.
    pub async fn send(&self, messages: &[Message<'_>]) -> Vec<Delivery> {
        if messages.is_empty() {
            return Vec::new();
        }
        let client = match self.client.get() {
            Ok(client) => client,
            Err(failure) => return vec![Delivery::Failed(failure); messages.len()],
        };
        let bytes: usize = messages.iter().map(|it| MESSAGE_OVERHEAD + it.wire_size()).sum();
        let share = bytes.min(self.allowance as usize) as u32;
        let mut backlog = Backlog::new(messages, self.after_refusal);
        let partitions = backlog.place(client.partitions(messages).await);
        while !backlog.next().is_empty() {
            // A batch mixes the messages of all callers, so the search for a refused one needs the client to itself.
            let permits = if backlog.is_searching() { self.allowance } else { share };
            let room = self.room.clone().acquire_many_owned(permits).await;
            let room = room.expect("the semaphore is never closed");
            let reports = client.write(messages, &partitions, backlog.next(), room).await;
            backlog.take_reports(reports);
        }
        backlog.into_deliveries()
    }
}

impl<'a> Message<'a> {
    fn order_key(&self) -> Option<&'a [u8]> {
        self.partition_key.or(self.key)
    }

    /// The most that it adds to a record batch, before compression.
    fn wire_size(&self) -> usize {
        const RECORD_FRAMING: usize = 36;
        const HEADER_FRAMING: usize = 10;
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers =
            self.headers.iter().map(|&(name, value)| HEADER_FRAMING + name.len() + length(value));
        RECORD_FRAMING + length(self.key) + length(self.value) + headers.sum::<usize>()
    }
}
