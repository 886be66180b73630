"""One Pipe gives the same bytes for orders written as Avro, Protobuf and JSON, and routes them to two real sinks."""

import hashlib
import json
from datetime import datetime
from decimal import Decimal

import grpc_tools.protoc
import requests
from google.protobuf import message_factory, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from harness import Record, pipe, unique

PLACED, PAID = "2026-01-31T09:00:00.125Z", "2026-01-31T09:00:00Z"
ORDERS = [
    {"id": 2**62 + 1, "country": "ES", "total": Decimal("12345678901234567.90"), "email": "a@x", "coupon": "ñ"},
    {"id": 2, "country": "NO", "total": Decimal("10.01"), "email": None, "coupon": None},
    {"id": 3, "country": "ES", "total": Decimal("10.00"), "email": "b@x", "coupon": None},
]
RULES = {
    "filter": "value.total > 10 && value.placed > value.paid",
    "tombstones": "Skip",
    "quality": [{"name": "has-coupon", "expect": "has(value.coupon)"}],
    "map": [
        # Formats differ in how they write an unset field and a whole second. An expression evens both out.
        {"set": {"coupon": "value.coupon", "paid": "timestamp(value.paid)"}},
        {"set": {"buyer": "sha256(value.email)", "gross": "value.total * 1.1", "next": "value.id + 1"}},
        {"remove": ["email"]},
        {"rename": {"country": "to.country"}},
    ],
}
SPANISH = (
    f'{{"id":4611686018427387905,"total":12345678901234567.90,"placed":"{PLACED}","paid":"{PAID}","coupon":"ñ",'
    f'"buyer":"{hashlib.sha256(b"a@x").hexdigest()}","gross":13580246791358024.69,"next":4611686018427387906,'
    '"to":{"country":"ES"}}'
)
NORWEGIAN = (
    f'{{"id":2,"total":10.01,"placed":"{PLACED}","paid":"{PAID}","coupon":null,'
    '"buyer":null,"gross":11.011,"next":3,"to":{"country":"NO"}}'
)
TIMES = {"placed": datetime.fromisoformat(PLACED), "paid": datetime.fromisoformat(PAID)}

DECIMAL_PROTO = """syntax = "proto3"; package confluent.type;
message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"""
ORDER_PROTO = """syntax = "proto3";
import "confluent/type/decimal.proto";
import "google/protobuf/timestamp.proto";
message Order {
  int64 id = 1; string country = 2; confluent.type.Decimal total = 3;
  google.protobuf.Timestamp placed = 4; google.protobuf.Timestamp paid = 5;
  optional string email = 6; optional string coupon = 7;
}"""


def frame(schema_id):
    return b"\0" + schema_id.to_bytes(4, "big")


def as_avro(registry):
    time, optional = {"type": "long", "logicalType": "timestamp-millis"}, ["null", "string"]
    total = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
    types = dict(id="long", country="string", total=total, placed=time, paid=time, email=optional, coupon=optional)
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    encode = registry.avro({"type": "record", "name": "Order", "fields": fields})
    return [encode({**order, **TIMES}) for order in ORDERS]


def as_protobuf(registry, folder):
    (folder / "confluent/type").mkdir(parents=True)
    (folder / "confluent/type/decimal.proto").write_text(DECIMAL_PROTO)
    (folder / "order.proto").write_text(ORDER_PROTO)
    imports = FileDescriptorSet()
    timestamp_pb2.DESCRIPTOR.CopyToProto(imports.file.add())
    (folder / "in").write_bytes(imports.SerializeToString())
    arguments = [f"-I{folder}", f"--descriptor_set_in={folder}/in", f"-o{folder}/out", "--include_imports"]
    assert grpc_tools.protoc.main(["protoc", *arguments, "order.proto"]) == 0
    message = message_factory.GetMessages(FileDescriptorSet.FromString((folder / "out").read_bytes()).file)["Order"]
    prefix = frame(registry.register(unique("orders"), ORDER_PROTO, "PROTOBUF")) + b"\0"

    def encode(order):
        total = {"value": int(order["total"] * 100).to_bytes(9, signed=True), "scale": 2}
        return prefix + message(**{**order, **TIMES, "total": total}).SerializeToString()

    return [encode(order) for order in ORDERS]


def as_json(order, leave_out_nulls):
    texts = {"id": order["id"], "country": f'"{order["country"]}"', "total": order["total"]}
    texts |= {"placed": f'"{PLACED}"', "paid": '"2026-01-31T10:00:00+01:00"'}
    optional = [name for name in ("email", "coupon") if order[name] or not leave_out_nulls]
    texts |= {name: json.dumps(order[name]) for name in optional}
    return ("{\n" + ",\n".join(f'  "{name}": {text}' for name, text in texts.items()) + "\n}").encode()


def as_json_with_a_schema(registry):
    names = ["id", "country", "total", "placed", "paid", "email", "coupon"]
    schema = {"type": "object", "properties": {name: {} for name in names}}
    prefix = frame(registry.register(unique("orders"), schema, "JSON"))
    return [prefix + as_json(order, leave_out_nulls=True) for order in ORDERS]


def test_the_output_is_identical(penstock, kafka, registry, opensearch, tmp_path):
    written = {
        "avro": as_avro(registry),
        "protobuf": as_protobuf(registry, tmp_path),
        "json-schema": as_json_with_a_schema(registry),
        "json": [as_json(order, leave_out_nulls=False) for order in ORDERS],
    }
    topic, copy, index = kafka.topic(), kafka.topic(), unique("orders")
    kafka.produce(topic, [Record(value, key=name) for name, values in written.items() for value in values])
    search = {"name": "spain", "when": "value.country == 'ES'", "elasticsearch": {"url": opensearch, "index": index}}
    sidecar = penstock.run(pipe(topic, search, {"name": "all", "kafka": {"topic": copy}}, **RULES))
    kafka.wait_until_committed(sidecar.group, topic)

    copied = kafka.read(copy)
    for name in written:
        assert [record.value.decode() for record in copied if record.key == name.encode()] == [SPANISH, NORWEGIAN], name
        assert requests.get(f"{opensearch}/{index}/_source/{name}", timeout=60).content.decode() == SPANISH, name
    results = [sidecar.metric("penstock_quality_total", rule="has-coupon", result=it) for it in ("pass", "fail")]
    assert results == [4, 4]
    filtered = [sidecar.metric("penstock_records_total", format=it, outcome="filtered") for it in ("avro", "json")]
    assert filtered == [1, 2]
    assert sidecar.metric("penstock_schema_records_total") == 9
