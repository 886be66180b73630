//! The values of one column, or of one part of a nested column.

use std::{ops::Range, sync::Arc};

use penstock_codec::read::{FieldNames, Problem};
use penstock_schema::TimeUnit;

use crate::{Scalar, Type};

/// Set in the end of an entry that is null.
const NULL: u32 = 1 << 31;
const SECONDS_PER_DAY: i64 = 86_400;
/// From 0001-01-01 up to the year 10000, in days since 1970.
const SQL_DAYS: Range<i64> = -719_162..2_932_897;

/// Which dates, times and timestamps a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calendar {
    /// All that its integers can count.
    Unbounded,
    /// The years 1 to 9999, and times within a day.
    Sql,
}

/// A null takes no room among the bytes or in the children. An array must stay below 2 GiB.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Where each entry ends: in `bytes` for a scalar, and otherwise in each of the `children`.
    ends: Vec<u32>,
    pub(crate) bytes: Vec<u8>,
    pub(crate) children: Vec<Array>,
    pub(crate) form: Form,
    calendar: Calendar,
    /// How many arrays of scalars are at or below this one.
    pub(crate) leaves: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Scalar(Scalar),
    Struct(Arc<FieldNames>),
    List,
    Map,
}

impl Array {
    pub fn new(ty: &Type, calendar: Calendar) -> Self {
        let child = |ty: &Type| Self::new(ty, calendar);
        let (form, children) = match ty {
            Type::Scalar(scalar) => (Form::Scalar(*scalar), Vec::new()),
            Type::Struct(fields) => {
                let names = FieldNames::new(fields.iter().map(|it| it.field.clone()));
                (Form::Struct(names.into()), fields.iter().map(|it| child(&it.ty)).collect())
            }
            Type::List(item) => (Form::List, vec![child(item)]),
            Type::Map(value) => (Form::Map, vec![child(&Scalar::Text.into()), child(value)]),
        };
        let leaves = children.iter().map(|child| child.leaves).sum::<u32>().max(1);
        Self { ends: Vec::new(), bytes: Vec::new(), children, form, calendar, leaves }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// A scalar's values, end to end. Numbers are little-endian: a boolean has 8 bits, a date 32, a time or a timestamp
    /// 64, and a decimal's digits 128.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// A struct's fields, a list's items, or a map's keys and values.
    pub fn children(&self) -> &[Self] {
        &self.children
    }

    /// Where each entry lies in the bytes or in the children, unless it is null.
    #[inline]
    pub fn spans(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            (end & NULL == 0).then(|| std::mem::replace(&mut start, end as usize)..end as usize)
        })
    }

    /// Whether each entry is there, rather than null.
    #[inline]
    pub fn presence(&self) -> impl Iterator<Item = bool> {
        self.ends.iter().map(|end| end & NULL == 0)
    }

    #[inline]
    pub(crate) fn span(&self, at: usize) -> Option<Range<usize>> {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before] & !NULL);
        (self.ends[at] & NULL == 0).then(|| start as usize..self.ends[at] as usize)
    }

    #[inline]
    fn end(&self) -> u32 {
        self.ends.last().map_or(0, |end| end & !NULL)
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.ends.push(self.end() | NULL);
    }

    /// Adds a scalar, in the form of [`Self::bytes`].
    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.ends.push(self.bytes.len() as u32);
    }

    /// Adds a date, a time or a timestamp, as a count of the array's own unit.
    #[inline]
    pub fn push_moment(&mut self, count: i64) -> Result<(), Problem> {
        let days_in = |unit: TimeUnit, days: Range<i64>| {
            let per_day = SECONDS_PER_DAY * unit.per_second();
            // Readers take the ends of 64 bits for infinities.
            days.start.saturating_mul(per_day).max(i64::MIN + 2)..days.end.saturating_mul(per_day)
        };
        let is_held = match self.form {
            _ if self.calendar == Calendar::Unbounded => true,
            Form::Scalar(Scalar::Timestamp { unit, .. }) => {
                days_in(unit, SQL_DAYS).contains(&count)
            }
            Form::Scalar(Scalar::Time(unit)) => days_in(unit, 0..1).contains(&count),
            _ => SQL_DAYS.contains(&count),
        };
        match self.form {
            _ if !is_held => return Err(Problem::OutOfRange),
            Form::Scalar(Scalar::Date) => {
                self.push(&i32::try_from(count).or(Err(Problem::OutOfRange))?.to_le_bytes());
            }
            _ => self.push(&count.to_le_bytes()),
        }
        Ok(())
    }

    /// Adds a struct, once each field has its entry.
    #[inline]
    pub(crate) fn close_struct(&mut self) {
        self.ends.push(self.end() + 1);
    }

    /// Adds a list or a map, of the entries that the children have gained since the last.
    #[inline]
    pub(crate) fn close_list(&mut self) {
        self.ends.push(self.children[0].len() as u32);
    }

    /// Keeps the first `length` entries, and nothing of one that was begun.
    pub fn truncate(&mut self, length: usize) {
        self.ends.truncate(length);
        let end = self.end() as usize;
        self.bytes.truncate(end);
        self.children.iter_mut().for_each(|child| child.truncate(end));
        // A large row that was taken back must not leave its memory behind.
        self.ends.shrink_to(2 * self.ends.len());
        self.bytes.shrink_to(2 * self.bytes.len());
    }

    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.ends.clear();
        self.bytes.clear();
        self.children.iter_mut().for_each(Self::clear);
    }

    pub fn memory(&self) -> usize {
        let own = size_of::<Self>() + self.ends.capacity() * size_of::<u32>();
        own + self.bytes.capacity() + self.children.iter().map(Self::memory).sum::<usize>()
    }
}
