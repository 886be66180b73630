//! Tells a framed key from other bytes that happen to start like one, for keys under `Auto`.
//!
//! A 64-bit number from Kafka's `LongSerializer` reads as a zero byte, a schema id and three bytes of payload. Decoding
//! is lenient: it skips unknown fields, and takes several spellings of one value. So it would give many such numbers the
//! same JSON, and they would overwrite each other at the sink. A key therefore counts as framed only if decoding drops
//! nothing from it, and an 8-byte key only in the one spelling that serializers write.

use penstock_schema::{JsonStyle, Schema};

use crate::{Encoder, Frame, avro};

/// The check for Avro. Protobuf's is part of its plan.
pub(crate) struct AvroRoundTrip {
    /// In the default style, which is the one that the encoder reads.
    plan: avro::Plan,
    encoder: Encoder,
}

impl AvroRoundTrip {
    pub(crate) fn compile(writer: &Schema) -> Option<Self> {
        let Schema::Avro(schema) = writer else { return None };
        let plan = avro::Plan::compile(schema, schema, JsonStyle::default());
        Some(Self { plan, encoder: Encoder::new(writer, 0, None).ok()? })
    }

    /// Whether encoding the key's value gives its payload back.
    pub(crate) fn holds(&self, frame: &Frame<'_>) -> bool {
        let mut json = Vec::with_capacity(128);
        self.plan.decode(frame.payload, &mut json).is_ok()
            && self.encoder.encode(&json).is_ok_and(|key| key[PREFIX_BYTES..] == *frame.payload)
    }
}

impl std::fmt::Debug for AvroRoundTrip {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("AvroRoundTrip").finish_non_exhaustive()
    }
}

/// The magic byte and the schema id.
pub(crate) const PREFIX_BYTES: usize = 5;

/// Whether JSON has no white space around it, but for the one line break that Go's encoder adds.
pub(crate) fn is_unpadded(json: &[u8]) -> bool {
    let json = json.strip_suffix(b"\n").unwrap_or(json);
    json.trim_ascii().len() == json.len()
}
