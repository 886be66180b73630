//! Parses Avro, Protobuf and JSON Schema, lowers each to a Shape, and judges compatibility.
