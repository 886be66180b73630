//! What a schema declares of one field.

use std::{collections::BTreeSet, rc::Rc};

use penstock_schema::shape::{Kind, Shape};

use crate::typing::{Origin, branches};

/// One origin for each branch that has the field.
pub(super) struct Declared<'a>(pub &'a [Rc<Origin>]);

impl Declared<'_> {
    /// Its type in words. Empty if it is not declared.
    pub fn describe(&self) -> String {
        let shapes = self.0.iter().filter_map(|origin| {
            let shape = origin.shape.as_ref()?;
            Some(shape.with_nullable(origin.optional || shape.nullable))
        });
        let shapes: Vec<_> = shapes.collect();
        if shapes.is_empty() { String::new() } else { Shape::union(shapes).describe() }
    }

    fn shapes(&self) -> impl Iterator<Item = &Shape> {
        self.0.iter().filter_map(|origin| origin.shape.as_deref())
    }

    /// Of the field, or of its items.
    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        let own = self.shapes().flat_map(|shape| branches(shape).0);
        let with_items = own.flat_map(|branch| match &branch.0.kind {
            Kind::List(items) => branches(items).0,
            _ => vec![branch],
        });
        let enums = with_items.filter_map(|(shape, _)| match &shape.kind {
            Kind::Enum(symbols) => Some(symbols),
            _ => None,
        });
        enums.flatten().map(String::as_str)
    }

    pub fn has_symbols(&self) -> bool {
        self.symbols().next().is_some()
    }

    /// The keywords that are dropped or changed. One that is only added lets no new value in.
    pub fn unknown_since(&self, old: &Self) -> Option<String> {
        let [is, was] = [self.0, old.0].map(|it| {
            Declared(it).shapes().flat_map(Shape::unknown_keywords).collect::<BTreeSet<_>>()
        });
        let changed: BTreeSet<_> = was.difference(&is).map(|(keyword, _)| *keyword).collect();
        (!changed.is_empty()).then(|| Vec::from_iter(changed).join(", "))
    }
}
