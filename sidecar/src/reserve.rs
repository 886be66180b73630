//! The memory that a pool's Pipes borrow for fetches that do not fit in their shares.
//!
//! A broker always returns a whole record batch, which may be megabytes once it is decompressed. A Pipe that cannot
//! borrow the room for it keeps what fits in its share, drops the rest, and fetches that again later.
//! How large a fetch is shows only once it is in memory, so only a few Pipes at a time may *probe*: fetch from a
//! backlog with no loan.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

/// While others are refused, a loan is called in after this long, so that slow sinks cannot keep the reserve.
const TERM: Duration = Duration::from_secs(5);
/// A Pipe that is refused for this long probes, so that it goes on at the pace of its own share.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A loan outlasts the gap between two fetches, and the longer one after a pause.
const UNUSED_FOR: Duration = Duration::from_millis(250);
const FETCHED_WITHIN: Duration = Duration::from_secs(2);
const MOST_PROBES: usize = 4;
/// Longer than the time between two attempts of a Pipe that waits.
const CONTESTED_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Reserve(Arc<Shared>);

#[derive(Default)]
struct Shared {
    account: Mutex<Account>,
    probe_ended: Condvar,
}

#[derive(Default)]
struct Account {
    size: usize,
    lent: usize,
    refused_at: Option<Instant>,
    /// When each probe began. One whose broker does not answer counts only so long.
    probes: Vec<Weak<Instant>>,
}

/// Leave for one fetch of unknown size. Drop it once that has come.
pub struct Probe {
    began: Option<Arc<Instant>>,
    reserve: Reserve,
}

impl Reserve {
    pub fn resize(&self, bytes: usize) {
        self.account().size = bytes;
    }

    pub fn borrower(&self) -> Borrower {
        Borrower { reserve: self.clone(), state: State::Free, probe: None }
    }

