//! Decodes Avro and Protobuf into typed values, for a destination that would only parse their JSON again.
//!
//! JSON stays the definition of what a record means. A value that has no typed form, or that its target declines, is
//! offered as JSON, and a record that is unusual in any way is left to [`Decoder::decode`] as a whole.

use std::sync::Arc;

use crate::error::Result;
use crate::write::Literal;
use crate::{DecodeError, Decoder, MAX_DECODED_BYTES};

/// More than the JSON of any [`Typed`] value takes, less its text, with the punctuation around it.
const JSON_BYTES_PER_VALUE: usize = 96;
/// An escape such as `\u0000`.
const JSON_BYTES_PER_BYTE: usize = 6;

/// A record's value that is known to decode, and has not been decoded yet.
#[derive(Clone, Copy)]
pub struct Datum<'a> {
    pub decoder: &'a Arc<Decoder>,
    /// Which of a Protobuf schema's messages it is.
    pub message: u32,
    /// Without their framing.
    pub bytes: &'a [u8],
}

/// Upper bounds on what a datum has put into its target.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Of lists and maps.
    pub items: usize,
    /// Of strings, bytes and JSON.
    pub text_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Typed<'a> {
    Null,
    Boolean(bool),
    Integer(i128),
    Float32(f32),
    Float64(f64),
    Decimal {
        unscaled: i128,
        scale: u32,
    },
    /// Valid UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Days since 1970.
    Date(i64),
    Timestamp {
        seconds: i64,
        nanos: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Container {
    /// Each field is a child, in the order of the shape.
    Record { fields: usize },
    /// Child 0 takes the items.
    List,
    /// Child 0 takes the keys, and child 1 the values.
    Map,
}

/// The place for one value of a shape, such as a column.
pub trait Target {
    /// Whether it is given bytes that have not been checked yet.
    const IS_CHECK: bool = false;

    /// Takes the value, or changes nothing and returns `false`.
    fn put(&mut self, value: Typed<'_>) -> bool;
    /// Takes a value that `put` or `opens` did not. `false` gives the record up.
    fn put_json(&mut self, json: &[u8]) -> bool;
    fn opens(&self, container: Container) -> bool;
    fn child(&mut self, place: usize) -> &mut Self;
    /// Ends a container. A map may have been given a key twice. `false` gives the record up.
    fn close(&mut self, container: Container) -> bool;
}

/// Takes everything, so that a walk only checks the bytes.
pub(crate) struct Check;

impl Target for Check {
    const IS_CHECK: bool = true;

    #[inline(always)]
    fn put(&mut self, _: Typed<'_>) -> bool {
        true
    }

    fn put_json(&mut self, _: &[u8]) -> bool {
        true
    }

    #[inline(always)]
    fn opens(&self, _: Container) -> bool {
        true
    }

    #[inline(always)]
    fn child(&mut self, _: usize) -> &mut Self {
        self
    }

    #[inline(always)]
    fn close(&mut self, _: Container) -> bool {
        true
    }
}

/// Hands values to their targets, and keeps upper bounds on what the record's JSON would hold.
#[derive(Default)]
pub(crate) struct Tally {
    json_bytes: usize,
    /// Of lists and maps.
    items: usize,
}

impl Tally {
    /// Only a check counts the strings that are copied from the datum's own bytes.
    #[inline]
    pub(crate) fn size(&self, datum_bytes: usize) -> Size {
        Size { items: self.items, text_bytes: self.json_bytes + datum_bytes }
    }

    #[inline(always)]
    pub(crate) fn field<T: Target>(&mut self, name: &Literal) {
        if T::IS_CHECK {
            self.json_bytes += name.as_bytes().len() + JSON_BYTES_PER_VALUE;
        }
    }

    #[inline(always)]
    pub(crate) fn item(&mut self) -> Result {
        self.items += 1;
        self.json_bytes += JSON_BYTES_PER_VALUE;
        self.check()
    }

    /// Leaves a record to JSON long before it could be too large for that.
    #[inline(always)]
    pub(crate) fn check(&self) -> Result {
        require(self.json_bytes < MAX_DECODED_BYTES / 4)
    }

    #[inline(always)]
    pub(crate) fn text<T: Target>(&mut self, text: &[u8], to: &mut T) -> bool {
        if T::IS_CHECK {
            self.json_bytes += JSON_BYTES_PER_BYTE * text.len();
            return text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok();
        }
        to.put(Typed::Text(text))
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self, bytes: &[u8], to: &mut impl Target) -> bool {
        self.json_bytes += 2 * bytes.len();
        to.put(Typed::Bytes(bytes))
    }

    /// An enum's symbol, from its JSON.
    #[inline(always)]
    pub(crate) fn symbol(&mut self, symbol: &Literal, to: &mut impl Target) -> bool {
        let json = symbol.as_bytes();
        self.json_bytes += json.len();
        !json.contains(&b'\\') && to.put(Typed::Text(&json[1..json.len() - 1]))
    }

    pub(crate) fn json(&mut self, json: &[u8], to: &mut impl Target) -> Result {
        self.json_bytes += json.len();
        self.items += json.len() / 2;
        self.check()?;
        require(json == b"null" && to.put(Typed::Null) || to.put_json(json))
    }
}

/// No one sees this error: the record is then decoded to JSON, which words its own.
#[inline(always)]
pub(crate) fn require(holds: bool) -> Result {
    if holds { Ok(()) } else { Err(DecodeError::new("the record is left to JSON")) }
}
