use penstock_crds::Pipe;

use super::*;
use crate::{load_text, secret_refs};

const SOURCE: &str = "source: {topics: [orders]}";
const SINKS: &str = "sinks: [{name: out, http: {url: 'https://partner.example'}}]";
const VALUES: &str = "
image: {tag: latest}
groupPrefix: acme
connections:
  default:
    kafka:
      bootstrapServers: prod:9092
      auth: {plain: {username: &ref {secretKeyRef: {name: kafka, key: login}}, password: *ref}}
    registry: {url: 'https://registry.prod', auth: {bearer: {token: *ref}}}
  alias: {kafka: {bootstrapServers: 'other:1, PROD'}}
  remote: {kafka: {bootstrapServers: remote:9092}}
";

fn pipe(spec: &str) -> Pipe {
    let text = format!(
        "{{apiVersion: penstock.dev/v1alpha1, kind: Pipe, metadata: {{name: orders, namespace: shop}}, spec: {{{spec}}}}}"
    );
    let mut problems = Problems::new();
    let documents = load_text("pipe.yaml", &text, &mut problems);
    problems.into_result(documents).unwrap()[0].parse().unwrap()
}

fn chart() -> Environment {
    Environment {
        connections: Connections::from_text("values.yaml", VALUES).unwrap(),
        ..Default::default()
    }
}

fn laptop() -> Environment {
    Environment {
        addresses: Addresses {
            kafka: Some("laptop:9092".into()),
            registry: Some("http://laptop".into()),
        },
        ..chart()
    }
}

/// The spec has just one problem, and it starts as given.
#[track_caller]
fn assert_refused(spec: &str, expected: &str) {
    let problems =
        validate_pipe(&pipe(spec), &chart()).err().unwrap_or_else(|| panic!("accepted: {spec}"));
    assert!(
        problems.iter().count() == 1 && problems.to_string().starts_with(expected),
        "{spec}\n{problems}"
    );
}

#[test]
fn the_url_variables_of_kafka_connect_are_refused() {
    let sinks = SINKS.replace("example", "example/${topic}");
    assert_refused(
        &format!("{SOURCE}, {sinks}"),
        "spec.sinks[0].http.url: `${key}` and `${topic}`",
    );
}

#[test]
fn a_properties_file_is_not_taken_for_values_without_connections() {
    let problems = Connections::from_text("worker.properties", "bootstrap.servers=a:9092\n");
    assert!(problems.unwrap_err().to_string().contains("must be the chart's values"));
}

#[test]
fn outside_the_operator_production_offsets_are_out_of_reach() {
    let unnamed = pipe(&format!("{SOURCE}, {SINKS}"));
    assert_eq!(validate_pipe(&unnamed, &chart()).unwrap().group, "penstock.local.shop.orders");
    assert_eq!(chart().connections.group(&unnamed), "acme.shop.orders");

    let named = format!("source: {{topics: [orders], group: billing}}, {SINKS}");
    assert_refused(
        &named,
        "spec.source.group: running here would move the offsets of group billing",
    );
    assert_eq!(chart().connections.group(&pipe(&named)), "billing");
    assert_eq!(
        validate_pipe(&pipe(&named), &Environment { group: Some("trial".into()), ..chart() })
            .unwrap()
            .group,
        "trial"
    );
}

#[test]
fn credentials_stay_with_their_address() {
    let plain = pipe(&format!("{SOURCE}, {SINKS}"));
    assert_eq!(secret_refs(&validate_pipe(&plain, &chart()).unwrap().spec).len(), 3);
    assert_eq!(secret_refs(&validate_pipe(&plain, &laptop()).unwrap().spec), []);

    let own = pipe(&format!(
        "source: {{topics: [orders], kafka: {{bootstrapServers: 'mine:9092'}}}}, {SINKS}"
    ));
    let validated = validate_pipe(&own, &chart()).unwrap();
    assert_eq!((&*validated.kafka.bootstrap_servers, validated.kafka.auth), ("mine:9092", None));
    assert!(validated.registry.unwrap().auth.is_some());
}

