"""`penstock check --cluster` protects the Pipes that run."""

import json

from harness import pipe, unique


def test_check_takes_pipes_from_the_cluster_on_request(penstock, registry, namespace):
    def schema(*names):
        return {"type": "record", "name": "Order", "fields": [{"name": name, "type": "string"} for name in names]}

    topic, elsewhere = unique("orders"), unique("refunds")
    registry.register(f"{topic}-value", schema("id", "email"))
    registry.register(f"{elsewhere}-value", schema("id"))
    spec = {"filter": "value.email != ''", "tombstones": "Skip", "suspend": True}
    # The second is wrong already, which is not this change's doing.
    for name, read in [("partner", topic), ("unrelated", elsewhere)]:
        namespace.apply(pipe(read, "http://partner.example", name=name, **spec))
    subjects = [{"name": f"{topic}-value", "schema": json.dumps(schema("id"))}]
    check = ("check", penstock.write({"subjects": subjects}), "--registry", registry.url, "--output", "json")

    assert penstock.call(*check).returncode == 0
    findings = json.loads(penstock.call(*check, "--cluster").stdout)["findings"]
    errors = [(found["code"], found["pipe"]) for found in findings if found["severity"] == "error"]
    assert errors == [("FieldRemoved", f"{namespace.name}/partner")]
