"""One page view, with its schema in each format, and Confluent's own deserializers to read it back."""

from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from harness.kafka import Record
from harness.registry import Registry

VIEW = {"n": 1, "page": {"url": "/é"}}
_PAGE = {"type": "record", "name": "Page", "fields": [{"name": "url", "type": "string"}]}
VIEW_SCHEMAS = {
    "AVRO": {
        "type": "record",
        "name": "View",
        "fields": [{"name": "n", "type": "int"}, {"name": "page", "type": _PAGE}],
    },
    "PROTOBUF": 'syntax = "proto3"; message View { int32 n = 1; Page page = 2; } message Page { string url = 1; }',
    "JSON": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "additionalProperties": False,
        "properties": {"n": {"type": "integer"}, "page": {"properties": {"url": {"type": "string"}}}},
    },
}


def read_view(registry: Registry, kind: str, topic: str, record: Record) -> Any:
    client, context = SchemaRegistryClient({"url": registry.url}), SerializationContext(topic, MessageField.VALUE)
    if kind == "AVRO":
        return AvroDeserializer(client)(record.value, context)
    if kind == "JSON":
        return JSONDeserializer(None, schema_registry_client=client)(record.value, context)
    return json_format.MessageToDict(ProtobufDeserializer(_view_class())(record.value, context))


def _view_class() -> Any:
    view = [{"name": "n", "number": 1, "type": "TYPE_INT32"}, {"name": "page", "number": 2, "type_name": ".Page"}]
    page = [{"name": "url", "number": 1, "type": "TYPE_STRING"}]
    messages = [{"name": "View", "field": view}, {"name": "Page", "field": page}]
    file = {"name": "view.proto", "syntax": "proto3", "message_type": messages}
    pool = descriptor_pool.DescriptorPool()
    pool.Add(json_format.ParseDict(file, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("View"))
