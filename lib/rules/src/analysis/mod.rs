//! What a Pipe's rules read of a schema, and what they need of each read.
//!
//! The rules are walked twice. The first walk visits every part, and finds what they name. The second gives each part only
//! the records that reach it, and finds the needs that are not met. A change breaks a reader exactly when a need that
//! was met is no longer: see [`Analysis::breaks_since`].

mod breaks;
mod declared;
mod fit;
mod flatten;
mod flaws;
mod outline;
mod stages;
mod steps;
#[cfg(test)]
mod tests;

use std::{rc::Rc, sync::Arc};

pub use breaks::{Break, Harm};
pub use flaws::{Defect, Flaw};
use indexmap::IndexSet;
use penstock_schema::{SchemaType, Shape};

use self::{
    fit::Misfit,
    outline::{Outline, Required},
};
use crate::{
    FieldPath, Rule, Rules, Written,
    typing::{Encoding, Notes, Type},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Value,
    Key,
    /// A whole Debezium event, of which only `change.source` is followed.
    Event,
}

/// The records of one schema, as the rules get them.
#[derive(Clone)]
pub struct Source {
    /// The variable that holds them. Nothing is assumed of the other.
    pub root: Root,
    /// All that the schema says: see `Schema::detailed_shape`.
    pub shape: Arc<Shape>,
    /// What the decoder hands to the rules with each record.
    pub decoded: Arc<Shape>,
    pub encoding: Encoding,
    /// The topics that they are on, if that is known.
    pub topics: Vec<String>,
}

/// What is at the other end of one sink.
#[derive(Default)]
pub struct Receiver {
    /// The paths that it relies on, as they are after `map`.
    pub fields: Vec<Written>,
    /// Whether it decodes the records itself, so that an `int` is no `long` to it.
    pub decodes: bool,
    pub target: Option<Target>,
}

/// A schema that each record must fit.
pub struct Target {
    pub written: Written,
    /// See `Schema::accepted_shape`.
    pub shape: Arc<Shape>,
    pub format: SchemaType,
}

pub struct Analysis {
    /// From the walk that visits everything.
    named: Walked,
    /// From the walk that follows the conditions.
    reached: Walked,
    format: SchemaType,
}

#[derive(Default)]
struct Walked {
    notes: Notes,
    /// What the sinks send. Those that add nothing to the Pipe's `map` share one.
    sent: Vec<Type>,
    required: Vec<Required>,
    misfits: Vec<(Rc<Rule>, Misfit)>,
}

impl Rules {
    /// `receivers` are in the order of the sinks. The analyses of one `Rules` can be compared with each other.
    pub fn analyse(&self, source: &Source, receivers: &[Receiver]) -> Analysis {
        let [named, reached] =
            [false, true].map(|narrows| stages::walk(&self.0, source, receivers, narrows));
        Analysis { named, reached, format: source.encoding.format }
    }
}

impl Analysis {
    /// Of an application that reads the records as they are.
    pub fn of_consumer(source: &Source, receiver: &Receiver) -> Self {
        let [named, reached] =
            [false, true].map(|narrows| stages::walk_consumer(source, receiver, narrows));
        Self { named, reached, format: source.encoding.format }
    }

    /// The declared fields that each rule depends on, less those that it only passes on its way to another.
    pub fn reads(&self) -> Vec<(&Rule, FieldPath)> {
        let all = &self.named.notes.reads;
        let passed: IndexSet<_> = (all.iter())
            .flat_map(|(rule, path)| {
                (0..path.0.len()).map(move |length| (&**rule, &path.0[..length]))
            })
            .collect();
        let own = all.iter().map(|(rule, path)| (&**rule, path));
        let own = own.filter(|(rule, path)| !passed.contains(&(*rule, &path.0[..])));
        let mut reads: IndexSet<_> = own.map(|(rule, path)| (rule, path.clone())).collect();
        for required in &self.named.required {
            reads
                .extend(required.whole().origins(true).map(|path| (&*required.rule, path.clone())));
        }
        Vec::from_iter(reads)
    }

    /// The name of each declared field that an expression or a step comes to.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.notes.declared.keys().filter_map(|path| path.0.last()?.name())
    }

    /// The declared fields that are sent on as they are, under whatever name.
    pub fn forwarded(&self) -> IndexSet<FieldPath> {
        self.sent().flat_map(|sent| Vec::from_iter(sent.origins(false).cloned())).collect()
    }

    fn sent(&self) -> impl Iterator<Item = Outline> {
        self.named.sent.iter().map(Outline::of_all)
    }

    /// How many of the fields that the rules name are declared. It tells which of several types they are written for.
    pub fn fit(&self) -> usize {
        let required = self.named.required.iter().map(|it| it.way.depth_found());
        self.named.notes.reads.iter().filter(|(_, path)| !path.0.is_empty()).count()
            + required.sum::<usize>()
    }
}
