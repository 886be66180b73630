//! Random types, small changes to them, their schemas and their records.

use fastrand::Rng;
use serde_json::{Map, Value, json};

pub const NAMES: [&str; 3] = ["a", "b", "c"];
const SYMBOLS: [&str; 3] = ["A", "B", "C"];

#[derive(Clone, Debug)]
pub enum Type {
    Null,
    Bool,
    Long,
    Double,
    Text,
    Time,
    /// With a number for its name.
    Enum(u32, Vec<&'static str>),
    List(Box<Type>),
    Map(Box<Type>),
    Record(u32, Vec<Field>),
    Union(Vec<Type>),
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: &'static str,
    pub ty: Type,
    /// Only JSON can leave it out.
    optional: bool,
}

fn random_field(rng: &mut Rng, name: &'static str, depth: u32) -> Field {
    Field { name, ty: Type::random(rng, depth), optional: rng.u8(..5) == 0 }
}

impl Type {
    pub fn random_record(rng: &mut Rng, depth: u32) -> Self {
        let count = rng.usize(1..=NAMES.len());
        Self::Record(
            rng.u32(..),
            NAMES[..count].iter().map(|name| random_field(rng, name, depth)).collect(),
        )
    }

    fn random(rng: &mut Rng, depth: u32) -> Self {
        match rng.u8(..if depth == 0 { 7 } else { 14 }) {
            0 => Self::Bool,
            1 => Self::Long,
            2 => Self::Double,
            3 => Self::Text,
            4 => Self::Time,
            5 => Self::Enum(rng.u32(..), SYMBOLS[..rng.usize(1..3)].to_vec()),
            6 => Self::random(rng, 0).or(Self::Null),
            7 | 8 => Self::List(Box::new(Self::random(rng, depth - 1))),
            9 => Self::Map(Box::new(Self::random(rng, depth - 1))),
            10 => Self::random(rng, depth - 1).or(Self::random(rng, depth - 1)),
            _ => Self::random_record(rng, depth - 1),
        }
    }

    /// A union that Avro allows: only records may come more than once.
    fn or(self, other: Self) -> Self {
        let mut branches: Vec<Self> = Vec::new();
        let all =
            [self, other].map(|ty| if let Self::Union(inner) = ty { inner } else { vec![ty] });
        for ty in all.concat() {
            let base = |ty: &Self| {
                std::mem::discriminant(if let Self::Time = ty { &Self::Long } else { ty })
            };
            if matches!(ty, Self::Record(..)) || branches.iter().all(|it| base(it) != base(&ty)) {
                branches.push(ty);
            }
        }
        if branches.len() == 1 { branches.remove(0) } else { Self::Union(branches) }
    }

    /// With one thing changed, somewhere inside. A record at the root stays one.
    pub fn changed(&self, rng: &mut Rng, is_root: bool) -> Self {
        let mut ty = self.clone();
        match (&mut ty, rng.u8(..if is_root { 6 } else { 12 })) {
            (Self::Record(_, fields), roll @ 0..=5) if !fields.is_empty() => {
                let at = rng.usize(..fields.len());
                match roll {
                    0 => _ = fields.remove(at),
                    1 if rng.bool() => fields[at].optional = !fields[at].optional,
                    _ => fields[at].ty = fields[at].ty.changed(rng, false),
                }
            }
            (Self::List(inner) | Self::Map(inner), 0..=5) => **inner = inner.changed(rng, false),
            (Self::Enum(_, symbols), 0..=5) => *symbols = SYMBOLS[rng.usize(..2)..].to_vec(),
            (Self::Union(branches), 0..=6) => {
                let branch = branches.remove(rng.usize(..branches.len()));
                let changed = rng.bool().then(|| branch.changed(rng, false));
                return branches.drain(..).chain(changed).reduce(Self::or).unwrap();
            }
            (_, 7 | 8) => return ty.or(Self::Null),
            (_, 9) => return ty.or(Self::random(rng, 1)),
            (_, 10) => return Self::List(Box::new(ty)),
            _ => return Self::random(rng, 1),
        }
        ty
    }

