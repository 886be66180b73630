//! What a report says of a shape.

use std::collections::BTreeSet;

use super::{Kind, Shape};

impl Shape {
    /// Such as `list of string or null`. A record is only called one, whatever its name and fields.
    pub fn describe(&self) -> String {
        let mut types = Vec::from_iter(types(self));
        types.sort_by_key(|name| name == "null");
        if types.is_empty() { "nothing".into() } else { types.join(" or ") }
    }

    /// The [`super::Detail::unknown`] keywords of this value and of its items, but not of its members.
    pub fn unknown_keywords(&self) -> BTreeSet<(&'static str, u64)> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![self.resolved()]);
        while let Some(shape) = pending.pop() {
            found.extend(shape.detail.iter().flat_map(|detail| detail.unknown.iter().copied()));
            match &shape.kind {
                Kind::Union(branches) => pending.extend(branches.iter().map(|branch| &**branch)),
                Kind::List(items) => pending.push(items),
                _ => {}
            }
        }
        found
    }
}

fn types(shape: &Shape) -> BTreeSet<String> {
    let within = |container: &str, inner: &Shape| {
        let wrap = |inner: &str| {
            if inner == "null" {
                format!("{container} with nulls")
            } else {
                format!("{container} of {inner}")
            }
        };
        types(inner).iter().map(|inner| wrap(inner)).collect()
    };
    let one = |name: String| BTreeSet::from([name]);
    let unit = |unit| format!("{unit:?}").to_lowercase();
    let listed = |all: Vec<String>| all.join(", ");
    let mut types = match (&shape.kind, shape.detail.as_deref()) {
        (_, Some(detail)) if !detail.constants.is_empty() => one(format!(
            "constant({})",
            listed(detail.constants.iter().map(ToString::to_string).collect())
        )),
        (_, Some(detail)) if !detail.positions.is_empty() => one(format!(
            "tuple({})",
            listed(detail.positions.iter().map(|it| it.describe()).collect())
        )),
        (Kind::Any, _) => return one("any".into()),
        (Kind::Union(branches), _) => branches.iter().flat_map(|branch| types(branch)).collect(),
        (Kind::List(items), _) => within("list", items),
        (Kind::Map(values), _) => within("map", values),
        (Kind::Record(_), _) => one("record".into()),
        (Kind::Link(link), _) => match &link.target().kind {
            // These may lead back to the link.
            Kind::List(_) | Kind::Map(_) | Kind::Union(_) => one(link.name().into()),
            _ => types(link.target()),
        },
        (Kind::Int32, _) => one("int".into()),
        (Kind::Int64, _) => one("long".into()),
        (Kind::Float32, _) => one("float".into()),
        (Kind::Float64, _) => one("double".into()),
        (Kind::Decimal { precision: Some(precision), scale: Some(scale) }, _) => {
            one(format!("decimal({precision}, {scale})"))
        }
        (Kind::Decimal { .. }, _) => one("decimal".into()),
        (Kind::Enum(symbols), _) => one(format!("enum({})", symbols.join(", "))),
        (Kind::Time(of), _) => one(format!("time({})", unit(of))),
        (Kind::Timestamp { unit: of, .. }, _) => one(format!(
            "{}timestamp({})",
            if shape.is_zoneless() { "local " } else { "" },
            unit(of)
        )),
        (plain, _) => one(format!("{plain:?}").to_lowercase()),
    };
    types.extend(shape.nullable.then(|| "null".to_owned()));
    types
}
