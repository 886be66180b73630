//! What the rules may spend on one record, in time and in memory.

use std::cell::Cell;

use super::fault::{Fault, Result, fault};

/// For the lists, maps and strings that an expression has made and still holds.
const MAX_HELD_BYTES: usize = 96 << 20;
/// For the JSON that rules write. It leaves the largest record that can be decoded room to grow.
pub(super) const MAX_OUTPUT_BYTES: usize = 40 << 20;

pub(crate) struct Budget {
    /// For all the expressions together: a unit for each step, and for each 16 bytes read or made.
    units: Cell<usize>,
    held: Cell<usize>,
}

impl Budget {
    pub fn for_record(length: usize) -> Self {
        Self { units: Cell::new(1_000_000 + 2 * length), held: Cell::new(0) }
    }

    /// Once it has failed it always fails, so `||` and `&&` cannot get past it.
    #[inline]
    pub fn spend(&self, units: usize) -> Result<()> {
        self.units.set(self.units.get().saturating_sub(units));
        if self.units.get() == 0 { Err(fault("the record's cost budget is spent")) } else { Ok(()) }
    }

    pub fn spend_bytes(&self, bytes: usize) -> Result<()> {
        self.spend(1 + bytes / 16)
    }

    /// Counts memory until `release_to` an earlier [`Self::held`]. What may be large is counted before it is made.
    #[inline]
    pub(super) fn hold(&self, bytes: usize) -> Result<()> {
        self.held.set(self.held.get().saturating_add(bytes));
        if self.held.get() > MAX_HELD_BYTES { Err(too_much_held()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn held(&self) -> usize {
        self.held.get()
    }

    #[inline]
    pub(super) fn release_to(&self, held: usize) {
        self.held.set(held);
    }

    /// For `work` whose result holds none of the values that it makes.
    #[inline]
    pub(super) fn releasing<T>(&self, work: impl FnOnce() -> T) -> T {
        let held = self.held();
        let result = work();
        self.release_to(held);
        result
    }
}

#[cold]
fn too_much_held() -> Box<Fault> {
    fault(format!("it would build more than {} MiB of values", MAX_HELD_BYTES >> 20))
}

#[inline]
pub(crate) fn check_output(out: &[u8]) -> Result<()> {
    if out.len() > MAX_OUTPUT_BYTES { Err(too_much_output()) } else { Ok(()) }
}

#[cold]
pub(super) fn too_much_output() -> Box<Fault> {
    fault(format!("the result would be larger than {} MiB", MAX_OUTPUT_BYTES >> 20))
}
