//! Turns a record into a message that SQS can take.

use std::collections::BTreeMap;

use aws_sdk_sqs::types::{MessageAttributeValue, SendMessageBatchRequestEntry};
use penstock_crds::SqsSink;
use penstock_net::Failure;

use crate::{
    record::Record,
    sink::{
        id::{self, DeliveryIds},
        key,
    },
};

/// For one message and for a whole batch, attributes included.
pub const MAX_BYTES: usize = 1 << 20;
const MAX_GROUP_BYTES: usize = 128;
/// The names and types of the sink's own attributes, and the values of those that are not the topic or the key.
const OWN_ATTRIBUTE_BYTES: usize = 160;
/// The only characters that JSON may hold raw and SQS refuses, with their escapes.
const REFUSED_CHARACTERS: [(char, &str); 2] = [('\u{fffe}', r"\ufffe"), ('\u{ffff}', r"\uffff")];

pub struct Encoder {
    sink: usize,
    sends_key: bool,
    ids: DeliveryIds,
    is_fifo: bool,
    fixed_attributes: BTreeMap<String, String>,
}

struct Attribute<'a> {
    name: &'a str,
    data_type: &'static str,
    value: String,
}

impl Encoder {
    pub fn new(settings: &SqsSink, sink: usize, ids: DeliveryIds) -> Self {
        Self {
            sink,
            sends_key: true,
            ids,
            is_fifo: settings.is_fifo(),
            fixed_attributes: settings.attributes.clone(),
        }
    }

    pub fn sending_key(self, sends_key: bool) -> Self {
        Self { sends_key, ..self }
    }

    pub fn reads_key(&self) -> bool {
        self.sends_key || self.is_fifo
    }

    /// Never less than SQS counts, and found without encoding.
    pub fn size_at_most(&self, record: &Record) -> usize {
        let json = record.json.unwrap_or(b"null");
        // Both refused characters begin with this byte, and grow by three.
        let escapes = 3 * memchr::memchr_iter(0xef, json).count();
        let key = 3 * record.key_for(self.sink).map_or(0, <[u8]>::len);
        let fixed = self
            .fixed_attributes
            .iter()
            .map(|(name, value)| name.len() + "String".len() + value.len());
        json.len()
            + escapes
            + key
            + record.position().topic.len()
            + OWN_ATTRIBUTE_BYTES
            + fixed.sum::<usize>()
    }

    /// The entry's id is `place`.
    pub fn entry(
        &self,
        place: usize,
        record: &Record,
    ) -> Result<SendMessageBatchRequestEntry, Failure> {
        let (body, attributes) = (body(record)?, self.attributes(record));
        let size = body.len()
            + attributes
                .iter()
                .map(|it| it.name.len() + it.data_type.len() + it.value.len())
                .sum::<usize>();
        if size > MAX_BYTES {
            let message = format!(
                "the message has {size} bytes with its attributes, and SQS takes {MAX_BYTES}"
            );
            return Err(Failure::bad_record("RecordTooLarge", message));
        }
        let mut entry =
            SendMessageBatchRequestEntry::builder().id(place.to_string()).message_body(body);
        for Attribute { name, data_type, value } in attributes {
            let value = MessageAttributeValue::builder().data_type(data_type).string_value(value);
            entry = entry.message_attributes(name, value.build().expect("the type is set"));
        }
        if self.is_fifo {
            entry = entry
                .message_group_id(self.group(record))
                .message_deduplication_id(self.ids.of([record]));
        }
        Ok(entry.build().expect("the id and the body are set"))
    }

    fn attributes(&self, record: &Record) -> Vec<Attribute<'_>> {
        let text = |name, value| Attribute { name, data_type: "String", value };
        let number =
            |name, value: i64| Attribute { name, data_type: "Number", value: value.to_string() };
        let position = record.position();
        let mut attributes = vec![
            text("Kafka-Topic", position.topic.into()),
            number("Kafka-Partition", position.partition.into()),
            number("Kafka-Offset", position.offset),
        ];
        // SQS refuses an empty attribute.
        let key =
            key::percent_encoded(record, self.sink).filter(|key| self.sends_key && !key.is_empty());
        attributes.extend(key.map(|key| text("Kafka-Key", key)));
        attributes.extend(record.json.is_none().then(|| text("Kafka-Tombstone", "true".into())));
        attributes
            .extend(self.fixed_attributes.iter().map(|(name, value)| text(name, value.clone())));
        attributes
    }

    fn group(&self, record: &Record) -> String {
        let position = record.position();
        let of_partition = || format!("{}+{}", position.topic, position.partition).into();
        let group = match key::identifier(record, self.sink) {
            // The queue's consumers see the group.
            Some(key) if !self.sends_key => return self.ids.of_key(&key),
            key => key.unwrap_or_else(of_partition),
        };
        let is_valid =
            group.len() <= MAX_GROUP_BYTES && group.bytes().all(|byte| byte.is_ascii_graphic());
        if is_valid { group.into_owned() } else { id::hashed(&group) }
    }
}

