"""A sink's own `map`, with `flatten` and `hmac`."""

import hmac
import json
import re
from pathlib import Path

import pytest
import yaml

from harness import Record, pipe, secret, secret_ref

KEYS = {"partner": secret_ref("pseudonyms", "partner")}
KEY = "0123456789abcdef"


def pseudonym(text):
    return hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


def test_each_sink_gets_its_own_value_of_what_the_pipes_map_left(penstock, kafka, receiver):
    topic, whole, own = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.produce(topic, [Record({"id": 1, "email": "a@b", "card": "4111"}, key="k"), Record(None, key="k")])
    manifest = pipe(
        topic,
        {"name": "out", "map": [{"set": {"email": "hmac(value.email, 'partner')"}}], "http": {"url": receiver.url}},
        {"name": "whole", "kafka": {"topic": whole}},
        {"name": "own", "map": [{"replace": "[key, value.id, value.?card]"}], "kafka": {"topic": own}},
        map=[{"remove": ["card"]}],
        hmacKeys=KEYS,
    )
    penstock.run_to_end(manifest, secret("pseudonyms", partner=KEY + "\n"))
    assert receiver.records() == [{"id": 1, "email": pseudonym("a@b")}, None]
    assert [record.value for record in kafka.read(whole)] == [b'{"id":1,"email":"a@b"}', None]
    assert [record.value for record in kafka.read(own)] == [b'["k",1,null]', None]


def test_a_sinks_mask_fails_closed(penstock, kafka, receiver):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.produce(topic, [{"mail": "a@b"}, {"email": "a@b"}])
    sink = {"name": "out", "map": [{"remove": ["email"]}], "http": {"url": receiver.url}}
    penstock.run_to_end(pipe(topic, sink, deadLetter={"topic": dead}))
    assert receiver.records() == [{}]
    assert "spec.sinks[0].map[0].remove[0]" in kafka.read(dead)[0].header("penstock.error")


@pytest.mark.parametrize("mask", ["buyer.email?", "buyer?", "*.email?"])
def test_an_optional_mask_that_flatten_would_blind_fails_closed(penstock, kafka, receiver, mask):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.produce(topic, [{"buyer": {"email": "a@b"}}, {"buyer": [{"email": "a@b"}], "n": 1}])
    sink = {"name": "out", "map": [{"remove": [mask]}], "http": {"url": receiver.url}}
    penstock.run_to_end(pipe(topic, sink, map=[{"flatten": {"separator": "_"}}], deadLetter={"topic": dead}))
    assert receiver.count() == 1 and "a@b" not in json.dumps(receiver.records())
    assert "put it before `flatten`" in kafka.read(dead)[0].header("penstock.error")


def test_a_lake_gets_the_columns_and_types_of_its_own_map(penstock, kafka, registry, receiver, folder):
    def record(name, **fields):
        return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}

    topic, day = kafka.topic(), {"type": "int", "logicalType": "date"}
    schema = record("Order", id="long", buyer=["null", record("Buyer", email="string", born=day)])
    frame = b"\0" + registry.register(f"{topic}-value", schema).to_bytes(4)
    kafka.produce(topic, [frame + b"\x02\x02\x06a@b\x04", frame + b"\x04\x00"])
    lake = {**folder.sink(), "map": [{"remove": ["buyer.email"]}, {"flatten": {"separator": "_"}}]}
    penstock.run_to_end(pipe(topic, receiver.url, lake))
    table = folder.dataset().to_table()
    assert [name for name in table.column_names if name.startswith("buyer")] == ["buyer_born"]
    assert str(table["buyer_born"].type) == "date32[day]"
    assert [str(it) for it in table.sort_by("id")["buyer_born"].to_pylist()] == ["1970-01-03", "None"]
    assert {"id": 1, "buyer": {"email": "a@b", "born": "1970-01-03"}} in receiver.records()


def test_a_missing_or_short_hmac_key_holds_the_pipe_and_makes_no_dead_letter(penstock, kafka, receiver, tmp_path):
    topic, dead, file = kafka.topic(), kafka.topic(), tmp_path / "secrets/pseudonyms/partner"
    file.parent.mkdir(parents=True)
    kafka.produce(topic, [Record({}, key="a@b")])
    sink = {"name": "out", "keyExpression": "hmac(key, 'partner')", "http": {"url": receiver.url}}
    manifest = pipe(topic, sink, hmacKeys=KEYS, deadLetter={"topic": dead})
    mounted = ["--secrets-dir", str(tmp_path / "secrets")]
    sidecar = penstock.run(manifest, arguments=mounted)
    sidecar.stuck(reason="SecretMissing")
    file.write_text("short")
    sidecar.stuck("Misconfiguration", "fewer than 16 bytes")
    file.write_text(KEY)
    receiver.wait_for(1)
    assert (receiver.accepted[0].headers["Kafka-Key"], kafka.read(dead)) == (pseudonym("a@b"), [])

    peeked = penstock.call("peek", "--pipe", penstock.write(manifest), "--kafka", kafka.address, *mounted)
    assert json.loads(peeked.stdout)["placement"] == {"out": {"key": pseudonym("a@b")}}, peeked.stderr


def test_the_manuals_pipe_sends_a_pseudonym(penstock, kafka, receiver):
    page, topic = (Path(__file__).parents[2] / "docs/rules.md").read_text(), kafka.topic()
    spec = yaml.safe_load(re.search(r"### Pseudonyms.*?```yaml\n(.*?)```", page, re.S)[1])["spec"]
    spec["sinks"][0]["http"]["url"] = receiver.url
    kafka.produce(topic, [{"email": "a@b"}])
    penstock.run_to_end(pipe(topic, *spec["sinks"], hmacKeys=spec["hmacKeys"]), secret("pseudonyms", analytics=KEY))
    assert receiver.records() == [{"email": pseudonym("a@b")}]
