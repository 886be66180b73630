"""`penstock compat` on plain files."""

from checkout import record


def test_each_level_covers_its_versions_and_directions(checkout):
    checkout.write("1.avsc", record(id="string"))
    checkout.write("2.avsc", record(id="int"))
    checkout.write("wider.avsc", record(id="long"))
    checkout.write("same.avsc", record(id="int"))

    for level, wider, same in [
        ("NONE", 0, 0),
        ("BACKWARD", 0, 0),
        ("FORWARD", 1, 0),
        ("FULL", 1, 0),
        ("BACKWARD_TRANSITIVE", 1, 1),
        ("FORWARD_TRANSITIVE", 1, 1),
        ("FULL_TRANSITIVE", 1, 1),
    ]:
        checkout.run("compat", "--level", level, "1.avsc", "2.avsc", "wider.avsc", code=wider)
        checkout.run("compat", "--level", level, "1.avsc", "2.avsc", "same.avsc", code=same)


def test_a_break_in_a_file_that_is_referred_to_is_found(checkout):
    for folder, avro, protobuf, json in [("old", "long", "int64", "integer"), ("new", "string", "string", "string")]:
        checkout.write(f"{folder}/order.avsc", record(total="Money"))
        checkout.write(f"{folder}/money.avsc", record("Money", cents=avro))
        checkout.write(f"{folder}/order.proto", 'syntax="proto3"; import "money.proto"; message Order { Money m = 1; }')
        checkout.write(f"{folder}/money.proto", f'syntax="proto3"; message Money {{ {protobuf} cents = 1; }}')
        checkout.write(f"{folder}/order.json", {"properties": {"total": {"$ref": "money.json"}}})
        checkout.write(f"{folder}/money.json", {"properties": {"cents": {"type": json}}})

    for extension, path in [("avsc", "total.cents"), ("proto", "Money.cents"), ("json", "total.cents")]:
        assert f"`{path}`" in checkout.run("compat", f"old/order.{extension}", f"new/order.{extension}", code=1).stdout


def test_files_that_cannot_be_judged_are_all_named(checkout):
    checkout.write("broken.avsc", "{\n\n,")
    checkout.write("notes.txt", "")

    errors = checkout.run("compat", "broken.avsc", "notes.txt", "absent.json", code=2).stderr

    assert all(words in errors for words in ("broken.avsc:3:", "notes.txt: a schema file ends in", "absent.json"))


def test_an_empty_proto_file_is_no_schema(checkout):
    checkout.write("empty.proto", "// To come.\n")
    checkout.write("bare.proto", 'syntax = "proto3";')
    checkout.write("order.proto", 'syntax = "proto3"; message Order {}')

    for files in [("empty.proto", "order.proto"), ("order.proto", "empty.proto")]:
        assert "empty.proto: the schema declares no message" in checkout.run("compat", *files, code=2).stderr
    checkout.run("compat", "order.proto", "bare.proto", code=1)
