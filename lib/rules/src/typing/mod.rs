//! Runs an expression on a type in place of a record, and notes what it reads and what it needs of each read.
//!
//! A [`Type`] is a list of [`Case`]s, one for each kind of value that may turn up. Each case remembers the field that it
//! came from, so a read is followed through loops, lists and copies. Whether an operator or a function takes a case is
//! found by calling it on samples, so there is no second description of them to keep in step with the runtime.

mod access;
mod cases;
mod equality;
mod members;
mod narrow;
mod notes;
mod old_value;
mod samples;
mod unfold;
mod walk;

pub(crate) use cases::{
    Case, Class, Guide, List, Member, Nesting, Object, Origin, Others, Presence, Ty, Type,
};
pub(crate) use notes::{Branches, Found, Lookup, Need, Notes, Site};
pub use notes::{Deed, Rule};
pub(crate) use old_value::{copies_field, needs_field};
pub use unfold::Encoding;
pub(crate) use unfold::branches;
pub(crate) use walk::{Env, Walk, id_of};
