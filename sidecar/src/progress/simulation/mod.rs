//! Drives `Progress` from a seed, against a log and sinks that fail in every way that real ones do.
//!
//! `PENSTOCK_SEEDS=100000` runs more seeds. A failure names its seed.

mod judge;
mod scenario;
mod world;

use std::time::Duration;

use penstock_net::Class;
use scenario::{Entry, Scenario};
use world::{BUDGET, World};

use crate::metrics::Outcome;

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
        faults.extend(world.faults_fired);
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
fn drains_repeat_nothing() {
    for seed in seeds() {
        let mut world = World::new(Scenario::random(seed));
        world.run_to_the_end();
        assert_eq!(world.judge.repeats, 0, "seed {seed}");
        let dead_letters = world.metrics.count(Outcome::DeadLetter);
        assert_eq!(dead_letters, world.judge.letters() as u64, "seed {seed}");
    }
}

#[test]
fn a_sink_that_settles_minutes_later_holds_the_commit_and_no_memory() {
    let mut scenario = Scenario::calm(vec![vec![Entry::good(); 5000]]);
    let limits = &mut scenario.sinks[0].settings.limits;
    (limits.durable_later, limits.max_records) = (true, 100);
    let mut world = World::new(scenario);
    world.run_for(MINUTE);
    assert_eq!(
        (world.judge.taken(0), world.settled(0), world.progress.buffered_bytes()),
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
    assert_eq!(world.judge.taken(0) as i64, world.settled(0));
}

#[test]
fn a_drain_is_short_with_a_few_keys_and_one_request_at_a_time() {
    for seconds in [3, 10, 30, 60] {
        let log = (0..5000).map(|n| Entry { key: Some(n % 30), ..Entry::good() });
        let mut scenario = Scenario::calm(vec![log.collect()]);
        scenario.latency = Duration::from_millis(100);
        scenario.sinks[0].settings.limits.max_in_flight = 1;
        let mut world = World::new(scenario);
        world.run_for(Duration::from_secs(seconds));
        let took = world.drain(0);
        assert!(took < Duration::from_secs(15), "{took:?} after {seconds} s");
        assert_eq!(world.judge.taken(0) as i64, world.settled(0));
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
        let [trouble] = &world.progress.troubles()[..] else { panic!("one trouble is expected") };
        assert_eq!(
            (trouble.failure.class, trouble.record.as_ref().unwrap().offset),
            (Class::BadRecord, 1)
        );
        assert!(trouble.failure.fix.contains("skip: {topic: t, partition: 0, offset: 1}"));
    }
}

#[test]
fn a_blanket_refusal_holds_at_max_consecutive_and_goes_on_once_mended() {
    let mut world = World::new(Scenario {
        dead_letters: Some(Some(10)),
        ..Scenario::calm(vec![vec![Entry::good(); 500]])
    });
    world.refuses_all = true;
    world.run_for(MINUTE);
    assert_eq!(world.judge.letters(), 10);
    assert_eq!(world.progress.troubles()[0].failure.reason, "TooManyBadRecords");
    world.refuses_all = false;
    world.run_for(MINUTE);
    assert_eq!((world.judge.letters(), world.judge.taken(0), world.settled(0)), (10, 490, 500));
}

#[test]
fn a_dead_sink_makes_no_dead_letter_stops_no_polling_and_delays_no_drain() {
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 5000]; 4]));
    world.is_down = true;
    world.run_for(10 * MINUTE);
    assert_eq!((world.judge.letters(), world.settled(0)), (0, 0));
    assert!(world.progress.room() > 0);
    assert!(world.drain(0) < Duration::from_secs(1));
}

#[test]
fn partitions_that_are_fetched_to_their_end_stay_within_the_budget() {
    let log = vec![vec![Entry::good(); 50]; 20];
    let mut world = World::new(Scenario { end: Some(40), ..Scenario::calm(log) });
    world.is_down = true;
    world.run_for(MINUTE);
    assert!(world.progress.buffered_bytes() < BUDGET / 2);
    world.is_down = false;
    world.run_for(MINUTE);
    assert!((0..20).all(|partition| world.settled(partition) == 40));
}

#[test]
fn queues_stay_within_the_budget_behind_failing_records_and_are_freed_afterwards() {
    let mut world = World::new(Scenario::calm(vec![vec![Entry::good(); 1000]; 16]));
    let queues = |world: &mut World| {
        world.run_for(MINUTE);
        world.progress.trim();
        let partitions = world.progress.partitions();
        partitions.map(|it| it.window.allocated_bytes() + it.intake.spare_bytes()).sum::<usize>()
    };
    world.fails_at = Some(0);
    let held = queues(&mut world);
    assert!(held < 2 * BUDGET, "{held}");
    world.fails_at = None;
    assert_eq!((queues(&mut world), world.settled(15)), (0, 1000));
}

#[test]
fn dead_letter_after_gives_up_on_an_outage() {
    let mut scenario = Scenario::calm(vec![vec![Entry::good(); 3]]);
    scenario.sinks[0].settings.dead_letter_after = Some(MINUTE);
    let mut world = World::new(scenario);
    world.is_down = true;
    world.run_for(MINUTE);
    assert_eq!(world.judge.letters(), 0);
    world.run_for(MINUTE);
    assert_eq!((world.judge.letters(), world.settled(0)), (3, 3));
}

#[test]
fn the_rate_limit_spaces_requests() {
    let mut scenario = Scenario::calm(vec![vec![Entry::good(); 1000]]);
    scenario.sinks[0].settings.max_requests_per_second = Some(10);
    let mut world = World::new(scenario);
    world.run_for(MINUTE);
    assert!((598..=601).contains(&world.judge.taken(0)), "{}", world.judge.taken(0));
}
