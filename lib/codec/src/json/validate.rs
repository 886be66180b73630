//! Checks a record against its JSON Schema. A `$ref` leads only to the schema's own references.

use std::sync::Arc;

use jsonschema::{Draft, Retrieve, Uri};
use penstock_json::schema;
use penstock_schema::json::JsonSchema;
use serde_json::Value;

use crate::DecodeError;
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Validator(pub(crate) schema::Validator);

impl Validator {
    pub(crate) fn compile(schema: &Arc<JsonSchema>) -> Result<Self> {
        let mut options = schema::options().with_retriever(References(schema.clone()));
        if schema.document.get("$schema").is_none() {
            // The registry's default; the library's is the newest draft.
            options = options.with_draft(Draft::Draft7);
        }
        let compiled = options.build(&schema.document).map_err(DecodeError::invalid_schema)?;
        Ok(Self(schema::Validator::new(compiled)))
    }

    pub(crate) fn check(&self, json: &[u8]) -> Result {
        let problem = match self.0.accepts(json) {
            Ok(true) => return Ok(()),
            // The violation's detail would quote the record.
            Ok(false) => {
                format!("does not satisfy its JSON Schema at #{}", self.0.explain(json).keyword)
            }
            Err(reason) => format!("cannot be validated: {reason}"),
        };
        Err(DecodeError::new(format!("the record {problem}")))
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
