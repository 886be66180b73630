"""`init` and `dump --out` give a team policies that pass as they are."""

import yaml
from checkout import inline, latest, partner, policy, record

DRAFT = "http://json-schema.org/draft-07/schema#"
DEPLOYMENT = "apiVersion: apps/v1\nkind: Deployment\n{{- if .Values.name }}\nmetadata: {{ .Values.name }}\n{{- end }}\n"


def proto(body, *imports):
    return 'syntax = "proto3";\n' + "".join(f'import "{path}";\n' for path in imports) + body


def init(checkout, files, *flags):
    """Gives the policies' specs, which must pass `check`."""
    for name, content in files.items():
        checkout.write(f"shop/{name}", content)
    checkout.run("init", "shop", *flags)
    checkout.run("check", "shop", "--no-history")
    return [each["spec"] for each in yaml.safe_load_all((checkout.folder / "shop/policy.yaml").read_text())]


def names(spec):
    return {subject["name"]: subject["schemaFile"] for subject in spec["subjects"]}


def test_init_declares_each_schema_of_a_mixed_repository_and_nothing_else(checkout):
    schemas = {
        "avro/orders.avsc": record(total="shop.Money"),
        "avro/orders_key.avro": record("Key", id="long"),
        "avro/types/money.avsc": record("shop.Money", cents="long"),
        "avro/refunds-value.json": record("Refund", total="shop.Money"),
        "idl/events.avdl": 'protocol P { import idl "who.avdl"; record OrderPaid { Who by; } record Shipped {} }',
        "proto/pay/v1/payment.proto": proto("message A { Card card = 1; } message B {}", "pay/v1/card.proto"),
        "proto/pay/v1/card.proto": proto("message Card {}", "validate/validate.proto", "buf/validate/validate.proto"),
        "json/page views.schema.json": {"properties": {"user": {"$ref": "defs.json#/definitions/user"}}},
        "json/defs.json": {"definitions": {"user": {"type": "string"}}},
        "json/clicks.yaml": {"$schema": DRAFT, "type": "object"},
    }
    others = {
        "idl/who.avdl": "protocol W { record Who { string name; } }",
        "deps/buf/validate/validate.proto": proto("package buf.validate; message Rules {}"),
        "deps/validate/validate.proto": proto("package validate; message Rules {}"),
        "chart/Chart.yaml": {"apiVersion": "v2", "name": "shop"},
        "chart/values.schema.json": {"$schema": DRAFT, "type": "object"},
        "chart/templates/deployment.yaml": DEPLOYMENT,
        "chart/templates/schema.avsc": "{{ .Values.schema }}",
        "samples/order.json": {"type": "record", "id": 1},
        "samples/orders.avro": "Obj\x01",
        "renovate.json": {"$schema": "https://docs.example/renovate-schema.json"},
        "build/orders.avsc": record(total="long"),
        ".gitignore": "build",
    }
    checkout.git("init", "--quiet")

    [spec] = init(checkout, schemas | others, "--owner", "checkout")

    assert names(spec) == {
        "orders-value": "avro/orders.avsc",
        "orders-key": "avro/orders_key.avro",
        "shop.Money": "avro/types/money.avsc",
        "refunds-value": "avro/refunds-value.json",
        "order-paid-value": "idl/events.avdl",
        "shipped-value": "idl/events.avdl",
        "payment-value": "proto/pay/v1/payment.proto",
        "pay/v1/card.proto": "proto/pay/v1/card.proto",
        "page-views-value": "json/page views.schema.json",
        "json/defs.json": "json/defs.json",
        "clicks-value": "json/clicks.yaml",
    }
    assert (spec["owner"], spec["importPaths"]) == ({"team": "checkout"}, ["deps"])


def test_init_tells_files_of_one_name_apart_and_refers_to_the_nearest_copy_of_a_type(checkout):
    files = {"eu/orders.proto": proto("message Order {}")}
    for region in ("eu", "us"):
        files |= {f"{region}/orders.avsc": record(total="Money"), f"{region}/money.avsc": record("Money", cents="long")}

    [spec] = init(checkout, files)

    assert {
        subject["name"]: [to["subject"] for to in subject.get("references", [])] for subject in spec["subjects"]
    } == {
        "eu.orders-value": ["eu/money.avsc"],
        "eu.orders-2-value": [],
        "us.orders-value": ["us/money.avsc"],
        "eu/money.avsc": [],
        "us/money.avsc": [],
    }


