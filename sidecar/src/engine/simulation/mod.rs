//! Drives the engine from a seed, against models of a consumer, its group and the sinks, with faults in each.
//!
//! `PENSTOCK_SEEDS=100000` runs more seeds. A failure names its seed.

mod consumer;
mod faults;
mod isolation;
mod judge;
mod scenario;
mod sinks;
mod world;

use std::time::Duration;

use penstock_net::Class;
use scenario::{Entry, Scenario};
use world::{BUDGET, World};

use crate::record::Outcome;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PENSTOCK_SEEDS")
        .map_or(120, |seeds| seeds.parse().expect("a number of seeds"))
}

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn nothing_is_lost_reordered_or_committed_early_whatever_fails() {
    let mut faults = std::collections::BTreeSet::new();
    for seed in seeds() {
        let mut world =
            World::new(Scenario { kills: true, duplicates: true, ..Scenario::random(seed) });
        world.run_to_the_end();
        faults.extend(world.faults.fired);
    }
    let all = [
        "drain",
        "kill",
        "late reply",
        "letter refused",
        "lost reply",
        "outage",
        "partial",
        "pause",
        "split",
    ];
    assert_eq!(Vec::from_iter(faults), all);
}

#[test]
fn nor_is_it_with_the_rarer_faults() {
    let mut faults = std::collections::BTreeSet::new();
    for seed in seeds() {
        let mut world = World::new(Scenario::hostile(seed));
        world.run_to_the_end();
        faults.extend(world.faults.fired);
    }
    let rare = [
        "accepted behind a failure",
        "failing record",
        "held",
        "lost lease",
        "misconfiguration",
        "partial commit",
        "retry-after",
        "rewind",
        "truncation",
    ];
    assert_eq!(Vec::from_iter(rare.into_iter().filter(|fault| faults.contains(fault))), rare);
}

#[test]
fn a_partition_goes_on_while_another_is_drained() {
    let hot_key = vec![Entry { key: Some(0), ..Entry::good() }; 5000];
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 100], hot_key]));
    world.sinks.fails_at = Some(50);
    world.run_for(Duration::from_millis(500));
    world.sinks.fails_only_in = Some(0);
    let before = world.settled(1);
    // Partition 0 has records accepted behind its failing one, so its drain lasts until the deadline.
    assert!(world.drain(0) > Duration::from_secs(20));
    assert!(world.settled(1) > before + 500, "{before} and then {}", world.settled(1));
}

#[test]
fn a_partition_whose_commit_alone_failed_is_reported_and_committed_again() {
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 10]; 2]));
    world.refuses_commits_of = Some(1);
    world.run_for(MINUTE);
    assert_eq!((world.committed(0), world.committed(1)), (10, 0));
    assert_eq!(world.reasons(), ["KafkaUnavailable"]);
    world.refuses_commits_of = None;
    world.run_for(MINUTE);
    assert_eq!((world.committed(1), world.reasons().len()), (10, 0));
}

#[test]
fn an_unreadable_batch_holds_its_partition_and_a_skip_passes_over_exactly_that_batch() {
    let mut log = vec![vec![Entry::good(); 500]; 2];
    let mut world = World::new(Scenario { damaged: 100..237, ..Scenario::calm(log.clone()) });
    world.run_for(MINUTE);
    assert_eq!((world.committed(0), world.committed(1)), (100, 500));
    assert_eq!(world.reasons(), ["BatchUnreadable"]);

    log[0][100..237].fill(Entry { absent: true, ..Entry::good() });
    let mut world =
        World::new(Scenario { damaged: 100..237, skips: vec![100], ..Scenario::calm(log) });
    world.run_for(MINUTE);
    assert_eq!(
        (world.committed(0), world.metrics.missed_offsets.get(), world.reasons().len()),
        (500, 137, 0)
    );
}

#[test]
fn a_task_that_dies_ends_the_engine() {
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 10]]));
    let failure = penstock_net::Failure::outage("TaskPanicked", "it panicked");
    world.schedule(
        Duration::from_secs(1),
        world::Due::Event(super::Event::TaskDied(failure.clone())),
    );
    world.run_for(MINUTE);
    assert_eq!(world.ending, Some(super::Ending::Fatal(failure)));
}

#[test]
fn drains_repeat_nothing() {
    for seed in seeds() {
        let mut world = World::new(Scenario::random(seed));
        world.run_to_the_end();
        assert_eq!(world.sinks.judge.repeats, 0, "seed {seed}");
        let dead_letters = world.metrics.count(Outcome::DeadLetter);
        assert_eq!(dead_letters, world.sinks.judge.letters() as u64, "seed {seed}");
    }
}

#[test]
fn a_sink_that_settles_minutes_later_holds_the_commit_and_no_memory() {
    let mut scenario = Scenario::calm(vec![vec![Entry::good(); 5000]]);
    let sink = &mut scenario.sinks[0];
    (sink.is_two_phase, sink.limits.max_records) = (true, 100);
    let mut world = World::new(scenario);
    world.run_for(MINUTE);
    assert_eq!(
        (world.sinks.judge.taken(0), world.settled(0), world.progress().buffered_bytes()),
        (5000, 0, 0)
    );
    world.run_for(5 * MINUTE);
    assert_eq!(world.settled(0), 5000);
}

