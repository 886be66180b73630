"""Saves all that a Pipe has stored, in Kafka and in its bucket, and puts it back on other services."""

import contextlib
import hashlib
import json
from pathlib import Path

from confluent_kafka import TopicCollection

from harness import Record, unique
from harness.commits import commits

HERE = Path(__file__).parent
# A checkpoint holds a digest of its sink's URL, and a delivery id one of its topic, so these names are fixed.
BUCKET = "penstock-upgrade"
RECEIVER = "http://receiver.invalid"


class Stored:
    """One case's topic, dead-letter topic, consumer groups and prefix. They start empty."""

    def __init__(self, case, penstock, kafka, minio, receiver):
        self.case, self.penstock, self.kafka, self.minio, self.receiver = case, penstock, kafka, minio, receiver
        self.topic, self.dead_topic, self.group = f"upgrade-{case}", f"upgrade-{case}.dead", unique("group")
        self.url, self.manifest = f"s3://{BUCKET}/{case}", None
        self._groups = {self.topic: self.group, self.dead_topic: f"{self.group}.redrive"}
        for topic in self._groups:
            if kafka.leaders(topic):
                kafka.delete(topic)
            kafka.topic(name=topic, config={"retention.ms": "-1"})
        with contextlib.suppress(minio.client.exceptions.BucketAlreadyOwnedByYou):
            minio.client.create_bucket(Bucket=BUCKET)
        for path in self.paths():
            minio.client.delete_object(Bucket=BUCKET, Key=f"{case}/{path}")

    def start(self, endpoint="", **options):
        env = {"AWS_ENDPOINT_URL": endpoint or self.minio.url}
        return self.penstock.run(self._local_manifest(), group=self.group, env=env, **options)

    def run_to_end(self):
        self.start(until_end=True).finish()

    def redrive(self):
        file = self.penstock.write(self._local_manifest())
        result = self.penstock.call(
            "redrive", file, "--kafka", self.kafka.address, "--group", self.group, env=self.minio.env
        )
        assert result.returncode == 0, result.stderr

    def committed(self, topic):
        return self.kafka.committed(self._groups[topic], topic).get(0)

    def paths(self):
        listed = self.minio.client.list_objects_v2(Bucket=BUCKET, Prefix=f"{self.case}/").get("Contents", [])
        return sorted(it["Key"].removeprefix(f"{self.case}/") for it in listed)

    def download(self, folder):
        for path in self.paths():
            contents = self.minio.client.get_object(Bucket=BUCKET, Key=f"{self.case}/{path}")["Body"].read()
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents)

    def save(self, release, **observed):
        """`observed` is anything else that a test will compare with."""
        folder = HERE / release / self.case
        folder.mkdir(parents=True)  # A recording is never replaced.
        topics = {topic: self._describe(topic) for topic in self._groups}
        state = {"manifest": self.manifest, "topics": topics, "observed": observed}
        (folder / "state.json").write_text(json.dumps(state, indent=1) + "\n")
        self.download(folder / "bucket")

    def restore(self, release):
        """Returns what `save` was given as `observed`."""
        folder = HERE / release / self.case
        state = json.loads((folder / "state.json").read_text())
        self.manifest = state["manifest"]
        for topic, saved in state["topics"].items():
            self.kafka.produce(topic, map(_record, saved["records"]))
            if commit := saved["commit"]:
                # The only edit: otherwise the commit would be taken for one that was mirrored from another cluster.
                metadata = commit["metadata"].replace(saved["log"], self._log(topic))
                self.kafka.commit(self._groups[topic], topic, {0: commit["offset"]}, metadata)
        for file in folder.glob("bucket/**/*.*"):
            key = f"{self.case}/{file.relative_to(folder / 'bucket')}"
            self.minio.client.put_object(Bucket=BUCKET, Key=key, Body=file.read_bytes())
        return state["observed"]

    def _local_manifest(self):
        return json.loads(json.dumps(self.manifest).replace(RECEIVER, self.receiver.url))

    def _describe(self, topic):
        records = [
            {
                "key": record.key.decode(),
                "value": record.value.decode(),
                "headers": [[name, value.decode()] for name, value in record.headers],
                # A dead letter's own time is that of the recording, which a broker may take for the future.
                "timestamp": record.timestamp if topic == self.topic else 0,
            }
            for record in self.kafka.read(topic)
        ]
        made, log = commits(self.kafka, self._groups[topic], topic), self._log(topic)
        assert not made or log in made[-1].metadata
        commit = {"offset": made[-1].offset, "metadata": made[-1].metadata} if made else None
        return {"commit": commit, "log": log, "records": records}

    def _log(self, topic):
        """The digests of the cluster's id and the topic's, as a commit's metadata spells them."""
        uuid = self.kafka.admin.describe_topics(TopicCollection([topic]))[topic].result().topic_id
        number = uuid.get_most_significant_bits() % 2**64 << 64 | uuid.get_least_significant_bits() % 2**64
        ids = [self.kafka.admin.list_topics(topic, 60).cluster_id, str(number)]
        return json.dumps([hashlib.sha256(it.encode()).hexdigest()[:12] for it in ids], separators=(",", ":"))


def _record(saved):
    return Record(**{**saved, "headers": [tuple(header) for header in saved["headers"]]})