#[test]
fn an_address_flag_takes_along_the_sinks_that_share_the_source_cluster() {
    for (connection, in_cluster, on_laptop) in [
        ("", "prod:9092", "laptop:9092"),
        ("connection: default", "prod:9092", "laptop:9092"),
        ("connection: alias", "other:1, PROD", "laptop:9092"),
        ("connection: remote", "remote:9092", "remote:9092"),
    ] {
        let pipe = pipe(&format!(
            "{SOURCE}, sinks: [{{name: out, kafka: {{topic: copy, {connection}}}}}]"
        ));
        for (environment, expected) in [(chart(), in_cluster), (laptop(), on_laptop)] {
            let spec = validate_pipe(&pipe, &environment).unwrap().spec;
            assert_eq!(
                spec.sinks[0].kafka.as_ref().unwrap().kafka.as_ref().unwrap().bootstrap_servers,
                expected,
                "{connection}"
            );
        }
    }
}

#[test]
fn a_pipe_may_not_read_what_it_writes() {
    let copy = |settings: &str| {
        format!("source: {{topics: ['^orders.*']}}, sinks: [{{name: out, kafka: {{{settings}}}}}]")
    };
    assert_refused(&copy("topic: orders.json"), "spec.sinks[0].kafka.topic: is among");
    assert_refused(
        &copy("topic: orders.json, connection: alias"),
        "spec.sinks[0].kafka.topic: is among",
    );
    assert_refused(
        &(copy("topic: json") + ", deadLetter: {topic: orders.dead}"),
        "spec.deadLetter.topic: is among",
    );
    assert!(
        validate_pipe(&pipe(&copy("topic: orders.json, connection: remote")), &chart()).is_ok()
    );
    assert!(validate_pipe(&pipe(&copy("topic: json.orders")), &chart()).is_ok());
}

#[test]
fn a_bad_source_is_refused_at_its_field() {
    for (source, expected) in [
        ("topics: []", "topics: name at least"),
        ("topics: ['orders*']", "topics[0]: a topic's name"),
        ("topics: ['^a)(b']", "topics[0]: regex parse error"),
        ("topics: [a, a]", "topics[1]: repeats"),
        ("topics: [a], connection: remtoe", "connection: there is no connection `remtoe`"),
        ("topics: [a], kafka: {bootstrapServers: 'a:b'}", "kafka.bootstrapServers"),
        ("topics: [a], kafka: {bootstrapServers: a, auth: {}}", "kafka.auth: set one of"),
        (
            "topics: [a], kafka: {bootstrapServers: a, properties: {enable.auto.commit: 'true'}}",
            "kafka.properties.enable.auto.commit: cannot",
        ),
        (
            "topics: [a], kafka: {bootstrapServers: a, tls: {ca: {secretKeyRef: {name: a, key: ../b}}}}",
            "kafka.tls.ca.secretKeyRef.key",
        ),
        (
            "topics: [a], registry: {url: 'registry:8081'}",
            "registry.url: must start with http:// or https://",
        ),
        ("topics: [a], value: {format: Avro, fallback: Text}", "value.fallback: has no effect"),
        (
            "topics: [a], connection: remote, value: {readerSchema: {subject: a}}",
            "value.readerSchema: needs a registry",
        ),
    ] {
        assert_refused(
            &format!("source: {{{source}}}, {SINKS}"),
            &format!("spec.source.{expected}"),
        );
    }
}

