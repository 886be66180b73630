//! Decides which of a caller's messages go into the next round, and finds those that the broker refuses.

use penstock_net::{Class, Failure};

use super::{AfterRefusal, Delivery, Message};

/// A message's place among the caller's, and the broker's answer for its batch.
pub(super) type Report = (usize, Result<(), Failure>);

pub(super) struct Backlog<'a> {
    messages: &'a [Message<'a>],
    after_refusal: AfterRefusal,
    deliveries: Vec<Delivery>,
    /// The places of the messages that are still to be written, in order.
    waiting: Vec<usize>,
    /// After a refusal, how many messages the next round may have. It halves with a refusal and doubles with a success.
    search: Option<usize>,
}

impl<'a> Backlog<'a> {
    pub fn new(messages: &'a [Message<'a>], after_refusal: AfterRefusal) -> Self {
        Self {
            messages,
            after_refusal,
            deliveries: vec![Delivery::Unsent; messages.len()],
            waiting: Vec::with_capacity(messages.len()),
            search: None,
        }
    }

    /// Fails the messages whose topic could not be looked up, and returns each message's partition.
    pub fn place(&mut self, partitions: Vec<Result<Option<i32>, Failure>>) -> Vec<Option<i32>> {
        let place = |(index, partition): (usize, Result<_, _>)| match partition {
            Ok(partition) => {
                self.waiting.push(index);
                partition
            }
            Err(failure) => {
                self.deliveries[index] = Delivery::Failed(failure);
                None
            }
        };
        partitions.into_iter().enumerate().map(place).collect()
    }

    /// What to offer the next round. It is empty once there is no more to do.
    pub fn next(&self) -> &[usize] {
        &self.waiting[..self.search.unwrap_or(usize::MAX).min(self.waiting.len())]
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Takes a report for each message that the round admitted.
    pub fn take_reports(&mut self, reports: Vec<Report>) {
        let was_alone = self.is_searching() && reports.len() == 1;
        let (mut suspects, mut blamed, mut gives_up) = (0usize, None, false);
        for (index, report) in reports {
            match report {
                Ok(()) => self.deliveries[index] = Delivery::Written,
                Err(failure) if failure.class == Class::BadRecord && !was_alone => suspects += 1,
                Err(failure) => {
                    gives_up |= failure.class != Class::BadRecord;
                    blamed = Some(&self.messages[index]);
                    self.deliveries[index] = Delivery::Failed(failure);
                }
            }
        }
        let is_held = |message: &Message<'_>| match (blamed, self.after_refusal) {
            (None, _) | (_, AfterRefusal::WriteAll) => false,
            (Some(blamed), AfterRefusal::HoldKey) => {
                blamed.order_key().is_some()
                    && (blamed.topic, blamed.order_key()) == (message.topic, message.order_key())
            }
            (_, AfterRefusal::HoldAll) => true,
        };
        self.waiting.retain(|&index| {
            !gives_up
                && self.deliveries[index] == Delivery::Unsent
                && !is_held(&self.messages[index])
        });
        self.search = match (suspects, blamed) {
            (0, None) => self.search.map(|size| size.saturating_mul(2)),
            // Bad records often come in a run.
            (0, Some(_)) => Some(1),
            _ => Some(suspects.div_ceil(2)),
        };
    }

    pub fn into_deliveries(self) -> Vec<Delivery> {
        self.deliveries
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::{super::round::Round, *};

    const BAD: &[u8] = b"bad";
    const KEYS: [&[u8]; 5] = [&[0], &[1], &[2], &[3], &[4]];

    /// Against a broker that refuses a batch with a bad message or over `largest` messages. Returns its log too.
    fn write(
        messages: &[Message<'_>],
        after_refusal: AfterRefusal,
        (capacity, largest): (usize, usize),
    ) -> (Vec<Delivery>, Vec<usize>) {
        let mut backlog = Backlog::new(messages, after_refusal);
        let partitions = messages.iter().map(|it| Ok(it.key.map(|key| i32::from(key[0] % 2))));
        let partitions = backlog.place(partitions.collect());
        let (mut round, mut log) = (Round::new(capacity), Vec::new());
        while !backlog.next().is_empty() {
            let mut batches = BTreeMap::<_, Vec<_>>::new();
            for &index in backlog.next().iter().filter(|&&it| round.admits(partitions[it], 1)) {
                batches.entry(partitions[index]).or_default().push(index);
            }
            assert!(round.end(std::time::Instant::now()));
            let mut reports = Vec::new();
            for batch in batches.into_values() {
                assert!(batch.len() <= capacity);
                let is_bad = |&index: &usize| messages[index].value == Some(BAD);
                let answer = if batch.len() > largest || batch.iter().any(is_bad) {
                    Err(Failure::bad_record("RecordRefused", "refused"))
                } else {
                    log.extend(batch.iter().copied());
                    Ok(())
                };
                reports.extend(batch.into_iter().map(|index| (index, answer.clone())));
            }
            backlog.take_reports(reports);
        }
        (backlog.into_deliveries(), log)
    }

    #[test]
    fn only_bad_messages_are_blamed_and_the_rest_are_written_once_and_in_order() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let message = |_| Message {
                key: random.choice(KEYS),
                value: (random.u8(..10) == 0).then_some(BAD),
                ..Message::default()
            };
            let messages: Vec<_> = (0..40).map(message).collect();
            let limits = (random.usize(1..50), random.usize(1..50));
            let after_refusal = [AfterRefusal::WriteAll, AfterRefusal::HoldKey][seed as usize % 2];
            let (deliveries, log) = write(&messages, after_refusal, limits);
            for key in KEYS.map(Some) {
                let (mut expected, mut is_held) = (Vec::new(), false);
                for index in (0..messages.len()).filter(|&index| messages[index].key == key) {
                    let delivery = &deliveries[index];
                    if is_held {
                        assert_eq!(delivery, &Delivery::Unsent, "seed {seed}");
                    } else if messages[index].value == Some(BAD) {
                        assert!(matches!(delivery, Delivery::Failed(_)), "seed {seed}");
                        is_held = after_refusal == AfterRefusal::HoldKey;
                    } else {
                        assert_eq!(delivery, &Delivery::Written, "seed {seed}");
                        expected.push(index);
                    }
                }
                let written = log.iter().copied().filter(|&index| messages[index].key == key);
                assert_eq!(Vec::from_iter(written), expected, "seed {seed}");
            }
        }
    }
}