def test_init_leaves_declared_files_and_an_existing_policy_alone(checkout):
    declared = policy({"name": "money", "schemaFile": "money.avsc"})
    files = {"types.yaml": declared, "money.avsc": record("Money", cents="long"), "orders.avsc": record(total="Money")}
    assert [names(spec) for spec in init(checkout, files)] == [{"orders-value": "orders.avsc"}]

    assert "policy.yaml exists; pass --force" in checkout.run("init", "shop", code=2).stderr
    [spec] = init(checkout, {"refunds.avsc": record(id="long")}, "--force")
    assert list(names(spec)) == ["orders-value", "refunds-value"]


def test_init_reports_every_bad_file_and_writes_nothing(checkout):
    checkout.write("lib/units.proto", proto("message Unit {}"))
    checkout.write("shop/scale.proto", proto("message Scale { Unit unit = 1; }", "units.proto"))
    checkout.write("shop/bad/syntax.avsc", '{"type": "record",\n "fields": [,]}')
    checkout.write("shop/bad/default.avsc", record() | {"fields": [{"name": "a", "type": "int", "default": "x"}]})
    checkout.write("shop/bad/comma.json", f'{{"$schema": "{DRAFT}",\n\n}}')

    errors = checkout.run("init", "shop", code=2).stderr

    for place in ("bad/syntax.avsc:2:", "bad/default.avsc:6:", "bad/comma.json:3:", "scale.proto:2:"):
        assert f"shop/{place}" in errors
    assert not (checkout.folder / "shop/policy.yaml").exists()
    [spec] = init(checkout, {}, "--exclude", "shop/bad", "--import-path", "lib")
    assert (names(spec), spec["importPaths"]) == ({"scale-value": "scale.proto"}, ["../lib"])


def test_init_splits_what_a_cluster_would_not_take_and_render_marks_a_large_policy(checkout):
    specs = init(checkout, {f"{n}.avsc": record(id="long") | {"doc": "x" * 250_000} for n in range(3)})
    assert [len(spec["subjects"]) for spec in specs] == [2, 1]

    checkout.write("shop/small.yaml", policy(inline("small", record(id="long"))))
    rendered = yaml.safe_load_all(checkout.run("render", "shop").stdout)
    server_side = {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}
    assert [each["metadata"].get("annotations") for each in rendered] == [server_side, server_side, None]


def test_a_template_of_a_pipe_is_never_passed_over(checkout):
    checkout.write("policy.yaml", policy(inline("orders-value", record(id="long"))))
    checkout.write("templates/pipe.yaml", "{{- if .Values.pipe }}\n" + yaml.safe_dump(partner("orders")) + "{{- end }}")
    errors = checkout.run("check", ".", "--no-history", code=2).stderr
    assert "templates/pipe.yaml:" in errors and "helm template" in errors


def test_dump_out_writes_files_that_are_up_to_date_and_can_be_changed(checkout, registry, topic, subject):
    registry.register(subject, record(id="long"))
    registry.register(f"{topic}-key", '"string"')
    registry.register(f"{topic}.clicks-value", {"$schema": DRAFT, "type": "object"}, "JSON")
    registry.register(f"{topic}.pay-value", proto("message Pay { int64 cents = 1; }"), "PROTOBUF")

    checkout.run("dump", "--out", "shop", "--prefix", topic, "--owner", "checkout")

    written = sorted(path.name for path in (checkout.folder / "shop" / topic).iterdir())
    assert written == [f"{topic}-key.avsc", f"{subject}.avsc", "policy.yaml"]
    assert checkout.run("check", "shop").stdout == "No changes: 4 up to date.\n"
    checkout.write(f"shop/{topic}/{subject}.avsc", record(id="double"))
    assert "exists; pass --force" in checkout.run("dump", "--out", "shop", "--prefix", topic, code=2).stderr
    checkout.run("apply", "shop")
    assert latest(registry, subject)["version"] == 2


def test_dump_out_keeps_references_and_any_name_inside_its_folder(checkout, confluent):
    odd = ["../../escape", "/etc/absolute", ".hidden", "A-value", "a-value", ":.eu:a-value", "ü", "x" * 300]
    for name in odd:
        confluent.register(name, record("Money", cents="long"))
    references = [{"name": "Money", "subject": "a-value", "version": 1}]
    confluent.register("orders-value", record(total="Money"), references=references)

    checkout.run("dump", "--out", "deep/shop")

    files = [path.relative_to(checkout.folder) for path in checkout.folder.rglob("*.avsc")]
    assert len({str(file).lower() for file in files}) == 9
    assert all(file.parts[:2] == ("deep", "shop") and len(file.parts) == 4 for file in files)
    assert checkout.run("check", "deep/shop").stdout == "No changes: 9 up to date.\n"
