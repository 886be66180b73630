//! Resolves a writer's schema against a reader's, into a plan. With no reader schema, the writer is its own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use penstock_schema::JsonStyle;
use penstock_schema::avro::{self, AvroSchema, Body, Logical, NameId, Type};

use super::{Blob, DecimalSource, Field, Layout, Node, Plan, Record, default, fields_of, run};
use crate::error::Result;
use crate::write::{self, Literal, Temporal};
use crate::{DecodeError, MAX_DECODED_BYTES};

impl Plan {
    pub(crate) fn compile(writer: &Arc<AvroSchema>, reader: &AvroSchema, style: JsonStyle) -> Self {
        let mut compiler = Compiler::new(writer, reader, style);
        let root = compiler.complete(&writer.root, &reader.root);
        Self { root, records: compiler.records, writer: writer.clone() }
    }
}

struct Compiler<'a> {
    writer: &'a AvroSchema,
    reader: &'a AvroSchema,
    style: JsonStyle,
    /// Each pair of records that was met, by its index in the plan. Those past `records` are still to be compiled.
    pairs: Vec<(NameId, NameId)>,
    indexes: HashMap<(NameId, NameId), usize>,
    records: Vec<Record>,
    enums: HashMap<(NameId, NameId), Arc<[Result<Literal>]>>,
    /// Compiles the reader against itself, to render defaults.
    defaults: Option<Box<Self>>,
    /// What is left of the bytes that all rendered defaults may take together.
    default_budget: usize,
}

impl<'a> Compiler<'a> {
    fn new(writer: &'a AvroSchema, reader: &'a AvroSchema, style: JsonStyle) -> Self {
        let (pairs, indexes, records, enums) = Default::default();
        Self {
            writer,
            reader,
            style,
            pairs,
            indexes,
            records,
            enums,
            defaults: None,
            default_budget: MAX_DECODED_BYTES,
        }
    }

    /// A node, with every record that it leads to. Records wait in a list, so a long chain of them takes no stack.
    fn complete(&mut self, written: &Type, read: &Type) -> Node {
        let node = self.node(written, read);
        while let Some(&(written, read)) = self.pairs.get(self.records.len()) {
            let record = self.record(written, read).unwrap_or_else(|error| Record {
                writer: written,
                fields: Vec::new(),
                end: Literal::new(""),
                defaults: Vec::new(),
                layout: Layout::Fail(error),
            });
            self.records.push(record);
        }
        node
    }

    fn node(&mut self, written: &Type, read: &Type) -> Node {
        let node = match (written, read) {
            // Its own branches need no search, and may be ones that resolution cannot tell apart.
            (Type::Union(branches), _) if std::ptr::eq(written, read) => Some(Node::Union(
                branches.iter().map(|branch| self.branch(branch, branch)).collect(),
            )),
            (Type::Union(branches), _) => {
                Some(Node::Union(branches.iter().map(|one| self.node(one, read)).collect()))
            }
            (_, Type::Union(branches)) => {
                let fits =
                    branches.iter().filter_map(|branch| Some((self.fit(written, branch)?, branch)));
                fits.min_by_key(|(fit, _)| *fit).map(|(_, branch)| self.branch(written, branch))
            }
            _ => self
                .fit(written, read)
                .and_then(|_| self.logical(written, read).or_else(|| self.plain(written, read))),
        };
        node.unwrap_or_else(|| self.mismatch(written, read))
    }

    fn mismatch(&self, written: &Type, read: &Type) -> Node {
        let (written, read) = (self.writer.type_name(written), self.reader.type_name(read));
        Node::Fail(DecodeError::new(format!(
            "the writer's {written} cannot be read as the reader schema's {read}"
        )))
    }

    fn branch(&mut self, written: &Type, branch: &Type) -> Node {
        let node = self.node(written, branch);
        if !self.style.tagged_unions || *branch == Type::Null {
            return node;
        }
        Node::Tagged(Box::new((Literal::quoted("{", self.reader.type_name(branch), ":"), node)))
    }

