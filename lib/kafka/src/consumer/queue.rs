//! The consumer's queue, read through librdkafka's event interface.
//!
//! rdkafka's own `poll` will not do: it drops the partition and offset of a fetch error, answers a rebalance before
//! it returns, waits for OAuth tokens, and panics on a header name that is not UTF-8.
#![allow(unsafe_code)]

use std::{
    borrow::Cow,
    ffi::{CStr, c_char},
    ptr::{self, NonNull},
    slice,
};

use rdkafka::{
    bindings::*,
    error::RDKafkaErrorCode as Code,
    types::RDKafkaRespErr::{RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, RD_KAFKA_RESP_ERR_NO_ERROR},
};

use crate::{Client, HeaderBuffer, RawRecord, TopicPartition};

pub(super) struct Queue {
    native: NonNull<rd_kafka_queue_t>,
    /// A queue must be destroyed before its client.
    _client: Client,
}

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for Queue {}

/// It cannot outlive its queue.
pub(super) struct NativeEvent<'a>(NonNull<rd_kafka_event_t>, std::marker::PhantomData<&'a Queue>);

pub(super) enum Polled<'a> {
    Record(Message<'a>),
    Error { code: Code, words: Cow<'a, str>, is_fatal: bool, place: Option<(TopicPartition, i64)> },
    Rebalance { is_assignment: bool, partitions: Vec<TopicPartition> },
    Log { facility: Cow<'a, str>, words: Cow<'a, str> },
    TokenNeeded,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Message<'a>(&'a rd_kafka_message_t);

impl Queue {
    /// The client must have a `group.id`.
    pub fn of(client: &Client) -> Self {
        // SAFETY: the client is alive, and is kept so for as long as the queue.
        let native = unsafe { rd_kafka_queue_get_consumer(client.native()) };
        Self {
            native: NonNull::new(native).expect("a consumer with a group has a queue"),
            _client: client.clone(),
        }
    }

    #[inline]
    pub fn poll(&self, timeout_ms: i32) -> Option<NativeEvent<'_>> {
        // SAFETY: the queue is alive, and the event is destroyed once, on drop.
        let event = unsafe { rd_kafka_queue_poll(self.native.as_ptr(), timeout_ms) };
        NonNull::new(event).map(|event| NativeEvent(event, std::marker::PhantomData))
    }

    pub fn len(&self) -> usize {
        // SAFETY: the queue is alive.
        unsafe { rd_kafka_queue_length(self.native.as_ptr()) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { rd_kafka_queue_destroy(self.native.as_ptr()) }
    }
}

impl NativeEvent<'_> {
    #[inline]
    pub fn read(&mut self) -> Polled<'_> {
        let event = self.0.as_ptr();
        // SAFETY: each accessor is used on the kind of event that it is for. What it returns belongs to the event,
        // which the result borrows, except for the error's partition, which is destroyed here.
        unsafe {
            match rd_kafka_event_type(event) {
                RD_KAFKA_EVENT_FETCH => match rd_kafka_event_message_next(event).as_ref() {
                    Some(message) if message.err == RD_KAFKA_RESP_ERR_NO_ERROR => {
                        Polled::Record(Message(message))
                    }
                    Some(message) => Polled::Error {
                        code: message.err.into(),
                        words: Cow::default(),
                        is_fatal: false,
                        place: Some((Message(message).topic_partition(), message.offset)),
                    },
                    None => Polled::Other,
                },
                RD_KAFKA_EVENT_ERROR => Polled::Error {
                    code: rd_kafka_event_error(event).into(),
                    words: text(rd_kafka_event_error_string(event)),
                    is_fatal: rd_kafka_event_error_is_fatal(event) != 0,
                    place: NonNull::new(rd_kafka_event_topic_partition(event)).map(|native| {
                        let place = (name_of(native.as_ref()), native.as_ref().offset);
                        rd_kafka_topic_partition_destroy(native.as_ptr());
                        place
                    }),
                },
                RD_KAFKA_EVENT_REBALANCE => Polled::Rebalance {
                    is_assignment: rd_kafka_event_error(event)
                        == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS,
                    partitions: elements(rd_kafka_event_topic_partition_list(event))
                        .iter()
                        .map(name_of)
                        .collect(),
                },
                RD_KAFKA_EVENT_LOG => {
                    let (mut facility, mut words, mut level) = (ptr::null(), ptr::null(), 0);
                    match rd_kafka_event_log(event, &mut facility, &mut words, &mut level) {
                        0 => Polled::Log { facility: text(facility), words: text(words) },
                        _ => Polled::Other,
                    }
                }
                RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH => Polled::TokenNeeded,
                _ => Polled::Other,
            }
        }
    }
}

