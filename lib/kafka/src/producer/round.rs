//! Keeps what is queued for a partition within one record batch, which the broker takes or refuses as a whole.

use std::time::{Duration, Instant};

/// A round costs a request for each partition however little it holds. So after one that this many callers shared, the
/// next is not sent until `LINGER` has passed or it holds `WORTH_SENDING` bytes. A lone caller never waits.
const MANY_CALLERS: usize = 4;
const LINGER: Duration = Duration::from_millis(3);
const WORTH_SENDING: usize = 64 << 10;

/// The messages that are queued in librdkafka and not yet flushed.
pub(super) struct Round {
    /// The bytes that one record batch holds.
    capacity: usize,
    /// By partition number. Topics share these counts, which only makes rounds smaller.
    offered: Vec<usize>,
    /// The bytes of messages without a key, which librdkafka may put into any partition.
    unplaced: usize,
    callers: usize,
    lingers_until: Option<Instant>,
}

/// What a caller that has added its messages must do to have them sent.
#[derive(Debug, PartialEq)]
pub(super) enum Flush {
    Now,
    At(Instant),
    /// An earlier caller has seen to it.
    Arranged,
}

impl Round {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, offered: Vec::new(), unplaced: 0, callers: 0, lingers_until: None }
    }

    /// Once a partition has turned a message away, it turns away all later ones too.
    pub fn admits(&mut self, partition: Option<i32>, bytes: usize) -> bool {
        let Some(partition) = partition.map(|number| number as usize) else {
            self.unplaced += bytes;
            return true;
        };
        self.offered.resize(self.offered.len().max(partition + 1), 0);
        let is_first = self.offered[partition] == 0;
        self.offered[partition] += bytes;
        is_first || self.offered[partition] + self.unplaced <= self.capacity
    }

    /// After a caller has offered its messages.
    pub fn join(&mut self, now: Instant) -> Flush {
        self.callers += 1;
        let bytes = self.offered.iter().sum::<usize>() + self.unplaced;
        // A round that has turned a message away holds more than its capacity.
        let may_linger = bytes < WORTH_SENDING.min(self.capacity);
        match self.lingers_until.filter(|&until| may_linger && now < until) {
            None => Flush::Now,
            Some(until) if self.callers == 1 => Flush::At(until),
            Some(_) => Flush::Arranged,
        }
    }

    /// Begins the next round, and returns whether this one had any message.
    pub fn end(&mut self, now: Instant) -> bool {
        let had_messages = !self.offered.is_empty() || self.unplaced > 0;
        if had_messages {
            self.lingers_until = (self.callers >= MANY_CALLERS).then(|| now + LINGER);
        }
        self.offered.clear();
        (self.unplaced, self.callers) = (0, 0);
        had_messages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_round_soon_after_a_shared_one_lingers() {
        let (mut round, start) = (Round::new(1 << 20), Instant::now());
        let mut flushes = |now, sizes: &[usize]| {
            let flushes = Vec::from_iter(sizes.iter().map(|&bytes| {
                assert!(round.admits(Some(0), bytes));
                round.join(now)
            }));
            assert!(round.end(now));
            flushes
        };
        let (at, later) = (Flush::At(start + LINGER), start + LINGER);
        assert!(flushes(start, &[1; 4]).iter().all(|it| *it == Flush::Now));
        assert_eq!(
            flushes(start, &[1, 1, WORTH_SENDING, 1]),
            [at, Flush::Arranged, Flush::Now, Flush::Now]
        );
        assert_eq!(flushes(later, &[1]), [Flush::Now]);
        assert_eq!(flushes(later, &[1]), [Flush::Now]);
    }
}
