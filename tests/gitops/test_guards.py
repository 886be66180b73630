"""A change cannot get past its readers by editing what says who they are, nor by renumbering what they decode."""

import json

import pytest
from changes import array, avro, change, declare, enum, findings, logical, optional, proto, verdict
from checkout import inline, partner, policy, record

BILLING = {"name": "billing", "fields": ["net"]}
NET, NET_AS_TEXT, NO_NET = avro(id="string", net="long"), avro(id="string", net="string"), avro(id="string")


def consuming(subject="orders-value", **entry):
    manifest = policy(name="billing", consumes=[{"subject": subject, **BILLING, **entry}])
    manifest["spec"]["owner"] = {"team": "billing", "contact": "#billing"}
    del manifest["spec"]["subjects"]
    return manifest


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("long", "string", "FieldRetyped net"),
        ("int", "long", "FieldRetyped net"),
        ("long", optional("long"), "FieldRetyped net"),
        ("long", array("long"), "FieldRetyped net"),
        (array("long"), array(optional("long")), "FieldRetyped net"),
        (record("Net", a="long", b="long"), record("Net", a="long"), "FieldRemoved net.b"),
        ("long", "int", ""),
        ("string", logical("uuid", "string"), ""),
        (optional("long"), "long", ""),
        (enum("A"), enum("A", "B"), ""),
        (record("Net", a="long"), record("Net", a="long", b="long"), ""),
    ],
)
def test_a_team_guards_its_fields_from_a_policy_of_its_own(checkout, old, new, expected):
    checkout.write("billing.yaml", consuming())
    found = change(checkout, avro(net=old), avro(net=new))
    assert verdict(found) == expected
    assert all(it["policy"] == "shop/billing" and "ask #billing" in it["fix"] for it in found)


def test_a_consumer_alone_is_checked_against_the_registered_schema(checkout, registry, subject):
    checkout.write("billing.yaml", consuming(subject, fields=["nett"]))
    assert verdict(checkout.report("check", ".")["findings"]) == "warning NoSubject"
    registry.register(subject, record(net="long"))
    assert "did you mean `net`?" in checkout.run("check", ".", code=1).stdout
    checkout.write("billing.yaml", consuming(subject))
    assert checkout.report("apply", ".")["findings"] == []


@pytest.mark.parametrize(
    ("consumers", "new", "expected"),
    [
        ([], NO_NET, "warning GuardRemoved net"),
        ([], NET, "warning GuardRemoved net"),
        ([{**BILLING, "fields": ["id"]}], NET_AS_TEXT, "warning GuardRemoved net"),
        ([{**BILLING, "fields": ["net", "id"]}], NET, ""),
    ],
)
def test_a_consumer_that_is_dropped_leaves_a_line(checkout, consumers, new, expected):
    declare(checkout, NET, consumers=[BILLING])
    checkout.commit()
    declare(checkout, new, consumers=consumers)
    assert verdict(findings(checkout)) == expected


def test_a_consumer_may_move_to_a_policy_of_its_own(checkout):
    declare(checkout, NET, consumers=[BILLING])
    checkout.commit()
    declare(checkout, NET)
    checkout.write("billing.yaml", consuming())
    assert findings(checkout) == []


def test_another_teams_guard_must_go_in_a_change_of_its_own(checkout):
    declare(checkout, NET)
    checkout.write("billing.yaml", consuming())
    checkout.commit()
    (checkout.folder / "billing.yaml").unlink()
    declare(checkout, NO_NET)
    assert verdict(findings(checkout)) == "GuardRemoved net"

    declare(checkout, NET)
    assert verdict(findings(checkout)) == "warning GuardRemoved net"
    checkout.commit()
    declare(checkout, NO_NET)
    assert findings(checkout) == []


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_pipe_that_goes_with_its_field_leaves_a_line(checkout, is_deleted):
    declare(checkout, NET, "value.net > 0")
    checkout.commit()
    declare(checkout, NET, "value.id != ''")
    if is_deleted:
        (checkout.folder / "pipe.yaml").unlink()
    assert findings(checkout) == []
    declare(checkout, NO_NET)
    assert verdict(findings(checkout)) == "warning GuardRemoved net"


def test_a_subject_that_leaves_a_pipes_topic_leaves_a_line(checkout):
    declare(checkout, NET, "value.net > 0")
    checkout.commit()
    declare(checkout, NO_NET, topics=["elsewhere"])
    assert verdict(findings(checkout)) == "warning GuardRemoved"


@pytest.mark.parametrize("keeps_the_old", [False, True])
@pytest.mark.parametrize("reader", ["pipe", "consumes", "consumers"])
@pytest.mark.parametrize(("new", "expected"), [(NET_AS_TEXT, "FieldRetyped net"), (NET, "")])
def test_a_subject_that_is_renamed_on_its_topic_keeps_its_readers(checkout, reader, keeps_the_old, new, expected):
    pipe = "value.net > 0" if reader == "pipe" else None
    consumers = [BILLING] if reader == "consumers" else []
    if reader == "consumes":
        checkout.write("billing.yaml", consuming())
    declare(checkout, NET, pipe, consumers=consumers)
    checkout.commit()
    others = [inline("orders-value", NET[1], consumers=consumers)] if keeps_the_old else []
    own = [] if keeps_the_old else consumers
    declare(checkout, new, pipe, others, name="orders2-value", topics=["orders"], consumers=own)
    assert verdict(findings(checkout)) == expected


