use std::{
    future::{pending, ready},
    time::{Duration, UNIX_EPOCH},
};

use tokio::sync::Notify;

use super::*;

fn cache() -> (Cache<u32, u32>, Arc<Notify>) {
    let woken = Arc::new(Notify::new());
    let waker = woken.clone();
    (
        Cache::new(
            Patience::ForEachRecord,
            Handle::current(),
            Arc::new(move || waker.notify_one()),
        ),
        woken,
    )
}

fn unknown() -> Failure {
    Failure::bad_record("UnknownSchema", "no such schema")
}

fn never() -> std::future::Ready<Fetched<u32>> {
    panic!("nothing should be fetched")
}

/// Puts an answer in as a finished fetch would.
fn answer(cache: &mut Cache<u32, u32>, key: u32, fetched: Fetched<u32>) {
    cache.sender.send((key, fetched)).unwrap();
    cache.collect_and_hit(&key);
}

#[tokio::test]
async fn a_key_is_fetched_once_and_the_owner_is_woken() {
    let (mut cache, woken) = cache();
    assert_eq!(cache.get(&1, None, || ready(Ok((10, 1)))), Lookup::Pending);
    assert_eq!(cache.get(&1, None, never), Lookup::Pending);
    woken.notified().await;
    assert_eq!(cache.get(&1, None, never), Lookup::Ready(10));
}

#[tokio::test]
async fn junk_is_bounded_and_pushes_no_schema_out() {
    let (mut cache, _) = cache();
    answer(&mut cache, 0, Ok((10, 1)));
    (1..3 * MAX_MISSES as u32).for_each(|key| answer(&mut cache, key, Err(unknown())));
    assert!(cache.misses.len() <= MAX_MISSES);
    assert_eq!(cache.get(&0, None, never), Lookup::Ready(10));
}

#[tokio::test]
async fn schemas_are_bounded_and_the_one_in_use_stays() {
    let (mut cache, _) = cache();
    for key in 0..200 {
        answer(&mut cache, key, Ok((key, MAX_SCHEMA_BYTES / 50)));
        assert_eq!(cache.get(&0, None, never), Lookup::Ready(0));
        assert!(cache.ready.len() <= 50);
    }
}

#[tokio::test]
async fn prefetching_is_bounded_and_leaves_room_for_a_record_that_is_due() {
    let (mut cache, _) = cache();
    for key in 0..100 {
        if cache.has_room_to_prefetch() {
            cache.get(&key, None, pending);
        }
    }
    cache.get(&100, None, pending);
    assert_eq!(cache.fetching.len(), MAX_PREFETCHES + 1);
}

#[test]
fn an_unknown_id_is_bad_only_by_an_answer_from_when_the_record_was_five_seconds_old() {
    let (now, at) = (Instant::now(), |seconds| UNIX_EPOCH + Duration::from_secs(seconds));
    let miss = Miss::new(unknown(), at(100), None, now);
    let advice = |miss: &Miss, written: Option<i64>, later| {
        let (failure, ask) = miss.advise(
            Patience::ForEachRecord,
            written.map(|it| it * 1000),
            now + Duration::from_secs(later),
            at(105 + later),
        );
        (failure.is_some(), ask)
    };
    assert_eq!(advice(&miss, Some(95), 0), (true, false));
    assert_eq!(advice(&miss, Some(96), 0), (false, false));
    assert_eq!(
        advice(&miss, Some(96), 4),
        (false, true),
        "the answer is from when the record was young"
    );
    assert_eq!(advice(&miss, Some(0), 6), (true, true));
    assert_eq!(advice(&miss, Some(0), 11), (false, true), "the answer has lapsed");

    let timeless = [None, Some(-5), Some(i64::MAX / 1000)];
    assert_eq!(timeless.map(|written| advice(&miss, written, 0).0), [false; 3]);
    let again = Miss::new(unknown(), at(105), Some(miss), now);
    assert_eq!(timeless.map(|written| advice(&again, written, 0).0), [true; 3]);

    let bad_when_fresh = |patience| again.advise(patience, Some(105_000), now, at(105)).0.is_some();
    assert!(bad_when_fresh(Patience::OncePerId) && !bad_when_fresh(Patience::ForEachRecord));
}

#[test]
fn an_outage_is_reported_throughout_and_retried_after_the_time_it_names() {
    let outage = Failure {
        retry_after: Some(Duration::from_secs(30)),
        ..Failure::outage("RegistryThrottled", "busy")
    };
    let (now, time) = (Instant::now(), SystemTime::now());
    let miss = Miss::new(outage.clone(), time, None, now);
    for (seconds, retries) in [(29, false), (30, true)] {
        assert_eq!(
            miss.advise(Patience::ForEachRecord, Some(0), now + Duration::from_secs(seconds), time),
            (Some(outage.clone()), retries)
        );
    }
}

#[tokio::test]
async fn fetches_wait_once_a_burst_of_misses_is_spent() {
    let (start, pace) = (Instant::now(), Pace::default());
    for _ in 0..530 {
        pace.run(ready(Err::<(), _>(unknown()))).await.unwrap_err();
    }
    assert!(start.elapsed() >= Duration::from_millis(250));
}
