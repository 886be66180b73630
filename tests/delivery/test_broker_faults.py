"""Brokers die, links break and logs change under the sidecar, which goes on unaided."""

import time

import pytest
from confluent_kafka.admin import NewPartitions

from delivery.trial import ids_of
from harness import FLEETING_MEMBER, eventually, throughout
from harness.commits import commits

NOTICES_TOPICS = {"topic.metadata.refresh.interval.ms": "1000"}


def test_delivery_resumes_when_the_coordinator_and_a_leader_are_killed(new_trial, kafka_cluster):
    trial = new_trial(partitions=3, kafka=kafka_cluster, replicas=3)
    trial.produce(600, key=lambda n: f"key-{n % 30}")
    trial.fault(lambda _: time.sleep(0.1) or 200)
    trial.start()
    trial.receiver.wait_for(60)

    def coordinator_that_leads():
        return {kafka_cluster.group(trial.group).coordinator.id} & set(kafka_cluster.leaders(trial.topic).values())

    [victim] = eventually(coordinator_that_leads)
    kafka_cluster.kill(victim)
    eventually(lambda: not {victim, -1} & set(kafka_cluster.leaders(trial.topic).values()))
    trial.produce(60, key=lambda n: f"key-{n % 30}")

    trial.verify(duplicates=True)


def test_nothing_is_committed_while_a_kafka_sink_lacks_its_quorum(trial, kafka_cluster):
    target = kafka_cluster.topic(replicas=3, config={"min.insync.replicas": "3"})
    sink = {"name": "copy", "kafka": {"topic": target, "kafka": {"bootstrapServers": kafka_cluster.address}}}
    trial.produce(5)
    sidecar = trial.start(sink)
    trial.wait_until_committed()

    kafka_cluster.kill(kafka_cluster.leaders(target)[0] % 3 + 1)
    trial.produce(5)
    eventually(lambda: sidecar.status()["lag"] == 5)
    throughout(8, lambda: trial.committed() == 5)

    kafka_cluster.start()
    trial.wait_until_committed()
    assert set(ids_of(kafka_cluster.read(target))) == set(range(10))


def test_delivery_resumes_after_the_link_is_cut_for_longer_than_a_session(trial, kafka_link):
    trial.produce(50)
    slow = trial.delay()
    trial.start(address=kafka_link.address, properties=FLEETING_MEMBER)
    slow.wait()

    kafka_link.cut()
    slow.end()
    trial.produce(50)
    eventually(lambda: trial.shares() == [], "the broker gives up on the member")
    kafka_link.mend()

    trial.verify(duplicates=True)


def test_gaps_left_by_compaction_do_not_stall_the_commit(new_trial):
    eager = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "100"}
    trial = new_trial(config=eager)
    trial.produce(1, key="first")
    trial.produce(100)
    # Only closed segments are compacted, and a later write is what closes one.
    eventually(lambda: trial.produce(1, key="roll") and len(trial.kafka.read(trial.topic)) < 100)
    slow = trial.delay()
    trial.start()
    slow.wait()

    trial.end_faults()
    trial.wait_until_committed()
    kept, delivered = set(ids_of(trial.kafka.read(trial.topic))), set(trial.ids())
    assert kept <= delivered and len(delivered) < 100
    trial.verify(unsent=[record for record in trial.produced if record.json()["id"] not in delivered])


def test_aborted_records_are_never_sent_and_markers_do_not_stall_the_commit(trial):
    producer, aborted = trial.kafka.producer({"transactional.id": trial.name}), []
    producer.init_transactions(60)
    for commit in (True, False, True, False):
        producer.begin_transaction()
        records = trial.produce(5, producer=producer)
        if commit:
            producer.commit_transaction(60)
        else:
            producer.abort_transaction(60)
            aborted += records
    eventually(lambda: trial.kafka.ends(trial.topic) == {0: 24})

    trial.run_to_end()
    assert len(trial.ids()) == 10
    sidecar = trial.start()
    trial.verify(unsent=aborted)
    eventually(lambda: sidecar.status()["lag"] == 0)


def test_offsets_that_retention_overtook_are_reported_and_the_rest_arrives(trial):
    trial.produce(10)
    trial.run_to_end()
    expired = trial.produce(15)
    trial.produce(5)
    trial.remove_records_before(25)

    # `Latest` is for a topic that the group has never read. It must not turn a gap into a larger one.
    sidecar = trial.start(source={"startAt": "Latest"})

    trial.verify(unsent=expired)
    assert sidecar.status()["missedOffsets"] == 15
    assert sidecar.metric("penstock_missed_offsets_total") == 15
    sidecar.wait_for_log("retention")


