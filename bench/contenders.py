"""How each contender is set up to move a workload to a destination. Penstock keeps its default settings."""

import os
import shutil
from pathlib import Path
from typing import Any

from destinations import Destination, Http, Lake, Nowhere, Topic
from harness import pipe, unique
from harness.process import CACHE
from rig import Command, Rig
from tables import Table, jdbc_command
from workload import AVRO_FILE, Workload

BENTO = shutil.which(os.environ.get("BENTO", "bento"))
STREAMS, SPARK = CACHE / "streams", CACHE / "spark"


def penstock(rig: Rig, workload: Workload, destination: Destination, **spec: Any) -> Command:
    sink: dict[str, Any]
    match destination:
        case Http(url=url, batch=1):
            sink = {"http": {"url": url}}
        case Http(url=url, batch=batch):
            sink = {"http": {"url": url}, "batch": {"maxRecords": batch}}
        case Topic(name=name):
            sink = {"kafka": {"topic": name}}
        case Lake(folder=folder):
            sink = {"parquet": {"url": folder.as_uri()}}
        case Table(database=database):
            sink = {"postgres": {"url": database.url, "tls": {"enabled": False}, "table": "events"}}
    # The last files would otherwise wait minutes for more records.
    ending = ["--until-end"] if isinstance(destination, Lake) else []
    return [*rig.run_command(pipe(workload.topic, {"name": "out", **sink}, **spec)), *ending]


def bento(rig: Rig, workload: Workload, destination: Destination) -> Command:
    brokers = {"seed_brokers": [rig.kafka.address]}
    source = {**brokers, "topics": [workload.topic], "consumer_group": unique(), "checkpoint_limit": 4000}
    decode = {"schema_registry_decode": {"url": rig.registry.url, "avro_raw_json": True}}
    processors: list[Any] = [] if workload.format == "json" else [decode]
    batching = {"count": 500, "period": "50ms"}
    output: dict[str, Any]
    match destination:
        case Http(url=url, batch=1):
            pool = {"max_idle_connections": 100}
            output = {"http_client": {"url": url, "verb": "POST", "max_in_flight": 2, "transport": pool}}
        case Http(url=url, batch=batch):
            batching["count"] = batch
            # Joins the bytes as they are, where `json_array` would parse each record.
            processors.append({"archive": {"format": "lines"}})
            output = {"http_client": {"url": url, "verb": "POST", "max_in_flight": 8}}
        case Topic(name=name):
            key = '${! metadata("kafka_key") }'
            output = {"kafka_franz": {**brokers, "topic": name, "key": key, "compression": "lz4"}}
    settings = {
        "http": {"enabled": False},
        "metrics": {"none": {}},
        "input": {"kafka_franz": {**source, "batching": batching}},
        "pipeline": {"processors": processors},
        "output": output,
    }
    return [str(BENTO), "--config", rig.write(settings)]


def streams(rig: Rig, workload: Workload, destination: Destination) -> Command:
    assert isinstance(destination, Topic)
    job = ["AvroToJson", rig.kafka.address, rig.registry.url, workload.topic, destination.name]
    return ["java", "-Xmx512m", "-XX:+UseParallelGC", "-cp", f"{STREAMS}/target/classes:{STREAMS}/target/lib/*", *job]


def spark(rig: Rig, workload: Workload, destination: Destination) -> Command:
    assert isinstance(destination, Lake)
    job: Command = [rig.kafka.address, workload.topic, AVRO_FILE, destination.folder, str(workload.records // 6)]
    return [SPARK / "bin/python", Path(__file__).parent / "peers/spark/job.py", f"{CACHE}/spark-jars/lib/*", *job]


def jdbc(rig: Rig, workload: Workload, destination: Destination) -> Command:
    assert isinstance(destination, Table)
    return jdbc_command(rig.folder, rig.kafka.address, rig.registry, workload.topic, destination)


def floor(rig: Rig, workload: Workload, destination: Destination) -> Command:
    assert isinstance(destination, Nowhere)
    return [rig.binary.parent / "examples/floor", rig.kafka.address, workload.topic, unique(), destination.file]
