//! Stops a validation that has gone past its limits.
//!
//! The library has no way to be told to stop, and what it calls to read a value cannot fail. So the meter unwinds to
//! where the validation began. That is not a panic: no hook runs, and nothing is logged.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Unchecked;

/// A step is one look at a value, or 16 bytes of a string.
const STEPS: usize = 10_000_000;
const STEPS_PER_BYTE: usize = 100;
/// For all the errors that are built to explain one value.
const ERROR_BYTES: usize = 16 << 20;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static ERROR_BYTES_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Runs a validation of `length` bytes of JSON.
pub(super) fn metered<T>(length: usize, run: impl FnOnce() -> T) -> Result<T, Unchecked> {
    STEPS_LEFT.set(STEPS + STEPS_PER_BYTE * length);
    ERROR_BYTES_LEFT.set(ERROR_BYTES);
    catch_unwind(AssertUnwindSafe(run)).map_err(|cause| match cause.downcast() {
        Ok(reason) => *reason,
        Err(panic) => resume_unwind(panic),
    })
}

#[cold]
pub(super) fn stop(reason: Unchecked) -> ! {
    resume_unwind(Box::new(reason))
}

#[inline]
pub(super) fn spend_steps(steps: usize) {
    STEPS_LEFT.set(less(STEPS_LEFT.get(), steps));
}

pub(super) fn spend_on_error(bytes: usize) {
    ERROR_BYTES_LEFT.set(less(ERROR_BYTES_LEFT.get(), bytes));
}

#[inline]
fn less(left: usize, spent: usize) -> usize {
    left.checked_sub(spent).unwrap_or_else(|| stop(Unchecked::TooCostly))
}
