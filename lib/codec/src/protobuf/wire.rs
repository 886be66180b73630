//! Scans a message's bytes into the occurrences of its known fields, ordered by slot.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{Label, Message, WireType};
use crate::DecodeError;
use crate::error::Result;
use crate::input::Input;
use crate::write::deeper;

/// Each takes two bytes of the record, and far more here. A packed list counts as one.
const MAX_OCCURRENCES: usize = 2_000_000;

/// One appearance of a field on the wire.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Occurrence {
    pub(super) slot: u32,
    /// Whether it holds a run of numbers, in place of one.
    pub(super) packed: bool,
    /// A number's bits; or where bytes lie in the record, as an offset in the upper half and a length in the lower.
    pub(super) bits: u64,
}

/// A record's bytes, and a stack of the occurrences in each message that is being written.
pub(super) struct Scanner<'a> {
    pub(super) record: &'a [u8],
    pub(super) found: Vec<Occurrence>,
}

impl<'a> Scanner<'a> {
    /// The bytes that `bits` point at. Zero points at none, which is also the zero value of a string or message.
    #[inline]
    pub(super) fn bytes(&self, bits: u64) -> &'a [u8] {
        &self.record[(bits >> 32) as usize..][..bits as u32 as usize]
    }

    /// Pushes bytes of the record as the one part of a message.
    pub(super) fn push_part(&mut self, bits: u64) -> Range<usize> {
        self.found.push(Occurrence { bits, ..Occurrence::default() });
        self.found.len() - 1..self.found.len()
    }

    /// Scans the occurrences at `parts` as one message, which is how Protobuf merges, and pushes those that count.
    pub(super) fn scan(
        &mut self,
        message: &Message,
        parts: Range<usize>,
        depth: usize,
    ) -> Result<Range<usize>> {
        let start = self.found.len();
        for part in parts {
            self.scan_part(message, self.found[part].bits, depth)?;
        }
        if message.oneofs > 0 {
            self.settle_oneofs(message, start);
        }
        let found = &mut self.found[start..];
        if !found.is_sorted_by_key(|occurrence| occurrence.slot) {
            found.sort_by_key(|occurrence| occurrence.slot);
        }
        Ok(start..self.found.len())
    }

    /// Takes the occurrences of `slot` off the front of `found`.
    #[inline]
    pub(super) fn split_slot(&self, found: &mut Range<usize>, slot: u32) -> Range<usize> {
        let start = found.start;
        while found.start < found.end && self.found[found.start].slot == slot {
            found.start += 1;
        }
        start..found.start
    }

    /// The bits of the last of these occurrences, which is the one that counts; zero if there is none.
    #[inline]
    pub(super) fn last(&self, occurrences: Range<usize>) -> u64 {
        self.found[occurrences].last().map_or(0, |occurrence| occurrence.bits)
    }

    fn scan_part(&mut self, message: &Message, part: u64, depth: usize) -> Result {
        let mut input = Input { rest: self.bytes(part) };
        let end = (part >> 32) as usize + input.rest.len();
        while !input.rest.is_empty() {
            let (number, wire_type) = tag(&mut input)?;
            let bits = match wire_type {
                WireType::Delimited => {
                    let length = delimited(&mut input)?.len();
                    span(end - input.rest.len() - length, length)
                }
                WireType::StartGroup => {
                    span(end - input.rest.len(), group(&mut input, number, depth)?)
                }
                _ => number_bits(&mut input, wire_type)?,
            };
            let Some(slot) = message.slot(number) else { continue };
            let field = &message.fields[slot];
            let packed = wire_type != field.wire_type;
            let packable = field.label == Label::List && field.wire_type != WireType::StartGroup;
            if packed && !(packable && wire_type == WireType::Delimited) {
                // Skipping it, as some libraries do, would report a zero where the producer wrote a value.
                return Err(DecodeError::new(
                    "its wire type is not that of its type in the schema",
                )
                .in_field(&field.name));
            }
            if self.found.len() >= MAX_OCCURRENCES {
                return Err(too_many());
            }
            self.found.push(Occurrence { slot: slot as u32, packed, bits });
        }
        Ok(())
    }

    /// Keeps, of each oneof, only the last member, and only from where another member last cleared it.
    fn settle_oneofs(&mut self, message: &Message, start: usize) {
        const CLEARED: u32 = u32::MAX;
        let mut winners: SmallVec<[Option<u32>; 16]> = smallvec![None; message.oneofs];
        for occurrence in self.found[start..].iter_mut().rev() {
            if let Some(oneof) = message.fields[occurrence.slot as usize].oneof
                && *winners[oneof].get_or_insert(occurrence.slot) != occurrence.slot
            {
                (winners[oneof], occurrence.slot) = (Some(CLEARED), CLEARED);
            }
        }
        self.found.extract_if(start.., |occurrence| occurrence.slot == CLEARED).for_each(drop);
    }
}

#[cold]
fn too_many() -> DecodeError {
    DecodeError::new(format!("a message has more than {MAX_OCCURRENCES} fields and items"))
}

/// Records are limited to far less than 4 GiB, so both fit.
#[inline]
pub(super) fn span(offset: usize, length: usize) -> u64 {
    (offset as u64) << 32 | length as u64
}

#[inline]
pub(super) fn number_bits(input: &mut Input<'_>, wire_type: WireType) -> Result<u64> {
    match wire_type {
        WireType::Varint => input.varint(),
        WireType::Fixed64 => input.array().map(u64::from_le_bytes),
        WireType::Fixed32 => input.array().map(|bytes| u32::from_le_bytes(bytes).into()),
        _ => Err(DecodeError::new("a group ends that did not start")),
    }
}

#[inline]
pub(super) fn tag(input: &mut Input<'_>) -> Result<(u32, WireType)> {
    use WireType::{Delimited, EndGroup, Fixed32, Fixed64, StartGroup, Varint};
    let tag = input.varint()?;
    match (
        u32::try_from(tag),
        [Varint, Fixed64, Delimited, StartGroup, EndGroup, Fixed32].get(tag as usize & 7),
    ) {
        (Ok(tag @ 8..), Some(wire_type)) => Ok((tag >> 3, *wire_type)),
        _ => Err(DecodeError::new("a field's tag is not valid Protobuf")),
    }
}

#[inline]
pub(super) fn delimited<'a>(input: &mut Input<'a>) -> Result<&'a [u8]> {
    let length = input.varint()?;
    input.take(length.try_into().unwrap_or(usize::MAX))
}

/// Steps past the end of the group that has just started, and returns the length of its fields.
pub(super) fn group(input: &mut Input<'_>, number: u32, depth: usize) -> Result<usize> {
    let (before, depth) = (input.rest.len(), deeper(depth)?);
    loop {
        let length = before - input.rest.len();
        match tag(input)? {
            (ended, WireType::EndGroup) if ended == number => return Ok(length),
            (inner, WireType::StartGroup) => group(input, inner, depth).map(drop)?,
            (_, WireType::Delimited) => delimited(input).map(drop)?,
            (_, wire_type) => number_bits(input, wire_type).map(drop)?,
        }
    }
}
