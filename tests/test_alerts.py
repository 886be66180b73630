"""The chart's alert rules, evaluated by Prometheus over made-up samples."""

import struct
from pathlib import Path

import pytest
import requests
import yaml

from harness import free_port, installed, unique
from harness.process import Server

RULES = Path(__file__).parents[1] / "charts/penstock/files/alerts.yaml"
SERIES = {
    "PenstockDeadLetters": {"__name__": "penstock_records_total", "format": "json", "outcome": "dead_letter"},
    "PenstockRecordsMissed": {"__name__": "penstock_missed_offsets_total"},
}
START = 1_700_000_000


@pytest.fixture
def prometheus(tmp_path, host):
    """The URL of an empty Prometheus, which starts only if it can load the rules."""
    address, config = f"{host}:{free_port(host)}", tmp_path / "prometheus.yml"
    config.write_text(yaml.safe_dump({"rule_files": [str(RULES)]}))
    flags = [f"--config.file={config}", f"--web.listen-address={address}", "--web.enable-remote-write-receiver"]
    server = Server(tmp_path / unique(), [installed("prometheus") / "bin/prometheus", *flags])
    server.wait_until(lambda: requests.get(f"http://{address}/-/ready", timeout=30).ok)
    yield f"http://{address}"
    server.kill()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return bytes([number << 3 | 2]) + varint(len(payload)) + payload


def remote_write(url, labels, values):
    """A value for each minute from START, or None where there was no scrape."""
    series = b"".join(field(1, field(1, name.encode()) + field(2, labels[name].encode())) for name in sorted(labels))
    for minute, value in enumerate(values):
        if value is not None:
            series += field(2, struct.pack("<BdB", 9, value, 16) + varint((START + 60 * minute) * 1000))
    request = field(1, series)
    # Snappy, as a single literal.
    body = varint(len(request)) + struct.pack("<BH", 61 << 2, len(request) - 1) + request
    requests.post(f"{url}/api/v1/write", body, timeout=30).raise_for_status()


@pytest.mark.parametrize(
    ("alert", "values", "firing", "quiet"),
    [
        pytest.param("PenstockDeadLetters", [0] * 30 + [3] * 60, [30, 40], [0, 29, 50], id="letters"),
        pytest.param("PenstockDeadLetters", [None] * 30 + [3] * 60, [30, 40], [29, 50], id="letters before a scrape"),
        pytest.param("PenstockDeadLetters", [3] * 30 + [None] * 30 + [3] * 30, [], [61, 70], id="a gap in the scrapes"),
        pytest.param("PenstockRecordsMissed", [None] * 10 + [5] * 90, [10, 60], [9, 80], id="missed before a scrape"),
    ],
)
def test_an_alert_fires_in_these_minutes_and_not_in_those(prometheus, alert, values, firing, quiet):
    [rule] = [rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"] if rule["alert"] == alert]
    remote_write(prometheus, SERIES[alert] | {"namespace": "shop", "pipe": "orders"}, values)

    def fires(minute):
        query = {"query": rule["expr"], "time": START + 60 * minute}
        return requests.get(f"{prometheus}/api/v1/query", query, timeout=30).json()["data"]["result"]

    assert [minute for minute in sorted(firing + quiet) if fires(minute)] == firing
