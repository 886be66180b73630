"""Protobuf imports that are somebody else's files are found in `importPaths`, and registered under their paths."""

import pytest
import yaml
from checkout import policy

RULES, TYPES = "buf/validate/validate.proto", "buf/validate/types.proto"
ORDER = f"""\
syntax = "proto3";
import "{RULES}";
// An order.
message Order {{
  // Its number.
  string id = 1 [(buf.validate.field).required = true];
}}
"""
LIBRARY = {
    RULES: f"""\
syntax = "proto2";
package buf.validate;
import "google/protobuf/descriptor.proto";
import "{TYPES}";
extend google.protobuf.FieldOptions {{ optional FieldRules field = 1159; }}
""",
    TYPES: 'syntax = "proto2";\npackage buf.validate;\nmessage FieldRules { optional bool required = 1; }\n',
}
NEWER_TYPES = LIBRARY[TYPES].replace("}", "optional bool ignore = 2; }")


def team(checkout, name, library=LIBRARY, **spec):
    checkout.write(f"{name}/order.proto", ORDER)
    for path, text in library.items():
        checkout.write(f"{name}/vendor/{path}", text)
    subject = {"name": f"{name}-value", "schemaFile": "order.proto"}
    checkout.write(f"{name}/policy.yaml", policy(subject, name=name, **{"importPaths": [".", "vendor"], **spec}))


def references(confluent, subject):
    return [[(to["subject"], to["version"]) for to in held["references"]] for held in confluent.subjects[subject]]


def test_imports_are_registered_as_references_and_need_not_meet_the_policys_rules(checkout, confluent):
    team(checkout, "shop", rules={"requireDocs": True}, compatibility="FULL")
    checkout.run("apply", "shop")

    assert references(confluent, "shop-value") == [[(RULES, 1)]] and references(confluent, RULES) == [[(TYPES, 1)]]
    assert list(confluent.configs) == ["shop-value"]
    assert checkout.run("check", "shop", "--enable-deletes").stdout == "No changes: 3 up to date.\n"


def test_teams_with_different_versions_of_a_library_do_not_disturb_each_other(checkout, confluent):
    team(checkout, "shop")
    team(checkout, "bank", LIBRARY | {TYPES: NEWER_TYPES})
    for name in ("shop", "bank"):
        checkout.run("apply", name)
    checkout.run("dump", "history.json", "--format", "history")

    for name in ("shop", "bank"):
        assert not checkout.report("check", name)["changed"]
        assert not checkout.report("check", name, "--history", "history.json", registry="")["changed"]
    checkout.write("shop/order.proto", ORDER.replace("}\n", "  string note = 2;\n}\n"))
    checkout.run("apply", "shop")
    assert references(confluent, "shop-value") == [[(RULES, 1)], [(RULES, 1)]]
    assert references(confluent, "bank-value") == [[(RULES, 2)]]
    assert f"{TYPES} has another text" in checkout.run("check", "shop", "bank", code=2).stderr


def test_each_rendered_policy_can_be_applied_by_itself(checkout, confluent):
    team(checkout, "shop")
    team(checkout, "bank")
    _, shop = yaml.safe_load_all(checkout.run("render", ".", registry="").stdout)
    assert "importPaths" not in shop["spec"]

    checkout.run("apply", "-", input=yaml.safe_dump(shop))

    assert sorted(confluent.subjects) == [TYPES, RULES, "shop-value"]
    assert not checkout.report("check", "shop")["changed"]


@pytest.mark.parametrize("ignored", ["", "vendor"], ids=["committed", "fetched by the build"])
def test_git_history_covers_a_subject_with_imports(checkout, ignored):
    team(checkout, "shop")
    checkout.write(".gitignore", ignored)
    checkout.commit()
    assert not checkout.report("check", "shop", "--against", "HEAD")["changed"]

    checkout.write("shop/order.proto", ORDER.replace("string id", "double id"))
    assert checkout.errors("check", "shop", "--against", "HEAD") == [("Incompatible", "Order.id")]


def test_an_import_path_picks_among_declared_files_of_the_same_name(checkout, confluent):
    checkout.write("order.proto", 'syntax = "proto3";\nimport "money.proto";\nmessage Order { Money total = 1; }')
    subjects = [{"name": "orders-value", "schemaFile": "order.proto"}]
    for version in ("v1", "v2"):
        checkout.write(f"{version}/money.proto", 'syntax = "proto3";\nmessage Money { int64 cents = 1; }')
        subjects.append({"name": version, "schemaFile": f"{version}/money.proto"})
    checkout.write("policy.yaml", policy(*subjects, importPaths=["v2"]))
    checkout.run("apply", ".")
    assert references(confluent, "orders-value") == [[("v2", 1)]] and len(confluent.subjects) == 3


def test_a_wrong_folder_a_missing_import_and_a_broken_library_are_reported_together(checkout):
    team(checkout, "shop", importPaths=["vendr"])
    team(checkout, "bank", LIBRARY | {TYPES: 'syntax = "proto2";\nmessage {'})
    lines = checkout.run("check", ".", "--no-history", code=2).stderr
    assert f"shop/policy.yaml:{checkout.line('shop/policy.yaml', 'vendr')}:" in lines and "is not a folder" in lines
    assert "shop/order.proto:2:" in lines and "add its folder to `importPaths`" in lines
    assert f"bank/vendor/{TYPES}:2:" in lines
