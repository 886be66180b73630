"""Random schemas with hostile names, and records with extreme values, each with the row that docs/sinks/parquet.md
promises for it. The rows are worked out here, with nothing of the product."""

import json
import math
import struct
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

EPOCH, NAN, INFINITY = datetime(1970, 1, 1, tzinfo=UTC), math.nan, math.inf
FIRST, LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
BESIDE = ["_key", "_topic", "_partition", "_offset", "_timestamp", "_deleted", "_extra"]
RESERVED = [*BESIDE, "dt", "hr", "market", "__filename", "__fragment_index", "_tmp_metadata_row_index"]
IDENTIFIERS = [*RESERVED, "DT", "Hr", "Market", "_KEY", "dt_", "e", "E", "e_", "ab", "Ab", "AB", "select", "value"]
IDENTIFIERS += ["key", "list", "element", "array", "key_value", "filename", "file_row_number", "_metadata", "rowid"]
ANY_NAMES = ["", " ", "a b", "a.b", ".a", "a,b;{c}(d)=", "a\n\tb", "`", '"', "'", "\\", "a/b~", "*", "1", "é", "É"]
ANY_NAMES += ["σ", "ς", "😀", "x" * 300, "a[0]", "%41"]
TEXTS = ["", "plain", 'é "😀"\n\\', "\0", "NULL", "\uffff" * 100]


@dataclass(frozen=True)
class Sample:
    written: object
    column: object
    extra: object = None


@dataclass(frozen=True)
class Scalar:
    schema: object
    samples: list


@dataclass(frozen=True)
class Struct:
    fields: dict


@dataclass(frozen=True)
class List:
    inner: object


@dataclass(frozen=True)
class Map:
    inner: object


def same(*values):
    return [Sample(value, value) for value in values]


