"""`penstock redrive` resends dead letters, to the sinks that missed them and no others."""

from delivery.trial import holding, ids_of, origin, place, to_sink
from harness import Record, eventually, pipe, throughout


def redrive(trial, manifest):
    return trial.penstock.call("redrive", trial.penstock.write(manifest))


def test_letters_go_only_to_the_sinks_that_missed_them_and_keep_their_positions(new_trial):
    trial = new_trial(partitions=2)
    records = trial.produce(10, partition=1)
    refused = [records[3], records[7]]
    refusal = trial.fault(400, lambda request: to_sink("picky")(request) and holding(*refused)(request))
    manifest = trial.pipe(trial.sink("easy"), trial.sink("picky"), deadLetter=trial.dead_letter())
    trial.penstock.run_to_end(manifest, kafka="")
    refusal.end()
    before = len(trial.receiver.requests)

    result = redrive(trial, manifest)

    assert result.returncode == 0, result.stderr
    names = ["Kafka-Topic", "Kafka-Partition", "Kafka-Offset", "Kafka-Key"]
    resent = sorted((r.path, *map(r.headers.get, names)) for r in trial.receiver.requests[before:])
    assert resent == [("/picky", trial.topic, "1", "3", "key-3"), ("/picky", trial.topic, "1", "7", "key-7")]
    assert trial.committed(1) == 10

    assert redrive(trial, manifest).returncode == 0
    assert len(trial.receiver.requests) == before + 2, "a second redrive has nothing left to send"


def test_a_letter_that_fails_again_is_written_once_more_and_the_redrive_ends(trial):
    trial.produce(2)
    bad = trial.produce_raw(headers=[("trace", b"7")])
    dead_letter = trial.dead_letter()
    trial.run_to_end(deadLetter=dead_letter)

    redrive(trial, trial.pipe(deadLetter=dead_letter))

    first, second = trial.letters()
    assert origin(second) == place(bad)
    assert (second.value, sorted(second.headers)) == (first.value, sorted(first.headers))

    assert redrive(trial, trial.pipe(deadLetter=dead_letter, source={"value": {"fallback": "Text"}})).returncode == 0
    assert trial.receiver.records()[2:] == [bad.value.decode()]


def test_on_a_compacted_topic_a_letter_whose_key_has_a_later_record_is_skipped(new_trial):
    trial = new_trial(config={"cleanup.policy": "compact"})
    overtaken, latest = trial.produce(1, key="updated") + trial.produce(1, key="untouched")
    update = trial.produce(1, key="updated")
    refusal = trial.fault(400, holding(overtaken, latest))
    manifest = trial.pipe(deadLetter=trial.dead_letter())
    trial.penstock.run_to_end(manifest, kafka="")
    refusal.end()

    assert redrive(trial, manifest).returncode == 0
    assert trial.ids() == ids_of([*update, latest])


def test_a_letter_is_resent_after_retention_has_emptied_its_compacted_topic(new_trial):
    trial = new_trial(config={"cleanup.policy": "compact,delete"})
    records, refusal = trial.produce(2, key="one"), trial.fault(400)
    manifest = trial.pipe(deadLetter=trial.dead_letter())
    trial.penstock.run_to_end(manifest, kafka="")
    refusal.end()
    trial.remove_records_before(2)

    assert redrive(trial, manifest).returncode == 0
    assert trial.ids() == ids_of(records[1:])


def test_only_this_pipes_letters_are_resent_from_a_shared_topic(trial):
    records, dead_letter = trial.produce(2), trial.dead_letter()
    refusal = trial.fault(400)
    trial.run_to_end(deadLetter=dead_letter)
    trial.penstock.run_to_end(pipe(trial.topic, trial.sink(), deadLetter=dead_letter))
    trial.kafka.produce(trial.dead_topic, [Record({"id": "not a dead letter"})])
    refusal.end()

    assert redrive(trial, trial.pipe(deadLetter=dead_letter)).returncode == 0
    assert sorted(trial.ids()) == ids_of(records)


def test_letters_for_a_renamed_sink_wait_until_it_has_its_name_again(trial):
    records, dead_letter = trial.produce(2), trial.dead_letter()
    refusal = trial.fault(400)
    trial.run_to_end(deadLetter=dead_letter)
    refusal.end()

    sidecar = trial.start(trial.sink("renamed"), deadLetter=dead_letter, requests=[{"id": "mended", "redrive": {}}])
    assert sidecar.stuck("Misconfiguration")["reason"] == "SinkGone"
    sidecar.stop()

    assert redrive(trial, trial.pipe(deadLetter=dead_letter)).returncode == 0
    assert sorted(trial.ids()) == ids_of(records)


def test_a_skip_that_names_a_letter_drops_it_from_the_redrive(trial):
    records, dead_letter = trial.produce(2, key="one"), trial.dead_letter()
    refusal = trial.fault(400)
    trial.run_to_end(deadLetter=dead_letter)
    refusal.end()
    skip = {"id": "hopeless", "skip": {"topic": trial.dead_topic, "partition": 0, "offset": 0}}

    assert redrive(trial, trial.pipe(deadLetter=dead_letter, requests=[skip])).returncode == 0
    assert trial.ids() == ids_of(records[1:])


def test_a_pipe_without_dead_letters_cannot_be_redriven(trial):
    result = redrive(trial, trial.pipe())
    assert result.returncode == 2 and "deadLetter" in result.stderr


def test_a_redrive_and_the_source_share_a_sinks_max_in_flight(trial):
    dead_letter, letters = trial.dead_letter(), trial.produce(5, key=None)
    refusal = trial.fault(400)
    trial.run_to_end(deadLetter=dead_letter)
    refusal.end()
    fresh, gate = trial.produce(5, key=None), trial.delay()

    sidecar = trial.start(trial.sink(maxInFlight=2), deadLetter=dead_letter, requests=[{"id": "again", "redrive": {}}])
    eventually(lambda: sidecar.log.count("assigned 1 partition") == 2)
    gate.wait(2)
    throughout(3, lambda: len(gate.hits) == 2)
    gate.end()
    eventually(lambda: sorted(trial.ids()) == ids_of(letters + fresh))
