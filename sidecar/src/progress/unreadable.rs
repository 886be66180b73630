//! A place in a partition that the consumer cannot fetch, such as a record batch with a wrong checksum.

use std::time::{Duration, Instant};

use penstock_net::Failure;

use super::retry::RetryState;

/// A fetch that has not failed again by then has found nothing wrong, and perhaps nothing to read.
const MENDED_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Unreadable {
    /// The offset that librdkafka named: for a bad record batch, its first.
    reported: i64,
    /// The first unread offset from there on.
    pub place: i64,
    pub retry: RetryState,
    pub retry_at: Instant,
    resumed_at: Option<Instant>,
    /// Set while a `skip` is being carried out.
    pub search: Option<BatchEndSearch>,
}

/// librdkafka does not say where a bad record batch ends. But a fetch from any offset inside it fails in the same way,
/// so the end is found by fetching: in doubling steps, and then by halves.
#[derive(Clone, Copy)]
pub(super) struct BatchEndSearch {
    inside: i64,
    outside: i64,
    step: i64,
}

impl Unreadable {
    pub fn after(
        earlier: Option<Self>,
        reported: i64,
        place: i64,
        failure: Failure,
        now: Instant,
        random: &mut fastrand::Rng,
    ) -> Self {
        let retry = RetryState::after(earlier.map(|earlier| earlier.retry), failure, now);
        Self {
            reported,
            place,
            retry_at: retry.next_at(now, random),
            retry,
            resumed_at: None,
            search: None,
        }
    }

    pub fn resumed(&mut self, now: Instant) {
        self.resumed_at = Some(now);
    }

    pub fn is_over(&self, now: Instant) -> bool {
        self.search.is_none() && self.resumed_at.is_some_and(|at| now - at >= MENDED_AFTER)
    }

    pub fn begin_search(&mut self, log_end: i64) {
        self.search = Some(BatchEndSearch {
            inside: self.place,
            outside: log_end.max(self.place + 1),
            step: 1,
        });
    }

    pub fn continue_search(&mut self, failed_at: Option<i64>) {
        self.search.iter_mut().for_each(|search| search.answer(failed_at == Some(self.reported)));
    }
}

impl BatchEndSearch {
    pub fn is_done(&self) -> bool {
        self.outside == self.inside + 1
    }

    /// The offset to fetch from. Once the search is done, it is the first one after the bad batch.
    pub fn next_offset(&self) -> i64 {
        self.inside + self.step.min((self.outside - self.inside) / 2).max(1)
    }

    fn answer(&mut self, is_inside: bool) {
        match is_inside {
            true => (self.inside, self.step) = (self.next_offset(), self.step.saturating_mul(2)),
            false => self.outside = self.next_offset(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_the_exact_end_of_a_batch_in_few_fetches() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let length = random.i64(1..20_000) >> random.u8(..15) | 1;
            let (first, after) = (random.i64(0..1000), random.i64(0..1 << 40) >> random.u8(..45));
            let mut search =
                BatchEndSearch { inside: first, outside: first + length + after, step: 1 };
            let mut fetches = 0;
            while !search.is_done() {
                assert!(
                    search.next_offset() < first + length + after,
                    "a fetch at the log's end gets no answer"
                );
                search.answer(search.next_offset() < first + length);
                fetches += 1;
            }
            assert_eq!(search.next_offset(), first + length);
            assert!(fetches <= 2 * length.ilog2() + 2, "{fetches} fetches for {length} records");
        }
    }
}
