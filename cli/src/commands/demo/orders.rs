//! The demo's records, byte for byte as their producers would write them, and their schemas.

pub struct Order {
    pub key: &'static str,
    /// For the reader only: the Pipe is not told.
    pub written_as: &'static str,
    pub value: &'static [u8],
}

/// What an app posts. The second does not fit the schema.
pub const POSTED: [&str; 2] = [
    r#"{"id":1,"total":19.99,"placed":"2026-03-01T09:30:00.125Z","email":"al@shop.example"}"#,
    r#"{"id":6,"total":9.999,"placed":"2026-03-01T09:33:00Z"}"#,
];

/// What other producers write.
pub const ORDERS: [Order; 4] = [
    Order {
        key: "order-2",
        written_as: "JSON",
        value: br#"{"id":2,"total":120.50,"placed":"2026-03-01T09:31:00.250Z","email":"bo@shop.example"}"#,
    },
    Order {
        key: "order-3",
        written_as: "Protobuf",
        value: b"\0\0\0\0\x02\0\x08\x03\x11\0\0\0\0\0\0\x1d@\x1a\x0c\x08\x90\x8f\x90\xcd\x06\x10\x80\xca\xb5\xee\x01\"\x0fcy@shop.example",
    },
    Order { key: "order-4", written_as: "Avro, cut short", value: b"\0\0\0\0\x01\x08\x04/\x12\xb4\x84" },
    Order { key: "order-5", written_as: "Avro, total 0", value: b"\0\0\0\0\x01\n\x02\0\x80\xfd\xfa\x8b\x95g\0" },
];

/// The type and text of the schema with this id.
pub fn schema(id: u32) -> Option<(&'static str, &'static str)> {
    match id {
        1 => Some(("AVRO", AVRO)),
        2 => Some(("PROTOBUF", PROTOBUF)),
        _ => None,
    }
}

pub const AVRO: &str = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
    {"name": "id", "type": "long"},
    {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "email", "type": ["null", "string"]}
]}"#;

const PROTOBUF: &str = r#"
    syntax = "proto3";
    package shop;
    import "google/protobuf/timestamp.proto";
    message Order {
        int64 id = 1;
        double total = 2;
        google.protobuf.Timestamp placed = 3;
        string email = 4;
    }
"#;
