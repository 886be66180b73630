//! Avro to JSON, through a plan that is compiled once for a writer's and a reader's schema.
//!
//! Schema resolution happens wholly at compile time. A pair of types that does not resolve becomes [`Node::Fail`], so
//! only the records that reach it are bad, as the specification asks of unions and enums.

mod compile;
mod default;
mod direct;
mod run;
mod skip;

use std::sync::Arc;

use penstock_schema::avro::{self, AvroSchema, Body, NameId, Type};

use crate::DecodeError;
use crate::direct::{Tally, Target, require};
use crate::error::Result;
use crate::write::{Literal, Temporal};

#[derive(Debug)]
pub(crate) struct Plan {
    root: Node,
    records: Vec<Record>,
    /// Fields that the reader drops are stepped over by the writer's own types.
    writer: Arc<AvroSchema>,
}

/// Reads one value and writes its JSON.
#[derive(Debug)]
enum Node {
    Null,
    Boolean,
    Int,
    Long {
        quoted: bool,
    },
    Float,
    Double,
    IntegerAsFloat,
    IntegerAsDouble,
    FloatAsDouble,
    String,
    Base64(Blob),
    Uuid,
    Duration,
    Temporal(Temporal),
    /// A count that is converted to the reader's unit and left a number.
    RawTemporal {
        temporal: Temporal,
        quoted: bool,
    },
    Decimal {
        source: DecimalSource,
        scale: Option<u32>,
        quoted: bool,
    },
    /// A decimal that is converted to the reader's scale and left as bytes.
    RawDecimal {
        source: DecimalSource,
        scale: u32,
        size: Option<usize>,
    },
    /// By the writer's index.
    Enum(Arc<[Result<Literal>]>),
    Array(Box<Node>),
    Map(Box<Node>),
    /// By the writer's index.
    Union(Box<[Node]>),
    /// A value inside `{"<branch>":` and `}`.
    Tagged(Box<(Literal, Node)>),
    /// An index into [`Plan::records`], which lets a record contain itself.
    Record(usize),
    Fail(DecodeError),
}

#[derive(Debug, Clone, Copy)]
enum Blob {
    Bytes,
    Fixed(usize),
}

#[derive(Debug, Clone, Copy)]
enum DecimalSource {
    Scaled(Blob, u32),
    Big,
    VariableScale,
}

#[derive(Debug)]
struct Record {
    writer: NameId,
    /// In the reader's order.
    fields: Vec<Field>,
    /// The defaults that follow the last field, and the closing brace.
    end: Literal,
    /// The JSON of each field that the writer lacks, with its place among the reader's fields.
    defaults: Vec<(usize, Box<[u8]>)>,
    layout: Layout,
}

#[derive(Debug)]
struct Field {
    /// All that comes between the previous value and this one: punctuation, defaults and this field's name.
    prefix: Literal,
    node: Node,
    /// Its place among the writer's fields.
    position: usize,
    /// Its place among the reader's.
    place: usize,
    name: String,
}

#[derive(Debug)]
enum Layout {
    /// Every field of the writer, in its order.
    Whole,
    /// Some of them, in its order.
    Subset,
    Reordered,
    Fail(DecodeError),
}

impl Plan {
    /// Appends the JSON of the one datum that fills `payload`.
    pub(crate) fn decode(&self, payload: &[u8], out: &mut Vec<u8>) -> Result {
        if matches!(self.writer.root, Type::Bytes(_)) {
            // Confluent's serializers write top-level bytes with no length.
            let mut datum = Vec::new();
            default::push_bytes(&mut datum, payload);
            return run::datum(&self.root, &self.records, &self.writer, &datum, out);
        }
        run::datum(&self.root, &self.records, &self.writer, payload, out)
    }

    pub(crate) fn fill(&self, payload: &[u8], tally: &mut Tally, to: &mut impl Target) -> Result {
        require(!matches!(self.writer.root, Type::Bytes(_)))?;
        let mut json = Vec::new();
        let mut run = run::Run::new(&self.records, &self.writer, payload, &mut json);
        run.fill(&self.root, 0, tally, to)?;
        require(run.input.rest.is_empty())
    }
}

fn fields_of(schema: &AvroSchema, record: NameId) -> &[avro::Field] {
    if let Body::Record(fields) = &schema[record].body { fields } else { &[] }
}
