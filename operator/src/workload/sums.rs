//! Joins what a resource's replicas each report.

use std::collections::BTreeMap;

use penstock_crds::{
    QualityStatus, Skip, StuckStatus,
    report::{QualityCount, Stuck},
};

use crate::status::{clipped, reason, time};

const MAX_STUCK: usize = 10;

pub fn stuck<'a>(causes: impl Iterator<Item = &'a Stuck>) -> Vec<StuckStatus> {
    let mut all = Vec::from_iter(causes);
    all.sort_by_key(|stuck| stuck.since);
    let mut distinct: Vec<StuckStatus> = Vec::new();
    for stuck in all.into_iter().map(stuck_status) {
        // Every replica meets a sink's outage; the first to meet it speaks for them.
        let repeats = |other: &StuckStatus| {
            (&other.reason, &other.sink, &other.record)
                == (&stuck.reason, &stuck.sink, &stuck.record)
        };
        if distinct.len() < MAX_STUCK && !distinct.iter().any(repeats) {
            distinct.push(stuck);
        }
    }
    distinct
}

fn stuck_status(stuck: &Stuck) -> StuckStatus {
    StuckStatus {
        class: clipped(&stuck.class),
        reason: reason(&stuck.reason).to_owned(),
        message: clipped(&stuck.message),
        fix: clipped(&stuck.fix),
        since: time(stuck.since),
        sink: stuck.sink.as_deref().map(clipped),
        record: stuck.record.as_ref().map(|at| Skip {
            topic: clipped(&at.topic),
            partition: at.partition,
            offset: at.offset,
        }),
    }
}

pub fn quality<'a>(
    counts: impl Iterator<Item = (&'a String, &'a QualityCount)>,
) -> Vec<QualityStatus> {
    let mut sums = BTreeMap::<&String, QualityCount>::new();
    for (rule, count) in counts {
        let sum = sums.entry(rule).or_default();
        (sum.passed, sum.failed) =
            (sum.passed.saturating_add(count.passed), sum.failed.saturating_add(count.failed));
    }
    let status = |(name, QualityCount { passed, failed }): (&String, QualityCount)| {
        // Rounded down, so that 100% means no failure at all.
        let basis_points =
            (u128::from(passed) * 10_000).checked_div(u128::from(passed) + u128::from(failed));
        let pass_rate = basis_points.map(|points| format!("{}%", points as f64 / 100.0));
        QualityStatus { name: name.clone(), passed, failed, pass_rate }
    };
    sums.into_iter().map(status).collect()
}
