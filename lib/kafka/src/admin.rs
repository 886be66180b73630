//! What librdkafka offers and rdkafka has no call for, or only on a client of another kind.
#![allow(unsafe_code)]

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_void},
    ops::Range,
    ptr,
    time::Duration,
};

use penstock_net::Failure;
use rdkafka::{
    ClientContext, TopicPartitionList,
    bindings::*,
    client::Client,
    error::{KafkaError, RDKafkaErrorCode as Code},
    util::millis_to_epoch,
};

use crate::{
    TopicConfig, TopicPartition,
    acl::denied,
    classify::classify,
    consumer::queue::{elements, name_of},
    context::Token,
};

/// The partition's first offset and its high watermark, as the last fetch reported them. It asks no broker.
pub fn cached_watermarks<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    partition: i32,
) -> Option<Range<i64>> {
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
    (Code::from(code) == Code::NoError && high >= 0).then_some(low.max(0)..high)
}

/// What a commit's answer says.
#[derive(Default)]
pub struct CommitErrors {
    of_request: Option<Code>,
    by_partition: BTreeMap<TopicPartition, Code>,
}

impl CommitErrors {
    pub fn of(&self, partition: &TopicPartition) -> Option<Code> {
        self.by_partition.get(partition).copied().or(self.of_request)
    }
}

/// rdkafka's own `commit` calls it a success if any one partition is committed.
pub fn commit<C: ClientContext>(client: &Client<C>, offsets: &TopicPartitionList) -> CommitErrors {
    unsafe extern "C" fn read_answer(
        _: *mut rd_kafka_t,
        _: rd_kafka_resp_err_t,
        answer: *mut rd_kafka_topic_partition_list_t,
        errors: *mut c_void,
    ) {
        // SAFETY: `errors` is the pointer that is passed below, and the answer is alive during this call.
        let (errors, answer) = unsafe { (&mut *errors.cast::<CommitErrors>(), elements(answer)) };
        errors
            .by_partition
            .extend(answer.iter().filter_map(|it| Some((name_of(it), check(it.err).err()?))));
    }
    let mut errors = CommitErrors::default();
    // SAFETY: without a queue, the call waits for the answer, and runs the callback on this thread before it returns.
    let code = unsafe {
        let errors = (&raw mut errors).cast();
        rd_kafka_commit_queue(
            client.native_ptr(),
            offsets.ptr(),
            ptr::null_mut(),
            Some(read_answer),
            errors,
        )
    };
    CommitErrors { of_request: check(code).err(), ..errors }
}

/// Hands librdkafka an OAuth token, or says that there is none. After a failure it asks again.
pub fn set_token<C: ClientContext>(client: &Client<C>, token: Result<Token, Failure>) {
    let (native, mut complaint) = (client.native_ptr(), [0; 256]);
    let token = token.ok().and_then(|Token { text, ends, extensions }| {
        let pairs = extensions.into_iter().flat_map(|(name, value)| [name, value]);
        let pairs: Vec<_> = pairs.map(CString::new).collect::<Result<_, _>>().ok()?;
        Some((CString::new(text).ok()?, millis_to_epoch(ends), pairs))
    });
    // SAFETY: both calls copy their strings.
    unsafe {
        let code = token.map(|(token, ends, pairs)| {
            let mut extensions: Vec<_> = pairs.iter().map(|text| text.as_ptr()).collect();
            let room = complaint.len();
            rd_kafka_oauthbearer_set_token(
                native,
                token.as_ptr(),
                ends,
                // librdkafka wants a principal beside each token. Brokers take it from the token.
                c"penstock".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                complaint.as_mut_ptr(),
                room,
            )
        });
        if code.is_none_or(|code| check(code).is_err()) {
            rd_kafka_oauthbearer_set_token_failure(
                native,
                c"no usable token was obtained".as_ptr(),
            );
        }
    }
}

/// Sends all that a producer has queued, and blocks until another thread has polled the reports.
///
/// rdkafka's own `flush` polls, and overrides the linger only for an instant between polls.
pub fn flush<C: ClientContext>(client: &Client<C>) {
    // SAFETY: the client outlives the call.
    unsafe { rd_kafka_flush(client.native_ptr(), -1) };
}

