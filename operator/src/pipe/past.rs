//! What status remembers of a Pipe's past for its sidecars, which keep nothing but their group's offsets.

use std::collections::BTreeMap;

use penstock_crds::{
    History,
    report::{Past, Report},
};

use super::validate::Plan;
use crate::resources::StoredPipe;

/// One topic that still exists is enough to show that the group's offsets have expired.
const MAX_TOPICS: usize = 20;

pub fn of(pipe: &StoredPipe) -> Past {
    let inherited = inherited(pipe).into_iter().map(String::from).collect();
    Past { history: pipe.status.history.clone(), inherited }
}

/// The pending requests that the Pipe had when the operator first saw it.
pub fn inherited(pipe: &StoredPipe) -> Vec<&str> {
    if pipe.is_new() {
        return pipe.request_ids();
    }
    let inherited = pipe.status.requests.iter().filter(|request| request.inherited);
    inherited.map(|request| request.id.as_str()).collect()
}

/// Adds what the sidecars report to what status has, and leaves out what the Pipe no longer reads.
pub fn history(pipe: &StoredPipe, plan: &Plan, reports: &[&Report]) -> Option<History> {
    let reported: Vec<_> = (reports.iter().filter_map(|report| report.history.as_ref()))
        .filter(|it| it.group == plan.group && it.servers == plan.kafka.bootstrap_servers)
        .collect();
    let Some(&first) = reported.first() else { return pipe.status.history.clone() };
    let known = || {
        let all = reported.iter().copied().chain(&pipe.status.history);
        all.filter(|it| it.group == first.group && it.cluster == first.cluster)
    };
    let mut started = plan.spec.source.topics.clone();
    started.retain(|entry| known().any(|it| it.started.contains(entry)));
    let (mut topics, subscription) = (BTreeMap::new(), pipe.topics.of(&plan.spec));
    for (topic, id) in known().flat_map(|it| &it.topics).filter(|it| subscription.includes(it.0)) {
        if topics.len() < MAX_TOPICS {
            topics.entry(topic.clone()).or_insert_with(|| id.clone());
        }
    }
    Some(History { started, topics, ..first.clone() })
}
