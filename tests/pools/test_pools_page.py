"""The example in docs/pools.md runs as typed."""

import re
import shlex
from pathlib import Path

from harness import Sidecar, eventually, free_port, unique

PAGE = (Path(__file__).parents[2] / "docs/pools.md").read_text()


def test_a_destination_that_is_down_does_not_hold_the_other_up(penstock, kafka, receiver, tmp_path, monkeypatch):
    topic, manifests = kafka.topic(), re.search("```yaml\n(.*?)```", PAGE, re.S)[1]
    kafka.produce(topic, [{"id": 7}])
    local = {
        "[orders]": f"[{topic}]",
        "name: orders": f"name: {unique()}",
        "https://partner.example": f"http://127.0.0.1:{free_port()}",
        "https://billing.example": receiver.url,
    }
    for written, used in local.items():
        manifests = manifests.replace(written, used)
    (tmp_path / "pipes").mkdir()
    (tmp_path / "pipes/orders.yaml").write_text(manifests)
    monkeypatch.chdir(tmp_path)
    command = re.search("^penstock (run .*) --listen", PAGE, re.M)[1].replace("localhost:9092", kafka.address)
    process = Sidecar([penstock.binary, *shlex.split(command)], "", tmp_path / "log", {})
    penstock.sidecars.append(process)

    def summary():
        return [
            (it["delivered"], [cause["sink"] for cause in it["stuck"] if "sink" in cause])
            for it in process.get("/pipes").json()["pipes"]
        ]

    eventually(lambda: summary() == [(1, []), (0, ["partner"])])
    assert receiver.records() == [{"id": 7}]
