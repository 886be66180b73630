//! The encoders against the decoders, and against other libraries' readers.

mod avro;
mod protobuf;
mod values;

use penstock_schema::{JsonStyle, Schema, SchemaSource, SchemaType};

use super::*;
use crate::{Codec, Options, Part};

struct Pair {
    schema: Schema,
    encoder: Encoder,
}

impl Pair {
    fn new(schema_type: SchemaType, text: &str) -> Self {
        let schema = Schema::parse(&SchemaSource::new(schema_type, text)).unwrap();
        Self { encoder: Encoder::new(&schema, 7, None).unwrap(), schema }
    }

    fn decode(&self, bytes: &[u8], style: JsonStyle) -> String {
        let codec = Codec::new(Part::Value, Options { style, ..Options::default() });
        let frame = codec.detect(None, bytes).unwrap().unwrap();
        let mut json = Vec::new();
        codec.compile(&self.schema, None).unwrap().decode(&frame, &mut json).unwrap();
        String::from_utf8(json).unwrap()
    }

    fn encode(&self, json: &str) -> Vec<u8> {
        self.encoder.encode(json.as_bytes()).unwrap_or_else(|mismatch| panic!("{mismatch}: {json}"))
    }

    fn round_trip(&self, json: &str) -> String {
        self.decode(&self.encode(json), JsonStyle::default())
    }

    fn refusal(&self, json: &str) -> String {
        self.encoder.encode(json.as_bytes()).unwrap_err().to_string()
    }

    /// Random records come back as they went in, and their JSON in each style gives the same bytes.
    fn check_random_records(&self, styles: &[JsonStyle], mut also: impl FnMut(&[u8])) {
        let shape = self.schema.shape(JsonStyle::default());
        for seed in 0..150 {
            let json = values::random(&shape, &mut fastrand::Rng::with_seed(seed), 0);
            let bytes = self.encode(&json);
            let decoded = self.decode(&bytes, JsonStyle::default());
            assert_eq!(values::normal(&decoded), values::normal(&json), "seed {seed}");
            for style in styles {
                assert_eq!(self.encode(&self.decode(&bytes, *style)), bytes, "seed {seed}");
            }
            also(&bytes);
        }
    }
}

#[test]
fn json_is_validated_and_framed_as_it_stands() {
    let pair = Pair::new(
        SchemaType::Json,
        r#"{"properties": {"prices": {"additionalProperties": {"minimum": 0}}}}"#,
    );
    let json = r#"{"prices": {"a": 1.10, "b": 12345678901234567890123}}"#;
    assert_eq!(pair.encode(json), [b"\0\0\0\0\x07", json.as_bytes()].concat());
    assert_eq!(
        pair.refusal(r#"{"prices": {"secret": -1}}"#),
        "value breaks the schema's rule at #/properties/prices/additionalProperties/minimum"
    );
    assert_eq!(pair.refusal("{} {}"), "value is not valid JSON");
}
