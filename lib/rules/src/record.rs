//! What the rules see of a record.

use std::sync::Arc;

use penstock_schema::{Shape, debezium::Event};

/// Its JSON must be valid, as the decoders leave it. Other bytes give a wrong result, though never a panic.
#[derive(Clone, Copy, Default)]
pub struct Input<'a> {
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    pub shape: Option<&'a Arc<Shape>>,
    /// Under `unwrap: Debezium`, unless the record is a tombstone in Kafka.
    pub event: Option<&'a Event>,
    /// As JSON. Needed only if [`crate::Rules::reads_key`].
    pub key: Option<&'a [u8]>,
    pub key_shape: Option<&'a Arc<Shape>>,
    /// Needed only if [`crate::Rules::reads_headers`].
    pub headers: &'a [(&'a str, Option<&'a [u8]>)],
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub schema: SchemaFacts<'a>,
}

/// What the `schema` variable holds, beside the type's name from the shape.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchemaFacts<'a> {
    pub format: &'a str,
    pub id: Option<i64>,
    pub subject: Option<&'a str>,
    pub version: Option<i64>,
}
