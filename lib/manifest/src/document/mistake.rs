//! Serde's complaints in a user's words. None repeats a value, since it could be a credential.

use std::fmt;

use penstock_rules::did_you_mean;
use serde::de::{Error, Expected, Unexpected};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Mistake {
    /// The innermost field that was being read.
    pub field: Option<String>,
    pub message: String,
    /// The required field that `field` lacks.
    pub missing: Option<&'static str>,
}

impl Mistake {
    pub fn within(mut self, field: &str) -> Self {
        self.field.get_or_insert_with(|| field.into());
        self
    }
}

fn in_plain_words(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match &*expected {
        "a sequence" => "a list".into(),
        "a boolean" => "true or false".into(),
        "u8" => "a whole number from 0 to 255".into(),
        "u16" => "a whole number from 0 to 65535".into(),
        "u32" => format!("a whole number from 0 to {}", u32::MAX),
        "i32" => format!("a whole number up to {}", i32::MAX),
        "u64" | "usize" => "a whole number, 0 or more".into(),
        "i64" => "a whole number".into(),
        "f64" => "a number".into(),
        _ if expected.starts_with("struct ") || expected.starts_with(char::is_uppercase) => {
            "a map".into()
        }
        _ => expected,
    }
}

impl Error for Mistake {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { field: None, message: message.to_string(), missing: None }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = in_plain_words(expected);
        let found = match found {
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => "a number",
            Unexpected::Float(_) => "a fraction",
            Unexpected::Str(_) => "a string",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "nothing",
        };
        let needs_quotes =
            expected == "a string" && matches!(found, "a boolean" | "a number" | "a fraction");
        Self::custom(format!(
            "expected {expected}, found {found}{}",
            if needs_quotes { "; put it in quotes" } else { "" }
        ))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {}", in_plain_words(expected)))
    }

    fn unknown_variant(found: &str, variants: &'static [&'static str]) -> Self {
        Self::custom(format!(
            "expected one of {}{}",
            variants.join(", "),
            did_you_mean(found, variants.iter().copied())
        ))
    }

    fn missing_field(name: &'static str) -> Self {
        Self { missing: Some(name), ..Self::custom(format!("`{name}` is required")) }
    }
}
