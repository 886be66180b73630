//! Two questions that librdkafka answers and rdkafka has no call for.
#![allow(unsafe_code)]

use std::{ffi::CString, time::Duration};

use penstock_net::Failure;
use rdkafka::{
    ClientContext,
    bindings::*,
    client::Client,
    error::{KafkaError, RDKafkaErrorCode as Code},
};

use super::classify;

/// The partition's first offset, as the last fetch reported it. It asks no broker.
pub fn cached_low_watermark<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    partition: i32,
) -> Option<i64> {
    let topic = CString::new(topic).ok()?;
    let (mut low, mut high) = (-1, -1);
    // SAFETY: every pointer outlives the call, which keeps none.
    let code = unsafe {
        rd_kafka_get_watermark_offsets(
            client.native_ptr(),
            topic.as_ptr(),
            partition,
            &mut low,
            &mut high,
        )
    };
    (Code::from(code) == Code::NoError && low >= 0).then_some(low)
}

/// Right for both group protocols. A group that does not exist has none. It blocks for up to `timeout`.
pub fn group_has_members<C: ClientContext>(
    client: &Client<C>,
    group: &str,
    timeout: Duration,
) -> Result<bool, Failure> {
    let group = CString::new(group).map_err(|error| classify(&error.into()))?;
    let milliseconds = timeout.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: the request copies the name and the options. The queue and the event are made here and destroyed once,
    // and librdkafka drops a result that comes after its queue is gone.
    let members = unsafe {
        let queue = rd_kafka_queue_new(client.native_ptr());
        let options = rd_kafka_AdminOptions_new(
            client.native_ptr(),
            rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS,
        );
        let mut complaint = [0; 256];
        rd_kafka_AdminOptions_set_request_timeout(
            options,
            milliseconds,
            complaint.as_mut_ptr(),
            complaint.len(),
        );
        rd_kafka_DescribeConsumerGroups(
            client.native_ptr(),
            &mut group.as_ptr(),
            1,
            options,
            queue,
        );
        rd_kafka_AdminOptions_destroy(options);
        let event = rd_kafka_queue_poll(queue, milliseconds);
        let members =
            event.as_mut().map_or(Err(Code::OperationTimedOut), |event| count_members(event));
        rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(queue);
        members
    };
    match members {
        Ok(count) => Ok(count > 0),
        Err(Code::GroupIdNotFound) => Ok(false),
        Err(code) => Err(classify(&KafkaError::AdminOp(code))),
    }
}

/// # Safety
/// `event` is alive. All that is read here belongs to it.
unsafe fn count_members(event: *mut rd_kafka_event_t) -> Result<usize, Code> {
    let check =
        |code| Some(Code::from(code)).filter(|&code| code != Code::NoError).map_or(Ok(()), Err);
    unsafe {
        check(rd_kafka_event_error(event))?;
        let result =
            rd_kafka_event_DescribeConsumerGroups_result(event).as_ref().ok_or(Code::BadMessage)?;
        let mut count = 0;
        let groups = rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
        if count == 0 {
            return Err(Code::BadMessage);
        }
        // The code of a null error is "no error".
        check(rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(*groups)))?;
        Ok(rd_kafka_ConsumerGroupDescription_member_count(*groups))
    }
}