def ends(bits, signed=True):
    return same(0, 1, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else same(0, 2**bits - 1)


def micros(moment):
    return (moment - EPOCH) // timedelta(microseconds=1)


def at(**since_epoch):
    return EPOCH + timedelta(**since_epoch)


FLOATS = same(0.0, -0.0, 0.5, NAN, INFINITY, -INFINITY, 2.0**-149, 2.0**127)
DOUBLES = [*FLOATS, *same(5e-324, 1.7976931348623157e308, 0.1)]
MOMENTS = [FIRST, LAST, datetime(1582, 10, 10, tzinfo=UTC), at(microseconds=-1)]


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def zigzag(value):
    return varint(value << 1 ^ value >> 63)


def sized(contents):
    return zigzag(len(contents)) + contents


def encoded(encode, samples):
    return [Sample(encode(it.written), it.column, it.extra) for it in samples]


def avro_logical(base, name, *samples):
    return Scalar({"type": base, "logicalType": name}, encoded(zigzag, samples))


def avro_decimal(precision, scale, *samples):
    def encode(text):
        whole, _, fraction = text.partition(".")
        return sized(int(whole + fraction.ljust(scale, "0")).to_bytes(32, signed=True))

    samples = [it if isinstance(it, Sample) else Sample(it, Decimal(it)) for it in samples]
    schema = {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
    return Scalar(schema, encoded(encode, samples))


class Avro:
    kind, names = "AVRO", IDENTIFIERS
    scalars = [
        Scalar("boolean", encoded(lambda it: bytes([it]), same(True, False))),
        Scalar("int", encoded(zigzag, ends(32))),
        Scalar("long", encoded(zigzag, ends(64))),
        Scalar("float", encoded(struct.Struct("<f").pack, FLOATS)),
        Scalar("double", encoded(struct.Struct("<d").pack, DOUBLES)),
        Scalar("string", encoded(lambda it: sized(it.encode()), same(*TEXTS))),
        Scalar("bytes", encoded(sized, same(b"", b"\0\xff"))),
        avro_decimal(9, 2, "-9999999.99", "0.01", Sample("10000000.00", None, Decimal("10000000.00"))),
        avro_decimal(18, 0, "9" * 18, "-1"),
        avro_decimal(38, 38, "-0." + "9" * 38),
        avro_decimal(
            60,
            20,
            "1.5",
            Sample("0.00000000000000000051", Decimal("1e-18"), Decimal("51e-20")),
            Sample("1" + "0" * 20, None, Decimal("1e20")),
        ),
        avro_logical(
            "int",
            "date",
            *(Sample((day - date(1970, 1, 1)).days, day) for day in [date.min, date.max, date(1582, 10, 10)]),
            Sample(2_932_897, None, "+10000-01-01"),
        ),
        avro_logical("int", "time-millis", Sample(0, "00:00:00.000"), Sample(86_399_999, "23:59:59.999")),
        avro_logical("long", "time-micros", Sample(1, "00:00:00.000001"), Sample(-1, "-00:00:00.000001")),
        avro_logical(
            "long",
            "timestamp-millis",
            Sample(-1, at(milliseconds=-1)),
            Sample(micros(FIRST) // 1000, FIRST),
            Sample(2**63 - 1, None, "+292278994-08-17T07:12:55.807Z"),
        ),
        avro_logical("long", "timestamp-micros", *(Sample(micros(it), it) for it in MOMENTS)),
        avro_logical(
            "long", "local-timestamp-micros", *(Sample(micros(it), it.replace(tzinfo=None)) for it in MOMENTS)
        ),
        avro_logical("long", "local-timestamp-millis", Sample(1, datetime(1970, 1, 1, microsecond=1000))),
        avro_logical(
            "long",
            "timestamp-nanos",
            Sample(1000, at(microseconds=1)),
            Sample(-1, at(microseconds=-1), "1969-12-31T23:59:59.999999999Z"),
        ),
    ]

    def schema(self, node, name="Root"):
        match node:
            case Struct(fields):
                fields = [
                    {"name": field, "type": ["null", self.schema(it, f"{name}_{place}")], "default": None}
                    for place, (field, it) in enumerate(fields.items())
                ]
                return {"type": "record", "name": name, "fields": fields}
            case List(inner):
                return {"type": "array", "items": ["null", self.schema(inner, name)]}
            case Map(inner):
                return {"type": "map", "values": ["null", self.schema(inner, name)]}
        return node.schema

    def encode(self, node, value):
        def optional(node, value):
            return b"\0" if value is None else b"\2" + self.encode(node, value)

        match node:
            case Struct(fields):
                return b"".join(optional(it, value[name]) for name, it in fields.items())
            case List(inner):
                return b"".join(b"\2" + optional(inner, it) for it in value) + b"\0"
            case Map(inner):
                return b"".join(b"\2" + sized(key.encode()) + optional(inner, it) for key, it in value.items()) + b"\0"
        return value.written


def delimited(contents):
    return 2, varint(len(contents)) + contents


def tagged(number, value):
    return varint(number << 3 | value[0]) + value[1]


def proto_timestamp(nanos):
    return delimited(b"".join(tagged(n, (0, varint(it))) for n, it in enumerate(divmod(nanos, 10**9), 1)))


class Protobuf:
    kind, names = "PROTOBUF", IDENTIFIERS
    scalars = [
        *(
            Scalar(name, encoded(lambda it: (0, varint(it)), samples))
            for name, samples in [("int32", ends(32)), ("uint32", ends(32, False)), ("uint64", ends(64, False))]
        ),
        Scalar("sint64", encoded(lambda it: (0, zigzag(it)), ends(64))),
        Scalar("double", encoded(lambda it: (1, struct.pack("<d", it)), DOUBLES)),
        Scalar("string", encoded(lambda it: delimited(it.encode()), same(*TEXTS))),
        Scalar("Colour", [Sample((0, b"\1"), "RED"), Sample((0, b"\7"), "7")]),
        Scalar("google.protobuf.Duration", [Sample(proto_timestamp(1_500_000_000), "1.500s")]),
        Scalar(
            "google.protobuf.Timestamp",
            [
                *(Sample(proto_timestamp(micros(it) * 1000), it) for it in MOMENTS),
                Sample(proto_timestamp(1007), at(microseconds=1), "1970-01-01T00:00:00.000001007Z"),
            ],
        ),
    ]

    def schema(self, node):
        imports = 'import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";'
        return f'syntax = "proto2"; {imports} {self.message(node, "Root")} enum Colour {{ NONE = 0; RED = 1; }}'

    def message(self, node, name):
        lines = []
        for number, (field, it) in enumerate(node.fields.items(), 1):
            inner = getattr(it, "inner", it)
            if isinstance(inner, Struct):
                lines.append(self.message(inner, f"{name}M{number}"))
            kind = inner.schema if isinstance(inner, Scalar) else f"{name}M{number}"
            label = {List: f"repeated {kind}", Map: f"map<string, {kind}>"}.get(type(it), f"optional {kind}")
            # A map's entry is a message that is named after its field, and those names must differ.
            lines.append(f'{label} {field} = {number} [json_name = "j{number}"];')
        return f"message {name} {{ {' '.join(lines)} }}"

    def encode(self, node, value, indexes=b"\0"):
        def one(node, value):
            return value.written if isinstance(node, Scalar) else delimited(self.encode(node, value, b""))

        parts = [indexes]
        for number, (name, it) in enumerate(node.fields.items(), 1):
            match it, value[name]:
                case _, None:
                    values = []
                case List(inner), items:
                    values = [one(inner, item) for item in items]
                case Map(inner), members:
                    entries = [(delimited(key.encode()), one(inner, item)) for key, item in members.items()]
                    values = [delimited(tagged(1, key) + tagged(2, item)) for key, item in entries]
                case _, single:
                    values = [one(it, single)]
            parts += [tagged(number, each) for each in values]
        return b"".join(parts)


class JsonSchema:
    kind, names = "JSON", IDENTIFIERS + ANY_NAMES
    scalars = [
        Scalar({"type": "integer"}, [*encoded(str, ends(64)), Sample(str(2**63), None, 2**63)]),
        Scalar(
            {"type": "number"},
            [
                *encoded(repr, same(0.1, -0.0, 5e-324)),
                Sample("9007199254740993", 2.0**53, 2**53 + 1),
                Sample("1e999", None, Decimal("1e999")),
            ],
        ),
        Scalar({"type": "number", "multipleOf": 0.01}, [Sample("-12.5", Decimal("-12.5"))]),
        Scalar({"type": "string"}, [*encoded(json.dumps, same(*TEXTS)), Sample('"\\ud83d"', None, "\\ud83d")]),
        Scalar(
            {"type": "string", "format": "date-time"},
            [
                *(Sample(f'"{it.isoformat()}"', it) for it in MOMENTS),
                Sample('"1970-01-01T01:00:00.0000019+01:00"', at(microseconds=1), "1970-01-01T01:00:00.0000019+01:00"),
                Sample('"0001-01-01T00:00:00+01:00"', None, "0001-01-01T00:00:00+01:00"),
                Sample('"yesterday"', None, "yesterday"),
            ],
        ),
        Scalar({"type": "string", "format": "date"}, [Sample('"0001-01-01"', date.min)]),
        Scalar(
            {},
            [
                *same("[1.10]", '{"a": 1e999, "a": "\\u0000"}', '"\\ud83d\\ude00"', "12345678901234567890123"),
                Sample('["\\udc00 \\ufffd"]', '["\\ufffd \\ufffd"]', ["\\udc00 \ufffd"]),
            ],
        ),
    ]

    def schema(self, node):
        return {"$schema": "http://json-schema.org/draft-07/schema#", **self.part(node)}

    def part(self, node):
        match node:
            case Struct(fields):
                return {"type": "object", "properties": {name: self.part(it) for name, it in fields.items()}}
            case List(inner):
                return {"type": "array", "items": self.part(inner)}
            case Map(inner):
                return {"type": "object", "additionalProperties": self.part(inner)}
        return node.schema

    def encode(self, _node, value):
        def text(value):
            match value:
                case dict():
                    return "{" + ", ".join(f"{json.dumps(name)}: {text(it)}" for name, it in value.items()) + "}"
                case list():
                    return "[" + ", ".join(map(text, value)) + "]"
            return "null" if value is None else value.written

        return text(value).encode()


def random_struct(chance, notation, width, depth=2):
    def node(depth, may_repeat=True):
        match chance.choice("sssslmr" if depth else "s"):
            case "r":
                return random_struct(chance, notation, chance.randint(1, 6), depth - 1)
            case "l" | "m" as kind if may_repeat:
                is_protobuf = isinstance(notation, Protobuf)
                # The entries of two maps named `e` and `E` would have one name.
                return (List if kind == "l" or is_protobuf and maps.pop() else Map)(node(depth - 1, not is_protobuf))
        return chance.choice(notation.scalars)

    maps = [True] * width + [False]
    return Struct({name: node(depth) for name in chance.sample(notation.names, width)})


def random_value(chance, notation, node, may_be_null=False):
    """A tree of `Sample`s. Protobuf has no null list or map, and no null in one."""
    is_protobuf = isinstance(notation, Protobuf)
    if may_be_null and chance.random() < 0.15 and not (is_protobuf and isinstance(node, List | Map)):
        return None
    match node:
        case Struct(fields):
            return {name: random_value(chance, notation, it, True) for name, it in fields.items()}
        case List(inner):
            return [random_value(chance, notation, inner, not is_protobuf) for _ in range(chance.randrange(3))]
        case Map(inner):
            keys = chance.sample(["", "k", "K", "a/~b", "😀"], chance.randrange(4))
            return {key: random_value(chance, notation, inner, not is_protobuf) for key in keys}
    return chance.choice(node.samples)


def column_names(fields, reserved=()):
    def folded(name):
        return "".join(letter.upper().lower() for letter in name)

    taken, names = {folded(field) for field in [*fields, *reserved]}, {}
    for place, field in enumerate(fields):
        clashes = [folded(it) for it in ["", *reserved, *list(fields)[:place]]].count(folded(field))
        name = field + {0: "", 1: "_"}.get(clashes, f"_{clashes}")
        while clashes and folded(name) in taken:
            name += "_"
        taken.add(folded(name))
        names[field] = name
    return names


def expected(node, value, extra, pointer="", reserved=()):
    """What the columns hold. Fills `extra` with what they cannot."""

    def below(node, value, step):
        return expected(node, value, extra, f"{pointer}/{str(step).replace('~', '~0').replace('/', '~1')}")

    match node:
        case _ if value is None:
            return None
        case Struct(fields):
            names = column_names(fields, reserved)
            return {names[field]: below(it, value.get(field), field) for field, it in fields.items()}
        case List(inner):
            return [below(inner, it, place) for place, it in enumerate(value)]
        case Map(inner):
            return {key: below(inner, it, key) for key, it in value.items()}
    if value.extra is not None:
        extra[pointer] = value.extra
    return value.column


def comparable(value):
    """Makes NaN equal to itself, and tells -0.0 from 0.0 and a float from a decimal."""
    match value:
        case dict():
            return {name: comparable(it) for name, it in value.items()}
        case list():
            return [comparable(it) for it in value]
        case float():
            return f"float {value!r}"
    return value
