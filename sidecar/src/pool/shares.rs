//! How a pool's memory budget is divided among its Pipes, and which Pipes fit.
//!
//! Open files have a fixed part. Half of the rest is in equal shares, and the other half is the reserve.

use penstock_crds::{
    ByteSize, PipeSpec,
    member::{LEAST_SHARE, MAX_POOL_PIPES},
};
use penstock_net::Failure;

#[derive(Clone, Copy)]
pub struct Shares {
    budget: usize,
    pipes: usize,
    /// The Pipes that have no budget of their own, and what their open files take.
    sharing: usize,
    open_files: usize,
}

/// Outside a cluster, a Pipe may bring a budget of its own.
pub fn takes_a_share(spec: &PipeSpec) -> bool {
    spec.memory_budget.is_none()
}

impl Shares {
    pub fn of(budget: usize) -> Self {
        Self { budget, pipes: 0, sharing: 0, open_files: 0 }
    }

    pub fn with(mut self, spec: &PipeSpec) -> Self {
        self.pipes += 1;
        if takes_a_share(spec) {
            self.sharing += 1;
            self.open_files += spec.least_share() - LEAST_SHARE;
        }
        self
    }

    /// Why the last Pipe that was added is one too many, if it is.
    pub fn overflow(self) -> Option<Failure> {
        let full = |message, fix| Some(Failure::misconfiguration("PoolFull", message, fix));
        let least = self.open_files + self.sharing * LEAST_SHARE;
        if self.pipes > MAX_POOL_PIPES {
            let message = format!("it is not started: a pool holds {MAX_POOL_PIPES} Pipes at most");
            full(message, "move it to another pool")
        } else if least > self.budget {
            let message = format!(
                "it is not started: with it the pool would need a memory budget of {}, and has {}",
                ByteSize(least),
                ByteSize(self.budget)
            );
            full(
                message,
                "raise the pool's memoryBudget (--memory-budget), or move it to another pool",
            )
        } else {
            None
        }
    }

    pub fn reserve(self) -> usize {
        self.budget.saturating_sub(self.open_files) / 2
    }

    /// For each Pipe's records.
    pub fn each(self) -> usize {
        (self.reserve() / self.sharing.max(1)).max(LEAST_SHARE / 2)
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::member::DEFAULT_POOL_BUDGET;

    use super::*;

    /// How many Pipes fit. On the way, it requires that no more is handed out than there is.
    fn capacity(budget: usize) -> usize {
        let mut shares = Shares::of(budget);
        while shares.overflow().is_none() {
            assert!(shares.sharing * shares.each() + shares.reserve() <= budget);
            shares = shares.with(&PipeSpec::default());
        }
        shares.pipes - 1
    }

    #[test]
    fn a_pool_holds_as_many_pipes_as_have_their_least_share_up_to_its_limit() {
        assert_eq!([1 << 20, DEFAULT_POOL_BUDGET, 1 << 30].map(capacity), [4, 512, MAX_POOL_PIPES]);
    }
}
