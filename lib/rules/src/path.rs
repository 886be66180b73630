//! Field paths such as `customer.email`, and what a schema says about them.
//!
//! A name passes through lists: `items.price` is the price of each item. `*` is each item of a list or member of an object.

use std::{fmt, str::FromStr, sync::Arc};

use penstock_schema::shape::{Kind, Shape};

const MAX_SEGMENTS: usize = 32;
/// A type can be a list of itself, so a walk gives up after this many lists within lists.
pub(crate) const MAX_LIST_NESTING: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Name(String),
    Each,
}

/// The empty path is the whole record.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<Segment>);

/// What a shape has at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    /// Nullable if anything on the way may be null or left out.
    Field(Arc<Shape>),
    /// The schema leaves it open, as for a map's key. It vouches for all but this many segments at the end.
    Open {
        segments: usize,
    },
    Nothing,
}

impl FromStr for FieldPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut segments = Vec::new();
        let mut rest = text;
        loop {
            let (segment, after) = first_segment(rest)?;
            segments.push(segment);
            rest = after;
            while let Some(after) = rest.strip_prefix("[]").or(rest.strip_prefix("[*]")) {
                segments.push(Segment::Each);
                rest = after;
            }
            match rest.strip_prefix('.') {
                _ if segments.len() > MAX_SEGMENTS => {
                    return Err("a field path has at most 32 parts");
                }
                Some(after) => rest = after,
                None if rest.is_empty() => return Ok(Self(segments)),
                None if rest.starts_with('?') => {
                    return Err("`?` goes at the end of a path that a map step may not find");
                }
                None => {
                    return Err(
                        "a field path takes no index: `items.price` is the price of each item",
                    );
                }
            }
        }
    }
}

fn first_segment(text: &str) -> Result<(Segment, &str), &'static str> {
    let (mut name, mut chars) = (String::new(), text.chars());
    while let Some(next) = chars.clone().next().filter(|next| !matches!(next, '.' | '[' | '?')) {
        chars.next();
        name.push(if next == '\\' {
            chars.next().ok_or("a `\\` must be followed by a character")?
        } else {
            next
        });
    }
    match &text[..text.len() - chars.as_str().len()] {
        "" => Err("write a field path, such as customer.email"),
        "*" => Ok((Segment::Each, chars.as_str())),
        // A slip such as `email ?` would name no field, and so mask none.
        typed if has_bare_space_at_an_end(typed) => {
            Err("a name starts or ends with a space; remove it, or put `\\` before it")
        }
        _ => Ok((Segment::Name(name), chars.as_str())),
    }
}

fn has_bare_space_at_an_end(typed: &str) -> bool {
    typed.starts_with(char::is_whitespace)
        || typed.strip_suffix(char::is_whitespace).is_some_and(|rest| !rest.ends_with('\\'))
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = |name: &str| {
            let mut text = String::new();
            for (at, next) in name.char_indices() {
                let is_at_an_end = at == 0 || at + next.len_utf8() == name.len();
                if "\\.[?*".contains(next) || is_at_an_end && next.is_whitespace() {
                    text.push('\\');
                }
                text.push(next);
            }
            text
        };
        let parts: Vec<_> =
            self.0.iter().map(|segment| segment.name().map_or("*".into(), escaped)).collect();
        out.write_str(&parts.join("."))
    }
}

impl Segment {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Each => None,
        }
    }
}

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        text.parse()
    }

    pub fn find(&self, shape: &Arc<Shape>) -> Found {
        find(shape, &self.0)
    }

    /// Whether this is `other` or lies within it. Only names count, so `items.*.price` lies within `items.price`.
    pub fn is_within(&self, other: &Self) -> bool {
        self.below(other).is_some()
    }

    /// What is left of this path after the names of `start`.
    pub(crate) fn below(&self, start: &Self) -> Option<&[Segment]> {
        start.0.iter().filter_map(Segment::name).try_fold(&self.0[..], |rest, name| {
            let at = rest.iter().position(|segment| segment.name().is_some())?;
            (rest[at].name() == Some(name)).then_some(&rest[at + 1..])
        })
    }
}

pub(crate) fn find(shape: &Arc<Shape>, path: &[Segment]) -> Found {
    search(shape, path, 0, false)
}

/// As [`find`], for a shape that every value must fit: a field that another branch leaves open may be anything.
pub(crate) fn find_widest(shape: &Arc<Shape>, path: &[Segment]) -> Found {
    search(shape, path, 0, true)
}

