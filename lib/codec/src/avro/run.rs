//! Runs a plan over one datum. This is the hot path: it allocates nothing but room in the output.

use penstock_schema::avro::AvroSchema;
use smallvec::SmallVec;
use uuid::Uuid;

use super::skip::{NO_SUCH_BRANCH, Skipper, block_count};
use super::{Blob, DecimalSource, Field, Layout, Node, Record, fields_of};
use crate::error::Result;
use crate::input::Input;
use crate::write::{self, Decimal, deeper};
use crate::{DecodeError, MAX_DECODED_BYTES};

pub(super) fn datum(
    root: &Node,
    records: &[Record],
    writer: &AvroSchema,
    bytes: &[u8],
    out: &mut Vec<u8>,
) -> Result {
    let mut run = Run::new(records, writer, bytes, out);
    run.value(root, 0)?;
    match run.input.rest.len() {
        0 => Ok(()),
        left => Err(DecodeError::new(format!(
            "{left} bytes are left after the Avro datum: is this its schema?"
        ))),
    }
}

pub(super) struct Run<'a> {
    pub(super) records: &'a [Record],
    skipper: Skipper<'a>,
    pub(super) input: Input<'a>,
    pub(super) out: &'a mut Vec<u8>,
    /// The length that `out` may reach.
    limit: usize,
}

impl<'a> Run<'a> {
    #[inline]
    pub(super) fn new(
        records: &'a [Record],
        writer: &'a AvroSchema,
        bytes: &'a [u8],
        out: &'a mut Vec<u8>,
    ) -> Self {
        let limit = out.len() + MAX_DECODED_BYTES;
        Self { records, skipper: Skipper::new(writer), input: Input { rest: bytes }, out, limit }
    }

    /// Inlined into the loops over fields and items, so that the commonest values cost no call.
    #[inline(always)]
    pub(super) fn value(&mut self, mut node: &Node, depth: usize) -> Result {
        if let Node::Union(branches) = node {
            node = self.input.pick(branches, NO_SUCH_BRANCH)?;
        }
        match node {
            Node::String => return write::string(self.out, self.input.bytes()?),
            Node::Null => self.out.extend_from_slice(b"null"),
            Node::Int => write::integer(self.out, self.input.int()?),
            Node::Long { quoted: false } => write::integer(self.out, self.input.long()?),
            Node::Record(index) => return self.record(&self.records[*index], depth),
            Node::Array(items) => return self.array(items, depth),
            Node::Map(values) => return self.map(values, depth),
            Node::Tagged(tagged) => return self.tagged(&tagged.0, &tagged.1, depth),
            _ => return self.scalar(node),
        }
        Ok(())
    }

    /// Apart from `value`, so that its many locals are not on the stack at every level of nesting.
    fn scalar(&mut self, node: &Node) -> Result {
        let Self { input, out, .. } = self;
        match node {
            Node::Boolean => match input.array()? {
                [byte @ (0 | 1)] => write::boolean(out, byte == 1),
                _ => return Err(DecodeError::new("a boolean is neither 0 nor 1")),
            },
            Node::Long { quoted } => write::integer_quoted_if(*quoted, out, input.long()?),
            Node::Float => write::float(out, f32::from_le_bytes(input.array()?)),
            Node::Double => write::float(out, f64::from_le_bytes(input.array()?)),
            Node::IntegerAsFloat => write::float(out, input.long()? as f32),
            Node::IntegerAsDouble => write::float(out, input.long()? as f64),
            Node::FloatAsDouble => write::float(out, f64::from(f32::from_le_bytes(input.array()?))),
            Node::Base64(source) => write::base64(out, blob(input, *source)?),
            Node::Uuid => {
                let mut text = [b'"'; 38];
                Uuid::from_bytes(input.array()?).hyphenated().encode_lower(&mut text[1..]);
                out.extend_from_slice(&text);
            }
            Node::Duration => {
                for name in [r#"{"months":"#, r#","days":"#, r#","milliseconds":"#] {
                    out.extend_from_slice(name.as_bytes());
                    write::integer(out, u32::from_le_bytes(input.array()?));
                }
                out.push(b'}');
            }
            Node::Temporal(temporal) => temporal.write(out, input.long()?),
            Node::RawTemporal { temporal, quoted } => {
                write::integer_quoted_if(*quoted, out, temporal.convert(input.long()?)?)
            }
            Node::Decimal { source, scale, quoted } => {
                decimal(input, *source)?.write(out, *scale, *quoted)
            }
            Node::RawDecimal { source, scale, size } => {
                decimal(input, *source)?.write_raw(out, *scale, *size)?
            }
            Node::Enum(symbols) => {
                input
                    .pick(symbols, "an enum's index is out of range")?
                    .as_ref()
                    .map_err(Clone::clone)?
                    .write(out);
            }
            Node::Fail(error) => return Err(error.clone()),
            _ => unreachable!("`value` takes the rest, and no union holds a union"),
        }
        Ok(())
    }