def test_a_rename_in_one_change_does_not_free_the_next(checkout):
    checkout.write("billing.yaml", consuming())
    declare(checkout, NET)
    checkout.commit()
    found = change(checkout, NET, NET_AS_TEXT, name="orders2-value", topics=["orders"])
    assert verdict(found) == "FieldRetyped net"


def test_a_registry_shows_a_renamed_subject_too(checkout, registry, topic, subject):
    registry.register(subject, record(net="long"))
    renamed = inline(f"{topic}.2-value", record(net="string"), topics=[topic], consumers=[BILLING])
    checkout.write("policy.yaml", policy(renamed))
    assert checkout.errors("check", ".") == [("FieldRetyped", "net")]


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("value.net > 0", "SchemaMismatch net"),
        ({"map": [{"remove": ["net"]}]}, "SchemaMismatch net"),
        ("schema.name == 'Order' && value.net > 0", ""),
        ("has(value.net) && value.net > 0", ""),
        ("value.id != ''", ""),
    ],
)
def test_a_type_that_joins_a_topic_must_suit_its_pipes(checkout, pipe, expected):
    declare(checkout, NET, pipe, name="Order", topics=["orders"], consumers=[BILLING])
    checkout.commit()
    refund = inline("Refund", record("Refund", id="string"), topics=["orders"])
    declare(checkout, NET, pipe, [refund], name="Order", topics=["orders"], consumers=[BILLING])
    assert verdict(findings(checkout)) == expected


def batched(trip, batch="int64 net = 2;"):
    return proto(f"message Batch {{ repeated Trip trips = 1; {batch} }}\nmessage Trip {{ string id = 1; {trip} }}")


WHOLE = batched("int64 net = 2;")


@pytest.mark.parametrize(
    ("subject", "consumer", "new", "expected"),
    [
        ("Trip", None, batched(""), "FieldRemoved net"),
        (None, "shop.Trip", batched(""), "FieldRemoved net"),
        ("Batch", "Trip", batched(""), "FieldRemoved net"),
        (None, None, batched(""), "warning FieldRemoved net"),
        ("Batch", None, batched(""), ""),
        ("Trip", None, batched("int64 net = 2;", ""), ""),
        ("Trip", None, batched("int64 net = 2;", "int32 gross = 2;"), ""),
        ("Trp", None, WHOLE, "NoSuchMessage"),
        (None, "Trp", WHOLE, "NoSuchMessage"),
    ],
)
def test_message_type_says_which_message_is_read(checkout, subject, consumer, new, expected):
    consumers = [{**BILLING, "messageType": consumer}]
    assert verdict(change(checkout, WHOLE, new, messageType=subject, consumers=consumers)) == expected


def test_a_new_message_type_is_a_change(checkout):
    schema = batched("int64 net = 2;", "string net = 2;")
    declare(checkout, schema, "value.net != 0", messageType="Trip")
    checkout.commit()
    declare(checkout, schema, messageType="Batch")
    assert verdict(findings(checkout)).startswith("FieldRetyped net")


def states(values, field="State s = 1;"):
    return proto(f"message Order {{ {field} }}\nenum State {{ NONE = 0; {values} }}")


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ([states("A = 1; B = 2;"), states("A = 2; B = 1;")], "FieldRenumbered State.B; FieldRenumbered State.A"),
        ([states("A = 1;"), states("B = 1;")], "FieldRenamed State.B"),
        ([states("A = 1;"), states(""), states("B = 1;")], "NumberReused State.B"),
        ([states("reserved 1;"), states("B = 1;")], "NumberReused State.B"),
        ([states(it, "map<string, State> s = 1;") for it in ("A = 1;", "A = 2;")], "FieldRenumbered State.A"),
        (
            [states("A = 1;"), states("A = 1;", "enum Own { NONE = 0; B = 1; } Own s = 1;")],
            "FieldRenamed Order.Own.B",
        ),
        ([states("A = 1;"), states("A = 1; B = 2;")], ""),
        ([states("A = 1; B = 2;"), states("B = 2; A = 1;")], ""),
        ([states("A = 1;"), states("reserved 1;")], ""),
        ([states("A = 1;"), states("option allow_alias = true; A = 1; B = 1;")], ""),
        ([states(it, "int32 s = 1;") for it in ("A = 1;", "A = 2; B = 1;")], ""),
    ],
)
def test_a_protobuf_value_keeps_its_number(checkout, versions, expected):
    *earlier, new = versions
    for version in earlier:
        declare(checkout, version)
        checkout.commit()
    declare(checkout, new)
    assert verdict(findings(checkout)) == expected


