//! Protobuf to JSON, through a plan that is compiled once for a writer's and a reader's schema.
//!
//! A message's fields may come in any order and more than once, so each message is first scanned into a list of
//! occurrences (`wire`), which is then written out by field number (`run`).

mod compile;
mod direct;
mod guess;
mod root;
mod run;
mod well_known;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use penstock_schema::protobuf::{ProtobufSchema, WellKnown};
use penstock_schema::{JsonStyle, Shape};
use prost_reflect::MessageDescriptor;
use smallvec::SmallVec;

use crate::direct::{Tally, Target, require};
use crate::error::Result;
use crate::write::Literal;
use crate::{DecodeError, Frame};

type Indexes = SmallVec<[usize; 4]>;

#[derive(Debug)]
pub(crate) struct Plan {
    messages: Vec<Message>,
    /// The writer's messages, sorted by their indexes.
    roots: Vec<(Indexes, Result<Root>)>,
    directory: root::Directory,
    /// The message that the `messageType` setting names.
    named_root: Option<Result<Root>>,
    /// The messages that an `Any` may hold, by full name.
    by_name: HashMap<Box<[u8]>, usize>,
    style: JsonStyle,
}

/// A message that a whole record can be.
#[derive(Debug)]
pub(crate) struct Root {
    pub(crate) message: usize,
    reader: (Arc<ProtobufSchema>, MessageDescriptor, JsonStyle),
    /// Made on first use, since a file may declare hundreds of messages that no record is.
    shape: OnceLock<Option<Arc<Shape>>>,
}

#[derive(Debug)]
struct Message {
    /// Sorted by number. A field's place here is its *slot*.
    fields: Vec<Field>,
    oneofs: usize,
    well_known: Option<WellKnown>,
}

#[derive(Debug)]
struct Field {
    number: u32,
    name: String,
    /// `"name":`
    key: Literal,
    value: Value,
    wire_type: WireType,
    label: Label,
    oneof: Option<usize>,
    /// The JSON of its zero value; `None` for a field with presence.
    zero: Option<Literal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Label {
    Single,
    List,
    /// Its value is the entry message.
    Map,
}

#[derive(Debug)]
enum Value {
    Integer {
        encoding: Integer,
        quoted: bool,
    },
    Bool,
    Float,
    Double,
    String,
    Bytes,
    /// Sorted by number.
    Enum(Arc<[(i32, Literal)]>),
    Null,
    /// An index into [`Plan::messages`].
    Message(usize),
    /// An integer that the reader's type reads in another way, and which must come out the same.
    Retyped {
        written: Integer,
        read: Integer,
        value: Box<Value>,
    },
    Fail(DecodeError),
}

/// How an integer is recovered from the 64 bits that the wire gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Integer {
    I32,
    U32,
    I64,
    U64,
    Zigzag32,
    Zigzag64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum WireType {
    Varint,
    Fixed64,
    Delimited,
    StartGroup,
    EndGroup,
    Fixed32,
}

impl Plan {
    /// Appends the record's JSON, and returns which message it was.
    pub(crate) fn decode(&self, frame: &Frame<'_>, out: &mut Vec<u8>) -> Result<&Root> {
        let (root, payload) = self.root(frame)?;
        self.write(root.message, payload, out).map(|()| root)
    }

    pub(crate) fn write(&self, message: usize, payload: &[u8], out: &mut Vec<u8>) -> Result {
        run::record(self, payload, out, |run, whole| run.message(message, whole, 0))
    }

    pub(crate) fn fill(
        &self,
        message: usize,
        payload: &[u8],
        tally: &mut Tally,
        to: &mut impl Target,
    ) -> Result {
        // That style leaves a field out if its JSON is that of zero.
        require(!self.style.canonical_protobuf)?;
        run::record(self, payload, &mut Vec::new(), |run, whole| {
            run.fill_message(message, whole, 0, tally, to)
        })
    }
}

impl Root {
    /// The shape of this message's records, after `finish` has had its say the first time.
    pub(crate) fn shape(
        &self,
        finish: impl FnOnce(Arc<Shape>) -> Option<Arc<Shape>>,
    ) -> Option<Arc<Shape>> {
        let (schema, message, style) = &self.reader;
        self.shape.get_or_init(|| finish(schema.shape(message, *style))).clone()
    }
}

impl Message {
    #[inline]
    fn slot(&self, number: u32) -> Option<usize> {
        // Most messages number their fields 1, 2, 3...
        let guess = number.wrapping_sub(1) as usize;
        match self.fields.get(guess) {
            Some(field) if field.number == number => Some(guess),
            _ => self.fields.binary_search_by_key(&number, |field| field.number).ok(),
        }
    }
}

impl Integer {
    #[inline]
    fn read(self, bits: u64) -> i128 {
        match self {
            Self::I32 => (bits as i32).into(),
            Self::U32 => (bits as u32).into(),
            Self::I64 => bits.cast_signed().into(),
            Self::U64 => bits.into(),
            Self::Zigzag32 => crate::input::unzigzag((bits as u32).into()).into(),
            Self::Zigzag64 => crate::input::unzigzag(bits).into(),
        }
    }
}
