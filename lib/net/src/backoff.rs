//! How long to wait before another attempt.

use std::time::Duration;

use crate::{Class, Failure};

/// Doubles with each of `failures`, from the first. Half of it is random, so that replicas do not return together.
pub fn backoff(failure: &Failure, failures: u32, random: &mut fastrand::Rng) -> Duration {
    let (first, longest) = match failure.class {
        Class::Outage => (Duration::from_millis(50), Duration::from_secs(10)),
        Class::Misconfiguration | Class::BadRecord => {
            (Duration::from_secs(1), Duration::from_secs(15))
        }
    };
    let wait = first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(longest);
    wait.mul_f64(0.5 + random.f64() / 2.0).max(failure.retry_after.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_a_cap_and_obey_retry_after() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut outage = Failure::outage("Down", "down");
        assert!((25..=50).contains(&backoff(&outage, 1, &mut random).as_millis()));
        assert!((200..=400).contains(&backoff(&outage, 4, &mut random).as_millis()));
        assert!((5..=10).contains(&backoff(&outage, u32::MAX, &mut random).as_secs()));
        outage.retry_after = Some(Duration::from_secs(90));
        assert_eq!(backoff(&outage, 1, &mut random), Duration::from_secs(90));
    }
}
