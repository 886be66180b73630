"""What `check --cluster` makes of the readers that it lists. The API server is a fake that only answers those lists."""

import json

import pytest
from changes import avro, declare, verdict
from checkout import partner, policy

from harness import Reply
from harness.ingests import ingest

FORBIDDEN = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403}


@pytest.fixture
def check(checkout, serve, tmp_path):
    def check(pipes, policies, ingests=()):
        def answer(request):
            items = {"pipes": pipes, "schemapolicies": policies, "ingests": ingests}[
                request.path.split("?")[0].split("/")[-1]
            ]
            return Reply(403, FORBIDDEN) if items is None else Reply(200, {"metadata": {}, "items": items})

        config = {
            "clusters": [{"name": "fake", "cluster": {"server": serve(answer).url}}],
            "contexts": [{"name": "fake", "context": {"cluster": "fake"}}],
            "current-context": "fake",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        flags = ("--against", "HEAD", "--cluster", "--output", "json")
        done = checkout.run("check", ".", *flags, code=None, env={"KUBECONFIG": str(tmp_path / "kubeconfig")})
        assert done.returncode in (0, 1), done.stderr
        return verdict(it for it in json.loads(done.stdout)["findings"] if it["severity"] != "note"), done.stderr

    declare(checkout, avro(id="string", net="long"))
    checkout.commit()
    return check


def test_the_consumes_of_every_namespace_guard_a_subject(checkout, check):
    reads = policy(name="reads", consumes=[{"subject": "orders-value", "name": "billing", "fields": ["net", "typo"]}])
    assert check([], [reads])[0] == ""
    declare(checkout, avro(id="string"))
    assert check([], [reads])[0] == "FieldRemoved net"


def test_an_account_that_may_not_list_policies_is_told_and_keeps_its_pipes(checkout, check):
    declare(checkout, avro(id="string"))
    found, log = check([partner("orders", filter="value.net > 0")], None)
    assert found == "FieldRemoved net" and "`consumes` are not checked" in log


def test_what_is_newly_found_in_a_running_pipe_is_only_a_warning(checkout, check):
    declare(checkout, avro(id="string", net="long", test="boolean"))
    running = partner("orders", filter="value.net.startsWith('1') || value.id == 1 || value.test")
    assert check([running], [])[0] == "warning TypeMismatch net; warning NeverEqual id; warning OlderRecords test"


def test_a_running_ingest_guards_what_its_apps_send_and_its_own_faults_do_not_count(checkout, check):
    apps = ingest({"name": "orders", "schema": {"subject": "orders-value"}, "filter": "value.typo > 0"})
    assert check([], [], [apps])[0] == ""
    declare(checkout, avro(id="string"))
    assert check([], [], [apps])[0] == "SchemaMismatch net"
    assert "Ingests may not be listed" in check([], [], None)[1]


def test_an_invalid_ingest_is_named_as_unchecked(check):
    apps = ingest({"name": "orders", "filter": "value."}, name="apps")
    assert "Ingest test/apps in the cluster is invalid, so it is not checked" in check([], [], [apps])[1]
