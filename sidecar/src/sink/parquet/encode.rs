//! Takes a record apart into its layout's columns.
//!
//! What its schema allows but no column can hold goes into `_extra`, as JSON: a member that the schema does not list,
//! a value beyond its column's range, or a string that is not in its `format`. A value of the wrong type makes the
//! record bad.

use std::{collections::BTreeSet, fmt::Display, io::Write, ops::Range};

use foldhash::{HashMap, HashSet};
use penstock_codec::read::{FieldNames, Member, Problem, Reader, SchemaMismatch};
use penstock_schema::TimeUnit;
use smallvec::{SmallVec, smallvec};

use super::{
    column::{Column, Levels},
    layout::{BESIDE, Form, Layout, Leaf, Node},
};
use crate::sink::lake::format::Row;

const SECONDS_PER_DAY: i64 = 86_400;
/// An item of a list takes a cell in each column below the list, even if it is `{}`.
const MAX_CELLS: usize = 4_000_000;
/// For `_extra`, in which each pointer repeats the names above it.
const MAX_EXTRA_MIB: usize = 32;

/// After a mismatch, some of the columns hold part of the row.
pub(super) fn append(
    row: Row<'_>,
    layout: &Layout,
    columns: &mut [Column],
) -> Result<(), SchemaMismatch> {
    let (own, beside) = columns.split_at_mut(columns.len() - BESIDE.len());
    let text = row.json.unwrap_or(b"null");
    let mut shredder = Shredder {
        columns: own,
        text,
        extra: Vec::new(),
        repeats_names: false,
        cells: 0,
        extra_bytes: 0,
    };
    let mut shredded = shredder.root(layout);
    let is_too_large =
        |mismatch: &SchemaMismatch| matches!(mismatch.problem(), Problem::TooLarge { .. });
    if shredder.repeats_names && !shredded.as_ref().is_err_and(is_too_large) {
        shredder.columns.iter_mut().for_each(|column| column.truncate(beside[0].rows()));
        (shredder.extra, shredder.cells, shredder.extra_bytes) = Default::default();
        shredded = shredder.root(layout);
    }
    shredded?;
    let (timestamp, extra) = (row.timestamp.map(i64::to_le_bytes), as_object(&shredder.extra));
    let values: [Option<&[u8]>; BESIDE.len()] = [
        row.key.map(str::as_bytes),
        Some(row.position.topic.as_bytes()),
        Some(&row.position.partition.to_le_bytes()),
        Some(&row.position.offset.to_le_bytes()),
        timestamp.as_ref().map(|bytes| &bytes[..]),
        Some(&[row.json.is_none().into()]),
        extra.as_deref(),
    ];
    for (column, value) in beside.iter_mut().zip(values) {
        match value {
            Some(value) => column.push(value, 0),
            None => column.push_levels(Levels::default()),
        }
    }
    Ok(())
}

struct Shredder<'c, 'j> {
    columns: &'c mut [Column],
    text: &'j [u8],
    /// JSON pointers, each with the JSON that stood there.
    extra: Vec<(String, &'j [u8])>,
    /// Some object has a name twice. That is too rare to look ahead for, so the row is then taken apart again.
    repeats_names: bool,
    /// What the row's lists and maps have taken.
    cells: usize,
    extra_bytes: usize,
}

impl<'j> Shredder<'_, 'j> {
    fn root(&mut self, layout: &Layout) -> Result<(), SchemaMismatch> {
        let Some(node) = &layout.value else { return Ok(()) };
        let json = &mut Reader::new(self.text)?;
        match &node.form {
            _ if json.null()? => self.absent(node, Levels::default()),
            // The file's root is not a node that can be absent, so it has no level of its own.
            Form::Struct(names, fields) if layout.is_spread => {
                self.fields(names, fields, json, Levels::default(), 0)?
            }
            // The text is one value, so there is no need to look for its end.
            Form::Leaf(Leaf::Json) => self.columns[0].push(self.text.trim_ascii(), 0),
            _ => self.value(node, json, Levels::default(), 0)?,
        }
        Ok(())
    }

