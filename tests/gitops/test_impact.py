"""What a registry passes, and `check` refuses for the sake of readers."""

import json

from checkout import inline, latest, order, partner, policy, record

WITH_EMAIL, WITHOUT_EMAIL = order(id="long", email="string"), order(id="long")


def test_the_registry_accepts_a_removal_and_check_refuses_it(checkout, registry, topic, subject):
    expression = 'value.customer.email.endsWith("@partner.example")'
    checkout.write("policy.yaml", policy({"name": subject, "schemaFile": "order.avsc"}, compatibility="BACKWARD"))
    checkout.write("pipe.yaml", partner(topic, filter=expression))
    checkout.write("order.avsc", WITH_EMAIL)
    checkout.run("apply", ".")

    checkout.write("order.avsc", WITHOUT_EMAIL)
    for command in ("check", "apply"):
        output = checkout.run(command, ".", code=1).stdout
        assert f"this removes `customer.email`, which Pipe shop/partner filters on: `{expression}`" in output
        assert f"pipe.yaml:{checkout.line('pipe.yaml', 'filter:')}" in output
    assert latest(registry, subject)["version"] == 1

    # The level is in force, and still lets the removal through.
    def accepts(schema):
        path = f"/compatibility/subjects/{subject}/versions/latest"
        return registry.call("POST", path, {"schema": json.dumps(schema)})["is_compatible"]

    assert accepts(WITHOUT_EMAIL) and not accepts(order(id="boolean"))

    checkout.write("pipe.yaml", partner(topic, filter="value.customer.id > 0"))
    assert "this removes `customer.email`, which Pipe shop/partner forwards" in checkout.run("apply", ".").stdout
    assert latest(registry, subject)["version"] == 2


def test_one_run_names_every_reader_and_who_must_move(checkout, registry, topic, subject):
    registry.register(subject, WITH_EMAIL)
    billing = {"name": "billing", "contact": "billing@shop.example", "fields": ["customer.email"]}
    checkout.write("policy.yaml", policy(inline(subject, WITHOUT_EMAIL, consumers=[billing])))
    pipes = {name: partner(topic) for name in ("required", "pinned")} | {"elsewhere": partner(f"{topic}.other")}
    pipes["required"]["spec"]["sinks"][0]["requiredFields"] = ["customer.email"]
    pipes["pinned"]["spec"]["source"]["value"] = {"readerSchema": {"subject": subject, "version": 1}}
    for name, manifest in pipes.items():
        manifest["metadata"] |= {"name": name, "annotations": {"penstock.dev/contact": f"#{name}"}}
        checkout.write(f"{name}.yaml", manifest)

    findings = checkout.report("check", ".", code=1)["findings"]

    assert {(found["severity"], found["code"], found["pipe"]) for found in findings} == {
        ("error", "FieldRemoved", None),
        ("error", "FieldRemoved", "shop/required"),
        ("error", "ReaderSchema", "shop/pinned"),
        ("note", "NewSubject", None),
        ("note", "NoSubject", "shop/elsewhere"),
    }
    [proposal] = [found["message"] for found in findings if found["code"] == "NewSubject"]
    assert f"subject {topic}.v2-value on a new topic {topic}.v2" in proposal
    assert proposal.endswith(
        "Pipe shop/pinned (#pinned), Pipe shop/required (#required), consumer billing (billing@shop.example)"
    )


def test_a_pipe_alone_is_checked_against_the_registered_schema(checkout, registry, topic, subject):
    registry.register(subject, WITH_EMAIL)
    checkout.write("pipe.yaml", partner(topic, filter="value.customer.emial != ''"))

    assert "did you mean `customer.email`?" in checkout.run("check", ".", code=1).stdout


def test_a_deprecated_subject_lists_who_is_still_on_it(checkout, topic, subject):
    checkout.write("policy.yaml", policy(inline(subject, WITH_EMAIL, deprecated={"replacedBy": "next-value"})))
    assert "no known reader is left" in checkout.run("check", ".", "--no-history").stdout

    checkout.write("pipe.yaml", partner(topic))
    output = checkout.run("check", ".", "--no-history").stdout
    assert "deprecated in favour of next-value, and still read by Pipe shop/partner" in output


def test_a_change_that_corrupts_values_needs_a_waiver(checkout, registry, topic):
    def declare(scale, unit, name, key, waivers=((), (), ())):
        total = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale}
        schemas = {
            f"{topic}-value": (record(total=total, at={"type": "long", "logicalType": unit}), "AVRO"),
            f"{topic}.p-value": (f'syntax = "proto3"; message Payment {{ string {name} = 1; }}', "PROTOBUF"),
            f"{topic}-key": (record("Key", id=key), "AVRO"),
        }
        declared = [
            inline(subject, schema, type=type, waivers=[{**waiver, "reason": "agreed"} for waiver in own])
            for (subject, (schema, type)), own in zip(schemas.items(), waivers, strict=True)
        ]
        checkout.write("policy.yaml", policy(*declared))

    declare(2, "timestamp-millis", "mail", "int")
    checkout.run("apply", ".")

    declare(4, "timestamp-micros", "email", "long")
    errors = checkout.errors("check", ".")
    assert errors == [
        ("DecimalScale", "total"),
        ("TimeUnit", "at"),
        ("FieldRenamed", "Payment.email"),
        ("KeySchema", None),
    ]

    waivers = [{"change": change, "field": field} for change, field in errors]
    declare(4, "timestamp-micros", "email", "long", (waivers[:2], waivers[2:3], waivers[3:]))
    assert checkout.run("apply", ".").stdout.count("(waived: agreed)") == 4
    assert {found["code"] for found in checkout.report("check", ".")["findings"]} == {"SpentWaiver"}
