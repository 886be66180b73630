"""The Pipes in examples/ for Salesforce, Marketo, Segment and Slack, against fakes of those services."""

import random
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from apis import slack
from apis.base import CLIENT
from apis.marketo import Marketo
from apis.salesforce import Salesforce
from apis.segment import WRITE_KEY, Segment

from harness import HANG_UP, PATIENCE, Record, eventually, secret, unique

EXAMPLES = Path(__file__).parents[2] / "examples"


class Example:
    """The example's Pipe as it is written, but with local addresses and no limit on its rate."""

    def __init__(self, name, kafka, receiver, partitions=1):
        self.manifest = yaml.safe_load((EXAMPLES / name / "pipe.yaml").read_text())
        self.kafka, self.topic, self.dead = kafka, kafka.topic(partitions), kafka.topic()
        self.manifest["metadata"], spec = {"name": unique("pipe"), "namespace": "test"}, self.manifest["spec"]
        spec["source"]["topics"], spec["deadLetter"]["topic"] = [self.topic], self.dead
        [self.sink] = spec["sinks"]
        self.sink.pop("maxRequestsPerSecond", None)
        http = self.sink["http"]
        for holder, field in [(http, "url"), (http.get("auth", {}).get("oauth", {}), "tokenUrl")]:
            if field in holder:
                holder[field] = receiver.url + urlsplit(holder[field]).path
        assert "https:" not in yaml.safe_dump(self.manifest)

    def letters(self):
        """By the partition and offset of their records."""
        place = ("penstock.partition", "penstock.offset")
        return {tuple(int(it.header(name)) for name in place): it for it in self.kafka.read(self.dead)}


def run_through_faults(penstock, example, receiver, api, credentials):
    """The token expires, the quota runs out, and the sidecar is killed after a call that was carried out."""
    is_carried_out, is_killed, count = threading.Event(), threading.Event(), threading.Lock()
    faults = {3: api.expire_token, 6: lambda: setattr(api, "calls_over_quota", 5)}

    def answer(request):
        with count:
            faults.pop(api.calls, lambda: None)()
            reply = api(request)
            is_last = api.calls >= 18 and api.seen["expired"] and not is_carried_out.is_set()
            if is_last:
                is_carried_out.set()
        if is_last:
            is_killed.wait(PATIENCE)
        return HANG_UP if is_last else reply

    receiver.answer = answer
    first = penstock.run(example.manifest, credentials)
    assert is_carried_out.wait(PATIENCE)
    first.kill()
    is_killed.set()
    receiver.wait_until_abandoned()
    example.kafka.evict(first.group)
    penstock.run_to_end(example.manifest, credentials)
    assert all(api.seen[fault] for fault in ("expired", "quota", "locked")), api.seen


@pytest.mark.parametrize("seed", [1, 2])
def test_salesforce_ends_equal_to_the_topic(penstock, kafka, receiver, seed):
    example, api, dice = Example("salesforce", kafka, receiver, partitions=3), Salesforce(), random.Random(seed)
    keys, changes, expected, refused = [f"C/{n} é" for n in range(400)], [], {}, {}
    for number in range(1500):
        key, fate = dice.choice(keys[: dice.choice([40, 400])]), dice.random()
        value = {"name": f"name {number}", **({"email": f"{number}@shop.example"} if dice.random() < 0.5 else {})}
        if fate < 0.08:
            value = None
            expected.pop(key, None)
        elif fate < 0.11:
            value["name"], refused[number] = "x" * 81, "STRING_TOO_LONG"
        elif fate < 0.115:
            value["name"], refused[number] = {"not": "text"}, "JSON_PARSER_ERROR"
        else:
            expected[key] = {"Customer_Id__c": key, "LastName": value["name"], "Email": value.get("email")}
        changes.append(Record(value, key=key))
    api.locks.update({key: dice.randint(1, 4) for key in dice.sample(keys, 30)})
    written = kafka.produce(example.topic, changes)

    run_through_faults(penstock, example, receiver, api, secret("salesforce", **CLIENT))

    assert api.rows == expected and api.seen["deleted"]
    letters = example.letters()
    assert letters.keys() == {(written[number].partition, written[number].offset) for number in refused}
    for number, code in refused.items():
        error = letters[written[number].partition, written[number].offset].header("penstock.error")
        assert code in error and error.count("Contact ") == (code == "STRING_TOO_LONG"), error