    /// With `change` applied to it and to every type in it.
    pub fn throughout(&self, change: fn(Self) -> Self) -> Self {
        change(match self {
            Self::List(items) => Self::List(Box::new(items.throughout(change))),
            Self::Map(values) => Self::Map(Box::new(values.throughout(change))),
            Self::Record(id, fields) => Self::Record(
                *id,
                fields
                    .iter()
                    .map(|it| Field { ty: it.ty.throughout(change), ..it.clone() })
                    .collect(),
            ),
            Self::Union(all) => {
                all.iter().map(|it| it.throughout(change)).reduce(Self::or).unwrap()
            }
            plain => plain.clone(),
        })
    }

    pub fn avro(&self) -> Value {
        match self {
            Self::Null => json!("null"),
            Self::Bool => json!("boolean"),
            Self::Long => json!("long"),
            Self::Double => json!("double"),
            Self::Text => json!("string"),
            Self::Time => json!({"type": "long", "logicalType": "timestamp-millis"}),
            Self::Enum(id, symbols) => {
                json!({"type": "enum", "name": format!("E{id}"), "symbols": symbols})
            }
            Self::List(items) => json!({"type": "array", "items": items.avro()}),
            Self::Map(values) => json!({"type": "map", "values": values.avro()}),
            Self::Record(id, fields) => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|it| json!({"name": it.name, "type": it.ty.avro()}))
                    .collect();
                json!({"type": "record", "name": format!("R{id}"), "fields": fields})
            }
            Self::Union(branches) => branches.iter().map(Self::avro).collect(),
        }
    }

    pub fn json_schema(&self) -> Value {
        match self {
            Self::Null | Self::Bool | Self::Text => json!({"type": self.avro()}),
            Self::Long => json!({"type": "integer"}),
            Self::Double => json!({"type": "number"}),
            Self::Time => json!({"type": "string", "format": "date-time"}),
            Self::Enum(_, symbols) => json!({"enum": symbols}),
            Self::List(items) => json!({"type": "array", "items": items.json_schema()}),
            Self::Map(values) => {
                json!({"type": "object", "additionalProperties": values.json_schema()})
            }
            Self::Record(id, fields) => {
                let object = |fields: &[Field]| {
                    let properties: Map<_, _> =
                        fields.iter().map(|it| (it.name.into(), it.ty.json_schema())).collect();
                    let required: Vec<_> =
                        fields.iter().filter(|it| !it.optional).map(|it| it.name).collect();
                    json!({"type": "object", "properties": properties, "required": required})
                };
                // Some records declare all but their first field where the runtime does not look.
                let (own, others) =
                    fields.split_at(if id % 4 == 0 { fields.len().min(1) } else { fields.len() });
                let mut schema = object(own);
                if !others.is_empty() {
                    schema["oneOf"] = json!([object(others), false]);
                }
                schema
            }
            Self::Union(branches) => {
                json!({"anyOf": branches.iter().map(Self::json_schema).collect::<Vec<_>>()})
            }
        }
    }

    /// As it is once decoded.
    pub fn random_value(&self, rng: &mut Rng, is_json: bool) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool => json!(rng.bool()),
            Self::Long => json!(rng.i64(0..3)),
            Self::Double => json!(rng.choice([0.0, 1.0, 2.5])),
            Self::Text => {
                json!(rng.choice(["", "A", "B", "ABA", "x/../y", "2026-01-01T00:00:00Z"]))
            }
            Self::Time => json!("2026-01-01T00:00:00.000Z"),
            Self::Enum(_, symbols) => json!(rng.choice(symbols)),
            Self::List(items) => {
                (0..rng.u8(..3)).map(|_| items.random_value(rng, is_json)).collect()
            }
            Self::Map(values) => {
                let keys = &NAMES[rng.usize(..2)..rng.usize(1..=3)];
                keys.iter().map(|key| (*key, values.random_value(rng, is_json))).collect()
            }
            Self::Record(_, fields) => {
                let members = fields.iter().filter_map(|field| {
                    let is_left_out = is_json && field.optional && rng.bool();
                    (!is_left_out).then(|| (field.name, field.ty.random_value(rng, is_json)))
                });
                members.collect()
            }
            Self::Union(branches) => {
                branches[rng.usize(..branches.len())].random_value(rng, is_json)
            }
        }
    }
}
