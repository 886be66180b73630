//! JSON to Avro's binary encoding.

mod scalar;
mod tagged;
mod union;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use penstock_schema::avro::{AvroSchema, Body, Field, NameId, Type};
use smallvec::{SmallVec, smallvec};

pub(crate) use self::tagged::AvroFromJson;
use super::{prepend, zigzag};
use crate::MAX_DEPTH;
use crate::read::{FieldNames, Member, Problem, Reader, SchemaMismatch};

/// Unions within unions, and defaults within defaults, can take exponential work. This many bytes may be read
/// again for each byte of the record, and at least `MIN_EFFORT`.
const EFFORT_PER_BYTE: usize = 64;
const MIN_EFFORT: usize = 1 << 18;
/// Defaults can make each `{}` of a long list as large as they like.
const MAX_MIB: usize = 64;

pub(super) struct AvroEncoder {
    schema: Arc<AvroSchema>,
    /// A record's fields, or an enum's symbols.
    names: HashMap<NameId, FieldNames>,
}

impl AvroEncoder {
    pub(super) fn new(schema: Arc<AvroSchema>) -> Self {
        let names = schema.named_types().map(|(id, named)| {
            let names = match &named.body {
                Body::Record(fields) => fields.iter().map(|field| field.name.clone()).collect(),
                Body::Enum { symbols, .. } => symbols.clone(),
                Body::Fixed { .. } => Vec::new(),
            };
            (id, FieldNames::new(names))
        });
        Self { names: names.collect(), schema }
    }

    pub(super) fn encode(
        &self,
        json: &mut Reader<'_>,
        length: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        // Confluent writes a schema of plain bytes with no length.
        if self.schema.root == Type::Bytes(None) {
            out.extend(json.bytes()?);
            return Ok(());
        }
        let effort = MIN_EFFORT + length * EFFORT_PER_BYTE;
        let (schema, names) = (&*self.schema, &self.names);
        Writer { schema, names, out, effort, filled: 0, in_default: false, is_tagged: false }.value(
            &schema.root,
            json,
            0,
        )
    }
}

struct Writer<'a> {
    schema: &'a AvroSchema,
    names: &'a HashMap<NameId, FieldNames>,
    out: &'a mut Vec<u8>,
    effort: usize,
    /// How many absent fields have been filled in so far.
    filled: usize,
    /// A default is in Avro's own JSON: no logical types, and bytes as code points.
    in_default: bool,
    /// Whether a union's value is an object that names its branch, as in Avro's JSON encoding but not in a default.
    is_tagged: bool,
}

impl Writer<'_> {
    fn value(
        &mut self,
        ty: &Type,
        json: &mut Reader<'_>,
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep.into());
        }
        let (schema, start) = (self.schema, self.out.len());
        if let Some(logical) = schema.logical(ty).filter(|_| !self.in_default) {
            return self.logical(logical, ty, json);
        }
        let count = match ty {
            Type::Union(branches) if self.is_tagged => return self.tagged(branches, json, depth),
            Type::Union(branches) => return self.union(branches, json, depth),
            Type::Named(id) if let Body::Record(fields) = &schema[*id].body => {
                return self.record(*id, fields, json, depth + 1);
            }
            Type::Array(items) => json.array(|json, _| self.value(items, json, depth + 1))?,
            Type::Map(values) => json.object(|json, key| {
                self.sized(key.as_bytes());
                self.value(values, json, depth + 1).map_err(SchemaMismatch::in_map)
            })?,
            _ => return self.plain(ty, json),
        };
        if count > 0 {
            prepend(start, self.out, |out| zigzag(count as i64, out));
        }
        self.out.push(0);
        Ok(())
    }

    /// Writes the members as they come, and sorts them afterwards if that was not the schema's order.
    fn record(
        &mut self,
        id: NameId,
        fields: &[Field],
        json: &mut Reader<'_>,
        depth: usize,
    ) -> Result<(), SchemaMismatch> {
        let (names, start) = (&self.names[&id], self.out.len());
        let mut written: SmallVec<[Option<Range<usize>>; 16]> = smallvec![None; fields.len()];
        let (mut next, mut in_order) = (0, true);
        json.record(names, |json, member| {
            let place = match member {
                Member::Field(place) => place,
                Member::Other(name) => fields
                    .iter()
                    .position(|field| field.aliases.iter().any(|alias| *alias == name))
                    .ok_or_else(|| SchemaMismatch::unknown_field(&name))?,
            };
            let (field, from) = (&fields[place], self.out.len());
            match written[place] {
                None => self.value(&field.ty, json, depth),
                Some(_) => Err(Problem::Repeated.into()),
            }
            .map_err(|mismatch| mismatch.in_field(&field.name))?;
            written[place] = Some(from..self.out.len());
            in_order &= place == next;
            next = place + 1;
            Ok(())
        })?;
        if in_order && next == fields.len() {
            return Ok(());
        }
        let members = self.out.split_off(start);
        for (field, range) in fields.iter().zip(written) {
            match range {
                Some(range) => self.out.extend(&members[range.start - start..range.end - start]),
                None => {
                    self.fill(field, depth).map_err(|mismatch| mismatch.in_field(&field.name))?
                }
            }
        }
        Ok(())
    }

    /// An absent field takes its default, or else null if it may be null.
    fn fill(&mut self, field: &Field, depth: usize) -> Result<(), SchemaMismatch> {
        let default = field.default.as_ref().map_or_else(|| "null".into(), ToString::to_string);
        self.filled += 1;
        if self.out.len() > MAX_MIB << 20 {
            return Err(Problem::TooLarge { limit: MAX_MIB, unit: "MiB with its defaults" }.into());
        }
        if self.in_default {
            self.spend(default.len())?;
        }
        let outer = (self.in_default, self.is_tagged);
        (self.in_default, self.is_tagged) = (true, false);
        let result = self.value(&field.ty, &mut Reader::new(default.as_bytes())?, depth);
        (self.in_default, self.is_tagged) = outer;
        result.map_err(|mismatch| match (mismatch.problem(), &field.default) {
            (Problem::TooCostly | Problem::TooLarge { .. }, _) => mismatch,
            (_, Some(_)) => Problem::InvalidDefault.into(),
            (_, None) => Problem::Missing.into(),
        })
    }

    fn spend(&mut self, effort: usize) -> Result<(), Problem> {
        self.effort = self.effort.saturating_sub(effort);
        if self.effort == 0 { Err(Problem::TooCostly) } else { Ok(()) }
    }

    fn sized(&mut self, bytes: &[u8]) {
        zigzag(bytes.len() as i64, self.out);
        self.out.extend(bytes);
    }
}
