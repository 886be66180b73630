//! Checks a record against its JSON Schema. A `$ref` leads only to the schema's own references.

use std::sync::Arc;

use jsonschema::{Draft, Retrieve, Uri};
use penstock_schema::json::JsonSchema;
use serde_json::Value;

use crate::DecodeError;
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Validator(pub(crate) jsonschema::Validator);

impl Validator {
    pub(crate) fn compile(schema: &Arc<JsonSchema>) -> Result<Self> {
        let mut options = jsonschema::options().with_retriever(References(schema.clone()));
        if schema.document.get("$schema").is_none() {
            // The registry's default; the library's is the newest draft.
            options = options.with_draft(Draft::Draft7);
        }
        options.build(&schema.document).map(Self).map_err(DecodeError::invalid_schema)
    }

    pub(crate) fn check(&self, json: &[u8]) -> Result {
        let value: Value =
            serde_json::from_slice(&super::without_half_pairs(json)).map_err(|error| {
                DecodeError::new(format!("the record cannot be validated: {error}"))
            })?;
        // The library's own message, and the path into the record, would quote its contents.
        self.0.validate(&value).map_err(|error| {
            DecodeError::new(format!(
                "the record does not satisfy its JSON Schema at #{}",
                error.schema_path()
            ))
        })
    }
}

struct References(Arc<JsonSchema>);

impl Retrieve for References {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> std::result::Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        // The library has made the `$ref` absolute, while a reference is named as the `$ref` was written.
        let by_ending = || {
            let matching = self.0.references.iter().filter(|(name, _)| {
                let base = uri.as_str().strip_suffix(name.trim_start_matches(['.', '/']));
                base.is_some_and(|base| base.ends_with('/'))
            });
            matching.max_by_key(|(name, _)| name.len()).map(|(_, document)| document)
        };
        let document =
            self.0.resolve("", uri.as_str()).map(|(_, document)| document).or_else(by_ending);
        document.cloned().ok_or_else(|| "it is not among the schema's references".into())
    }
}