    /// Blocks until it is this caller's turn.
    pub fn wait_to_probe(&self) -> Probe {
        let mut account = self.account();
        loop {
            if let Some(probe) = self.probe(&mut account, Instant::now()) {
                return probe;
            }
            let woken = self.0.probe_ended.wait_timeout(account, FETCHED_WITHIN / 2);
            account = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn probe(&self, account: &mut Account, now: Instant) -> Option<Probe> {
        account.probes.retain(|it| it.upgrade().is_some_and(|began| now < *began + FETCHED_WITHIN));
        (account.probes.len() < MOST_PROBES).then(|| {
            let began = Arc::new(now);
            account.probes.push(Arc::downgrade(&began));
            Probe { began: Some(began), reserve: self.clone() }
        })
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.0.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.began.take();
        self.reserve.0.probe_ended.notify_one();
    }
}

/// One consumer's side of the reserve. What it has borrowed goes back when it is dropped.
pub struct Borrower {
    reserve: Reserve,
    state: State,
    probe: Option<Probe>,
}

#[derive(Clone, Copy)]
enum State {
    Free,
    Holds { bytes: usize, since: Instant, needed_until: Instant },
    Waits { bytes: usize, since: Instant },
}

impl Borrower {
    pub fn begin_probe(&mut self, probe: Probe) {
        self.probe = Some(probe);
    }

    /// Whether the consumer may go on fetching. `excess` is how far its queue is over its share, and `has_fetched`
    /// whether it has had records since the last call.
    pub fn may_fetch(&mut self, excess: usize, has_fetched: bool, now: Instant) -> bool {
        self.probe.take_if(|_| has_fetched);
        if let (State::Free, 0) = (self.state, excess) {
            return true;
        }
        let mut account = self.reserve.account();
        account.lent -= self.state.held();
        let is_contested = account.refused_at.is_some_and(|at| now < at + CONTESTED_FOR);
        let holds = |bytes, since, needed_for| State::Holds {
            bytes,
            since,
            needed_until: now + needed_for,
        };
        let waits = |bytes| State::Waits { bytes, since: now };
        self.state = match self.state {
            State::Free if account.lends(excess, now) => holds(excess, now, UNUSED_FOR),
            State::Free => waits(excess),
            State::Holds { needed_until, .. } if excess == 0 && now >= needed_until => State::Free,
            State::Holds { bytes, since, .. } if is_contested && now >= since + TERM => {
                waits(bytes)
            }
            State::Holds { bytes, .. } if excess > bytes && !account.lends(excess, now) => {
                waits(excess)
            }
            State::Holds { bytes, since, .. } if excess > 0 || has_fetched => {
                holds(bytes.max(excess), since, UNUSED_FOR)
            }
            // Time to drop what it had fetched, and for those that were waiting already to take their turn.
            State::Waits { since, .. } if now < since + CONTESTED_FOR / 2 => self.state,
            State::Waits { bytes, .. } if account.lends(bytes, now) => {
                holds(bytes, now, FETCHED_WITHIN)
            }
            State::Waits { since, .. } if now >= since + LONGEST_WAIT => {
                self.probe = self.reserve.probe(&mut account, now);
                if self.probe.is_some() { State::Free } else { self.state }
            }
            unchanged => unchanged,
        };
        account.lent += self.state.held();
        !matches!(self.state, State::Waits { .. })
    }
}

impl Account {
    /// The only borrower gets any amount, as a Pipe does that runs alone.
    fn lends(&mut self, bytes: usize, now: Instant) -> bool {
        let lends = self.lent == 0 || self.lent + bytes <= self.size;
        if !lends {
            self.refused_at = Some(now);
        }
        lends
    }
}

impl State {
    fn held(self) -> usize {
        if let Self::Holds { bytes, .. } = self { bytes } else { 0 }
    }
}

impl Drop for Borrower {
    fn drop(&mut self) {
        self.reserve.account().lent -= self.state.held();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reserve(bytes: usize) -> Reserve {
        let reserve = Reserve::default();
        reserve.resize(bytes);
        reserve
    }

    #[test]
    fn a_pipe_that_runs_alone_is_never_refused() {
        let (mut borrower, start) = (reserve(10).borrower(), Instant::now());
        for second in 0..60 {
            assert!(borrower.may_fetch(
                1000 * second,
                true,
                start + Duration::from_secs(second as u64)
            ));
        }
    }

    #[test]
    fn loans_stay_within_the_reserve_and_every_borrower_gets_its_turns() {
        let (reserve, mut random) = (reserve(100), fastrand::Rng::with_seed(1));
        let mut borrowers: Vec<_> = (0..20).map(|_| (reserve.borrower(), 0)).collect();
        let start = Instant::now();
        for step in 0..20_000 {
            let now = start + Duration::from_millis(10 * step);
            let (borrower, turns) = &mut borrowers[random.usize(..20)];
            borrower.may_fetch(random.usize(10..30), true, now);
            *turns += usize::from(borrower.state.held() > 0);
            let held: usize = borrowers.iter().map(|(it, _)| it.state.held()).sum();
            assert!(held <= 100 && held == reserve.account().lent);
        }
        assert!(borrowers.iter().all(|&(_, turns)| turns > 20));
        drop(borrowers);
        assert_eq!(reserve.account().lent, 0);
    }

    #[test]
    fn a_pipe_within_its_share_never_waits_and_one_that_is_refused_waits_only_so_long() {
        let (reserve, now) = (reserve(100), Instant::now());
        let [mut large, mut small, mut refused] = [(); 3].map(|()| reserve.borrower());
        assert!(large.may_fetch(100, true, now) && small.may_fetch(0, true, now));
        assert!(!refused.may_fetch(1, true, now));
        assert!(!refused.may_fetch(0, false, now + LONGEST_WAIT / 2));
        assert!(refused.may_fetch(0, false, now + LONGEST_WAIT));
    }

    #[test]
    fn a_probe_makes_way_when_it_ends_or_has_taken_too_long() {
        let (reserve, now) = (reserve(100), Instant::now());
        let probe = |at| reserve.probe(&mut reserve.account(), at);
        let mut probes: Vec<_> = std::iter::from_fn(|| probe(now)).collect();
        assert_eq!(probes.len(), MOST_PROBES);
        probes.pop();
        let next = probe(now);
        assert!(next.is_some() && probe(now).is_none() && probe(now + FETCHED_WITHIN).is_some());
    }
}