    fn record(&mut self, record: &Record, depth: usize) -> Result {
        let depth = deeper(depth)?;
        self.fields(
            record,
            depth,
            #[inline(always)]
            |run, field| {
                field.prefix.write(run.out);
                run.value(&field.node, depth).map_err(|error| error.in_field(&field.name))
            },
        )?;
        record.end.write(self.out);
        write::check_size(self.out, self.limit)
    }

    /// Has `read` read each field that the reader wants, in the reader's order.
    #[inline(always)]
    pub(super) fn fields(
        &mut self,
        record: &Record,
        depth: usize,
        mut read: impl FnMut(&mut Self, &Field) -> Result,
    ) -> Result {
        match &record.layout {
            Layout::Whole => {
                for field in &record.fields {
                    read(self, field)?;
                }
                Ok(())
            }
            Layout::Subset => self.subset(record, depth, read),
            Layout::Reordered => self.reordered(record, depth, read),
            Layout::Fail(error) => Err(error.clone()),
        }
    }

    fn subset(
        &mut self,
        record: &Record,
        depth: usize,
        mut read: impl FnMut(&mut Self, &Field) -> Result,
    ) -> Result {
        let mut wanted = record.fields.iter().peekable();
        for (position, written) in fields_of(self.skipper.writer, record.writer).iter().enumerate()
        {
            match wanted.next_if(|field| field.position == position) {
                Some(field) => read(self, field)?,
                None => self.skipper.skip(&written.ty, &mut self.input, depth)?,
            }
        }
        Ok(())
    }

    /// Finds where each of the writer's fields starts, then reads them in the reader's order.
    #[inline(never)]
    fn reordered(
        &mut self,
        record: &Record,
        depth: usize,
        mut read: impl FnMut(&mut Self, &Field) -> Result,
    ) -> Result {
        let (whole, mut end) = (self.input.rest, self.input);
        let mut starts = SmallVec::<[u32; 128]>::new();
        for written in fields_of(self.skipper.writer, record.writer) {
            starts.push((whole.len() - end.rest.len()) as u32);
            self.skipper
                .skip(&written.ty, &mut end, depth)
                .map_err(|error| error.in_field(&written.name))?;
        }
        for field in &record.fields {
            self.input.rest = &whole[starts[field.position] as usize..];
            read(self, field)?;
        }
        self.input = end;
        Ok(())
    }

    fn array(&mut self, items: &Node, depth: usize) -> Result {
        let depth = deeper(depth)?;
        self.out.push(b'[');
        while let count @ 1.. = self.block_count()? {
            for _ in 0..count {
                self.value(items, depth)?;
                self.out.push(b',');
                write::check_size(self.out, self.limit)?;
            }
        }
        write::close(self.out, b']');
        Ok(())
    }

    fn map(&mut self, values: &Node, depth: usize) -> Result {
        let depth = deeper(depth)?;
        self.out.push(b'{');
        while let count @ 1.. = self.block_count()? {
            for _ in 0..count {
                write::string(self.out, self.input.bytes()?)?;
                self.out.push(b':');
                self.value(values, depth)?;
                self.out.push(b',');
                write::check_size(self.out, self.limit)?;
            }
        }
        write::close(self.out, b'}');
        Ok(())
    }

    /// Each item takes two bytes of JSON or more, so a wild count is refused before any is written.
    #[inline]
    pub(super) fn block_count(&mut self) -> Result<usize> {
        block_count(&mut self.input, self.limit.saturating_sub(self.out.len()) / 2)
    }

    fn tagged(&mut self, tag: &write::Literal, node: &Node, depth: usize) -> Result {
        tag.write(self.out);
        self.value(node, deeper(depth)?)?;
        self.out.push(b'}');
        Ok(())
    }
}

pub(super) fn blob<'a>(input: &mut Input<'a>, blob: Blob) -> Result<&'a [u8]> {
    match blob {
        Blob::Bytes => input.bytes(),
        Blob::Fixed(size) => input.take(size),
    }
}

pub(super) fn decimal<'a>(input: &mut Input<'a>, source: DecimalSource) -> Result<Decimal<'a>> {
    match source {
        DecimalSource::Scaled(carrier, scale) => Decimal::new(blob(input, carrier)?, scale),
        DecimalSource::Big => {
            let mut inner = Input { rest: input.bytes()? };
            Decimal::new(inner.bytes()?, inner.int()?)
        }
        DecimalSource::VariableScale => {
            let scale = input.int()?;
            Decimal::new(input.bytes()?, scale)
        }
    }
}