@pytest.mark.parametrize(
    ("field", "message_type", "expected"),
    [
        ("Old old = 1;", None, "FieldRenumbered Order.Old.net"),
        ("", "Order.Old", "FieldRenumbered Order.Old.net"),
        ("", None, ""),
    ],
)
def test_a_nested_message_counts_if_a_record_holds_it(checkout, field, message_type, expected):
    old, new = (proto(f"message Order {{ {field} message Old {{ int64 net = {n}; }} }}") for n in (1, 2))
    consumers = [{"name": "billing", "messageType": message_type}]
    assert verdict(change(checkout, old, new, consumers=consumers)) == expected


def test_a_type_that_only_an_importer_uses_is_judged_there(checkout):
    def write(number):
        types = (
            f"message Shared {{ message Net {{ int64 cents = {number}; }} }} enum State {{ NONE = 0; A = {number}; }}"
        )
        checkout.write("shared.proto", proto(types)[1])
        order = proto('import "shared.proto"; message Order { Shared.Net net = 1; State s = 2; }')
        declare(checkout, order, others=[{"name": "shared.proto", "schemaFile": "shared.proto"}])

    write(1)
    checkout.commit()
    write(2)
    found = findings(checkout)
    assert verdict(found) == "FieldRenumbered Shared.Net.cents; FieldRenumbered State.A"
    assert {(it["subject"], it["file"]) for it in found} == {("orders-value", "shared.proto")}


@pytest.mark.parametrize(
    ("old", "new", "cuts"),
    [
        ("uint64", "uint32", True),
        ("sint64", "sint32", True),
        ("int32", "uint32", True),
        ("uint32", "int32", True),
        ("uint64", "int64", True),
        ("fixed64", "sfixed64", True),
        ("int32", "bool", True),
        ("int64", "State", True),
        ("map<string, int64>", "map<string, int32>", True),
        ("int32", "int64", False),
        ("uint32", "int64", False),
        ("sint32", "sint64", False),
        ("bool", "uint32", False),
        ("State", "uint32", False),
    ],
)
def test_a_protobuf_integer_keeps_its_range(checkout, old, new, cuts):
    found = change(checkout, states("", f"{old} n = 1;"), states("", f"{new} n = 1;"))
    assert verdict(found) == ("IntegerRange Order.n" if cuts else "")


@pytest.mark.parametrize(
    ("field", "left"),
    [
        ("*", []),
        ("Order.*", ["Refund.paid_time"]),
        ("*_time", ["Order.buyer"]),
        ("*.paid_*", ["Order.sent_time", "Order.buyer"]),
        ("Order.paid", ["Order.paid_time", "Order.sent_time", "Order.buyer", "Refund.paid_time"]),
    ],
)
def test_one_waiver_can_name_a_pattern_of_fields(checkout, field, left):
    def schema(end, who):
        order = f"message Order {{ int64 paid_{end} = 1; int64 sent_{end} = 2; string {who} = 3; }}"
        return proto(f"{order}\nmessage Refund {{ int64 paid_{end} = 1; }}")

    waivers = [{"change": "FieldRenamed", "field": field, "reason": "agreed"}]
    waivers.append({"change": "NumberReused", "field": "*", "reason": "another kind of change"})
    found = change(checkout, schema("at", "customer"), schema("time", "buyer"), waivers=waivers)
    assert len(found) == 4
    assert [it["field"] for it in found if it["severity"] == "error"] == left


def test_only_a_comment_may_change_in_a_protobuf_key(checkout):
    key = "message Key { int32 id = 1; }"
    assert verdict(change(checkout, proto(key), proto(f"// The key.\n{key}"), name="orders-key")) == "warning KeySchema"
    declare(checkout, proto(key.replace("int32", "int64")), name="orders-key")
    assert verdict(findings(checkout)) == "KeySchema"


def test_only_a_comment_may_change_in_an_avro_key(checkout):
    commented = ("avro", f"// The key.\n{NET[1]}")
    assert verdict(change(checkout, NET, commented, name="orders-key")) == "warning KeySchema"
    declare(checkout, ("avro", json.dumps({**json.loads(NET[1]), "connect.name": "Key"})), name="orders-key")
    assert verdict(findings(checkout)) == "KeySchema"


@pytest.mark.parametrize("order_changes_too", [False, True])
def test_a_finding_lies_in_the_shared_file_that_was_changed(checkout, order_changes_too):
    def write(amount, **more):
        checkout.write("money.avsc", record("Money", currency="string", amount=amount))
        checkout.write("order.avsc", json.dumps(record(id="string", total="Money", **more), indent=2))

    files = [{"name": "orders-value", "schemaFile": "order.avsc"}, {"name": "money", "schemaFile": "money.avsc"}]
    checkout.write("policy.yaml", policy(*files, compatibility="NONE"))
    checkout.write("pipe.yaml", partner("orders", filter="value.total.amount > 0"))
    write("long")
    checkout.commit()
    write(optional("long"), **({"note": "string"} if order_changes_too else {}))

    [finding] = findings(checkout)
    assert (finding["subject"], finding["field"]) == ("orders-value", "total.amount")
    assert (finding["file"], finding["line"]) == ("money.avsc", checkout.line("money.avsc", '"amount"'))
