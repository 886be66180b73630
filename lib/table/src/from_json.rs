//! Takes a record's JSON apart into arrays.

use std::{borrow::Cow, collections::BTreeSet, fmt::Display};

use foldhash::{HashMap, HashSet};
use penstock_codec::read::{FieldNames, Member, Problem, Reader, SchemaMismatch};
use penstock_json::without_half_pairs;
use penstock_schema::TimeUnit;
use smallvec::{SmallVec, smallvec};

use crate::{Array, Scalar, array::Form};

/// An item of a list takes a cell in each column below the list, even if it is `{}`.
pub(crate) const MAX_CELLS: usize = 4_000_000;
/// For a row's misfits, in which each pointer repeats the names above it.
const MAX_POINTERS_MIB: usize = 32;

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

/// What a schema allows, but its columns cannot hold: a member that it does not list, a string that is not in its
/// format, or a value beyond its column's range or precision. The column is then null, except that a double or a decimal
/// with too many digits is rounded, a timestamp is cut, and JSON has U+FFFD for half a surrogate pair.
#[derive(Debug, PartialEq)]
pub struct Misfit<'j> {
    /// A JSON pointer. It may hold names from the record.
    pub pointer: String,
    /// The value, as it was written.
    pub json: &'j [u8],
    /// The table's column that it is in or below.
    pub column: Option<usize>,
    pub problem: Problem,
}

/// Adds one entry to `array`, or nothing.
pub(crate) fn push<'j>(array: &mut Array, text: &'j [u8]) -> Result<Vec<Misfit<'j>>> {
    let (length, json) = (array.len(), Reader::new(text)?);
    // The text is one value, so there is no need to look for its end.
    if matches!(array.form, Form::Scalar(Scalar::Json))
        && !json.clone().null()?
        && push_json(text.trim_ascii(), array).is_ok()
    {
        return Ok(Vec::new());
    }
    let mut row = Row { text, ..Row::default() };
    let mut pushed = row.value(array, &mut json.clone());
    let is_too_large = |it: &SchemaMismatch| matches!(it.problem(), Problem::TooLarge { .. });
    if row.repeats_names && !pushed.as_ref().is_err_and(is_too_large) {
        array.truncate(length);
        row = Row { text, repeats_names: true, ..Row::default() };
        pushed = row.value(array, &mut json.clone());
    }
    pushed.map(|()| row.misfits).inspect_err(|_| array.truncate(length))
}

#[derive(Default)]
struct Row<'j> {
    text: &'j [u8],
    misfits: Vec<Misfit<'j>>,
    /// Some object has a name twice. That is too rare to look ahead for, so the row is then taken apart again.
    repeats_names: bool,
    /// What the row's lists and maps have taken.
    cells: usize,
    pointer_bytes: usize,
}

impl<'j> Row<'j> {
    fn value(&mut self, array: &mut Array, json: &mut Reader<'j>) -> Result {
        if json.null()? {
            array.push_null();
            return Ok(());
        }
        let leaves = array.leaves;
        match &array.form {
            &Form::Scalar(ty) => {
                let start = json.position();
                if let Err(mismatch) = scalar(ty, json, array) {
                    self.set_aside(mismatch, ty, array, &self.text[start..json.position()])?;
                }
            }
            Form::Struct(names) => {
                self.fields(names, &mut array.children, json)?;
                array.close_struct();
            }
            Form::List => {
                json.array(|json, index| {
                    self.count_cells(leaves)?;
                    self.below(index, None, |row| row.value(&mut array.children[0], json))
                })?;
                array.close_list();
            }
            Form::Map => {
                let (replaced, mut keys) = (self.replaced(json)?, HashSet::default());
                json.object(|json, key| {
                    if replaced.contains(&json.position()) {
                        return json.raw().map(drop);
                    }
                    self.count_cells(leaves)?;
                    array.children[0].push(key.as_bytes());
                    self.below(&key, None, |row| row.value(&mut array.children[1], json))
                        .map_err(SchemaMismatch::in_map)?;
                    self.repeats_names |= !keys.insert(key);
                    Ok(())
                })?;
                array.close_list();
            }
        }
        Ok(())
    }

