//! Settings and wording, and the producer against librdkafka's mock broker.

use std::time::Duration;

use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::Class;
use rdkafka::{
    ClientContext,
    error::{KafkaError, RDKafkaErrorCode as Code},
    mocking::MockCluster,
    producer::DefaultProducerContext,
    types::{RDKafkaApiKey, RDKafkaRespErr::*},
};
use serde_json::{Value, json};

use super::{classify::classify, config::client_config, context::Context, *};

fn connection(mut block: Value) -> KafkaConnection {
    block["bootstrapServers"] = "seed:9092".into();
    serde_json::from_value(block).unwrap()
}

fn broker() -> (MockCluster<'static, DefaultProducerContext>, KafkaConnection) {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    let connection =
        KafkaConnection { bootstrap_servers: cluster.bootstrap_servers(), ..Default::default() };
    (cluster, connection)
}

fn message<'a>(key: &'a str, value: &'a str) -> Message<'a> {
    Message {
        topic: "t",
        key: Some(key.as_bytes()),
        value: Some(value.as_bytes()),
        ..Default::default()
    }
}

fn producer(connection: &KafkaConnection, memory: usize) -> Producer {
    Producer::new(connection, &Secrets::default(), memory, AfterRefusal::WriteAll)
}

fn failure(delivery: &Delivery) -> Option<&penstock_net::Failure> {
    if let Delivery::Failed(failure) = delivery { Some(failure) } else { None }
}

fn read_all(connection: &KafkaConnection) -> RawBatch {
    let settings = ConsumerSettings {
        connection,
        secrets: &Secrets::default(),
        runtime: tokio::runtime::Handle::current(),
        group: "g",
        prefetch_bytes: 1 << 20,
        is_bounded: true,
        reports_ends: true,
        is_silent: false,
    };
    let (mut consumer, mut events) = (Consumer::standalone(&settings).unwrap(), Vec::new());
    consumer.assign(&[(("t".into(), 0), None)]).unwrap();
    while !matches!(events.last(), Some(Event::End(_))) {
        consumer.poll(1 << 20, Duration::from_secs(30), &mut events);
    }
    let batches = events
        .iter()
        .filter_map(|it| if let Event::Records(_, batch) = it { Some(batch) } else { None });
    batches.flat_map(|batch| batch.iter_from(0)).collect()
}

#[test]
fn sasl_turns_tls_on_unless_it_is_turned_off() {
    let aws = json!({"aws": {"region": "eu-west-1"}});
    for (block, protocol) in [
        (json!({}), "plaintext"),
        (json!({"tls": {}}), "ssl"),
        (json!({"auth": aws}), "sasl_ssl"),
        (json!({"auth": aws, "tls": {"enabled": false}}), "sasl_plaintext"),
    ] {
        let config = client_config(&connection(block), &Secrets::default()).unwrap();
        assert_eq!(config.get("security.protocol"), Some(protocol));
    }
}

#[test]
fn a_refused_property_is_named_without_its_value() {
    let config = client_config(
        &connection(json!({"properties": {"linger.ms": "hunter2"}})),
        &Secrets::default(),
    );
    let failure = classify(&config.unwrap().create_native_config().err().unwrap());
    assert!(
        failure.message.contains("linger.ms") && !failure.to_string().contains("hunter2"),
        "{failure}"
    );
}

#[test]
fn only_a_write_can_blame_a_record() {
    assert_eq!(
        classify(&KafkaError::MessageProduction(Code::MessageSizeTooLarge)).class,
        Class::BadRecord
    );
    assert_eq!(
        classify(&KafkaError::MessageConsumption(Code::MessageSizeTooLarge)).class,
        Class::Outage
    );
    assert_eq!(
        classify(&KafkaError::MessageProduction(Code::NotEnoughReplicas)).class,
        Class::Outage
    );
    assert_eq!(
        classify(&KafkaError::MessageProduction(Code::TopicAuthorizationFailed)).class,
        Class::Misconfiguration
    );
}

