//! CEL filters, map steps and quality rules, and the field paths that each reads.
//!
//! A [`Spec`] compiles once into [`Rules`]. An [`Evaluator`] applies them to one record at a time, straight on its JSON
//! bytes: expressions borrow the values that they read, and map steps splice the rest through untouched.
//! [`Rules::analyse`] applies them to a schema instead, and finds what they read and need.

mod analysis;
mod choice;
mod copies;
mod evaluator;
mod expr;
mod for_clients;
mod logged;
mod map;
mod outcome;
mod path;
mod placement;
mod quality;
mod record;
mod rules;
mod spec;
mod suggest;
#[cfg(test)]
mod testing;
mod typing;
mod unchanged;

pub use analysis::{Analysis, Break, Defect, Flaw, Harm, Receiver, Root, Source, Target};
pub use evaluator::Evaluator;
pub use expr::{BatchBody, HmacKeys, Judgement, Meaning, ReplyRule, SeenReply};
pub use outcome::{
    BadRecord, Delivery, DropCause, Mapped, Outcome, QualityResults, Stage, Verdict,
};
pub use path::{FieldPath, Found, Segment};
use penstock_json as json;
pub use placement::{Placement, SinkValue};
pub use record::{Input, SchemaFacts};
pub use rules::Rules;
pub use spec::*;
pub use suggest::{closest, did_you_mean};
pub use typing::{Deed, Encoding, Rule};
