//! Records that a sink always fails on, and sinks that are really down.

use std::time::Duration;

use super::{
    MINUTE,
    scenario::{Entry, Scenario},
    world::{BUDGET, World},
};

/// Each record has a key of its own, and is so small that all failing ones fit the budget.
fn log(records: u32, fails: impl Fn(u32) -> bool) -> Vec<Entry> {
    (0..records)
        .map(|n| Entry { key: Some(n), bytes: 10, fails_at: fails(n).into(), ..Entry::good() })
        .collect()
}

fn batched(log: Vec<Vec<Entry>>) -> Scenario {
    let mut scenario = Scenario::calm(log);
    let limits = &mut scenario.sinks[0].limits;
    (limits.max_records, limits.max_in_flight) = (100, 8);
    scenario
}

#[test]
fn failing_records_stop_no_other_however_many_batches_hold_one() {
    for every in [3, 10, 100] {
        let mut world =
            World::new(batched(vec![log(900, |n| n % every == 2), log(100, |_| false)]));
        world.run_for(5 * MINUTE);
        assert_eq!(world.sinks.judge.taken(0) as u32, 1000 - 900 / every, "one in {every}");
        let [stall] = &world.progress().stalls()[..] else { panic!("one stall is expected") };
        assert_eq!(
            (stall.record.as_ref().unwrap().offset, world.settled(0), world.settled(1)),
            (2, 2, 100)
        );
    }
}

#[test]
fn a_partition_whose_every_record_fails_does_not_stop_another() {
    let mut world = World::new(batched(vec![log(5000, |_| true), log(50, |_| false)]));
    world.run_for(10 * MINUTE);
    assert_eq!((world.settled(0), world.settled(1)), (0, 50));
}

#[test]
fn only_the_failing_records_are_given_up_in_any_ordering() {
    for (order_whole_partitions, first) in [(false, 50), (true, 50), (true, 0)] {
        let mut scenario =
            Scenario { order_whole_partitions, ..batched(vec![log(500, |n| n % 100 == first)]) };
        scenario.sinks[0].dead_letter_after = Some(Duration::from_secs(2));
        let mut world = World::new(scenario);
        world.run_for(MINUTE);
        assert_eq!(
            (world.sinks.judge.letters(), world.sinks.judge.taken(0), world.settled(0)),
            (5, 495, 500)
        );
    }
}

#[test]
fn a_sink_that_fails_on_everything_gets_no_more_requests_than_one_that_is_unreachable() {
    for records in [1, 100, 5000] {
        let requests = |is_unreachable| {
            let mut world = World::new(batched(vec![log(records, |_| true); 3]));
            world.sinks.is_down = is_unreachable;
            world.run_for(30 * MINUTE);
            world.sinks.requests
        };
        // The two differ by the backoff's jitter.
        assert!(
            requests(false) * 100 <= requests(true) * 105,
            "{} and {}",
            requests(false),
            requests(true)
        );
    }
}

#[test]
fn a_failing_key_lets_other_keys_pass_until_the_window_is_full() {
    let mut log = log(2000, |n| n == 0);
    log[..200].iter_mut().for_each(|entry| entry.key = Some(0));
    let mut world = World::new(Scenario::calm(vec![log]));
    world.run_for(MINUTE);
    assert_eq!((world.sinks.judge.taken(0), world.settled(0)), (1800, 0));
}

#[test]
fn a_failing_record_does_not_keep_the_rest_of_its_batch_in_memory() {
    let mut log = log(2000, |n| n % 20 == 0);
    log.iter_mut().for_each(|entry| entry.bytes = 300);
    let mut world = World::new(Scenario::calm(vec![log]));
    world.run_for(5 * MINUTE);
    // Whole, the batches that hold those hundred records would be twice the budget.
    assert_eq!(world.sinks.judge.taken(0), 1900);
    assert!(world.progress().buffered_bytes() < BUDGET / 2);
}