@pytest.mark.parametrize("first", [15, 16], ids=["only-a-marker-left", "nothing-left"])
def test_retention_is_reported_though_no_record_follows_the_gap(trial, first):
    producer = trial.kafka.producer({"transactional.id": trial.name})
    producer.init_transactions(60)
    producer.begin_transaction()
    trial.produce(15, producer=producer)
    producer.commit_transaction(60)
    eventually(lambda: trial.kafka.ends(trial.topic) == {0: 16})
    trial.kafka.commit(trial.group, trial.topic, {0: 10})
    trial.remove_records_before(first)

    sidecar = trial.run_to_end()

    assert sidecar.log.count(f"retention removed offsets 10 to {first - 1} ") == 1
    assert trial.committed() == 16


def test_retention_that_overtakes_a_waiting_partition_is_reported_offset_for_offset(trial):
    trial.produce(2000, padding="x" * 4000)  # Twice the budget, so the sidecar cannot have read it all.
    outage = trial.fault(503)
    sidecar = trial.start(trial.sink(batch={"maxRecords": 100}), memoryBudget="4Mi")
    sidecar.stuck("Outage", sink="out")
    trial.remove_records_before(1990)

    outage.end()
    trial.wait_until_committed()
    delivered = set(trial.ids())
    expired = [record for record in trial.produced[:1990] if record.offset not in delivered]
    trial.verify(unsent=expired)
    assert sidecar.status()["missedOffsets"] == len(expired) > 0


def commit_that_names_its_log(trial):
    """Waits for one. The topic's id is added to a commit once the broker has told it, which may be late."""

    def commit():
        latest = commits(trial.kafka, trial.group, trial.topic)[-1]
        return '"log"' in latest.metadata and latest

    trial.wait_until_committed()
    return eventually(commit)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
@pytest.mark.parametrize("count", [5, 30], ids=["shorter", "longer"])
def test_a_topic_that_is_recreated_unseen_is_read_from_its_start(trial, protocol, count):
    trial.produce(20)
    sidecar = trial.start(protocol=protocol, properties=NOTICES_TOPICS)
    commit_that_names_its_log(trial)

    # Frozen for a moment, it never sees the topic missing. If the new one is longer, its old offset is valid there.
    sidecar.freeze()
    trial.kafka.delete(trial.topic)
    trial.kafka.topic(name=trial.topic)
    trial.produce(count)
    sidecar.thaw()

    eventually(lambda: set(trial.ids()) == set(range(20 + count)))
    trial.wait_until_committed()
    assert sidecar.metric("penstock_log_resets_total") == 1
    eventually(lambda: sidecar.status()["lag"] == 0)


def test_a_commit_that_was_made_for_an_earlier_topic_of_the_name_is_not_believed(trial):
    trial.produce(20)
    earlier = trial.start()
    stale = commit_that_names_its_log(trial)
    earlier.stop()
    trial.kafka.delete(trial.topic)
    trial.kafka.topic(name=trial.topic)
    trial.produce(30)
    # As a sidecar commits that has yet to notice.
    trial.kafka.commit(trial.group, trial.topic, {stale.partition: stale.offset}, stale.metadata)

    sidecar = trial.run_to_end()

    assert sorted(trial.ids()) == list(range(50))
    assert "recreated" in sidecar.log


def test_a_topic_that_is_deleted_and_later_recreated_is_read_from_its_start(trial):
    sidecar = trial.start(properties=NOTICES_TOPICS, source={"startAt": "Latest"})
    eventually(lambda: trial.kafka.committed(trial.group, trial.topic))
    trial.produce(20)
    trial.wait_until_committed()

    trial.kafka.delete(trial.topic)
    sidecar.stuck("Misconfiguration", about=trial.topic)
    trial.kafka.topic(name=trial.topic)
    trial.produce(30)

    trial.wait_until_committed()
    assert sorted(trial.ids()) == list(range(50))
    assert sidecar.metric("penstock_log_resets_total") == 1


def test_a_key_that_moves_to_an_added_partition_still_gets_its_updates(trial):
    before = trial.produce(10, key="one")
    trial.start(properties=NOTICES_TOPICS, source={"startAt": "Latest"})
    eventually(lambda: trial.committed() == 10)
    trial.produce(5, key="one")
    trial.wait_until_committed()

    trial.kafka.admin.create_partitions([NewPartitions(trial.topic, 2)])[trial.topic].result()
    eventually(lambda: len(trial.kafka.ends(trial.topic)) == 2)
    moved = trial.produce(3, key="one", partition=1)

    trial.verify(unsent=before)
    assert trial.ids()[-4:-1] == ids_of(moved)
