"""A git ref or a dump stands in for the registry."""

import yaml
from checkout import Checkout, inline, order, partner, policy, record

# The last reads the second's data, and not the first's.
FIRST, SECOND, THIRD = record(id="int", note="string"), record(id="int"), record(id="int", note="int")
THIRD["fields"][1]["default"] = 0


def declare(checkout, subject, schema, level, folder="schemas"):
    checkout.write(f"{folder}/policy.yaml", policy({"name": subject, "schemaFile": "order.avsc"}, compatibility=level))
    checkout.write(f"{folder}/order.avsc", schema)


def test_each_commit_stands_for_a_version_also_across_a_move(checkout, subject):
    for schema in (FIRST, SECOND):
        declare(checkout, subject, schema, "BACKWARD", folder="old")
        checkout.commit()
    checkout.git("mv", "old", "schemas")
    checkout.commit()
    against = ("check", "schemas", "--against", "main")
    assert checkout.run(*against).stdout == "No changes: 1 up to date.\n"

    declare(checkout, subject, THIRD, "BACKWARD")
    assert "a new version after 2" in checkout.run(*against).stdout
    declare(checkout, subject, THIRD, "BACKWARD_TRANSITIVE")
    assert "(BACKWARD_TRANSITIVE, against version 1)" in checkout.run(*against, code=1).stdout
    rendered = checkout.run("render", "schemas").stdout
    assert checkout.errors("check", "-", "--against", "main", input=rendered) == [("Incompatible", "note")]


def test_a_protobuf_number_that_an_earlier_commit_used_is_not_free(checkout, subject):
    def fields(text):
        schema = f'syntax = "proto3"; message Order {{ string id = 1; {text} }}'
        checkout.write("policy.yaml", policy(inline(subject, schema, type="PROTOBUF")))

    for text in ("string coupon = 2;", ""):
        fields(text)
        checkout.commit()
    fields("string city = 2;")

    assert checkout.errors("check", ".", "--against", "HEAD") == [("NumberReused", "Order.city")]


def test_drafts_on_a_merged_branch_are_not_versions(checkout, subject):
    declare(checkout, subject, record(id="int", old="int"), "BACKWARD_TRANSITIVE")
    checkout.commit()
    checkout.git("switch", "--quiet", "--create", "change")
    for schema in (FIRST, SECOND):
        declare(checkout, subject, schema, "BACKWARD_TRANSITIVE")
        checkout.commit()
    checkout.git("switch", "--quiet", "main")
    checkout.git("merge", "--quiet", "--no-ff", "--no-edit", "change")

    declare(checkout, subject, THIRD, "BACKWARD_TRANSITIVE")
    assert "a new version after 2" in checkout.run("check", ".", "--against", "main").stdout


def test_a_history_that_cannot_be_read_in_full_is_an_error(checkout, penstock, tmp_path, subject):
    declare(checkout, subject, FIRST, "FULL")
    assert "not a git repository" in checkout.run("check", ".", "--against", "main", code=2).stderr
    checkout.commit()
    assert "no commit `origin/main`" in checkout.run("check", ".", "--against", "origin/main", code=2).stderr

    manifest = yaml.safe_dump(policy(inline(subject, FIRST)))
    checkout.write("chart/templates/policy.yaml", manifest.replace("shop", "{{ .Release.Namespace }}"))
    checkout.commit()
    assert "is a template" in checkout.run("check", "-", "--against", "main", input=manifest, code=2).stderr

    shallow = Checkout(penstock, tmp_path / "shallow", "")
    shallow.git("clone", "--quiet", "--depth", "1", checkout.folder.as_uri(), ".")
    assert "git fetch --unshallow" in shallow.run("check", "schemas", "--against", "HEAD", code=2).stderr


def test_a_dump_gives_the_registrys_verdicts(checkout, registry, topic, subject):
    for schema in (FIRST, SECOND):
        declare(checkout, subject, schema, "BACKWARD")
        checkout.run("apply", ".")
    checkout.run("dump", "history.json", "--format", "history", "--prefix", topic)

    for schema, level, code in [(SECOND, "BACKWARD", 0), (THIRD, "BACKWARD", 0), (THIRD, "FULL_TRANSITIVE", 1)]:
        declare(checkout, subject, schema, level)
        offline = checkout.report("check", ".", "--history", "history.json", registry="", code=code)
        assert offline == checkout.report("check", ".", code=code)


def test_readers_are_protected_without_a_registry(checkout, topic, subject):
    checkout.write("pipe.yaml", partner(topic, map=[{"set": {"buyer": "sha256(value.customer.email)"}}]))
    declare(checkout, subject, order(id="int", email="string"), "BACKWARD")
    checkout.commit()
    declare(checkout, subject, order(id="int"), "BACKWARD")

    assert checkout.errors("check", ".", "--against", "main") == [("FieldRemoved", "customer.email")]
    assert checkout.errors("check", ".", "--no-history") == [("FieldMissing", "customer.email")]


def test_a_schema_file_that_git_does_not_hold_is_not_taken_as_new(checkout, subject):
    against = ("check", "schemas", "--against", "main")
    checkout.write(".gitignore", "order.avsc")
    declare(checkout, subject, FIRST, "FULL")
    checkout.commit()
    assert "schemas/order.avsc is not a plain file" in checkout.run(*against, code=2).stderr
    checkout.git("add", "--force", "schemas/order.avsc")
    checkout.run(*against)

    checkout.git("mv", "schemas/order.avsc", "linked.avsc")
    (checkout.folder / "schemas/order.avsc").symlink_to("../linked.avsc")
    checkout.write(".gitignore", "")
    checkout.commit()
    assert "schemas/order.avsc is not a plain file" in checkout.run(*against, code=2).stderr


def test_a_policy_in_a_submodule_is_not_taken_as_new(checkout, subject):
    checkout.write("shared/policy.yaml", policy(inline(subject, FIRST), compatibility="FULL"))
    for command in [("init", "--initial-branch", "main"), ("add", "--all"), ("commit", "--message", "Add a policy")]:
        checkout.git("-C", "shared", *command)
    checkout.write("pipe.yaml", partner("orders"))
    checkout.commit()
    checkout.write("shared/policy.yaml", policy(inline(subject, SECOND), compatibility="FULL"))

    assert "shared is a repository of its own" in checkout.run("check", ".", "--against", "main", code=2).stderr
    assert "error[Incompatible]" in checkout.run("check", "shared", "--against", "main", code=1).stdout


def test_rendered_manifests_are_judged_by_their_sources_unless_those_are_patched(checkout, subject):
    checkout.write("base/policy.yaml", policy(inline(subject, FIRST), compatibility="FULL"))

    def check(patch, code):
        (checkout.folder / "rendered.yaml").unlink(missing_ok=True)
        checkout.write("prod/kustomization.yaml", {"resources": ["../base"], "patches": [patch]})
        checkout.commit()
        checkout.write("rendered.yaml", policy(inline(subject, SECOND), compatibility="FULL"))
        done = checkout.run("check", "rendered.yaml", "--against", "main", code=code)
        return done.stdout + done.stderr

    other = policy(inline(subject, SECOND))
    assert "error[Incompatible]" in check({"target": {"kind": "Pipe"}, "path": "patch.yaml"}, 1)
    for patch in [{"target": {"kind": "SchemaPolicy"}}, {"target": {"name": "orders"}}, {"patch": yaml.dump(other)}]:
        assert "prod/kustomization.yaml may patch a SchemaPolicy" in check(patch, 2)
    checkout.write("prod/patch.yaml", other)
    assert "and another at prod/patch.yaml" in check({"path": "patch.yaml"}, 2)