#[test]
fn a_bad_sink_is_refused_at_its_field() {
    for (sink, expected) in [
        ("when: 'true'", ": set exactly one"),
        ("http: {url: 'http://a'}, kafka: {topic: b}", ": set exactly one"),
        (
            "http: {url: 'https://me:hunter2@a'}",
            ".http.url: must not hold a user name or password; keep",
        ),
        ("http: {url: 'http://a', tls: {}}", ".http.tls: would go unused"),
        ("http: {url: 'http://a', timeout: 0s}", ".http.timeout"),
        ("http: {url: 'http://a', headers: [{name: 'a b', value: c}]}", ".http.headers[0].name"),
        (
            "http: {url: 'http://a', headers: [{name: Content-Length, value: '1'}]}",
            ".http.headers[0].name",
        ),
        (
            r#"http: {url: 'http://a', headers: [{name: a, value: "b\nc"}]}"#,
            ".http.headers[0].value",
        ),
        (
            "http: {url: 'http://a', statusCodes: {success: [409], badRecord: [409]}}",
            ".http.statusCodes.badRecord[0]",
        ),
        ("http: {url: 'http://a'}, deadLetterAfter: 1h", ".deadLetterAfter: needs"),
        ("http: {url: 'http://a'}, batch: {maxRecords: 0}", ".batch.maxRecords"),
        ("sqs: {queueUrl: 'arn:aws:sqs:eu-west-1:1:q'}", ".sqs.queueUrl"),
        ("elasticsearch: {url: 'http://a', index: Orders}", ".elasticsearch.index"),
        ("parquet: {url: 'file://folder/relative'}", ".parquet.url"),
    ] {
        assert_refused(
            &format!("{SOURCE}, sinks: [{{name: out, {sink}}}]"),
            &format!("spec.sinks[0]{expected}"),
        );
    }
}

#[test]
fn a_bad_request_is_refused_at_its_field() {
    for (requests, expected) in [
        ("{id: a}", "[0]: set one of"),
        ("{id: 'a,b', replay: {from: Latest}}", "[0].id"),
        ("{id: a, redrive: {}}", "[0].redrive: needs"),
        ("{id: a, skip: {topic: other, partition: 0, offset: 0}}", "[0].skip.topic"),
        ("{id: a, skip: {topic: orders, partition: 0, offset: -1}}", "[0].skip.offset"),
        ("{id: a, replay: {from: Latest}}, {id: a, replay: {from: Earliest}}", "[1].id: repeats"),
    ] {
        assert_refused(
            &format!("{SOURCE}, {SINKS}, requests: [{requests}]"),
            &format!("spec.requests{expected}"),
        );
    }
}

#[test]
fn a_pipe_lists_no_more_replays_than_a_commit_remembers() {
    let with_replays = |count| {
        let replays: String =
            (0..count).map(|id| format!(", {{id: r{id}, replay: {{from: Earliest}}}}")).collect();
        let skip = "{id: s, skip: {topic: orders, partition: 0, offset: 0}}";
        format!("{SOURCE}, {SINKS}, requests: [{skip}{replays}]")
    };
    assert!(check_pipe(&pipe(&with_replays(64))).is_ok());
    assert_refused(&with_replays(65), "spec.requests: lists more than 64");
}

#[test]
fn a_values_file_is_checked_too() {
    let problems = Connections::from_text(
        "values.yaml",
        "groupprefix: a\nconnections:\n  default: {kafka: {bootstrapServers: ''}, registy: {}}",
    )
    .unwrap_err();
    let fields: Vec<_> = problems.iter().map(|problem| &problem.field).collect();
    assert_eq!(
        fields,
        [
            "groupprefix",
            "connections.default.kafka.bootstrapServers",
            "connections.default.registy"
        ]
    );
}

const OWN_LOGIN: &str =
    "auth: {scramSha512: {username: {value: me}, password: {secretKeyRef: {name: me, key: p}}}}";