#[test]
fn a_hang_up_suggests_only_what_the_connection_lacks() {
    for (broker, when, setting) in [
        ("b:1/bootstrap", "7ms in state APIVERSION_QUERY", Some("kafka.tls")),
        ("sasl_plaintext://b:1/2", "7ms in state APIVERSION_QUERY", Some("kafka.tls")),
        ("ssl://b:1/2", "7ms in state APIVERSION_QUERY", None),
        ("ssl://b:1/2", "7ms in state UP, 3 identical error(s) suppressed", Some("kafka.auth")),
        ("sasl_ssl://b:1/2", "7ms in state UP", None),
        ("b:1/2", "600000ms in state UP", None),
    ] {
        let words = format!("{broker}: Disconnected: connection reset by peer (after {when})");
        let fix = super::classify::diagnose(&words, "seed:9092").map(|failure| failure.fix);
        assert_eq!(fix.as_deref().and_then(|fix| fix.rsplit(' ').next()), setting, "{words}");
    }
}

#[tokio::test]
async fn the_trouble_is_the_cause_and_not_its_echo() {
    let runtime = tokio::runtime::Handle::current();
    let context = Context::new(&connection(json!({})), &Secrets::default(), runtime).unwrap();
    let words = "ssl://b1:9093/1: Connect to ipv4#10.0.0.1:9093 failed: Connection refused (after 0ms in state CONNECT)";
    context.error(KafkaError::Global(Code::BrokerTransportFailure), words);
    context.error(KafkaError::Global(Code::AllBrokersDown), "1/1 brokers are down");
    assert_eq!(
        context.failure().unwrap().message,
        "cannot reach Kafka at b1:9093: connection refused"
    );
    context.clear();
    context.error(KafkaError::Global(Code::PartitionEOF), "reached the end");
    assert_eq!(context.failure(), None);
}

#[tokio::test]
async fn a_batch_larger_than_the_allowance_is_written_whole_and_read_back_alike() {
    let (_cluster, connection) = broker();
    let headers = vec![("twice", Some(&b"\xff"[..])), ("twice", None), ("", Some(&[][..]))];
    let tombstone =
        Message { value: None, timestamp: Some(7), headers: headers.clone(), ..message("k", "") };
    let results = producer(&connection, 1).send(&[message("", ""), tombstone]).await;
    assert_eq!(results, [Delivery::Written, Delivery::Written]);
    let read = read_all(&connection);
    assert_eq!(read.len(), 2);
    let (empty, tombstone) = (read.get(0), read.get(1));
    assert_eq!((empty.key, empty.value), (Some(&[][..]), Some(&[][..])));
    assert_eq!((tombstone.value, tombstone.timestamp), (None, Some(7)));
    assert!(tombstone.headers.eq(headers));
}

#[tokio::test]
async fn a_message_is_blamed_only_when_it_is_refused_alone() {
    let (cluster, connection) = broker();
    cluster.request_errors(RDKafkaApiKey::Produce, &[RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; 3]);
    let messages = [message("a", "1"), message("b", "2"), message("a", "3")];
    let results = producer(&connection, 1 << 20).send(&messages).await;
    let reasons: Vec<_> = results.iter().map(|it| failure(it).map(|it| it.reason)).collect();
    assert_eq!(reasons, [Some("RecordTooLarge"), None, None]);
    assert!(read_all(&connection).iter_from(0).map(|it| it.value.unwrap()).eq([b"2", b"3"]));
}

#[tokio::test]
async fn a_fatal_error_blames_no_record_and_the_next_send_has_a_new_client() {
    let (cluster, connection) = broker();
    cluster
        .request_errors(RDKafkaApiKey::Produce, &[RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED]);
    let (producer, messages) = (producer(&connection, 1 << 20), [message("a", "1")]);
    assert_eq!(failure(&producer.send(&messages).await[0]).unwrap().class, Class::Misconfiguration);
    assert_eq!(producer.send(&messages).await, [Delivery::Written]);
}