    fn fit(&self, written: &Type, read: &Type) -> Option<Fit> {
        let structural = match (written, read) {
            (Type::Named(written), Type::Named(read)) => {
                let (written, read) = (&self.writer[*written], &self.reader[*read]);
                let same_kind = match (&written.body, &read.body) {
                    (Body::Fixed { size: written }, Body::Fixed { size: read }) => written == read,
                    (written, read) => {
                        std::mem::discriminant(written) == std::mem::discriminant(read)
                    }
                };
                let fit =
                    if written.full_name == read.full_name { Fit::Exact } else { Fit::Renamed };
                (same_kind && read.answers_to(written)).then_some(fit)
            }
            (Type::Int(_), Type::Long(_) | Type::Float | Type::Double)
            | (Type::Long(_), Type::Float | Type::Double)
            | (Type::Float, Type::Double)
            | (Type::String(_), Type::Bytes(_))
            | (Type::Bytes(_), Type::String(_)) => Some(Fit::Promoted),
            _ => (std::mem::discriminant(written) == std::mem::discriminant(read))
                .then_some(Fit::Exact),
        };
        structural.or_else(|| match (self.writer.logical(written)?, self.reader.logical(read)?) {
            (Logical::Decimal { .. }, Logical::Decimal { .. })
            | (Logical::Time(_), Logical::Time(_)) => Some(Fit::SameMeaning),
            _ => None,
        })
    }

    /// The node for a reader's logical type. The writer's tells how to read the value, so that it stays true.
    fn logical(&self, written: &Type, read: &Type) -> Option<Node> {
        let shown = self.reader.logical(read)?;
        let stored = self.writer.logical(written).unwrap_or(shown);
        let JsonStyle { raw_logical_types: raw, big_numbers_as_strings: quoted, .. } = self.style;
        let size = fixed_size(self.reader, read);
        let written_size = fixed_size(self.writer, written);
        if raw
            && stored == shown
            && size == written_size
            && self.fit(written, read) != Some(Fit::SameMeaning)
        {
            return None;
        }
        let source = match stored {
            Logical::Decimal { scale, .. } => {
                Some(DecimalSource::Scaled(written_size.map_or(Blob::Bytes, Blob::Fixed), scale))
            }
            Logical::BigDecimal => Some(DecimalSource::Big),
            Logical::VariableScaleDecimal => {
                self.writer.logical(written).map(|_| DecimalSource::VariableScale)
            }
            _ => None,
        };
        let node = match shown {
            Logical::Uuid if size.is_none() => return None,
            Logical::ZonedTimestamp => return None,
            Logical::Uuid => Some(Node::Uuid).filter(|_| stored == shown),
            Logical::Duration => Some(Node::Duration).filter(|_| stored == shown),
            Logical::Decimal { scale, .. } if raw => {
                source.map(|source| Node::RawDecimal { source, scale, size })
            }
            Logical::Decimal { scale, .. } => {
                source.map(|source| Node::Decimal { source, scale: Some(scale), quoted })
            }
            Logical::BigDecimal | Logical::VariableScaleDecimal => {
                source.filter(|_| !raw).map(|source| Node::Decimal { source, scale: None, quoted })
            }
            Logical::Date | Logical::Time(_) | Logical::Timestamp { .. } => {
                Temporal::new(stored, shown).map(|temporal| {
                    let quoted = quoted && matches!(read, Type::Long(_));
                    if raw {
                        Node::RawTemporal { temporal, quoted }
                    } else {
                        Node::Temporal(temporal)
                    }
                })
            }
        };
        let conflict = "the writer's logical type means something other than the reader schema's";
        Some(node.unwrap_or_else(|| Node::Fail(DecodeError::new(conflict))))
    }

    /// The node for two types that fit, logical types aside.
    fn plain(&mut self, written: &Type, read: &Type) -> Option<Node> {
        Some(match (written, read) {
            (_, Type::Null) => Node::Null,
            (_, Type::Boolean) => Node::Boolean,
            (_, Type::Int(_)) => Node::Int,
            (_, Type::Long(_)) => Node::Long { quoted: self.style.big_numbers_as_strings },
            (Type::Float, Type::Float) => Node::Float,
            (_, Type::Float) => Node::IntegerAsFloat,
            (Type::Double, Type::Double) => Node::Double,
            (Type::Float, Type::Double) => Node::FloatAsDouble,
            (_, Type::Double) => Node::IntegerAsDouble,
            (_, Type::Bytes(_)) => Node::Base64(Blob::Bytes),
            (_, Type::String(_)) => Node::String,
            (Type::Array(written), Type::Array(read)) => {
                Node::Array(Box::new(self.node(written, read)))
            }
            (Type::Map(written), Type::Map(read)) => Node::Map(Box::new(self.node(written, read))),
            (&Type::Named(written), &Type::Named(read)) => {
                match (&self.writer[written].body, &self.reader[read].body) {
                    (_, Body::Fixed { size }) => Node::Base64(Blob::Fixed(*size)),
                    (Body::Enum { symbols: from, .. }, Body::Enum { symbols: to, default }) => {
                        let table = || symbol_table(from, to, default.as_ref());
                        Node::Enum(self.enums.entry((written, read)).or_insert_with(table).clone())
                    }
                    _ => Node::Record(*self.indexes.entry((written, read)).or_insert_with(|| {
                        self.pairs.push((written, read));
                        self.pairs.len() - 1
                    })),
                }
            }
            _ => return None,
        })
    }

