"""A sidecar says what it does and why it is stuck, and gives nothing away."""

import base64
import json

from delivery.trial import NUMBERED, holding
from harness import Record, Reply, eventually, pipe, secret, secret_ref, throughout


def test_status_and_metrics_count_each_outcome_and_format(trial, registry):
    records = trial.produce(6)
    encode = registry.avro(NUMBERED)
    trial.produce_raw(encode({"id": 100}))
    trial.produce_raw()
    trial.fault(503, when=lambda request: request is trial.receiver.requests[0])
    sidecar = trial.start(filter="value.id != 0", tombstones="Skip", deadLetter=trial.dead_letter())
    trial.wait_until_committed()

    caught_up = [{"topic": trial.topic, "partition": 0, "settled": 8, "lag": 0}]
    status = eventually(lambda: (status := sidecar.status())["partitions"] == caught_up and status)
    assert (status["pipe"], status["group"], status["joined"]) == (f"test/{trial.name}", trial.group, True)
    assert (status["delivered"], status["dropped"], status["deadLetters"]) == (len(records), 1, 1)
    assert (status["formats"]["json"], status["formats"]["avro"]) == (6, 1)
    assert status["lag"] == 0
    eventually(lambda: sidecar.status()["stuck"] == [])

    assert sidecar.metric("penstock_records_total", format="avro") == 1
    outcomes = [sidecar.metric("penstock_records_total", outcome=o) for o in ("delivered", "filtered", "dead_letter")]
    assert outcomes == [6, 1, 1]
    assert sidecar.metric("penstock_errors_total", stage="sink", **{"class": "Outage"}) == 1
    assert sidecar.metric("penstock_delivery_seconds_count") > 0


def test_errors_and_dead_letters_have_their_series_before_the_first_count(trial):
    sidecar = trial.start(filter="int(value.n) > 0", tombstones="Skip", deadLetter=trial.dead_letter())

    def series():
        lines = sidecar.get("/metrics").text.splitlines()
        return {line.split()[0] for line in lines if line.startswith(("penstock_errors", "penstock_dead_letters"))}

    at_first = series()
    trial.fault(400)
    trial.produce_raw()
    trial.produce(1, n="no number")
    trial.produce(1, n="1")
    eventually(lambda: sidecar.metric("penstock_dead_letters_total") == 3)
    assert series() == at_first


def test_a_dead_sink_shows_as_lag_and_fails_neither_probe(trial):
    records = trial.produce(30, key="one")
    trial.fault(503, holding(records[10]))
    sidecar = trial.start()

    entry = sidecar.stuck("Outage", sink="out")
    assert "503" in entry["message"]
    eventually(lambda: sidecar.status()["lag"] == sidecar.metric("penstock_lag_records") == 20)
    trial.produce(5)
    eventually(lambda: sidecar.status()["lag"] == 25)
    assert sidecar.stuck("Outage", sink="out")["since"] == entry["since"]
    assert sidecar.get("/healthz").ok and sidecar.get("/readyz").ok

    trial.verify()
    eventually(lambda: sidecar.status()["stuck"] == [])


def test_an_unreachable_broker_is_said_in_one_line_and_retried(trial, kafka_link):
    trial.produce(5)
    kafka_link.cut()
    sidecar = trial.start(address=kafka_link.address)

    sidecar.stuck("Outage", about=kafka_link.address)
    throughout(3, lambda: len(complaints(sidecar)) == 1)
    assert kafka_link.address in complaints(sidecar)[0]
    # An injected sidecar's readiness is its application's too, so only /status may tell.
    assert sidecar.get("/healthz").ok and sidecar.get("/readyz").ok and not sidecar.status()["joined"]

    kafka_link.mend()
    trial.verify()
    eventually(lambda: sidecar.status()["joined"] and sidecar.status()["stuck"] == [])


def test_sigterm_is_obeyed_while_no_broker_answers(trial, kafka_link):
    kafka_link.cut()
    sidecar = trial.start(address=kafka_link.address)
    sidecar.stop()


def test_an_unreachable_registry_is_said_in_one_line_and_retried(new_trial, registry, link_to):
    trial, address = new_trial(partitions=3), registry.url.split("/")[2]
    encode = registry.avro(NUMBERED)
    trial.kafka.produce(trial.topic, [Record(encode({"id": n}), partition=n % 3) for n in range(30)])
    link = link_to(address)
    link.cut()
    trial.penstock.registry = registry.url.replace(address, link.address)
    sidecar = trial.start()

    sidecar.stuck("Outage", about=link.address)
    throughout(3, lambda: len(complaints(sidecar, "registry")) == 1)
    assert link.address in complaints(sidecar, "registry")[0]

    link.mend()
    assert sorted(value["id"] for value in trial.receiver.wait_for(30)) == list(range(30))


def complaints(sidecar, about=""):
    return [line for line in sidecar.log.splitlines() if ("WARN" in line or "ERROR" in line) and about in line.lower()]


def test_logs_can_be_json_lines(trial, penstock):
    trial.produce(1)
    sidecar = penstock.run_to_end(trial.pipe(), arguments=["--log-format", "json"])
    lines = [json.loads(line) for line in sidecar.log.splitlines()]
    assert lines and all(line["level"] and line["message"] for line in lines)


def test_no_record_credential_or_response_is_quoted_anywhere(penstock, kafka, receiver):
    """Whatever must stay private holds the word "private", in each place where a failure could quote it."""
    values = [
        b'{"private-unfinished": ',
        {"status": 400, "n": "1", "note": "private-refused"},
        {"status": 401, "n": "1", "note": "private-unauthorized"},
        {"status": 503, "n": "1", "note": "private-unavailable"},
        {"status": 200, "n": "private-not-a-number"},
    ]
    topic = kafka.topic(len(values))
    headers = [("private-name", b"private-header")]
    kafka.produce(topic, [Record(value, "private-key", headers, number) for number, value in enumerate(values)])
    receiver.answer = lambda request: Reply(request.json()["status"], {"error": "private-response"})
    http = {
        "url": f"{receiver.url}/in?token=private-query",
        "pathExpression": "value.note",
        "auth": {"basic": {"username": secret_ref("login", "user"), "password": secret_ref("login", "password")}},
        "headers": [{"name": "X-Api-Key", "valueFrom": secret_ref("login", "key")}],
    }
    manifest = pipe(topic, {"name": "out", "http": http}, filter="int(value.n) > 0", tombstones="Skip")
    sidecar = penstock.run(manifest, secret("login", user="me", password="private-password", key="private-api-key"))

    said = []

    def every_failure_is_reported():
        said.append(sidecar.get("/status").text)
        entries = json.loads(said[-1])["stuck"]
        return sum(entry["class"] == "BadRecord" for entry in entries) == 3 and len(entries) > 3

    eventually(lambda: {request.status for request in receiver.requests} >= {400, 401, 503})
    eventually(every_failure_is_reported)
    for text in [*said, sidecar.get("/metrics").text, sidecar.log]:
        assert "private" not in text
        assert base64.b64encode(b"me:private-password").decode() not in text
