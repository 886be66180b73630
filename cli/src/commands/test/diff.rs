//! Where two JSON texts differ, field by field. The order of members does not count, and numbers are compared exactly.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use serde::Deserialize;
use serde_json::value::RawValue;

pub struct Difference {
    /// Such as `value.items[0].price`.
    pub field: String,
    pub expected: String,
    pub actual: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// An object, at any depth, may have members that are not expected.
    Part,
}

/// `None` is a member or an item that only the other side has.
pub fn compare(
    extent: Extent,
    field: &str,
    expected: Option<&str>,
    actual: Option<&str>,
    found: &mut Vec<Difference>,
) {
    if let Some((expected, actual)) = both(expected, actual, members) {
        let others = actual.keys().filter(|_| extent == Extent::Whole);
        for name in expected.keys().chain(others).collect::<BTreeSet<_>>() {
            let (expected, actual) = (expected.get(name).copied(), actual.get(name).copied());
            compare(extent, &format!("{field}.{name}"), expected, actual, found);
        }
    } else if let Some((expected, actual)) = both(expected, actual, parse::<Vec<&RawValue>>) {
        for index in 0..expected.len().max(actual.len()) {
            let [expected, actual] =
                [&expected, &actual].map(|items| items.get(index).map(|item| item.get()));
            compare(extent, &format!("{field}[{index}]"), expected, actual, found);
        }
    } else if !is_same_scalar(expected, actual) {
        let shown = |json: Option<&str>| json.unwrap_or("nothing").to_owned();
        found.push(Difference {
            field: field.into(),
            expected: shown(expected),
            actual: shown(actual),
        });
    }
}

/// The JSON of each member, if this is an object.
pub fn members(json: &str) -> Option<BTreeMap<String, &str>> {
    let members: BTreeMap<String, &RawValue> = parse(json)?;
    Some(members.into_iter().map(|(name, value)| (name, value.get())).collect())
}

fn is_same_scalar(expected: Option<&str>, actual: Option<&str>) -> bool {
    let number =
        |json: &str| Some(json.parse::<BigDecimal>().ok()?.normalized().into_bigint_and_scale());
    expected == actual
        || both(expected, actual, parse::<String>).is_some_and(|(a, b)| a == b)
        || both(expected, actual, number).is_some_and(|(a, b)| a == b)
}

fn both<'a, T>(
    expected: Option<&'a str>,
    actual: Option<&'a str>,
    read: impl Fn(&'a str) -> Option<T>,
) -> Option<(T, T)> {
    Some((read(expected?)?, read(actual?)?))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}