    fn record(&mut self, writer: NameId, reader: NameId) -> Result<Record> {
        let written = fields_of(self.writer, writer);
        let positions: HashMap<_, _> =
            written.iter().enumerate().map(|(at, field)| (&field.name, at)).collect();
        let (mut fields, mut pending) = (Vec::<Field>::new(), vec![b'{']);
        let mut defaults = Vec::new();
        for (place, field) in fields_of(self.reader, reader).iter().enumerate() {
            pending.extend_from_slice(Literal::quoted("", &field.name, ":").as_bytes());
            match std::iter::once(&field.name)
                .chain(&field.aliases)
                .find_map(|name| positions.get(name))
            {
                Some(&position) => fields.push(Field {
                    prefix: Literal::new(std::mem::take(&mut pending)),
                    node: self.node(&written[position].ty, &field.ty),
                    position,
                    place,
                    name: field.name.clone(),
                }),
                None => {
                    let start = pending.len();
                    self.write_default(field, &mut pending)
                        .map_err(|error| error.in_field(&field.name))?;
                    defaults.push((place, pending[start..].into()));
                }
            }
            pending.push(b',');
        }
        write::close(&mut pending, b'}');
        let layout = match fields.is_sorted_by(|first, second| first.position < second.position) {
            true if fields.len() == written.len() => Layout::Whole,
            true => Layout::Subset,
            false => Layout::Reordered,
        };
        Ok(Record { writer, fields, end: Literal::new(pending), defaults, layout })
    }

    /// Encodes the default and decodes it again, so that it comes out exactly as a written value would.
    fn write_default(&mut self, field: &avro::Field, out: &mut Vec<u8>) -> Result {
        let value = field.default.as_ref();
        let value = value.ok_or_else(|| {
            DecodeError::new("the writer lacks it, and the reader schema gives no default")
        })?;
        let datum = default::encode(self.reader, &field.ty, value).ok_or_else(|| {
            DecodeError::new(
                "the writer lacks it, and the reader schema's default does not fit its type",
            )
        })?;
        let compiler = self
            .defaults
            .get_or_insert_with(|| Box::new(Self::new(self.reader, self.reader, self.style)));
        let (node, start) = (compiler.complete(&field.ty, &field.ty), out.len());
        run::datum(&node, &compiler.records, self.reader, &datum, out)?;
        self.default_budget = self
            .default_budget
            .checked_sub(out.len() - start)
            .ok_or_else(DecodeError::too_large)?;
        Ok(())
    }
}

/// How well a reader's type fits a writer's, best first. In a union, the first of the best is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    Renamed,
    Promoted,
    /// Decimals or times whose carriers differ, such as a fixed that grew with the precision.
    SameMeaning,
}

fn symbol_table(
    written: &[String],
    read: &[String],
    default: Option<&String>,
) -> Arc<[Result<Literal>]> {
    let known: HashSet<_> = read.iter().collect();
    let symbols = written.iter().map(|symbol| {
        let symbol =
            [Some(symbol), default].into_iter().flatten().find(|symbol| known.contains(symbol));
        let missing =
            || DecodeError::new("the reader schema's enum lacks the symbol, and has no default");
        symbol.map(|symbol| Literal::quoted("", symbol, "")).ok_or_else(missing)
    });
    symbols.collect()
}

fn fixed_size(schema: &AvroSchema, ty: &Type) -> Option<usize> {
    let Type::Named(id) = ty else { return None };
    if let Body::Fixed { size } = schema[*id].body { Some(size) } else { None }
}
