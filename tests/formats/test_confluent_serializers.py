"""Records that Confluent's own serializers write, through real Kafka and a real registry."""

import importlib
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal

import grpc_tools.protoc
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import types as older_types
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.confluent.types import decimal_pb2 as older_decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from harness import Record, pipe, unique

PLACED = datetime(2024, 2, 29, 9, 47, 25, 125000, tzinfo=UTC)
ORDER = {
    "id": 2**62 + 1,
    "placed": "2024-02-29T09:47:25.125Z",
    "total": {"currency": "€", "amount": Decimal("-19.99")},
    "tags": {"gift": "yes"},
    "lines": [{"sku": "a"}, {"sku": 'b "2"'}],
}

MONEY_PROTO = """
syntax = "proto3";
package PACKAGE;
import "confluent/types/decimal.proto";
message Money { string currency = 1; confluent.type.Decimal amount = 2; }
"""
ORDER_PROTO = """
syntax = "proto3";
package PACKAGE;
import "google/protobuf/timestamp.proto";
import "PACKAGE/money.proto";
message Unrelated { bool flag = 1; }
message Order {
  int64 id = 1;
  google.protobuf.Timestamp placed = 2;
  Money total = 3;
  map<string, string> tags = 4;
  repeated Line lines = 5;
  message Line { string sku = 1; }
}
"""


def reference(client, name, schema, kind):
    subject = unique("money")
    client.register_schema(subject, Schema(json.dumps(schema), kind))
    return SchemaReference(name, subject, 1)


def record(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": name, "type": kind} for name, kind in types.items()]}


def avro_order(client, context):
    amount = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    money = reference(client, "shop.Money", record("shop.Money", currency="string", amount=amount), "AVRO")
    order = record(
        "shop.Order",
        id="long",
        placed={"type": "long", "logicalType": "timestamp-millis"},
        total=["null", "shop.Money"],
        tags={"type": "map", "values": "string"},
        lines={"type": "array", "items": record("Line", sku="string")},
    )
    return AvroSerializer(client, Schema(json.dumps(order), "AVRO", [money]))({**ORDER, "placed": PLACED}, context)


def json_order(client, context):
    money = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
    order = {"title": "Order", "type": "object", "properties": {"total": {"$ref": "money.json"}}}
    schema = Schema(json.dumps(order), "JSON", [reference(client, "money.json", money, "JSON")])
    return JSONSerializer(schema, client)({**ORDER, "total": {"currency": "€", "amount": -19.99}}, context)


def protobuf_messages(folder, monkeypatch):
    """An Order, which is its file's second message, and a Line, which is nested after a map."""
    package = unique("shop").replace("-", "_")
    (folder / package).mkdir()
    for name, text in [("money", MONEY_PROTO), ("order", ORDER_PROTO)]:
        (folder / package / f"{name}.proto").write_text(text.replace("PACKAGE", package))
    # Confluent's package has its imports only as compiled descriptors.
    imports = FileDescriptorSet()
    for module in (timestamp_pb2, decimal_pb2, older_decimal_pb2):
        module.DESCRIPTOR.CopyToProto(imports.file.add())
    (folder / "imports.bin").write_bytes(imports.SerializeToString())
    arguments = [f"--python_out={folder}", f"-I{folder}", f"--descriptor_set_in={folder}/imports.bin"]
    assert grpc_tools.protoc.main(["protoc", *arguments, f"{package}/money.proto", f"{package}/order.proto"]) == 0
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, "confluent.types", older_types)
    total = {"currency": "€", "amount": {"value": (-1999).to_bytes(2, signed=True), "scale": 2}}
    order = importlib.import_module(f"{package}.order_pb2").Order(**{**ORDER, "placed": PLACED, "total": total})
    return order, order.lines[0]


def test_one_order_is_the_same_json_in_all_three_formats(penstock, kafka, registry, receiver, tmp_path, monkeypatch):
    client, topic = SchemaRegistryClient({"url": registry.url}), kafka.topic()

    def context(part=MessageField.VALUE):
        """A subject for each record, since one subject cannot hold several formats."""
        return SerializationContext(unique("orders"), part)

    order, line = protobuf_messages(tmp_path, monkeypatch)
    key = AvroSerializer(client, '"string"')("order-1", context(MessageField.KEY))
    values = [avro_order(client, context()), json_order(client, context())]
    values += [ProtobufSerializer(type(message), client)(message, context()) for message in (order, line)]
    breaks_the_reference = values[1][:5] + b'{"total": {}}'
    kafka.produce(topic, [Record(value, key=key) for value in [*values, breaks_the_reference]])

    dead = kafka.topic()
    penstock.run_to_end(pipe(topic, receiver.url, source={"value": {"validate": True}}, deadLetter={"topic": dead}))

    arrived = [json.loads(request.text, parse_float=Decimal) for request in receiver.accepted]
    assert arrived == [ORDER, ORDER, ORDER, {"sku": "a"}]
    assert {request.headers["Kafka-Key"] for request in receiver.accepted} == {"order-1"}
    [letter] = kafka.read(dead)
    assert letter.value == breaks_the_reference
    assert "does not satisfy its JSON Schema" in letter.header("penstock.error")