fn search(shape: &Arc<Shape>, path: &[Segment], lists: usize, widens: bool) -> Found {
    let find = |shape, path, lists| search(shape, path, lists, widens);
    let Some((first, rest)) = path.split_first() else { return Found::Field(shape.clone()) };
    let open = Found::Open { segments: path.len() };
    let found = match (&shape.resolved().kind, first) {
        (Kind::Record(record), Segment::Name(name)) => match shape.field(name) {
            Some(field) => find(&field.shape, rest, 0).or_null(field.optional),
            None if record.open => open,
            None => Found::Nothing,
        },
        (Kind::Record(record), Segment::Each) => either(
            widens,
            record
                .fields
                .iter()
                .map(|field| find(&field.shape, rest, 0))
                .chain(record.open.then_some(open)),
        ),
        (Kind::List(inner) | Kind::Map(inner), Segment::Each) => find(inner, rest, 0),
        (Kind::List(items), _) if lists < MAX_LIST_NESTING => find(items, path, lists + 1),
        (Kind::Map(values), _) if find(values, rest, 0) == Found::Nothing => Found::Nothing,
        (Kind::Any | Kind::List(_) | Kind::Map(_), _) => open,
        (Kind::Union(branches), _) => {
            either(widens, branches.iter().map(|branch| find(branch, path, lists))).or_null(true)
        }
        _ => Found::Nothing,
    };
    found.or_null(shape.nullable)
}

/// A path that any one branch of a union has is a path that the schema has.
fn either(widens: bool, branches: impl Iterator<Item = Found>) -> Found {
    let (mut fields, mut open) = (Vec::new(), None);
    for branch in branches {
        match branch {
            Found::Field(shape) if !fields.contains(&shape) => fields.push(shape),
            Found::Open { segments } => open = open.max(Some(segments)),
            _ => {}
        }
    }
    match open {
        Some(segments) if widens => Found::Open { segments },
        _ if !fields.is_empty() => Found::Field(Shape::union(fields)),
        Some(segments) => Found::Open { segments },
        None => Found::Nothing,
    }
}

impl Found {
    fn or_null(self, nullable: bool) -> Self {
        match self {
            Self::Field(shape) if nullable => Self::Field(shape.with_nullable(true)),
            found => found,
        }
    }

    /// The field's shape, or else one that allows anything.
    pub(crate) fn or_any(self) -> Arc<Shape> {
        match self {
            Self::Field(shape) => shape,
            _ => Shape::of(Kind::Any),
        }
    }
}

/// The shape of a member that the schema declares. This and the rest allocate nothing, since they run for each record.
pub(crate) fn declared<'a>(shape: &'a Shape, name: &str) -> Option<&'a Shape> {
    branches(shape).find_map(|branch| branch.field(name)).map(|field| &*field.shape)
}

/// The shape of a member, declared or in a map.
pub(crate) fn member_shape<'a>(shape: &'a Shape, name: &str) -> Option<&'a Shape> {
    declared(shape, name).or_else(|| map_values(shape))
}

fn map_values(shape: &Shape) -> Option<&Shape> {
    branches(shape).find_map(|branch| {
        if let Kind::Map(values) = &branch.kind { Some(&**values) } else { None }
    })
}

pub(crate) fn item_shape(shape: &Shape) -> Option<&Shape> {
    branches(shape)
        .find_map(|branch| if let Kind::List(items) = &branch.kind { Some(&**items) } else { None })
}

fn branches(shape: &Shape) -> impl Iterator<Item = &Shape> {
    let shape = shape.resolved();
    let union = if let Kind::Union(branches) = &shape.kind { &branches[..] } else { &[] };
    union.iter().map(|branch| branch.resolved()).chain([shape])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::order_shape;

    #[test]
    fn paths_are_written_back_in_one_form() {
        for (typed, written) in [
            ("a.b", "a.b"),
            ("items[].price", "items.*.price"),
            ("a[*][*]", "a.*.*"),
            (r"app\.io.é\?", r"app\.io.é\?"),
            (r"\*", r"\*"),
            (r"first name.\ a\ ", r"first name.\ a\ "),
        ] {
            assert_eq!(FieldPath::parse(typed).unwrap().to_string(), written);
        }
        for typed in [
            "",
            ".a",
            "a.",
            "a..b",
            "a[0]",
            "a?",
            "a?.b",
            "a\\",
            "a[]b",
            "a. b",
            "a ",
            &"a.".repeat(40),
        ] {
            assert!(FieldPath::parse(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_shape_has_a_path_or_leaves_it_open_or_lacks_it() {
        let find = |path: &str| FieldPath::parse(path).unwrap().find(&order_shape());
        assert_eq!(find("customer.id"), Found::Field(Shape::of(Kind::Int64).with_nullable(true)));
        assert_eq!(find("items.sku"), Found::Field(Shape::of(Kind::String)));
        assert_eq!(find("items.*.sku"), find("items.sku"));
        assert_eq!(find("labels.team"), Found::Open { segments: 1 });
        for path in ["customer.phone", "country.code", "labels.team.name"] {
            assert_eq!(find(path), Found::Nothing, "{path}");
        }
    }
}
