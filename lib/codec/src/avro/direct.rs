//! Runs a plan over one datum into a [`Target`], with JSON only for what has no typed form.

use super::run::{Run, blob, decimal};
use super::skip::NO_SUCH_BRANCH;
use super::{Node, Record};
use crate::direct::{Container, Tally, Target, Typed, require};
use crate::error::Result;
use crate::write::deeper;

impl Run<'_> {
    #[inline(always)]
    pub(super) fn fill<T: Target>(
        &mut self,
        mut node: &Node,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        if let Node::Union(branches) = node {
            node = self.input.pick(branches, NO_SUCH_BRANCH)?;
        }
        let (start, input) = (self.input, &mut self.input);
        let is_taken = match node {
            Node::String => tally.text(input.bytes()?, to),
            Node::Null => to.put(Typed::Null),
            Node::Boolean => match input.array()? {
                [byte @ (0 | 1)] => to.put(Typed::Boolean(byte == 1)),
                _ => false,
            },
            Node::Int => to.put(Typed::Integer(input.int()?.into())),
            Node::Long { .. } => to.put(Typed::Integer(input.long()?.into())),
            Node::Float => to.put(Typed::Float32(f32::from_le_bytes(input.array()?))),
            Node::Double => to.put(Typed::Float64(f64::from_le_bytes(input.array()?))),
            Node::Base64(source) => tally.bytes(blob(input, *source)?, to),
            Node::Temporal(temporal) => temporal.typed(input.long()?).is_some_and(|it| to.put(it)),
            Node::Decimal { source, scale, .. } => {
                decimal(input, *source)?.typed(*scale).is_some_and(|it| to.put(it))
            }
            Node::Enum(symbols) => {
                input.pick(symbols, NO_SUCH_BRANCH)?.as_ref().is_ok_and(|it| tally.symbol(it, to))
            }
            Node::Record(index) => {
                let record = &self.records[*index];
                if to.opens(record.container()) {
                    return self.fill_record(record, deeper(depth)?, tally, to);
                }
                false
            }
            Node::Array(items) if to.opens(Container::List) => {
                return self.fill_blocks(Container::List, items, deeper(depth)?, tally, to);
            }
            Node::Map(values) if to.opens(Container::Map) => {
                return self.fill_blocks(Container::Map, values, deeper(depth)?, tally, to);
            }
            _ => false,
        };
        if is_taken {
            return Ok(());
        }
        self.input = start;
        self.render(node, depth)?;
        tally.json(self.out, to)
    }

    #[inline(never)]
    fn render(&mut self, node: &Node, depth: usize) -> Result {
        self.out.clear();
        self.value(node, depth)
    }

    fn fill_record<T: Target>(
        &mut self,
        record: &Record,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        self.fields(
            record,
            depth,
            #[inline(always)]
            |run, field| {
                tally.field::<T>(&field.prefix);
                run.fill(&field.node, depth, tally, to.child(field.place))
            },
        )?;
        for (place, json) in &record.defaults {
            tally.json(json, to.child(*place))?;
        }
        tally.field::<T>(&record.end);
        tally.check()?;
        require(to.close(record.container()))
    }

    fn fill_blocks<T: Target>(
        &mut self,
        container: Container,
        node: &Node,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        let is_map = matches!(container, Container::Map);
        while let count @ 1.. = self.block_count()? {
            for _ in 0..count {
                tally.item()?;
                if is_map {
                    require(tally.text(self.input.bytes()?, to.child(0)))?;
                }
                self.fill(node, depth, tally, to.child(is_map.into()))?;
            }
        }
        require(to.close(container))
    }
}

impl Record {
    #[inline]
    fn container(&self) -> Container {
        Container::Record { fields: self.fields.len() + self.defaults.len() }
    }
}
