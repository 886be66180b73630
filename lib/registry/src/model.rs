//! What the registry's API sends and takes.

use std::fmt;

use penstock_schema::SchemaType;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Contract;

/// A schema's text, what it refers to, and its rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    pub schema: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub schema_type: SchemaType,
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    #[serde(flatten)]
    pub contract: Contract,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    /// -1 is the latest.
    pub version: i32,
}

/// One version of a subject.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Registered {
    pub subject: String,
    pub version: u32,
    pub id: u32,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Config {
    /// Such as `BACKWARD`.
    #[serde(rename = "compatibilityLevel")]
    pub level: Option<String>,
    pub normalize: Option<bool>,
    /// The subject that this one is another name for.
    pub alias: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Version {
    Latest,
    Number(u32),
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => out.write_str("latest"),
            Self::Number(number) => number.fmt(out),
        }
    }
}

fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}
