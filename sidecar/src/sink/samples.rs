//! Records for the sinks' unit tests. What they borrow is leaked.

use penstock_kafka::RawRecord;
use penstock_rules::Placement;

use crate::record::{Assignment, Record};

pub fn assignment(topic: &str, partition: i32, replay: Option<&str>) -> &'static Assignment {
    Box::leak(Box::new(Assignment {
        topic: topic.into(),
        partition,
        replay: replay.map(Into::into),
        ..Assignment::default()
    }))
}

fn bytes(text: &str) -> &'static [u8] {
    text.as_bytes().to_vec().leak()
}

/// Offset 42 of partition 3 of `orders`, without a key.
pub fn record(json: &str) -> Record<'static> {
    Record {
        datum: None,
        assignment: assignment("orders", 3, None),
        raw: RawRecord { offset: 42, timestamp: Some(1_700_000_000_123), ..Default::default() },
        redriven_from: None,
        json: Some(bytes(json)),
        shape: None,
        key_json: None,
        placements: &[],
    }
}

pub fn keyed(key_json: &str, json: Option<&str>) -> Record<'static> {
    Record { key_json: Some(bytes(key_json)), json: json.map(bytes), ..record("") }
}

/// With the results of the first sink's placement expressions.
pub fn placed(json: &str, target: &[&str], headers: &[Option<&str>]) -> Record<'static> {
    let target = target.iter().map(|&part| part.into()).collect();
    let headers = headers.iter().map(|value| value.map(Into::into)).collect();
    Record {
        placements: vec![Placement { target, headers, ..Placement::default() }].leak(),
        ..record(json)
    }
}