    /// `at` are the levels of the node's parent, and `lists` counts the lists and maps above the node.
    fn value(
        &mut self,
        node: &Node,
        json: &mut Reader<'j>,
        at: Levels,
        lists: i16,
    ) -> Result<(), SchemaMismatch> {
        if json.null()? {
            self.absent(node, at);
            return Ok(());
        }
        let present = Levels { definition: at.definition + 1, ..at };
        let mut entry = Levels { definition: at.definition + 2, ..at };
        let entries = match &node.form {
            Form::Leaf(leaf) => return self.leaf(*leaf, node.columns.start, json, at),
            Form::Struct(names, fields) => return self.fields(names, fields, json, present, lists),
            Form::List(item) => json.array(|json, index| {
                self.count_entry(node)?;
                self.below(index, |this| this.value(item, json, entry, lists + 1))?;
                entry.repetition = lists + 1;
                Ok(())
            })?,
            Form::Map(value) => {
                let (replaced, mut keys) = (self.replaced(json)?, HashSet::default());
                json.object(|json, key| {
                    if replaced.contains(&json.position()) {
                        return json.raw().map(drop);
                    }
                    self.count_entry(node)?;
                    self.columns[node.columns.start].push(key.as_bytes(), entry.repetition);
                    self.below(&key, |this| this.value(value, json, entry, lists + 1))
                        .map_err(SchemaMismatch::in_map)?;
                    entry.repetition = lists + 1;
                    self.repeats_names |= !keys.insert(key);
                    Ok(())
                })?
            }
        };
        if entries == 0 {
            self.absent(node, present);
        }
        Ok(())
    }

    fn fields(
        &mut self,
        names: &FieldNames,
        fields: &[Node],
        json: &mut Reader<'j>,
        at: Levels,
        lists: i16,
    ) -> Result<(), SchemaMismatch> {
        let mut given: SmallVec<[bool; 64]> = smallvec![false; fields.len()];
        let (replaced, mut missing) = (self.replaced(json)?, fields.len());
        json.record(names, |json, member| match member {
            _ if replaced.contains(&json.position()) => json.raw().map(drop),
            Member::Field(place) if given[place] => {
                self.repeats_names = true;
                json.raw().map(drop)
            }
            Member::Field(place) => {
                (given[place], missing) = (true, missing - 1);
                let name = names.name(place);
                self.below(name, |this| this.value(&fields[place], json, at, lists))
                    .map_err(|mismatch| mismatch.in_field(name))
            }
            Member::Other(name) => self.below(name, |this| {
                json.raw().map(|raw| this.extra.push((String::new(), raw.as_bytes())))
            }),
        })?;
        if missing > 0 {
            let absent = fields.iter().zip(given).filter(|(_, given)| !given);
            absent.for_each(|(field, _)| self.absent(field, at));
        }
        Ok(())
    }

    /// Where the values start that a later member of the object replaces, as it does for most readers of JSON.
    #[inline]
    fn replaced(&self, object: &Reader<'j>) -> Result<BTreeSet<usize>, SchemaMismatch> {
        let mut replaced = BTreeSet::new();
        if self.repeats_names {
            let mut latest = HashMap::default();
            object.clone().object(|json, name| {
                replaced.extend(latest.insert(name, json.position()));
                json.raw().map(drop)
            })?;
        }
        Ok(replaced)
    }

    #[inline]
    fn leaf(
        &mut self,
        leaf: Leaf,
        column: usize,
        json: &mut Reader<'j>,
        at: Levels,
    ) -> Result<(), SchemaMismatch> {
        let start = json.position();
        let Err(mismatch) = scalar(leaf, json, &mut self.columns[column], at.repetition) else {
            return Ok(());
        };
        self.set_aside(mismatch, leaf, column, start..json.position(), at)
    }

    #[cold]
    fn set_aside(
        &mut self,
        mismatch: SchemaMismatch,
        leaf: Leaf,
        column: usize,
        text: Range<usize>,
        at: Levels,
    ) -> Result<(), SchemaMismatch> {
        let is_number = matches!(
            leaf,
            Leaf::Int32
                | Leaf::Int64
                | Leaf::UInt64
                | Leaf::Float32
                | Leaf::Float64
                | Leaf::Decimal { .. }
        );
        match mismatch.problem() {
            Problem::OutOfRange | Problem::Inexact => {}
            Problem::Malformed(_) if !is_number => {}
            _ => return Err(mismatch),
        }
        let (column, exact) = (&mut self.columns[column], &self.text[text]);
        let nearest = str::from_utf8(exact).ok().and_then(|text| text.parse::<f64>().ok());
        match nearest.filter(|nearest| leaf == Leaf::Float64 && nearest.is_finite()) {
            Some(nearest) => column.push(&nearest.to_le_bytes(), at.repetition),
            None => column.push_levels(at),
        }
        self.extra.push((String::new(), exact));
        Ok(())
    }

