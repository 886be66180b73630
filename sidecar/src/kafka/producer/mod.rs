//! Writes batches of messages, and says of each whether all in-sync replicas hold it.

mod client;
mod partition;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use client::Client;
use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::{Class, Failure, SecretWatch};
use tokio::sync::Semaphore;

/// What librdkafka keeps for each message, besides its bytes.
const MESSAGE_OVERHEAD: usize = 256;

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

type Written = Result<(), Failure>;

/// Connects on first use, and anew after a fatal error or a changed Secret.
pub struct Producer {
    connection: KafkaConnection,
    secrets: Secrets,
    client: Mutex<(SecretWatch, Option<Client>)>,
    /// A permit is a byte in librdkafka's queue. Whoever holds them all has the client to itself.
    room: Arc<Semaphore>,
    allowance: u32,
}

impl Producer {
    /// Batches wait while `memory` bytes are queued. A larger one goes alone.
    pub fn new(connection: &KafkaConnection, secrets: &Secrets, memory: usize) -> Self {
        let allowance = memory.clamp(1, 1 << 28);
        Self {
            connection: connection.clone(),
            secrets: secrets.clone(),
            client: Mutex::new((super::secret_watch(connection, secrets), None)),
            room: Arc::new(Semaphore::new(allowance)),
            allowance: allowance as u32,
        }
    }

    /// One result for each message, in order. A message is blamed only if the broker refuses it on its own.
    pub fn send<'a, M: IntoIterator<Item = Message<'a>>>(
        &'a self,
        messages: M,
    ) -> impl Future<Output = Vec<Written>> + Send + use<'a, M> {
        self.send_all(messages.into_iter().collect())
    }

    async fn send_all(&self, messages: Vec<Message<'_>>) -> Vec<Written> {
        let bytes =
            messages.iter().map(Message::memory).sum::<usize>().min(self.allowance as usize);
        let all: Vec<usize> = (0..messages.len()).collect();
        let mut results = self.write(&messages, &all, bytes as u32).await;
        // A broker refuses a whole batch for one message, and librdkafka's batches mix those of all callers.
        // So the blamed go again with nobody else's, in ever smaller groups.
        let mut groups = vec![suspects(&messages, &all, &results)];
        while let Some(group) = groups.pop() {
            if group.is_empty() {
                continue;
            }
            let written = self.write(&messages, &group, self.allowance).await;
            if group.len() > 1 {
                let mut first = suspects(&messages, &group, &written);
                groups.push(first.split_off(first.len() / 2));
                groups.push(first);
            }
            group.into_iter().zip(written).for_each(|(index, result)| results[index] = result);
        }
        results
    }

    async fn write(
        &self,
        messages: &[Message<'_>],
        chosen: &[usize],
        permits: u32,
    ) -> Vec<Written> {
        if chosen.is_empty() {
            return Vec::new();
        }
        let room = self
            .room
            .clone()
            .acquire_many_owned(permits)
            .await
            .expect("the semaphore is never closed");
        match self.client() {
            Ok(client) => client.write(messages, chosen, room).await,
            Err(failure) => vec![Err(failure); chosen.len()],
        }
    }

    fn client(&self) -> Result<Client, Failure> {
        let (watch, current) = &mut *self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let changed = watch.changed();
        let client = match current.take() {
            Some(client) if !changed && !client.is_broken() => client,
            _ => Client::new(&self.connection, &self.secrets)?,
        };
        Ok(current.insert(client).clone())
    }
}

impl Message<'_> {
    fn memory(&self) -> usize {
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers: usize =
            self.headers.iter().map(|&(name, value)| name.len() + length(value)).sum();
        MESSAGE_OVERHEAD + length(self.key) + length(self.value) + headers
    }
}

/// Those of `group` that were blamed, and those written behind one with the same key, since the later must still win.
fn suspects(messages: &[Message<'_>], group: &[usize], results: &[Written]) -> Vec<usize> {
    let mut blamed_keys = HashSet::new();
    let mut goes_again = |index: usize, result: &Written| {
        let Message { topic, key, partition_key, .. } = messages[index];
        let key = partition_key.or(key).map(|key| (topic, key));
        match result {
            Err(failure) if failure.class == Class::BadRecord => {
                blamed_keys.extend(key);
                true
            }
            Err(_) => false,
            Ok(()) => key.is_some_and(|key| blamed_keys.contains(&key)),
        }
    };
    group
        .iter()
        .zip(results)
        .filter(|&(&index, result)| goes_again(index, result))
        .map(|(&index, _)| index)
        .collect()
}