/// Right for both group protocols. A group that does not exist has none. It blocks for up to `timeout`.
pub fn group_has_members<C: ClientContext>(
    client: &Client<C>,
    group: &str,
    timeout: Duration,
) -> Result<bool, Failure> {
    let denial = denied("Describe", &format!("consumer group {group}"));
    let group = CString::new(group).map_err(|error| classify(&error.into()))?;
    // SAFETY: the request copies the name. All that is read belongs to the event.
    let answer = unsafe {
        ask(
            client,
            None,
            timeout,
            |native, options, queue| {
                rd_kafka_DescribeConsumerGroups(native, &mut group.as_ptr(), 1, options, queue)
            },
            |event| {
                let result = rd_kafka_event_DescribeConsumerGroups_result(event);
                let group =
                    first(|count| rd_kafka_DescribeConsumerGroups_result_groups(result, count))?;
                // The code of a null error is "no error".
                check(rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(group)))?;
                Ok(rd_kafka_ConsumerGroupDescription_member_count(group) > 0)
            },
        )
    };
    match answer {
        Err(Code::GroupAuthorizationFailed) => Err(denial),
        answer => false_if_absent(answer, Code::GroupIdNotFound),
    }
}

/// A topic that does not exist is not. It blocks for up to `timeout`.
pub fn is_compacted<C: ClientContext>(
    client: &Client<C>,
    topic: &str,
    timeout: Duration,
) -> Result<bool, Failure> {
    match topic_config(client, None, topic, timeout) {
        Err(Code::TopicAuthorizationFailed) => {
            Err(denied("DescribeConfigs", &format!("topic {topic}")))
        }
        config => false_if_absent(config.map(|it| it.compacts()), Code::UnknownTopicOrPartition),
    }
}

/// It needs DescribeConfigs on the topic, and blocks for up to `timeout`.
pub fn topic_config<C: ClientContext>(
    client: &Client<C>,
    broker: Option<i32>,
    topic: &str,
    timeout: Duration,
) -> Result<TopicConfig, Code> {
    let topic = CString::new(topic).map_err(|_| Code::InvalidTopic)?;
    // SAFETY: the request copies the resource, which is destroyed once. All that is read belongs to the event.
    unsafe {
        let mut resource = rd_kafka_ConfigResource_new(
            rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC,
            topic.as_ptr(),
        );
        if resource.is_null() {
            return Err(Code::InvalidTopic);
        }
        let answer = ask(
            client,
            broker,
            timeout,
            |native, options, queue| {
                rd_kafka_DescribeConfigs(native, &mut resource, 1, options, queue)
            },
            |event| {
                let result = rd_kafka_event_DescribeConfigs_result(event);
                let described =
                    first(|count| rd_kafka_DescribeConfigs_result_resources(result, count))?;
                check(rd_kafka_ConfigResource_error(described))?;
                let mut count = 0;
                let entries = rd_kafka_ConfigResource_configs(described, &mut count);
                let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
                let settings = (0..count).map(|index| *entries.add(index)).filter_map(|entry| {
                    let value = rd_kafka_ConfigEntry_value(entry);
                    (!value.is_null())
                        .then(|| (text(rd_kafka_ConfigEntry_name(entry)), text(value)))
                });
                Ok(TopicConfig::new(&settings.collect()))
            },
        );
        rd_kafka_ConfigResource_destroy(resource);
        answer
    }
}

pub struct TopicDescription {
    pub name: String,
    pub id: Option<u128>,
    /// `None` if the broker was not asked, or does not say.
    pub may_read: Option<bool>,
}

/// It blocks for up to `timeout`.
pub fn describe_topics<C: ClientContext>(
    client: &Client<C>,
    broker: Option<i32>,
    topics: &[&str],
    with_permissions: bool,
    timeout: Duration,
) -> Result<Vec<TopicDescription>, Failure> {
    let names: Vec<_> = topics.iter().filter_map(|&topic| CString::new(topic).ok()).collect();
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the collection copies the names, and is destroyed once. All that is read belongs to the event.
    let answer = unsafe {
        let collection = rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
        let answer = ask(
            client,
            broker,
            timeout,
            |native, options, queue| {
                let wanted = with_permissions.into();
                rd_kafka_error_destroy(rd_kafka_AdminOptions_set_include_authorized_operations(
                    options, wanted,
                ));
                rd_kafka_DescribeTopics(native, collection, options, queue)
            },
            |event| {
                let (result, mut count) = (rd_kafka_event_DescribeTopics_result(event), 0);
                let topics = rd_kafka_DescribeTopics_result_topics(result, &mut count);
                Ok((0..count).map(|index| read_description(*topics.add(index))).collect())
            },
        );
        rd_kafka_TopicCollection_destroy(collection);
        answer
    };
    answer.map_err(|code| classify(&KafkaError::AdminOp(code)))
}