    fn fields(
        &mut self,
        names: &FieldNames,
        fields: &mut [Array],
        json: &mut Reader<'j>,
    ) -> Result {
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
                self.below(name, Some(place), |row| row.value(&mut fields[place], json))
                    .map_err(|mismatch| mismatch.in_field(name))
            }
            Member::Other(name) => self.below(name, None, |row| {
                json.raw().map(|raw| row.note(raw.as_bytes(), Problem::UnknownField))
            }),
        })?;
        if missing > 0 {
            let absent = fields.iter_mut().zip(given).filter(|(_, given)| !given);
            absent.for_each(|(field, _)| field.push_null());
        }
        Ok(())
    }

    /// Where the values start that a later member of the object replaces, as it does for most readers of JSON.
    #[inline]
    fn replaced(&self, object: &Reader<'j>) -> Result<BTreeSet<usize>> {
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

    /// Makes a misfit of a value that is of the right type.
    #[cold]
    fn set_aside(
        &mut self,
        mismatch: SchemaMismatch,
        ty: Scalar,
        array: &mut Array,
        json: &'j [u8],
    ) -> Result {
        let is_number = matches!(
            ty,
            Scalar::Int32
                | Scalar::Int64
                | Scalar::UInt64
                | Scalar::Float32
                | Scalar::Float64
                | Scalar::Decimal { .. }
                | Scalar::BigDecimal { .. }
        );
        match mismatch.problem() {
            Problem::Inexact if push_nearest(ty, json, array).is_ok() => {}
            Problem::OutOfRange | Problem::Inexact => array.push_null(),
            Problem::Malformed(_) if !is_number => array.push_null(),
            _ => return Err(mismatch),
        }
        self.note(json, mismatch.problem().clone());
        Ok(())
    }

    fn note(&mut self, json: &'j [u8], problem: Problem) {
        self.misfits.push(Misfit { pointer: String::new(), json, column: None, problem });
    }

    #[inline]
    fn count_cells(&mut self, cells: u32) -> Result {
        self.cells += cells as usize;
        if self.cells > MAX_CELLS {
            return Err(Problem::TooLarge { limit: MAX_CELLS, unit: "cells in its row" }.into());
        }
        Ok(())
    }

    /// Puts `step` in front of the pointers that `read` adds, so that a record with none pays for no path.
    #[inline]
    fn below(
        &mut self,
        step: impl Display,
        column: Option<usize>,
        read: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let known = self.misfits.len();
        read(self)?;
        if self.misfits.len() > known {
            self.put_in_front(&step.to_string(), column, known)?;
        }
        Ok(())
    }

    #[cold]
    fn put_in_front(&mut self, step: &str, column: Option<usize>, first: usize) -> Result {
        let step = format!("/{}", step.replace('~', "~0").replace('/', "~1"));
        for misfit in &mut self.misfits[first..] {
            let entry = if misfit.pointer.is_empty() { size_of::<Misfit>() } else { 0 };
            self.pointer_bytes += entry + step.len();
            if self.pointer_bytes > MAX_POINTERS_MIB << 20 {
                let unit = "MiB for the names of what no column holds";
                return Err(Problem::TooLarge { limit: MAX_POINTERS_MIB, unit }.into());
            }
            misfit.pointer.insert_str(0, &step);
            misfit.column = column;
        }
        Ok(())
    }
}

#[inline]
fn scalar(ty: Scalar, json: &mut Reader<'_>, array: &mut Array) -> Result {
    match ty {
        Scalar::Boolean => array.push(&[json.boolean()?.into()]),
        Scalar::Int32 => array.push(&json.integer::<i32>()?.to_le_bytes()),
        Scalar::Int64 => array.push(&json.integer::<i64>()?.to_le_bytes()),
        Scalar::UInt64 => array.push(&json.integer::<u64>()?.to_le_bytes()),
        Scalar::Float32 => array.push(&json.float32()?.to_le_bytes()),
        Scalar::Float64 => array.push(&json.float64()?.to_le_bytes()),
        Scalar::Decimal { precision, scale } => {
            array.push(&json.decimal()?.fit(Some(precision), scale)?.unscaled()?.to_le_bytes());
        }
        Scalar::BigDecimal { .. } => {
            let text = json.clone().plain_text();
            json.decimal()?;
            array.push(text?.as_bytes());
        }
        Scalar::Text | Scalar::Uuid => array.push(json.string()?.as_bytes()),
        Scalar::Enum => array.push(json.plain_text()?.as_bytes()),
        Scalar::Bytes => array.push(&json.bytes()?),
        Scalar::Date => array.push_moment(json.date()?.into())?,
        Scalar::Time(unit) => array.push_moment(json.time(unit)?)?,
        Scalar::Timestamp { unit, utc: true } => array.push_moment(json.timestamp(unit, true)?)?,
        Scalar::Timestamp { unit, utc: false } => array.push_moment(json.local_timestamp(unit)?)?,
        Scalar::Json => push_json(json.raw()?.as_bytes(), array)?,
    }
    Ok(())
}

/// DuckDB and PostgreSQL refuse JSON that has half a surrogate pair.
fn push_json(json: &[u8], array: &mut Array) -> Result {
    let Cow::Borrowed(json) = without_half_pairs(json) else { return Err(Problem::Inexact.into()) };
    array.push(json);
    Ok(())
}

/// Adds what stands in for a value that cannot be held exactly, if its type has such a thing.
fn push_nearest(ty: Scalar, text: &[u8], array: &mut Array) -> Result {
    let mut json = Reader::new(text)?;
    match ty {
        Scalar::Json => array.push(&without_half_pairs(text.trim_ascii())),
        Scalar::Float64 => {
            let nearest: f64 = json.plain_text()?.parse().or(Err(Problem::Inexact))?;
            array.push(&nearest.to_le_bytes());
        }
        Scalar::Decimal { precision, scale } => {
            let nearest = json.decimal()?.round(scale).fit(Some(precision), scale)?;
            array.push(&nearest.unscaled()?.to_le_bytes());
        }
        Scalar::Timestamp { unit, .. } => {
            let cut = cut_to(unit, &json.string()?).ok_or(Problem::Inexact)?;
            scalar(ty, &mut Reader::new(cut.as_bytes())?, array)?;
        }
        _ => return Err(Problem::Inexact.into()),
    }
    Ok(())
}

/// A timestamp's JSON without the digits that are finer than `unit`. Rounding could move it into the next day.
fn cut_to(unit: TimeUnit, timestamp: &str) -> Option<String> {
    let (seconds, rest) = timestamp.split_once('.')?;
    let zone = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
    Some(format!("\"{seconds}.{}{zone}\"", rest.get(..unit.digits() as usize)?))
}
