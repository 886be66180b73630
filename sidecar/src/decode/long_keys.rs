//! Notices when a topic's keys are 64-bit numbers that `Auto` would merge.
//!
//! The codec sees to it that one schema never gives two 8-byte keys the same JSON. Two schemas still can, since a number
//! may be exactly what a serializer writes for `{"id": 5}` with either. No single key shows that. What does is a topic
//! that also has 8-byte keys which fit no schema. Reading its keys in another way from then on would give one key two ids,
//! so the user is asked.

use penstock_codec::SchemaId;
use penstock_net::Failure;
use serde_json::Value;

/// Far more key schemas than one topic has.
const MAX_SCHEMAS: usize = 256;

/// What one topic's 8-byte keys have shown so far.
#[derive(Default)]
pub(super) struct LongKeys {
    has_numbers: bool,
    /// Each schema that has read one, with the member names that its ids hold.
    schemas: Vec<(SchemaId, Vec<String>)>,
}

impl LongKeys {
    /// A key started like a frame, and was none.
    pub fn note_number(&mut self) {
        self.has_numbers = true;
    }

    /// A key was read as `json`, with a schema that is not known to be the topic's own.
    pub fn admit(&mut self, topic: &str, id: SchemaId, json: &[u8]) -> Result<(), Failure> {
        let place = match self.schemas.iter().position(|(known, _)| *known == id) {
            Some(place) => place,
            None if self.schemas.len() == MAX_SCHEMAS => return Ok(()),
            None => {
                self.schemas.push((id.clone(), names_in_id(json)));
                self.schemas.len() - 1
            }
        };
        let mut earlier = self.schemas[..place].iter().filter(|_| self.has_numbers);
        let Some((other, _)) = earlier.find(|(_, names)| *names == self.schemas[place].1) else {
            return Ok(());
        };
        Err(Failure::misconfiguration(
            "KeyFormatAmbiguous",
            format!(
                "the keys of {topic} seem to be 64-bit numbers, but some also read as schema {other} \
                 and some as schema {id}, which would give different keys the same id"
            ),
            "set source.key.format to Long, or to Binary to keep the base64 ids that the other keys have",
        ))
    }
}

/// A record of one field stands for that field, so its name is no part of an id.
fn names_in_id(json: &[u8]) -> Vec<String> {
    match serde_json::from_slice(json) {
        Ok(Value::Object(members)) if members.len() > 1 => members.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_two_schemas_could_merge_are_held() {
        let mut keys = LongKeys::default();
        let admits = |keys: &mut LongKeys, id, json: &str| {
            keys.admit("t", SchemaId::Id(id), json.as_bytes()).is_ok()
        };
        assert!(admits(&mut keys, 1, r#"{"id":5}"#) && admits(&mut keys, 2, "5"));
        keys.note_number();
        assert!(admits(&mut keys, 1, r#"{"id":6}"#) && admits(&mut keys, 3, r#"{"a":1,"b":2}"#));
        assert!(!admits(&mut keys, 2, "6") && !admits(&mut keys, 4, r#"{"a":1,"b":3}"#));
    }
}
