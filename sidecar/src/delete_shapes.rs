//! The shape that goes with a delete: that of the rows which the sinks get from its topic.
//!
//! No `map` runs on a delete, and the columns that one removes must not appear because of it.

use std::sync::Arc;

use penstock_manifest::ValidatedPipe;
use penstock_rules::Rules;
use penstock_schema::Shape;

pub struct DeleteShapes {
    rules: Rules,
    /// Those that need a shape.
    sinks: Vec<usize>,
    /// The latest shape that was decoded, and what the maps make of it.
    latest: Option<(Arc<Shape>, Option<Arc<Shape>>)>,
}

impl DeleteShapes {
    pub fn new(pipe: &ValidatedPipe) -> Self {
        let sinks = pipe.spec.sinks.iter().enumerate().filter(|(_, it)| it.describe().needs_shape);
        Self {
            rules: pipe.rules.clone(),
            sinks: sinks.map(|(index, _)| index).collect(),
            latest: None,
        }
    }

    /// `None` unless the sinks' own maps all give the same.
    pub fn of(&mut self, decoded: &Arc<Shape>) -> Option<&Arc<Shape>> {
        if !self.latest.as_ref().is_some_and(|(known, _)| Arc::ptr_eq(known, decoded)) {
            let mut sent = self.sinks.iter().map(|&sink| self.rules.sink_shape(sink, decoded).ok());
            let first = sent.next().flatten();
            let shared = first.filter(|first| sent.all(|other| other.as_ref() == Some(first)));
            self.latest = Some((decoded.clone(), shared));
        }
        self.latest.as_ref()?.1.as_ref()
    }
}
