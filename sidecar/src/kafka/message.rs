//! Copies a fetched message out of librdkafka.
//!
//! Headers are read through the C interface, because rdkafka's own reader panics on a name that is not UTF-8.
#![allow(unsafe_code)]

use std::{ffi::CStr, ptr, slice};

use rdkafka::{
    Message,
    bindings::{rd_kafka_header_cnt, rd_kafka_header_get_all, rd_kafka_message_headers},
    message::BorrowedMessage,
    types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as OK,
};

use crate::record::{Header, RawRecord};

pub fn raw_record(message: &BorrowedMessage<'_>) -> RawRecord {
    RawRecord {
        offset: message.offset(),
        timestamp: message.timestamp().to_millis(),
        key: message.key().map(<[u8]>::to_vec),
        value: message.payload().map(<[u8]>::to_vec),
        headers: headers(message),
    }
}

fn headers(message: &BorrowedMessage<'_>) -> Vec<Header> {
    let mut list = ptr::null_mut();
    // SAFETY: the message is alive, and owns the list that is written to `list` on success.
    let count = unsafe {
        if rd_kafka_message_headers(message.ptr(), &mut list) != OK {
            return Vec::new();
        }
        rd_kafka_header_cnt(list)
    };
    let mut headers = Vec::with_capacity(count);
    for index in 0..count {
        let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
        // SAFETY: on success `name` is a C string and `value` is null or `length` bytes. The message owns both.
        unsafe {
            if rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut length) == OK {
                headers.push(Header {
                    name: CStr::from_ptr(name).to_string_lossy().into_owned(),
                    value: (!value.is_null())
                        .then(|| slice::from_raw_parts(value.cast::<u8>(), length).to_vec()),
                });
            }
        }
    }
    headers
}
