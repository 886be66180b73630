//! Runs a plan over one record into a [`Target`], with JSON only for what has no typed form.

use std::ops::Range;

use penstock_schema::protobuf::WellKnown;

use super::run::{Run, scalar};
use super::well_known::instant;
use super::wire::{Occurrence, number_bits};
use super::{Field, Label, Message, Value};
use crate::direct::{Container, Tally, Target, Typed, require};
use crate::error::Result;
use crate::input::Input;
use crate::write::deeper;

impl Run<'_> {
    pub(super) fn fill_message<T: Target>(
        &mut self,
        index: usize,
        parts: Range<usize>,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        let message = &self.plan.messages[index];
        let container = Container::Record { fields: message.fields.len() };
        let mut found = self.scanner.scan(message, parts, depth)?;
        let start = found.start;
        let is_taken = match message.well_known {
            None if to.opens(container) => {
                let depth = deeper(depth)?;
                for (slot, field) in message.fields.iter().enumerate() {
                    let own = self.scanner.split_slot(&mut found, slot as u32);
                    tally.field::<T>(&field.key);
                    if own.is_empty() && field.zero.is_none() {
                        require(to.child(slot).put(Typed::Null))?;
                    } else {
                        self.fill_field(field, own, depth, tally, to.child(slot))?;
                    }
                }
                tally.check()?;
                require(to.close(container)).map(|()| true)?
            }
            Some(WellKnown::Wrapper) => {
                self.fill_field(&message.fields[0], found.clone(), depth, tally, to)?;
                true
            }
            Some(WellKnown::Timestamp) => {
                let (seconds, nanos) = instant(self.scalars(found.clone()))?;
                to.put(Typed::Timestamp { seconds, nanos })
            }
            _ => false,
        };
        if !is_taken {
            self.out.clear();
            self.scanned(message, found, depth)?;
            tally.json(self.out, to)?;
        }
        self.scanner.found.truncate(start);
        Ok(())
    }

    #[inline(always)]
    fn fill_field<T: Target>(
        &mut self,
        field: &Field,
        own: Range<usize>,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        match (field.label, &field.value) {
            (Label::Single, Value::Message(index)) => {
                self.fill_message(*index, own, depth, tally, to)
            }
            (Label::Single, value) => self.fill_scalar(value, self.scanner.last(own), tally, to),
            (Label::Map, Value::Message(entry)) if to.opens(Container::Map) => {
                self.fill_map(&self.plan.messages[*entry], own, deeper(depth)?, tally, to)
            }
            (Label::List, _) if to.opens(Container::List) => {
                self.fill_list(field, own, deeper(depth)?, tally, to)
            }
            _ => {
                self.out.clear();
                self.field(field, own, depth)?;
                tally.json(self.out, to)
            }
        }
    }

    fn fill_list<T: Target>(
        &mut self,
        field: &Field,
        own: Range<usize>,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        let items = to.child(0);
        for at in own {
            let Occurrence { packed, bits, .. } = self.scanner.found[at];
            tally.item()?;
            match &field.value {
                value if packed => {
                    let mut input = Input { rest: self.scanner.bytes(bits) };
                    while !input.rest.is_empty() {
                        tally.item()?;
                        let bits = number_bits(&mut input, field.wire_type)?;
                        self.fill_scalar(value, bits, tally, items)?;
                    }
                }
                Value::Message(index) => {
                    self.fill_message(*index, at..at + 1, depth, tally, items)?
                }
                value => self.fill_scalar(value, bits, tally, items)?,
            }
        }
        require(to.close(Container::List))
    }

    fn fill_map<T: Target>(
        &mut self,
        entry: &Message,
        own: Range<usize>,
        depth: usize,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        for at in own {
            tally.item()?;
            let mut found = self.scanner.scan(entry, at..at + 1, depth)?;
            let start = found.start;
            let bits = self.scanner.last(self.scanner.split_slot(&mut found, 0));
            let key = match &entry.fields[0].value {
                Value::String => self.scanner.bytes(bits),
                number @ (Value::Integer { .. } | Value::Bool) => {
                    self.out.clear();
                    scalar(self.out, number, bits, &self.scanner)?;
                    self.out.retain(|byte| *byte != b'"');
                    self.out.as_slice()
                }
                _ => return require(false),
            };
            require(tally.text(key, to.child(0)))?;
            self.fill_field(&entry.fields[1], found, depth, tally, to.child(1))?;
            self.scanner.found.truncate(start);
        }
        require(to.close(Container::Map))
    }

    #[inline(always)]
    fn fill_scalar<T: Target>(
        &mut self,
        value: &Value,
        bits: u64,
        tally: &mut Tally,
        to: &mut T,
    ) -> Result {
        let is_taken = match value {
            Value::String => tally.text(self.scanner.bytes(bits), to),
            Value::Integer { encoding, .. } => to.put(Typed::Integer(encoding.read(bits))),
            Value::Bool => to.put(Typed::Boolean(bits != 0)),
            Value::Float => to.put(Typed::Float32(f32::from_bits(bits as u32))),
            Value::Double => to.put(Typed::Float64(f64::from_bits(bits))),
            Value::Bytes => tally.bytes(self.scanner.bytes(bits), to),
            Value::Enum(names) => names
                .binary_search_by_key(&(bits as i32), |(number, _)| *number)
                .is_ok_and(|at| tally.symbol(&names[at].1, to)),
            _ => false,
        };
        if is_taken {
            return Ok(());
        }
        self.out.clear();
        scalar(self.out, value, bits, &self.scanner)?;
        tally.json(self.out, to)
    }
}
