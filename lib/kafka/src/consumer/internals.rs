//! Two things that the consumer needs and librdkafka's public interface does not promise. `rdkafka-sys` is pinned to
//! one version for their sake, and each has a test on a real broker: read librdkafka's source again before moving it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int};

use rdkafka::{TopicPartitionList, bindings::*};

use crate::Client;

/// `RD_KAFKA_TOPPAR_F_LIB_PAUSE` in `rdkafka_partition.h`.
const PAUSED_BY_LIBRARY: c_int = 0x20;
const RESUME: u8 = 0;
const SYNCHRONOUSLY: c_int = 0;

unsafe extern "C" {
    /// What `rd_kafka_pause_partitions` and `rd_kafka_resume_partitions` call, with the application's flag.
    fn rd_kafka_toppars_pause_resume(
        client: *mut rd_kafka_t,
        pause: u8,
        is_async: c_int,
        flag: c_int,
        partitions: *mut rd_kafka_topic_partition_list_t,
    ) -> rd_kafka_resp_err_t;
}

/// librdkafka pauses every partition until a rebalance is answered, even those that stay. This lifts that pause.
pub(super) fn lift_rebalance_pause(client: &Client, partitions: &TopicPartitionList) {
    // SAFETY: the client and the list are alive, and the call may be made from any thread but librdkafka's own.
    unsafe {
        rd_kafka_toppars_pause_resume(
            client.native(),
            RESUME,
            SYNCHRONOUSLY,
            PAUSED_BY_LIBRARY,
            partitions.ptr(),
        );
    }
}

/// The integer settings that a running client reads anew for each Fetch request or heartbeat.
#[derive(Clone, Copy)]
pub(super) enum Live {
    FetchBytes,
    FetchWaitMs,
    QueuedRecords,
    QueueBackoffMs,
    HeartbeatMs,
}

impl Live {
    pub fn property(self) -> &'static CStr {
        match self {
            Self::FetchBytes => c"fetch.max.bytes",
            Self::FetchWaitMs => c"fetch.wait.max.ms",
            Self::QueuedRecords => c"queued.min.messages",
            Self::QueueBackoffMs => c"fetch.queue.backoff.ms",
            Self::HeartbeatMs => c"heartbeat.interval.ms",
        }
    }
}

pub(super) fn set(client: &Client, setting: Live, value: usize) {
    let value = CString::new(value.to_string()).expect("digits hold no zero byte");
    let mut complaint = [0; 128];
    // SAFETY: the settings live as long as the client. For these properties the call stores one aligned integer and
    // frees nothing, so a broker's thread reads either the old value or the new one.
    unsafe {
        let settings = rd_kafka_conf(client.native()).cast_mut();
        rd_kafka_conf_set(
            settings,
            setting.property().as_ptr(),
            value.as_ptr(),
            complaint.as_mut_ptr(),
            complaint.len(),
        );
    }
}
