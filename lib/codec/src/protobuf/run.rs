//! Runs a plan over one record: ProtoJSON, with the departures that the style asks for.

use std::cell::Cell;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use smallvec::SmallVec;

use super::wire::{Occurrence, Scanner, number_bits, span};
use super::{Field, Label, Message, Plan, Value};
use crate::error::Result;
use crate::input::Input;
use crate::write::{self, Literal, deeper};
use crate::{DecodeError, MAX_DECODED_BYTES};

/// The most occurrences that a thread keeps room for between records.
const KEPT_OCCURRENCES: usize = 4096;

thread_local! {
    static OCCURRENCES: Cell<Vec<Occurrence>> = const { Cell::new(Vec::new()) };
}

/// Calls `read` with the whole record as the one part of a message.
#[inline]
pub(super) fn record(
    plan: &Plan,
    record: &[u8],
    out: &mut Vec<u8>,
    read: impl FnOnce(&mut Run<'_>, Range<usize>) -> Result,
) -> Result {
    let limit = out.len() + MAX_DECODED_BYTES;
    let mut run = Run { plan, scanner: Scanner { record, found: OCCURRENCES.take() }, out, limit };
    let whole = run.scanner.push_part(span(0, record.len()));
    let result = read(&mut run, whole);
    let mut found = run.scanner.found;
    found.clear();
    found.shrink_to(KEPT_OCCURRENCES);
    OCCURRENCES.set(found);
    result
}

/// The JSON of a scalar's zero value.
pub(super) fn zero(value: &Value) -> Literal {
    let mut json = Vec::new();
    scalar(&mut json, value, 0, &Scanner { record: &[], found: Vec::new() })
        .expect("zero is a value of every scalar");
    Literal::new(json)
}

/// Methods take the occurrences that they are to write as a range of the scanner's stack.
pub(super) struct Run<'a> {
    pub(super) plan: &'a Plan,
    pub(super) scanner: Scanner<'a>,
    pub(super) out: &'a mut Vec<u8>,
    /// The length that `out` may reach.
    limit: usize,
}

impl Run<'_> {
    pub(super) fn message(&mut self, index: usize, parts: Range<usize>, depth: usize) -> Result {
        let message = &self.plan.messages[index];
        let found = self.scanner.scan(message, parts, depth)?;
        let start = found.start;
        self.scanned(message, found, depth)?;
        self.scanner.found.truncate(start);
        Ok(())
    }

    #[inline]
    pub(super) fn scanned(
        &mut self,
        message: &Message,
        found: Range<usize>,
        depth: usize,
    ) -> Result {
        match message.well_known {
            Some(well_known) => self.well_known(well_known, message, found, depth),
            None => {
                self.out.push(b'{');
                self.members(message, found, deeper(depth)?)
            }
        }
    }

    /// Writes a message's fields into an object that is already open, and closes it.
    pub(super) fn members(
        &mut self,
        message: &Message,
        mut found: Range<usize>,
        depth: usize,
    ) -> Result {
        let omit_zeros = self.plan.style.canonical_protobuf;
        for (slot, field) in (0..).zip(&message.fields) {
            let own = self.scanner.split_slot(&mut found, slot);
            if own.is_empty() && (omit_zeros || field.zero.is_none()) {
                continue;
            }
            let start = self.out.len();
            field.key.write(self.out);
            let value_start = self.out.len();
            self.field(field, own, depth).map_err(|error| error.in_field(&field.name))?;
            if omit_zeros
                && field
                    .zero
                    .as_ref()
                    .is_some_and(|zero| *zero.as_bytes() == self.out[value_start..])
            {
                self.out.truncate(start);
            } else {
                self.out.push(b',');
            }
        }
        write::close(self.out, b'}');
        write::check_size(self.out, self.limit)
    }

    /// Writes a field's value; with no occurrences, its zero value.
    #[inline]
    pub(super) fn field(&mut self, field: &Field, own: Range<usize>, depth: usize) -> Result {
        match (field.label, &field.value, &field.zero) {
            (_, _, Some(zero)) if own.is_empty() => {
                zero.write(self.out);
                Ok(())
            }
            (Label::Single, Value::Message(index), _) => self.message(*index, own, depth),
            (Label::Single, value, _) => {
                scalar(self.out, value, self.scanner.last(own), &self.scanner)
            }
            (Label::Map, Value::Message(entry), _) => {
                self.map(&self.plan.messages[*entry], own, deeper(depth)?)
            }
            _ => self.list(field, own, deeper(depth)?),
        }
    }

    fn list(&mut self, field: &Field, own: Range<usize>, depth: usize) -> Result {
        self.out.push(b'[');
        for at in own {
            let Occurrence { packed, bits, .. } = self.scanner.found[at];
            match &field.value {
                _ if packed => {
                    self.packed(field, bits)?;
                    continue;
                }
                Value::Message(index) => self.message(*index, at..at + 1, depth)?,
                value => scalar(self.out, value, bits, &self.scanner)?,
            }
            self.end_item()?;
        }
        write::close(self.out, b']');
        Ok(())
    }

    fn packed(&mut self, field: &Field, bits: u64) -> Result {
        let mut input = Input { rest: self.scanner.bytes(bits) };
        while !input.rest.is_empty() {
            scalar(
                self.out,
                &field.value,
                number_bits(&mut input, field.wire_type)?,
                &self.scanner,
            )?;
            self.end_item()?;
        }
        Ok(())
    }

    fn map(&mut self, entry: &Message, own: Range<usize>, depth: usize) -> Result {
        self.out.push(b'{');
        let mut keys = Keys::new();
        for at in own {
            let mut found = self.scanner.scan(entry, at..at + 1, depth)?;
            let (stack_start, key_start) = (found.start, self.out.len());
            let key = self.scanner.split_slot(&mut found, 0);
            self.field(&entry.fields[0], key, depth)?;
            if self.out[key_start] != b'"' {
                self.out.insert(key_start, b'"');
                self.out.push(b'"');
            }
            keys.push(key_start..self.out.len());
            self.out.push(b':');
            self.field(&entry.fields[1], found, depth)?;
            self.end_item()?;
            self.scanner.found.truncate(stack_start);
        }
        keep_last_of_each_key(self.out, &keys);
        write::close(self.out, b'}');
        Ok(())
    }

    #[inline]
    fn end_item(&mut self) -> Result {
        self.out.push(b',');
        write::check_size(self.out, self.limit)
    }
}

