"""Drives Serialize.java, so that the records in these tests are the bytes that real producers write."""

import base64
import json
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

import grpc_tools.protoc

from harness import Record, installed
from harness.process import java

APICURIO = {
    "avro": "io.apicurio.registry.serde.avro.AvroKafkaSerializer",
    "protobuf": "io.apicurio.registry.serde.protobuf.ProtobufKafkaSerializer",
    "json": "io.apicurio.registry.serde.jsonschema.JsonSchemaKafkaSerializer",
}
GLUE = "com.amazonaws.services.schemaregistry.serializers.GlueSchemaRegistryKafkaSerializer"


class Serializers:
    def __init__(self):
        command = java("256m", "-cp", installed("serializers") / "lib/*", Path(__file__).with_name("Serialize.java"))
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def write(self, serializer, settings, topic, value, key=None):
        """`value` and `key` each hold a `value`, and its `avro`, `jsonSchema`, or `protobuf` and `message`."""
        parts, headers = {}, []
        for name, part in (("key", key), ("value", value)):
            if part is None:
                continue
            request = {"serializer": serializer, "settings": settings, "topic": topic, "isKey": name == "key", **part}
            print(json.dumps(request), file=self._process.stdin, flush=True)
            assert self._process.stdout
            answer = json.loads(self._process.stdout.readline())
            assert "error" not in answer, answer["error"]
            parts[name] = base64.b64decode(answer["bytes"])
            headers += [(header, base64.b64decode(text)) for header, text in answer["headers"].items()]
        return Record(parts.get("value"), parts.get("key"), headers)

    def close(self):
        self._process.kill()
        self._process.communicate()


def descriptors(texts):
    """Compiles .proto files, given by name, to the `protobuf` of a part. The last is the one with the message."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text)
        out, known = Path(folder, "set"), files("grpc_tools") / "_proto"
        arguments = ["protoc", f"-I{folder}", f"-I{known}", "--include_imports", f"-o{out}", list(texts)[-1]]
        assert grpc_tools.protoc.main(arguments) == 0
        return base64.b64encode(out.read_bytes()).decode()
