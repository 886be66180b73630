//! Versions from the time of sending, so that a request that lands late loses to its successor.

use std::{
    sync::{Mutex, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

#[derive(Default)]
pub struct Versions {
    last: Mutex<u64>,
}

impl Versions {
    /// Microseconds since the epoch, which a reader's double still holds exactly. It rises even if the clock does not.
    pub fn next(&self, owned_at: SystemTime) -> u64 {
        let time = owned_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        *last = time.max(*last + 1);
        *last
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn versions_follow_the_clock_and_rise_when_it_stands_or_goes_back() {
        let versions = Versions::default();
        let given =
            [100, 100, 50, 200].map(|time| versions.next(UNIX_EPOCH + Duration::from_micros(time)));
        assert_eq!(given, [100, 101, 102, 200]);
    }
}
