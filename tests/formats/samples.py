"""One order in each format, for Serialize.java, and the JSON that it must come out as."""

import json

from formats.serializers import descriptors

KEY = {"id": 7}
ORDER = {"id": 2**62 + 1, "placed": "2024-02-29T09:47:25.125Z", "total": {"currency": "€"}, "tags": {"gift": "yes"}}

MONEY_PROTO = "message Money { string currency = 1; }"
# Glue counts the messages in the order of their full names, with the entry of the map among them.
ORDER_PROTO = """
import "google/protobuf/timestamp.proto";
message Zone { bool flag = 1; }
message Order {
  int64 id = 1;
  google.protobuf.Timestamp placed = 2;
  Money total = 3;
  map<string, string> tags = 4;
  message Key { int32 id = 1; }
}
"""


def record(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": name, "type": kind} for name, kind in types.items()]}


def avro():
    """The value and the key. A value is in Avro's JSON encoding."""
    placed, total = {"type": "long", "logicalType": "timestamp-millis"}, record("shop.Money", currency="string")
    order = record(
        "shop.Order", id="long", placed=placed, total=["null", total], tags={"type": "map", "values": "string"}
    )
    value = ORDER | {"placed": 1709200045125, "total": {"shop.Money": ORDER["total"]}}
    return {"avro": order, "value": value}, {"avro": record("shop.Key", id="int"), "value": KEY}


def protobuf(imports=True):
    start = 'syntax = "proto3"; package shop;'
    if imports:
        files = {"money.proto": start + MONEY_PROTO, "order.proto": f'{start} import "money.proto"; {ORDER_PROTO}'}
    else:
        files = {"order.proto": start + ORDER_PROTO + MONEY_PROTO}
    file = {"protobuf": descriptors(files)}
    return file | {"message": "Order", "value": ORDER}, file | {"message": "Order.Key", "value": KEY}


def json_schema(value):
    return {"type": "object", "required": list(value)}


def peeked(penstock, topic, *arguments):
    result = penstock.call("peek", topic, *arguments)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def through(penstock, kafka, **registry):
    """The arguments that give a command this `registry` block."""
    blocks = {"kafka": {"bootstrapServers": kafka.address}, "registry": registry}
    return "--connections", penstock.write({"connections": {"default": blocks}})
