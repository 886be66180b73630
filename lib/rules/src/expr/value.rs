//! The values that expressions work on. Those from the record borrow its bytes.

use std::{borrow::Cow, rc::Rc};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use indexmap::IndexMap;
use penstock_schema::shape::{Kind, Shape};

use super::{
    budget::{Budget, MAX_OUTPUT_BYTES, check_output, too_much_output},
    fault::{Result, expected, fault},
    functions::time::infinity,
    number::Number,
};
use crate::{
    json::{Json, JsonType, Writer, write_string},
    path::{declared, item_shape, member_shape},
};

pub(super) type Entries<'a> = IndexMap<Cow<'a, str>, Value<'a>>;

#[derive(Clone)]
pub(crate) enum Value<'a> {
    /// With the shape that it stands in for, whose fields are null too.
    Null(Option<&'a Shape>),
    Bool(bool),
    Number(Number<'a>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Time(DateTime<Utc>),
    Duration(TimeDelta),
    /// An object or a list in the record, not yet taken apart.
    Json(Json<'a>, Option<&'a Shape>),
    List(Rc<Vec<Value<'a>>>),
    Map(Rc<Entries<'a>>),
}

/// What a list's item takes, and a map's entry, and either when it is empty.
pub(super) const ITEM_BYTES: usize = size_of::<Value<'_>>();
const ENTRY_BYTES: usize = size_of::<(Cow<'_, str>, Value<'_>)>() + 24;
const CONTAINER_BYTES: usize = 96;

pub(super) fn not_unicode() -> Box<super::fault::Fault> {
    fault("a string in the record is not valid Unicode")
}

/// Whether a string can only be a number that a JSON style has quoted.
fn holds_only_numbers(shape: &Shape) -> bool {
    match &shape.kind {
        Kind::Union(branches) => branches.iter().all(|branch| holds_only_numbers(branch)),
        Kind::Int32 | Kind::Int64 | Kind::UInt64 => true,
        Kind::Float32 | Kind::Float64 | Kind::Decimal { .. } => true,
        _ => false,
    }
}

impl<'a> Value<'a> {
    pub const NULL: Self = Self::Null(None);

    /// The shape is looked up only for a value that has fields, stands in for them, or may be a quoted number.
    pub fn from_json(json: Json<'a>, shape: impl FnOnce() -> Option<&'a Shape>) -> Result<Self> {
        Ok(match json.type_of() {
            JsonType::Null => Self::Null(shape()),
            JsonType::Bool => Self::Bool(json.bytes() == b"true"),
            JsonType::Number => {
                Self::Number(Number::from_json(String::from_utf8_lossy(json.bytes())))
            }
            JsonType::Text => {
                let text = json.text().ok_or_else(not_unicode)?;
                let is_number = text.ends_with(|last: char| last.is_ascii_digit())
                    && text.parse::<f64>().is_ok()
                    && shape().is_some_and(holds_only_numbers);
                if is_number { Self::Number(Number::Quoted(text)) } else { Self::Text(text) }
            }
            JsonType::List | JsonType::Object => Self::Json(json, shape()),
        })
    }

    pub(super) fn int(int: impl Into<i64>) -> Self {
        Self::Number(Number::Int(int.into()))
    }

    pub(super) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// Each item's place is counted as it comes. What the item itself holds is for its maker to count.
    pub(super) fn list(items: impl Iterator<Item = Result<Self>>, budget: &Budget) -> Result<Self> {
        budget.hold(CONTAINER_BYTES)?;
        let mut list = Vec::with_capacity(items.size_hint().0);
        for item in items {
            list.push(item?);
            budget.hold(ITEM_BYTES)?;
        }
        Ok(Self::List(Rc::new(list)))
    }

    /// As [`Self::list`].
    pub(super) fn map(
        entries: impl Iterator<Item = Result<(Cow<'a, str>, Self)>>,
        budget: &Budget,
    ) -> Result<Self> {
        collect_entries(entries, budget).map(Self::Map)
    }

    /// What a copy of it would allocate. Lists and maps are shared.
    #[inline]
    pub(super) fn owned_bytes(&self) -> usize {
        match self {
            Self::Text(Cow::Owned(text))
            | Self::Number(Number::Digits(Cow::Owned(text)) | Number::Quoted(Cow::Owned(text))) => {
                text.len()
            }
            Self::Bytes(Cow::Owned(bytes)) => bytes.len(),
            _ => 0,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
            || matches!(self, Self::Json(json, _) if json.type_of() == JsonType::List)
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Json(..)) && !self.is_list()
    }

    pub(super) fn described(&self) -> &'static str {
        match self {
            Self::Null(_) => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "a string",
            Self::Bytes(_) => "bytes",
            Self::Time(_) => "a timestamp",
            Self::Duration(_) => "a duration",
            _ if self.is_list() => "a list",
            _ => "a map",
        }
    }

    /// The units that making this value, or passing over it once, costs.
    #[inline]
    pub(super) fn cost(&self) -> usize {
        1 + match self {
            Self::Number(Number::Digits(text) | Number::Quoted(text)) => text.len(),
            Self::Text(text) => text.len() / 16,
            Self::Bytes(bytes) => bytes.len() / 16,
            Self::Json(json, _) => json.scan_length() / 16,
            Self::List(items) => items.len(),
            Self::Map(entries) => entries.len(),
            _ => 0,
        }
    }

    /// A map's entry. A field that the schema has and the record leaves out is null.
    pub(super) fn member(&self, name: &str) -> Result<Option<Self>> {
        let left_out = |shape: &Option<&'a Shape>| {
            declared((*shape)?, name).map(|field| Self::Null(Some(field)))
        };
        match self {
            Self::Null(shape) => Ok(left_out(shape)),
            Self::Map(entries) => Ok(entries.get(name).cloned()),
            Self::Json(json, shape) if json.type_of() == JsonType::Object => match json.get(name) {
                Some(member) => Self::from_json(member, || member_shape((*shape)?, name)).map(Some),
                None => Ok(left_out(shape)),
            },
            _ => Err(expected("a map", self)),
        }
    }

    /// Those of a list in the record are made one at a time, so a pass over it takes no memory.
    pub(super) fn items(&self) -> Result<impl Iterator<Item = Result<Cow<'_, Self>>>> {
        let (made, in_record) = match self {
            Self::List(items) => (&items[..], None),
            Self::Json(json, shape) if self.is_list() => (&[][..], Some((*json, *shape))),
            _ => return Err(expected("a list", self)),
        };
        let in_record = in_record.into_iter().flat_map(|(json, shape)| {
            json.items()
                .map(move |item| Self::from_json(item, || item_shape(shape?)).map(Cow::Owned))
        });
        Ok(made.iter().map(|item| Ok(Cow::Borrowed(item))).chain(in_record))
    }

    /// Of a list.
    pub(super) fn item_count(&self) -> usize {
        match self {
            Self::List(items) => items.len(),
            Self::Json(json, _) => json.items().count(),
            _ => 0,
        }
    }

    pub(super) fn item(&self, index: usize) -> Result<Option<Self>> {
        match self {
            Self::Json(json, shape) => json
                .items()
                .nth(index)
                .map(|item| Self::from_json(item, || item_shape((*shape)?)))
                .transpose(),
            Self::List(items) => Ok(items.get(index).cloned()),
            _ => Err(expected("a list", self)),
        }
    }

    pub(super) fn entries(&self, budget: &Budget) -> Result<Rc<Entries<'a>>> {
        match self {
            Self::Map(entries) => Ok(entries.clone()),
            Self::Json(json, shape) if self.is_map() => {
                budget.spend_bytes(json.bytes().len())?;
                let entries = json.members().map(|member| {
                    let name = member.text().ok_or_else(not_unicode)?;
                    let value = Self::from_json(member.value, || member_shape((*shape)?, &name))?;
                    budget.hold(value.owned_bytes())?;
                    Ok((name, value))
                });
                collect_entries(entries, budget)
            }
            _ => Err(expected("a map", self)),
        }
    }

    pub(super) fn as_bool(&self) -> Result<bool> {
        if let Self::Bool(value) = self { Ok(*value) } else { Err(expected("true or false", self)) }
    }

    pub(super) fn as_number(&self) -> Result<&Number<'a>> {
        if let Self::Number(number) = self { Ok(number) } else { Err(expected("a number", self)) }
    }

    pub(super) fn as_whole(&self) -> Result<i64> {
        self.as_number()?.whole().ok_or_else(|| fault("expected a whole number of at most 64 bits"))
    }

    pub(super) fn as_str(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(expected("a string", self)) }
    }

    /// Any single value as its JSON shows it, less the quotes.
    pub fn to_text(&self) -> Result<Cow<'a, str>> {
        Ok(match self {
            Self::Text(text) => text.clone(),
            Self::Bool(value) => if *value { "true" } else { "false" }.into(),
            Self::Number(number) => number.digits(),
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Self::Time(time) if let Some(infinity) = infinity(*time) => infinity.as_str().into(),
            // Microseconds are what a Parquet column can hold for any year.
            Self::Time(time) => {
                time.trunc_subsecs(6).to_rfc3339_opts(SecondsFormat::AutoSi, true).into()
            }
            Self::Duration(duration) => format!("{}s", duration.as_seconds_f64()).into(),
            _ => return Err(expected("a string or a number", self)),
        })
    }

    /// Pays as it goes, since a small value can hold one large list many times over.
    pub fn write_json(&self, out: &mut Vec<u8>, budget: &Budget) -> Result<()> {
        budget.spend(self.cost())?;
        match self {
            Self::Null(_) => out.extend_from_slice(b"null"),
            Self::Number(Number::Quoted(digits)) => write_text(digits, out)?,
            Self::Bool(_) | Self::Number(_) => out.extend_from_slice(self.to_text()?.as_bytes()),
            Self::Json(json, _) => {
                budget.spend_bytes(json.bytes().len())?;
                json.write_compact(out);
            }
            Self::List(items) => {
                let mut list = Writer::list(out);
                items.iter().try_for_each(|item| item.write_json(list.item(), budget))?;
                list.finish();
            }
            Self::Map(entries) => {
                let mut object = Writer::object(out);
                for (name, value) in entries.iter() {
                    budget.spend_bytes(name.len())?;
                    let out = object.item();
                    write_text(name, out)?;
                    out.push(b':');
                    value.write_json(out, budget)?;
                }
                object.finish();
            }
            Self::Text(text) => write_text(text, out)?,
            _ => write_text(&self.to_text()?, out)?,
        }
        check_output(out)
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let room = MAX_OUTPUT_BYTES.saturating_sub(out.len());
    let is_written = text.len() <= room && write_string(text.as_bytes(), room, out).is_ok();
    if is_written { Ok(()) } else { Err(too_much_output()) }
}

fn collect_entries<'a>(
    entries: impl Iterator<Item = Result<(Cow<'a, str>, Value<'a>)>>,
    budget: &Budget,
) -> Result<Rc<Entries<'a>>> {
    budget.hold(CONTAINER_BYTES)?;
    let mut map = Entries::with_capacity(entries.size_hint().0);
    for entry in entries {
        let (name, value) = entry?;
        budget.hold(ENTRY_BYTES + if let Cow::Owned(name) = &name { name.len() } else { 0 })?;
        map.insert(name, value);
    }
    Ok(Rc::new(map))
}
