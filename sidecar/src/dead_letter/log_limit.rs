//! Bounds how many dead letters are logged. Each reason has a limit of its own, so that a flood hides no other cause.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

const PERIOD: Duration = Duration::from_secs(60);
const LINES_PER_PERIOD: u64 = 5;

/// By reason, when its period began and the letters since.
#[derive(Default)]
pub(super) struct LogLimit(HashMap<&'static str, (Instant, u64)>);

impl LogLimit {
    /// If this letter is to be logged, what its line should add about those that are not.
    pub fn admit(&mut self, reason: &'static str, now: Instant) -> Option<String> {
        let (began, letters) = self.0.entry(reason).or_insert((now, 0));
        let mut left_out = 0;
        if now - *began >= PERIOD {
            left_out = letters.saturating_sub(LINES_PER_PERIOD);
            (*began, *letters) = (now, 0);
        }
        *letters += 1;
        match *letters {
            _ if left_out > 0 => Some(format!(" ({left_out} earlier ones were not logged)")),
            ..LINES_PER_PERIOD => Some(String::new()),
            LINES_PER_PERIOD => Some(" (no more with this reason are logged this minute)".into()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_short_and_counted_and_hides_no_other_reason() {
        let (mut limit, start) = (LogLimit::default(), Instant::now());
        assert_eq!((0..100).filter_map(|_| limit.admit("Undecodable", start)).count(), 5);
        assert_eq!(limit.admit("RuleFailed", start).as_deref(), Some(""));
        assert!(limit.admit("Undecodable", start + PERIOD).unwrap().contains("95 earlier"));
        assert_eq!(limit.admit("Undecodable", start + PERIOD).as_deref(), Some(""));
    }
}