/// # Safety
/// `topic` belongs to a live event.
unsafe fn read_description(topic: *const rd_kafka_TopicDescription_t) -> TopicDescription {
    use rd_kafka_AclOperation_t::{RD_KAFKA_ACL_OPERATION_DESCRIBE, RD_KAFKA_ACL_OPERATION_READ};
    unsafe {
        let name = CStr::from_ptr(rd_kafka_TopicDescription_name(topic)).to_string_lossy().into();
        if let Err(code) = check(rd_kafka_error_code(rd_kafka_TopicDescription_error(topic))) {
            let may_read = Some(code != Code::TopicAuthorizationFailed);
            return TopicDescription { name, id: None, may_read };
        }
        let id = rd_kafka_TopicDescription_topic_id(topic);
        let high = rd_kafka_Uuid_most_significant_bits(id).cast_unsigned();
        let low = rd_kafka_Uuid_least_significant_bits(id).cast_unsigned();
        let mut count = 0;
        let allowed = rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
        let allows = |operation| (0..count).any(|index| *allowed.add(index) == operation);
        TopicDescription {
            name,
            id: Some(u128::from(high) << 64 | u128::from(low)).filter(|&id| id != 0),
            // The topic has just been described, so a list without Describe is not a real one.
            may_read: allows(RD_KAFKA_ACL_OPERATION_DESCRIBE)
                .then(|| allows(RD_KAFKA_ACL_OPERATION_READ)),
        }
    }
}

/// Makes one admin request, of `broker` or else of the one that librdkafka chooses, which is mostly the controller.
/// `read` gets its result, a live event without an error, and must keep no pointer into it.
fn ask<C: ClientContext, T>(
    client: &Client<C>,
    broker: Option<i32>,
    timeout: Duration,
    send: impl FnOnce(*mut rd_kafka_t, *mut rd_kafka_AdminOptions_t, *mut rd_kafka_queue_t),
    read: impl FnOnce(*mut rd_kafka_event_t) -> Result<T, Code>,
) -> Result<T, Code> {
    let (native, milliseconds) =
        (client.native_ptr(), timeout.as_millis().try_into().unwrap_or(i32::MAX));
    // SAFETY: the options, the queue and the event are made here and destroyed once. A request copies its options, and
    // librdkafka drops a result that comes after its queue is gone.
    unsafe {
        let queue = rd_kafka_queue_new(native);
        let options = rd_kafka_AdminOptions_new(native, rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        let mut complaint = [0; 256];
        rd_kafka_AdminOptions_set_request_timeout(
            options,
            milliseconds,
            complaint.as_mut_ptr(),
            complaint.len(),
        );
        if let Some(broker) = broker {
            rd_kafka_AdminOptions_set_broker(
                options,
                broker,
                complaint.as_mut_ptr(),
                complaint.len(),
            );
        }
        send(native, options, queue);
        rd_kafka_AdminOptions_destroy(options);
        let event = rd_kafka_queue_poll(queue, milliseconds);
        let answer = match event.is_null() {
            true => Err(Code::OperationTimedOut),
            false => check(rd_kafka_event_error(event)).and_then(|()| read(event)),
        };
        rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(queue);
        answer
    }
}

/// # Safety
/// `list` returns an array, and writes its length.
unsafe fn first<T>(list: impl FnOnce(&mut usize) -> *mut *const T) -> Result<*const T, Code> {
    let mut count = 0;
    let items = list(&mut count);
    (count > 0).then(|| unsafe { *items }).ok_or(Code::BadMessage)
}

fn check(code: rd_kafka_resp_err_t) -> Result<(), Code> {
    match code.into() {
        Code::NoError => Ok(()),
        code => Err(code),
    }
}

fn false_if_absent(answer: Result<bool, Code>, absent: Code) -> Result<bool, Failure> {
    answer.or_else(|code| {
        if code == absent { Ok(false) } else { Err(classify(&KafkaError::AdminOp(code))) }
    })
}
