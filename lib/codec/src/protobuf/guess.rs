//! Whether a key that decodes as Protobuf is what a serializer would have written. See [`crate::guess`].

use smallvec::SmallVec;

use super::wire::{delimited, group, number_bits, tag};
use super::{Field, Label, Message, Plan, Value, WireType};
use crate::Frame;
use crate::input::Input;

impl Plan {
    /// `frame` has its schema id in front, and has been decoded, which bounds its depth.
    pub(crate) fn is_plausible_key(&self, frame: &Frame<'_>) -> bool {
        let mut input = Input { rest: frame.payload };
        let Ok(Some(Ok(root))) = self.root_in_front(&mut input) else { return false };
        let message = &self.messages[root.message];
        self.drops_nothing(message, input) == Some(true)
            && (!frame.may_be_a_long() || self.is_usual_spelling(message, frame.payload))
    }

    /// No field is unknown, and none is overwritten by a later one.
    fn drops_nothing(&self, message: &Message, mut input: Input<'_>) -> Option<bool> {
        let mut seen = SmallVec::<[&Field; 8]>::new();
        while !input.rest.is_empty() {
            let (number, wire_type) = tag(&mut input).ok()?;
            let field = &message.fields[message.slot(number)?];
            if field.label == Label::Single {
                let is_rival = |earlier: &&Field| {
                    earlier.number == number
                        || field.oneof.is_some() && earlier.oneof == field.oneof
                };
                if seen.iter().any(is_rival) {
                    return Some(false);
                }
                seen.push(field);
            }
            let start = input.rest;
            let inside = match wire_type {
                WireType::Delimited => delimited(&mut input).ok()?,
                WireType::StartGroup => &start[..group(&mut input, number, 0).ok()?],
                _ => number_bits(&mut input, wire_type).map(|_| &[]).ok()?,
            };
            if let Value::Message(index) = field.value
                && !self.drops_nothing(&self.messages[index], Input { rest: inside })?
            {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Three bytes hold either the first message with one small field, or a nested message with none.
    fn is_usual_spelling(&self, message: &Message, payload: &[u8]) -> bool {
        let &[0, tag, value] = payload else {
            let nested = self.roots.iter().filter(|(indexes, _)| indexes.len() == 2);
            return payload[0] == 4 && nested.count() == 1;
        };
        let Some(slot) = message.slot(u32::from(tag >> 3)) else { return false };
        let field = &message.fields[slot];
        let in_range = match field.value {
            Value::Bool => value <= 1,
            Value::Null => value == 0,
            _ => true,
        };
        // Some serializers write a zero out. Whichever field it is in, the JSON is the same.
        if value == 0 && field.zero.is_some() {
            return slot == 0 && (field.label == Label::Single || message.fields.len() == 1);
        }
        // As an id, a message of one member stands for that member's value, whatever its name.
        let is_left_out = |other: &Field| other.zero.is_none() || self.style.canonical_protobuf;
        let is_alone =
            message.fields.iter().all(|other| other.number == field.number || is_left_out(other));
        let has_twin = message.fields[..slot].iter().any(|it| it.wire_type == field.wire_type);
        in_range && !(is_alone && has_twin)
    }
}
