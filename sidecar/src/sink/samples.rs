//! Records for the sinks' unit tests.

use std::sync::Arc;

use crate::{
    assignment::{Assignment, AssignmentId},
    events::inbox,
    record::{RawRecord, Record},
};

pub fn assignment(topic: &str, partition: i32, replay: Option<&str>) -> Arc<Assignment> {
    Arc::new(Assignment {
        id: AssignmentId(1),
        topic: topic.into(),
        partition,
        replay: replay.map(Into::into),
        checkpoints: Default::default(),
        event_sender: inbox().0,
    })
}

/// Offset 42 of partition 3 of `orders`, without a key.
pub fn record(json: &str) -> Record {
    Record {
        assignment: assignment("orders", 3, None),
        raw: RawRecord { offset: 42, timestamp: Some(1_700_000_000_123), ..Default::default() },
        redriven_from: None,
        json: Some(json.into()),
        shape: None,
        key_json: None,
        placements: Vec::new(),
    }
}

pub fn keyed(key_json: &str, json: Option<&str>) -> Record {
    Record { key_json: Some(key_json.into()), json: json.map(Into::into), ..record("") }
}

/// With the results of the first sink's placement expressions.
pub fn placed(json: &str, target: &[&str], headers: &[Option<&str>]) -> Record {
    let target = target.iter().map(|&part| part.into()).collect();
    let headers = headers.iter().map(|value| value.map(Into::into)).collect();
    Record {
        placements: vec![penstock_rules::Placement { target, key: None, headers }],
        ..record(json)
    }
}
