//! Chooses `fetch.max.bytes` from what fetches turn out to hold.
//!
//! That setting counts compressed bytes, and librdkafka decompresses a whole fetch before it hands any of it over.
//! Half a megabyte of zstd can be gigabytes, so fetches start small, and grow only while they prove harmless.

/// A broker always returns one whole record batch, however small the fetch.
const SMALLEST: usize = 1 << 10;
const FIRST: usize = 4 << 10;

pub(super) struct FetchSize {
    bytes: usize,
    largest: usize,
    /// How much memory librdkafka's queue may take up.
    allowance: usize,
    /// The most that the queue has held, and what was taken from it, since the size was last reviewed.
    peak: usize,
    consumed: usize,
}

impl FetchSize {
    pub fn new(largest: usize, allowance: usize) -> Self {
        Self { bytes: FIRST.min(largest), largest, allowance, peak: 0, consumed: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn allowance(&self) -> usize {
        self.allowance
    }

    pub fn limit(&mut self, largest: usize, allowance: usize) {
        (self.bytes, self.largest, self.allowance) = (self.bytes.min(largest), largest, allowance);
    }

    /// After a poll that took `consumed` bytes and left about `queued`. `is_behind` says whether the broker has more
    /// than was fetched, without which a fetch says nothing of a full one. Returns the size if it has changed.
    pub fn observe(
        &mut self,
        consumed: usize,
        queued: usize,
        is_behind: impl FnOnce() -> bool,
    ) -> Option<usize> {
        self.peak = self.peak.max(consumed + queued);
        self.consumed += consumed;
        // At a change, the queue and the fetch under way are still of the old size, and neither is above the peak.
        let is_proven = self.consumed >= 3 * self.peak;
        let bytes = if self.peak > self.allowance && self.consumed >= self.peak {
            self.bytes / self.peak.div_ceil(self.allowance)
        } else if !is_proven {
            return None;
        } else if self.peak <= self.allowance / 2 && is_behind() {
            self.bytes * 2
        } else {
            self.bytes
        };
        let bytes = bytes.max(SMALLEST).min(self.largest);
        (self.peak, self.consumed) = (queued, 0);
        (std::mem::replace(&mut self.bytes, bytes) != bytes).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOWANCE: usize = 16 << 20;
    const LARGEST: usize = 512 << 10;

    /// Fetches a backlog that expands by `ratio`, with one fetch always under way. Returns the largest in memory.
    fn work_off(size: &mut FetchSize, ratio: usize, is_behind: bool) -> usize {
        let (mut under_way, mut largest) = (size.bytes(), 0);
        for _ in 0..200 {
            let mut queued = ratio * std::mem::replace(&mut under_way, size.bytes());
            largest = largest.max(queued);
            while queued > 0 {
                let taken = queued.min(256 << 10);
                queued -= taken;
                size.observe(taken, queued, || is_behind);
            }
        }
        largest
    }

    #[test]
    fn fetches_grow_as_far_as_their_contents_fit() {
        for ratio in [1, 4, 30, 100, 1000, 4000] {
            let mut size = FetchSize::new(LARGEST, ALLOWANCE);
            let largest = work_off(&mut size, ratio, true);
            assert!(largest <= ALLOWANCE, "{largest} bytes at a ratio of {ratio}");
            assert!(size.bytes() == LARGEST || largest > ALLOWANCE / 2, "at a ratio of {ratio}");
        }
    }

    #[test]
    fn fetches_that_were_never_full_earn_no_growth() {
        let mut size = FetchSize::new(LARGEST, ALLOWANCE);
        work_off(&mut size, 1, false);
        assert_eq!(size.bytes(), FIRST);
    }

    #[test]
    fn fetches_shrink_when_the_records_come_to_compress_better() {
        let mut size = FetchSize::new(LARGEST, ALLOWANCE);
        work_off(&mut size, 2, true);
        work_off(&mut size, 1000, true);
        assert!(work_off(&mut size, 1000, true) <= ALLOWANCE);
    }
}