@pytest.mark.parametrize("seed", [1, 2])
def test_marketo_ends_equal_to_the_topic(penstock, kafka, receiver, seed):
    example, api, dice = Example("marketo", kafka, receiver, partitions=3), Marketo(), random.Random(seed)
    changes, expected, refused = [], {}, []
    for number in range(1500):
        person = dice.randrange(dice.choice([40, 400]))
        email = dice.choice(["lead", "Lead"]) + f"{person}@shop.example"
        value = {"email": email, "name": f"name {number}"}
        if dice.random() < 0.03:
            value["name"] = 7
            refused.append(number)
        else:
            expected[email.lower()] = {"email": email, "lastName": value["name"], "company": None}
        changes.append(Record(value, key=str(person)))
    api.locks.update({key: 2 for key in dice.sample(sorted(expected), 3)})
    written = kafka.produce(example.topic, changes)

    run_through_faults(penstock, example, receiver, api, secret("marketo", **CLIENT))

    assert api.rows == expected
    assert example.letters().keys() == {(written[number].partition, written[number].offset) for number in refused}


def test_a_replay_keeps_to_its_share_of_salesforces_quota(penstock, kafka, receiver):
    example, api = Example("salesforce", kafka, receiver), Salesforce()
    example.sink["maxRequestsPerSecond"], receiver.answer = 0.8, api
    kafka.produce(example.topic, [Record({"name": "Ruiz"}, key=str(n)) for n in range(600)])
    started = time.monotonic()
    penstock.run_to_end(example.manifest, secret("salesforce", **CLIENT))
    assert len(api.rows) == 600 and 3 <= api.calls <= 5
    assert receiver.requests[-1].arrived - started > (api.calls - 1) / 0.8 - 0.1


def test_segment_gets_each_event_once_and_none_that_it_would_drop(penstock, kafka, receiver):
    example, api = Example("segment", kafka, receiver), Segment()
    events = [{"user": f"u{n}", "action": "Product Added", "details": {"note": "x" * 2000}} for n in range(300)]
    events[7]["user"], events[200]["details"] = "", {"note": "x" * 40_000}
    kafka.produce(example.topic, events)
    receiver.answer = lambda request: [api(request), HANG_UP][len(receiver.requests) == 1]
    penstock.run_to_end(example.manifest, secret("segment", **{"write-key": WRITE_KEY, "empty": ""}))
    assert sorted(int(it["userId"][1:]) for it in api.events.values()) == sorted({*range(300)} - {7, 200})
    assert (api.dropped, example.letters().keys()) == ([], {(0, 7), (0, 200)})


def test_slack_gets_its_message_and_its_url_is_shown_nowhere(penstock, kafka, receiver, tmp_path):
    example, api = Example("slack", kafka, receiver), slack.Slack()
    api.is_archived, api.throttled_calls, receiver.answer = True, 1, api
    kafka.produce(
        example.topic, [{"severity": it, "service": "search", "summary": "<!here>"} for it in ("low", "high")]
    )
    webhook = secret("slack", **{"webhook-url": f"{receiver.url}{slack.PATH}\n"})
    sidecar = penstock.run(example.manifest, webhook)
    assert "http.urlFrom" in sidecar.stuck("Misconfiguration", "410")["fix"]
    shown = sidecar.get("/status").text + sidecar.get("/metrics").text
    api.is_archived = False
    assert eventually(lambda: api.messages) == ["search: &lt;!here&gt;"]

    assert (
        penstock.call("catalog", penstock.write(example.manifest, webhook), "--out", tmp_path / "site").returncode == 0
    )
    shown += sidecar.log + "".join(file.read_text() for file in (tmp_path / "site").rglob("*") if file.is_file())
    assert "hunter2" not in shown and f":{receiver.port}" not in shown
