//! A sink's `maxInFlight`, `maxRequestsPerSecond` and `Retry-After`. A Pipe's source and its redrive run in an engine
//! each, and both are held to the one limit.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Waker,
    time::{Duration, Instant},
};

/// How far a rate limit may make up for timers that fire late.
const RATE_SLACK: Duration = Duration::from_millis(2);
/// An engine asks again on each of its ticks, so one that has not asked for this long has nothing to send any more.
const TURN_EXPIRES_AFTER: Duration = Duration::from_secs(1);

/// What the engines of one Pipe share, for one sink.
#[derive(Clone, Default)]
pub struct SharedThrottle(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    in_flight: usize,
    not_before: Option<Instant>,
    /// Engines that were refused, with when each last asked. They take turns, so that neither starves.
    waiting: VecDeque<(Arc<Waker>, Instant)>,
}

/// One engine's use of a `SharedThrottle`.
pub struct Throttle {
    shared: SharedThrottle,
    engine: Arc<Waker>,
    max_in_flight: usize,
    interval: Option<Duration>,
}

/// One request in flight, until it is dropped.
pub struct Permit(SharedThrottle);

impl SharedThrottle {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn wake_next(&self) {
        self.waiting.front().into_iter().for_each(|(engine, _)| engine.wake_by_ref());
    }
}

impl Throttle {
    pub fn new(
        shared: SharedThrottle,
        engine: Waker,
        max_in_flight: usize,
        per_second: Option<f64>,
    ) -> Self {
        let interval = per_second.map(|rate| Duration::from_secs(1).div_f64(rate));
        Self { shared, engine: Arc::new(engine), max_in_flight, interval }
    }

    /// The least time between two requests.
    pub fn interval(&self) -> Option<Duration> {
        self.interval
    }

    /// Asked only with a request ready. After a refusal, the engine is woken for its turn, or waits for `not_before`.
    pub fn acquire(&self, now: Instant) -> Option<Permit> {
        let mut state = self.shared.lock();
        let is_own = |(engine, _): &(Arc<Waker>, Instant)| Arc::ptr_eq(engine, &self.engine);
        state.waiting.retain(|entry| is_own(entry) || now < entry.1 + TURN_EXPIRES_AFTER);
        let is_open =
            state.in_flight < self.max_in_flight && state.not_before.is_none_or(|at| at <= now);
        if !(is_open && state.waiting.front().is_none_or(is_own)) {
            match state.waiting.iter_mut().find(|entry| is_own(entry)) {
                Some((_, asked_at)) => *asked_at = now,
                None => state.waiting.push_back((self.engine.clone(), now)),
            }
            return None;
        }
        state.waiting.pop_front();
        state.wake_next();
        state.in_flight += 1;
        if let Some(interval) = self.interval {
            let earliest = now.checked_sub(RATE_SLACK).unwrap_or(now);
            state.not_before = Some(state.not_before.map_or(now, |at| at.max(earliest)) + interval);
        }
        Some(Permit(self.shared.clone()))
    }

    pub fn not_before(&self) -> Option<Instant> {
        self.shared.lock().not_before
    }

    pub fn hold_off_until(&self, until: Instant) {
        let mut state = self.shared.lock();
        state.not_before = state.not_before.max(Some(until));
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.in_flight -= 1;
        state.wake_next();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(max_in_flight: usize, per_second: Option<u32>) -> [Throttle; 2] {
        let shared = SharedThrottle::default();
        [(); 2].map(|()| {
            Throttle::new(
                shared.clone(),
                Waker::noop().clone(),
                max_in_flight,
                per_second.map(f64::from),
            )
        })
    }

    #[test]
    fn two_engines_share_one_rate_evenly() {
        let (engines, start) = (pair(100, Some(50)), Instant::now());
        let mut sent = [0; 2];
        for millisecond in 0..10_000 {
            for (engine, sent) in engines.iter().zip(&mut sent) {
                while engine.acquire(start + Duration::from_millis(millisecond)).is_some() {
                    *sent += 1;
                }
            }
        }
        // The first engine has two turns before the second has asked for one.
        assert_eq!(sent, [251, 249]);
    }

    #[test]
    fn the_engine_that_waited_gets_the_place_unless_it_has_stopped_asking() {
        let ([source, redrive], now) = (pair(1, None), Instant::now());
        let permit = source.acquire(now).unwrap();
        assert!(redrive.acquire(now).is_none());
        drop(permit);
        assert!(source.acquire(now).is_none());
        assert!(source.acquire(now + TURN_EXPIRES_AFTER).is_some());
    }
}
