//! `flatten`: the members of nested objects move to the top, under joined names. Lists stay as they are.

use std::{ops::Range, sync::Arc};

use indexmap::IndexMap;
use penstock_schema::{
    debezium::PLACEHOLDER_JSON,
    shape::{Field, Kind, Record, Shape},
};

use super::{Target, deeper};
use crate::{
    BadRecord, Segment, Stage, Written,
    expr::{check_output, either},
    json::{Json, JsonType, write_text},
};

struct Flattener<'a> {
    separator: &'a Written,
    /// Those of later steps that may find nothing.
    masks: &'a [Target],
    /// The joined name of the member at hand.
    name: String,
    out: &'a mut Vec<u8>,
    /// Where each name stands in `out`.
    names: Vec<Range<usize>>,
}

pub(super) fn flatten(
    separator: &Written,
    masks: &[Target],
    json: Json<'_>,
    shape: Option<&Shape>,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let mut flattener = Flattener { separator, masks, name: String::new(), out, names: Vec::new() };
    if json.type_of() != JsonType::Object {
        return Err(flattener.bad("the value is not an object", None));
    }
    flattener.out.push(b'{');
    flattener.object(json, shape.map(Shape::resolved).and_then(as_record), 0)?;
    flattener.out.push(b'}');
    flattener.check_names()
}

/// A link is not followed, since a recursive type has no end of fields.
fn as_record(shape: &Shape) -> Option<&Record> {
    if let Kind::Record(record) = &shape.kind { Some(record) } else { None }
}

impl Flattener<'_> {
    fn object(
        &mut self,
        json: Json<'_>,
        record: Option<&Record>,
        depth: usize,
    ) -> Result<(), BadRecord> {
        let depth = deeper(depth)?;
        for member in json.members() {
            let name =
                member.text().ok_or_else(|| self.bad("a name is not valid Unicode", None))?;
            let declared = || record?.fields.iter().find(|field| field.name == name);
            let nested = || as_record(&declared()?.shape);
            self.under(&name, |this| match member.value.type_of() {
                JsonType::Object => {
                    this.check_masks()?;
                    this.below(|this| this.object(member.value, nested(), depth))
                }
                JsonType::Null => this.nulls(nested()),
                // Its fields have no names here, so a sink could not be told to keep them.
                _ if member.value.bytes() == PLACEHOLDER_JSON
                    && declared().is_none_or(|it| may_be_object(&it.shape)) =>
                {
                    Err(this.bad(
                        "Debezium marks a value as unavailable, and it may be an object",
                        Some(&name),
                    ))
                }
                _ => this.write(member.value.bytes()),
            })?;
        }
        Ok(())
    }

    /// A mask that names the object at hand would find nothing once it is flattened, and so let its fields out.
    fn check_masks(&self) -> Result<(), BadRecord> {
        let names_it = |mask: &&Target| match &mask.path.0[..] {
            [Segment::Name(first), ..] => *first == self.name,
            path => path.len() > 1,
        };
        self.masks.iter().find(names_it).map_or(Ok(()), |mask| {
            let reason = format!(
                "{} names an object that this step takes apart; put it before `flatten`",
                mask.written.at
            );
            Err(self.bad(&reason, None))
        })
    }

    /// Each field of a null record is null, so that an upsert clears what an earlier record had there.
    fn nulls(&mut self, record: Option<&Record>) -> Result<(), BadRecord> {
        let Some(record) = record else { return self.write(b"null") };
        self.below(|this| {
            let mut fields = record.fields.iter();
            fields.try_for_each(|it| this.under(&it.name, |this| this.nulls(as_record(&it.shape))))
        })
    }

    fn under<T>(&mut self, name: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.name.len();
        self.name.push_str(name);
        let result = work(self);
        self.name.truncate(length);
        result
    }

    fn below<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let separator = self.separator;
        self.under(&separator.text, work)
    }

    fn write(&mut self, value: &[u8]) -> Result<(), BadRecord> {
        self.out.extend((!self.names.is_empty()).then_some(b','));
        let start = self.out.len();
        write_text(&self.name, self.out);
        self.names.push(start..self.out.len());
        self.out.push(b':');
        self.out.extend_from_slice(value);
        check_output(self.out).map_err(|fault| self.bad(&fault.reason, None))
    }

    /// A receiver would keep only one of two members with one name.
    fn check_names(&self) -> Result<(), BadRecord> {
        let mut names: Vec<_> = self.names.iter().map(|name| &self.out[name.clone()]).collect();
        names.sort_unstable();
        names.windows(2).find(|pair| pair[0] == pair[1]).map_or(Ok(()), |pair| {
            let reason =
                "two fields would get one name; rename one first, or choose another separator";
            Err(self.bad(reason, Some(&String::from_utf8_lossy(pair[0]))))
        })
    }

    fn bad(&self, reason: &str, detail: Option<&str>) -> BadRecord {
        let step = self.separator.at.trim_end_matches(".separator");
        BadRecord::new(Stage::Map, format!("{step}: {reason}"), detail)
    }
}

/// The shape of what [`flatten`] writes. It is open where the schema leaves names to the record, as a map does.
pub(super) fn reshape(separator: &str, shape: &Arc<Shape>) -> Arc<Shape> {
    let Some(record) = as_record(shape.resolved()) else { return Shape::of(Kind::Any) };
    let mut flat = Flat { separator, fields: IndexMap::new(), open: false };
    flat.add(record, "", false, false);
    let fields = flat.fields.into_values().collect();
    Shape::of(Kind::Record(Record { name: record.name.clone(), fields, open: flat.open }))
}

struct Flat<'a> {
    separator: &'a str,
    fields: IndexMap<String, Field>,
    open: bool,
}

impl Flat<'_> {
    /// `nullable` and `optional` are those of the records on the way.
    fn add(&mut self, record: &Record, prefix: &str, nullable: bool, optional: bool) {
        self.open |= record.open;
        for field in &record.fields {
            let name = format!("{prefix}{}", field.name);
            let (nullable, optional) =
                (nullable || field.shape.nullable, optional || field.optional);
            if let Some(inner) = as_record(&field.shape) {
                self.add(inner, &(name + self.separator), nullable, optional);
                continue;
            }
            let spreads = may_be_object(&field.shape);
            self.open |= spreads;
            let shape = match &field.shape.resolved().kind {
                Kind::Record(_) | Kind::Map(_) if !nullable => continue,
                Kind::Record(_) | Kind::Map(_) => Shape::of(Kind::Null),
                _ => field.shape.with_nullable(nullable),
            };
            let own =
                Field { name: name.clone(), shape, optional: optional || spreads, ..field.clone() };
            match self.fields.get_mut(&name) {
                Some(other) => other.shape = either(other.shape.clone(), own.shape),
                None => _ = self.fields.insert(name, own),
            }
        }
    }
}

fn may_be_object(shape: &Shape) -> bool {
    match &shape.resolved().kind {
        Kind::Record(_) | Kind::Map(_) | Kind::Any => true,
        Kind::Union(branches) => branches.iter().any(|branch| may_be_object(branch)),
        _ => false,
    }
}