fn body(record: &Record) -> Result<String, Failure> {
    let not_text = |_| Failure::bad_record("InvalidCharacters", "the record is not UTF-8");
    let mut body = str::from_utf8(record.json.unwrap_or(b"null")).map_err(not_text)?.to_owned();
    for (character, escape) in REFUSED_CHARACTERS {
        if body.contains(character) {
            body = body.replace(character, escape);
        }
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use penstock_net::Class;

    use super::*;
    use crate::sink::samples::{keyed, record};

    fn encoder(queue: &str) -> Encoder {
        let attributes = [("team".to_owned(), "shop".to_owned())].into();
        let settings = SqsSink {
            queue_url: format!("http://sqs/1/{queue}"),
            attributes,
            ..Default::default()
        };
        Encoder::new(&settings, 0, DeliveryIds::new("shop/orders", "out"))
    }

    fn counted_size(entry: &SendMessageBatchRequestEntry) -> usize {
        let attributes = entry.message_attributes().unwrap().iter();
        let attributes = attributes
            .map(|(name, it)| name.len() + it.data_type().len() + it.string_value().unwrap().len());
        entry.message_body().len() + attributes.sum::<usize>()
    }

    #[test]
    fn a_tombstone_is_null_with_its_key_and_position() {
        let entry = encoder("q").entry(4, &keyed(r#""a b""#, None)).unwrap();
        assert_eq!(
            (entry.id(), entry.message_body(), entry.message_group_id()),
            ("4", "null", None)
        );
        let attributes = entry.message_attributes().unwrap().iter();
        let attributes: BTreeMap<_, _> =
            attributes.map(|(name, it)| (&**name, it.string_value().unwrap())).collect();
        let expected = [
            ("Kafka-Topic", "orders"),
            ("Kafka-Partition", "3"),
            ("Kafka-Offset", "42"),
            ("Kafka-Key", "a%20b"),
            ("Kafka-Tombstone", "true"),
            ("team", "shop"),
        ];
        assert_eq!(attributes, expected.into());
    }

    #[test]
    fn a_group_is_the_key_if_sqs_takes_it_and_else_its_hash() {
        let group =
            |record: Record| encoder("q.fifo").entry(0, &record).unwrap().message_group_id.unwrap();
        assert_eq!(group(keyed(r#"{"id":7}"#, None)), "7");
        assert_eq!(group(record("1")), "orders+3");
        assert_eq!(group(keyed(r#""""#, None)), "orders+3");
        assert_eq!(group(keyed(&format!("{:?}", "k".repeat(128)), None)), "k".repeat(128));
        for key in ["a b", "é", &"k".repeat(129)] {
            assert_eq!(group(keyed(&format!("\"{key}\""), None)), id::hashed(key));
        }
    }

    #[test]
    fn characters_that_sqs_refuses_are_escaped() {
        let entry = encoder("q").entry(0, &record("\"\u{fffd}\u{fffe}\u{ffff}\"")).unwrap();
        assert_eq!(entry.message_body(), "\"\u{fffd}\\ufffe\\uffff\"");
    }

    #[test]
    fn a_message_may_fill_the_limit_but_not_pass_it() {
        let encoder = encoder("q");
        let room = MAX_BYTES - counted_size(&encoder.entry(0, &record("")).unwrap());
        assert!(encoder.entry(0, &record(&"1".repeat(room))).is_ok());
        assert_eq!(
            encoder.entry(0, &record(&"1".repeat(room + 1))).unwrap_err().class,
            Class::BadRecord
        );
    }

    #[test]
    fn the_size_for_batching_is_never_too_low() {
        let (encoder, mut random) = (encoder("q"), fastrand::Rng::with_seed(3));
        let mut text = || {
            let characters = (0..random.usize(0..200))
                .map(|_| random.choice(['a', ' ', 'é', '\u{ffff}']).unwrap());
            format!("\"{}\"", characters.collect::<String>())
        };
        for round in 0..200 {
            let mut record = keyed(&text(), Some(&*text()).filter(|_| round % 2 == 0));
            record.raw.offset = i64::MAX;
            assert!(
                counted_size(&encoder.entry(0, &record).unwrap()) <= encoder.size_at_most(&record)
            );
        }
    }
}