impl Drop for NativeEvent<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the event's last use.
        unsafe { rd_kafka_event_destroy(self.0.as_ptr()) }
    }
}

impl<'a> Message<'a> {
    /// Tells the partitions of one poll apart without reading a topic's name.
    #[inline]
    pub fn partition_id(self) -> (usize, i32) {
        (self.0.rkt.addr(), self.0.partition)
    }

    pub fn topic_partition(self) -> TopicPartition {
        // SAFETY: a fetched message keeps its topic alive, whose name is a C string.
        (unsafe { text(rd_kafka_topic_name(self.0.rkt)) }.into_owned(), self.0.partition)
    }

    /// Bytes of a header's name that are not UTF-8 are replaced, as Java's clients replace them.
    #[inline]
    pub fn record(self, headers: &'a mut HeaderBuffer) -> RawRecord<'a> {
        let (message, mut list) = (self.0, ptr::null_mut());
        headers.clear();
        // SAFETY: the message is alive. It owns its key, its value, and the list that is written to `list` on success,
        // in which each name is a C string and each value is null or `length` bytes.
        unsafe {
            if rd_kafka_message_headers(message, &mut list) == RD_KAFKA_RESP_ERR_NO_ERROR {
                let (mut index, mut name, mut value, mut length) = (0, ptr::null(), ptr::null(), 0);
                while rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut length)
                    == RD_KAFKA_RESP_ERR_NO_ERROR
                {
                    headers.push(&text(name), bytes(value.cast(), length));
                    index += 1;
                }
            }
            RawRecord {
                offset: message.offset,
                timestamp: Some(rd_kafka_message_timestamp(message, ptr::null_mut()))
                    .filter(|&it| it != -1),
                key: bytes(message.key.cast(), message.key_len),
                value: bytes(message.payload.cast(), message.len),
                headers: headers.headers(),
            }
        }
    }
}

/// # Safety
/// `list` is null, or stays alive and unchanged for `'a`.
pub(crate) unsafe fn elements<'a>(
    list: *const rd_kafka_topic_partition_list_t,
) -> &'a [rd_kafka_topic_partition_t] {
    match unsafe { list.as_ref() } {
        Some(list) if list.cnt > 0 => unsafe {
            slice::from_raw_parts(list.elems, list.cnt as usize)
        },
        _ => &[],
    }
}

pub(crate) fn name_of(partition: &rd_kafka_topic_partition_t) -> TopicPartition {
    // SAFETY: librdkafka's partitions own their topic's name, which is a C string.
    (unsafe { text(partition.topic) }.into_owned(), partition.partition)
}

/// # Safety
/// `string` is a C string that lives for `'a`.
unsafe fn text<'a>(string: *const c_char) -> Cow<'a, str> {
    unsafe { CStr::from_ptr(string) }.to_string_lossy()
}

/// # Safety
/// `start` is null, or `length` bytes that live for `'a`.
#[inline]
unsafe fn bytes<'a>(start: *const u8, length: usize) -> Option<&'a [u8]> {
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, length) })
}