#[test]
fn a_block_without_an_address_adds_to_the_connections() {
    let values = "connections: {default: {kafka: {
        bootstrapServers: 'prod:9092',
        tls: {ca: {configMapKeyRef: {name: trust, key: ca}}},
        auth: {oauth: {tokenUrl: 'https://id', clientId: {value: shared}, clientSecret: {secretKeyRef: {name: shared, key: s}}}},
        properties: {client.rack: a, compression.codec: gzip}}}}";
    let connections = Connections::from_text("values.yaml", values).unwrap();
    let own = pipe(&format!(
        "source: {{topics: [orders], kafka: {{{OWN_LOGIN}, properties: {{compression.type: zstd}}}}}},
         sinks: [{{name: out, kafka: {{topic: copy, kafka: {{properties: {{client.rack: b}}}}}}}}]"
    ));
    let validated =
        validate_pipe(&own, &Environment { connections, ..Default::default() }).unwrap();
    let expected = |rack| {
        serde_json::json!({
            "bootstrapServers": "prod:9092",
            "tls": {"ca": {"configMapKeyRef": {"name": "trust", "key": "ca"}}},
            "auth": {"scramSha512": {"username": {"value": "me"}, "password": {"secretKeyRef": {"name": "me", "key": "p"}}}},
            "properties": {"client.rack": rack, "compression.type": "zstd"},
        })
    };
    assert_eq!(serde_json::json!(validated.kafka), expected("a"));
    assert_eq!(
        serde_json::json!(validated.spec.sinks[0].kafka.as_ref().unwrap().kafka),
        expected("b")
    );

    for environment in [laptop(), Environment { connections: Connections::default(), ..laptop() }] {
        let validated = validate_pipe(&own, &environment).unwrap();
        assert_eq!(validated.kafka.bootstrap_servers, "laptop:9092");
        assert_eq!(
            secret_refs(&validated.spec),
            [],
            "the Pipe's login is for the connection's address"
        );
    }
}

#[test]
fn a_block_without_an_address_cannot_divert_the_connections_credentials() {
    let token = "auth: {bearer: {token: {secretKeyRef: {name: me, key: t}}}}";
    for (source, expected) in [
        (
            "kafka: {tls: {ca: {configMapKeyRef: {name: a, key: b}}}}",
            "kafka.tls.ca: needs `bootstrapServers`",
        ),
        ("kafka: {tls: {enabled: false}}", "kafka.tls.enabled: needs `bootstrapServers`"),
        (
            "kafka: {properties: {ssl.cipher.suites: aNULL}}",
            "kafka.properties.ssl.cipher.suites: needs",
        ),
        (
            "kafka: {properties: {client.dns.lookup: x}}",
            "kafka.properties.client.dns.lookup: needs",
        ),
        (
            "kafka: {properties: {metadata.broker.list: x}}",
            "kafka.properties.metadata.broker.list: cannot",
        ),
        (
            "registry: {tls: {ca: {configMapKeyRef: {name: a, key: b}}}}",
            "registry.tls.ca: needs `url`",
        ),
        (
            "registry: {headers: {target-sr-cluster: x}}",
            "registry.headers.target-sr-cluster: needs `auth`",
        ),
        (
            &format!("registry: {{{token}, headers: {{Host: x}}}}"),
            "registry.headers.Host: needs `url`",
        ),
        (&format!("connection: remote, registry: {{{token}}}"), "registry: `url` is required"),
        ("registry: {apicurioIds: Global}", "registry.apicurioIds: needs a URL of Apicurio's"),
    ] {
        assert_refused(
            &format!("source: {{topics: [a], {source}}}, {SINKS}"),
            &format!("spec.source.{expected}"),
        );
    }
    assert_refused(
        &format!(
            "{SOURCE}, sinks: [{{name: out, kafka: {{topic: orders, kafka: {{{OWN_LOGIN}}}}}}}]"
        ),
        "spec.sinks[0].kafka.topic: is among",
    );
    let addressless = Connections::from_text("values.yaml", "connections: {a: {kafka: {}}}");
    assert!(addressless.unwrap_err().to_string().contains("`bootstrapServers` is required"));
}