    #[inline]
    fn count_entry(&mut self, list: &Node) -> Result<(), Problem> {
        self.cells += list.columns.len();
        if self.cells > MAX_CELLS {
            return Err(Problem::TooLarge { limit: MAX_CELLS, unit: "cells in its row" });
        }
        Ok(())
    }

    fn absent(&mut self, node: &Node, at: Levels) {
        self.columns[node.columns.clone()].iter_mut().for_each(|column| column.push_levels(at));
    }

    /// Puts `step` in front of the pointers that `read` adds, so that a record with none pays for no path.
    #[inline]
    fn below(
        &mut self,
        step: impl Display,
        read: impl FnOnce(&mut Self) -> Result<(), SchemaMismatch>,
    ) -> Result<(), SchemaMismatch> {
        let known = self.extra.len();
        read(self)?;
        if self.extra.len() > known {
            self.put_in_front(&step.to_string(), known)?;
        }
        Ok(())
    }

    #[cold]
    fn put_in_front(&mut self, step: &str, first: usize) -> Result<(), Problem> {
        let step = format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        for (pointer, _) in &mut self.extra[first..] {
            let entry = if pointer.is_empty() { size_of::<(String, &[u8])>() } else { 0 };
            self.extra_bytes += entry + step.len();
            if self.extra_bytes > MAX_EXTRA_MIB << 20 {
                return Err(Problem::TooLarge {
                    limit: MAX_EXTRA_MIB,
                    unit: "MiB for the names in _extra",
                });
            }
            pointer.insert_str(0, &step);
        }
        Ok(())
    }
}

#[inline]
fn scalar(
    leaf: Leaf,
    json: &mut Reader<'_>,
    column: &mut Column,
    repetition: i16,
) -> Result<(), SchemaMismatch> {
    match leaf {
        Leaf::Boolean => column.push(&[json.boolean()?.into()], repetition),
        Leaf::Int32 => column.push(&json.integer::<i32>()?.to_le_bytes(), repetition),
        Leaf::Int64 => column.push(&json.integer::<i64>()?.to_le_bytes(), repetition),
        Leaf::UInt64 => column.push(&json.integer::<u64>()?.to_le_bytes(), repetition),
        Leaf::Float32 => column.push(&json.float32()?.to_le_bytes(), repetition),
        Leaf::Float64 => column.push(&json.float64()?.to_le_bytes(), repetition),
        Leaf::Decimal { precision, scale } => {
            column.push_unscaled(
                json.decimal()?.fit(Some(precision), scale)?.unscaled()?,
                repetition,
            );
        }
        Leaf::Text => column.push(json.string()?.as_bytes(), repetition),
        Leaf::Symbol => column.push(json.plain_text()?.as_bytes(), repetition),
        Leaf::Bytes => column.push(&json.bytes()?, repetition),
        Leaf::Date => column.push(&json.date()?.to_le_bytes(), repetition),
        Leaf::Time(unit) => {
            let time: i64 = json.time(unit)?;
            if !(0..SECONDS_PER_DAY * unit.per_second()).contains(&time) {
                return Err(Problem::OutOfRange.into());
            }
            let width = if unit == TimeUnit::Millis { size_of::<i32>() } else { size_of::<i64>() };
            column.push(&time.to_le_bytes()[..width], repetition);
        }
        Leaf::Timestamp { unit, utc } => {
            column.push(&json.timestamp(unit, utc)?.to_le_bytes(), repetition)
        }
        Leaf::Json => column.push(json.raw()?.as_bytes(), repetition),
    }
    Ok(())
}

fn as_object(members: &[(String, &[u8])]) -> Option<Vec<u8>> {
    let mut object = Vec::new();
    for (pointer, json) in members {
        let before = if object.is_empty() { '{' } else { ',' };
        write!(object, "{before}{}:", serde_json::Value::from(pointer.as_str()))
            .expect("a vector takes any write");
        object.extend(*json);
    }
    (!object.is_empty()).then(|| {
        object.push(b'}');
        object
    })
}
