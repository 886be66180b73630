"""Small schemas and policies for the catalog's tests."""

import json
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
SINK = "https://receiver.example"


def record(name, doc=None, /, **fields):
    """An Avro record. A field is given as its type, or as its type and its doc."""
    pairs = {name: field if isinstance(field, tuple) else (field, None) for name, field in fields.items()}
    written = [{"name": name, "type": kind, **({"doc": doc} if doc else {})} for name, (kind, doc) in pairs.items()]
    return {"type": "record", "name": name, **({"doc": doc} if doc else {}), "fields": written}


def subject(name, schema='"string"', **spec):
    return {"name": name, "schema": schema if isinstance(schema, str) else json.dumps(schema), **spec}


def policy(*subjects, name="policy", **spec):
    return {
        "apiVersion": "penstock.dev/v1alpha1",
        "kind": "SchemaPolicy",
        "metadata": {"name": name, "namespace": "test"},
        "spec": {"owner": {"team": name}, "subjects": list(subjects), **spec},
    }


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}
