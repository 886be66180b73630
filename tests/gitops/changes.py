"""Short ways to write a schema, and to put a change to it before `penstock check`."""

import json

from checkout import partner, policy, record

ENDINGS = {"avro": "avsc", "proto": "proto", "json": "json"}
HTTP = {"url": "https://partner.example"}


def optional(*types):
    return ["null", *types]


def array(items):
    return {"type": "array", "items": items}


def mapping(values):
    return {"type": "map", "values": values}


def enum(*symbols, name="State"):
    return {"type": "enum", "name": name, "symbols": list(symbols)}


def logical(name, base="long", **more):
    return {"type": base, "logicalType": name, **more}


def avro(**fields):
    return "avro", json.dumps(record(**fields), indent=1)


def proto(text):
    return "proto", f'syntax = "proto3";\npackage shop;\n{text}\n'


def json_schema(schema):
    return "json", json.dumps(schema, indent=1)


def object_of(*required, closed=False, **properties):
    """A property may be given as the name of its type."""
    members = {name: {"type": it} if isinstance(it, str | list) else it for name, it in properties.items()}
    more = {"additionalProperties": False} if closed else {}
    return {"type": "object", "properties": members, "required": list(required), **more}


def sink(**fields):
    destination = {} if {"http", "kafka", "elasticsearch"} & fields.keys() else {"http": HTTP}
    return {"sinks": [{"name": "out", **destination, **fields}]}


def declare(checkout, schema, pipe=None, others=(), **subject):
    """Writes the subject of the topic `orders`, with no compatibility level to get in the way. A string is a filter."""
    kind, text = schema
    checkout.write(f"order.{ENDINGS[kind]}", text)
    subject = {"name": "orders-value", "schemaFile": f"order.{ENDINGS[kind]}", **subject}
    checkout.write("policy.yaml", policy(subject, *others, compatibility="NONE"))
    if pipe is not None:
        manifest = partner("orders")
        spec = {"filter": pipe} if isinstance(pipe, str) else pipe
        manifest["spec"] |= {**spec, "source": {**manifest["spec"]["source"], **spec.get("source", {})}}
        checkout.write("pipe.yaml", manifest)


def findings(checkout, *flags):
    """The errors and warnings of a check, by default against the last commit."""
    done = checkout.run("check", ".", *(flags or ("--against", "HEAD")), "--output", "json", code=None)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    found = [it for it in json.loads(done.stdout)["findings"] if it["severity"] != "note"]
    assert done.returncode == any(it["severity"] == "error" for it in found)
    return found


def verdict(found):
    """Such as `FieldRemoved total; warning FieldMissing note`. That a forwarded field goes is left out."""
    lines = [
        f"{'' if it['severity'] == 'error' else 'warning '}{it['code']} {it['field'] or ''}".strip()
        for it in found
        if it["code"] != "ForwardedFieldRemoved"
    ]
    return "; ".join(dict.fromkeys(lines))


def change(checkout, old, new, pipe=None, **subject):
    declare(checkout, old, pipe, **subject)
    checkout.commit()
    declare(checkout, new, pipe, **subject)
    return findings(checkout)