#[test]
fn a_drain_behind_a_hot_key_is_short_even_with_a_slow_sink() {
    let log =
        (0..5000).map(|n| Entry { key: Some(if n % 2 == 0 { 0 } else { n }), ..Entry::good() });
    let mut scenario = Scenario::calm(vec![log.collect()]);
    scenario.latency = Duration::from_secs(1);
    let mut world = World::new(scenario);
    world.run_for(MINUTE);
    let took = world.drain(0);
    assert!(took > Duration::ZERO && took < Duration::from_secs(10), "{took:?}");
    assert_eq!(world.sinks.judge.taken(0) as i64, world.settled(0));
}

#[test]
fn a_drain_is_short_with_a_few_keys_and_one_request_at_a_time() {
    for seconds in [3, 10, 30, 60] {
        let log = (0..5000).map(|n| Entry { key: Some(n % 30), ..Entry::good() });
        let mut scenario = Scenario::calm(vec![log.collect()]);
        scenario.latency = Duration::from_millis(100);
        scenario.sinks[0].limits.max_in_flight = 1;
        let mut world = World::new(scenario);
        world.run_for(Duration::from_secs(seconds));
        let took = world.drain(0);
        assert!(took < Duration::from_secs(15), "{took:?} after {seconds} s");
        assert_eq!(world.sinks.judge.taken(0) as i64, world.settled(0));
    }
}

#[test]
fn a_partition_waits_at_a_bad_record_while_the_others_go_on() {
    for bad in
        [Entry { undecodable: true, ..Entry::good() }, Entry { refused_by: 1, ..Entry::good() }]
    {
        let waiting =
            [vec![Entry::good(), bad], vec![Entry { key: Some(7), ..Entry::good() }; 5000]]
                .concat();
        let mut world = World::new(Scenario {
            dead_letters: None,
            ..Scenario::calm(vec![waiting, vec![Entry::good(); 5000]])
        });
        world.run_for(MINUTE);
        assert_eq!((world.settled(0), world.settled(1)), (1, 5000));
        let [stall] = &world.progress().stalls()[..] else { panic!("one stall is expected") };
        assert_eq!(
            (stall.failure.class, stall.record.as_ref().unwrap().offset),
            (Class::BadRecord, 1)
        );
        assert!(stall.failure.fix.contains("skip: {topic: t, partition: 0, offset: 1}"));
    }
}

#[test]
fn a_blanket_refusal_holds_at_max_consecutive_and_goes_on_once_mended() {
    let mut world = World::new(Scenario {
        dead_letters: Some(Some(10)),
        ..Scenario::calm(vec![vec![Entry::good(); 500]])
    });
    world.sinks.refuses_all = true;
    world.run_for(MINUTE);
    assert_eq!(world.sinks.judge.letters(), 10);
    assert_eq!(world.progress().stalls()[0].failure.reason, "TooManyBadRecords");
    world.sinks.refuses_all = false;
    world.run_for(MINUTE);
    assert_eq!(
        (world.sinks.judge.letters(), world.sinks.judge.taken(0), world.settled(0)),
        (10, 490, 500)
    );
}

#[test]
fn a_dead_sink_makes_no_dead_letter_stops_no_polling_and_delays_no_drain() {
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 5000]; 4]));
    world.sinks.is_down = true;
    world.run_for(10 * MINUTE);
    assert_eq!((world.sinks.judge.letters(), world.settled(0)), (0, 0));
    assert!(world.progress().room() > 0);
    assert!(world.drain(0) < Duration::from_secs(1));
}

#[test]
fn partitions_that_are_fetched_to_their_end_stay_within_the_budget() {
    let log = vec![vec![Entry::good(); 50]; 20];
    let mut world = World::new(Scenario { end: Some(40), ..Scenario::calm(log) });
    world.sinks.is_down = true;
    world.run_for(MINUTE);
    assert!(world.progress().buffered_bytes() < BUDGET / 2);
    world.sinks.is_down = false;
    world.run_for(MINUTE);
    assert!((0..20).all(|partition| world.settled(partition) == 40));
}

#[test]
fn queues_stay_within_the_budget_behind_failing_records_and_are_freed_afterwards() {
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 1000]; 16]));
    let queues = |world: &mut World| {
        world.run_for(MINUTE);
        world.progress().partitions().map(|it| it.index_bytes()).sum::<usize>()
    };
    world.sinks.fails_at = Some(0);
    let held = queues(&mut world);
    assert!(held < 2 * BUDGET, "{held}");
    world.sinks.fails_at = None;
    assert_eq!((queues(&mut world), world.settled(15)), (0, 1000));
}

#[test]
fn dead_letter_after_gives_up_on_an_outage() {
    let mut scenario = Scenario::calm(vec![vec![Entry::good(); 3]]);
    scenario.sinks[0].dead_letter_after = Some(MINUTE);
    let mut world = World::new(scenario);
    world.sinks.is_down = true;
    world.run_for(MINUTE);
    assert_eq!(world.sinks.judge.letters(), 0);
    world.run_for(MINUTE);
    assert_eq!((world.sinks.judge.letters(), world.settled(0)), (3, 3));
}

#[test]
fn the_rate_limit_spaces_requests() {
    let mut scenario = Scenario::calm(vec![vec![Entry::good(); 1000]]);
    scenario.sinks[0].max_requests_per_second = Some(10);
    let mut world = World::new(scenario);
    world.run_for(MINUTE);
    assert!((598..=601).contains(&world.sinks.judge.taken(0)), "{}", world.sinks.judge.taken(0));
}