/// Where each key of a map lies in the output.
type Keys = SmallVec<[Range<usize>; 16]>;

/// Removes the members that a later one overrides. Each runs from its key to the next, or to the end of `out`.
fn keep_last_of_each_key(out: &mut Vec<u8>, keys: &Keys) {
    let key = |at: usize| &out[keys[at].clone()];
    if !keys.spilled() && (1..keys.len()).all(|at| (0..at).all(|earlier| key(earlier) != key(at))) {
        return;
    }
    let mut last = HashMap::with_capacity(keys.len());
    last.extend((0..keys.len()).map(|at| (key(at), at)));
    if last.len() < keys.len() {
        let member =
            |at: usize| &out[keys[at].start..keys.get(at + 1).map_or(out.len(), |next| next.start)];
        let kept: Vec<_> =
            (0..keys.len()).filter(|at| last[key(*at)] == *at).flat_map(member).copied().collect();
        out.truncate(keys[0].start);
        out.extend(kept);
    }
}

pub(super) fn scalar(out: &mut Vec<u8>, value: &Value, bits: u64, scanner: &Scanner<'_>) -> Result {
    match value {
        Value::String => return write::string(out, scanner.bytes(bits)),
        Value::Integer { encoding, quoted } => match i64::try_from(encoding.read(bits)) {
            Ok(signed) => write::integer_quoted_if(*quoted, out, signed),
            Err(_) => write::integer_quoted_if(*quoted, out, bits),
        },
        Value::Bool => write::boolean(out, bits != 0),
        Value::Float => write::float(out, f32::from_bits(bits as u32)),
        Value::Double => write::float(out, f64::from_bits(bits)),
        Value::Bytes => write::base64(out, scanner.bytes(bits)),
        Value::Enum(names) => {
            match names.binary_search_by_key(&(bits as i32), |(number, _)| *number) {
                Ok(at) => names[at].1.write(out),
                Err(_) => write::integer(out, bits as i32),
            }
        }
        Value::Null => out.extend_from_slice(b"null"),
        Value::Message(_) => {
            unreachable!("a message has presence, and is written by `Run::message`")
        }
        Value::Retyped { written, read, value } if written.read(bits) == read.read(bits) => {
            return scalar(out, value, bits, scanner);
        }
        Value::Retyped { .. } => {
            return Err(DecodeError::new("the reader schema's type would change its value"));
        }
        Value::Fail(error) => return Err(error.clone()),
    }
    Ok(())
}
