"""The chart's alert rules, run by promtool over made-up samples."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import installed

RULES_FILE = Path(__file__).parents[1] / "charts/penstock/files/alerts.yaml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]}
PIPE = {"namespace": "shop", "pipe": "orders"}
POOL = {"namespace": "shop", "pool": "shared"}
INGEST = {"namespace": "shop", "ingest": "events"}
ANSWERS = [f'penstock_ingest_requests_total{{result="{result}"}}' for result in ("Accepted", "Busy")]
POLICY = {"namespace": "shop", "policy": "orders"}
LETTERS = 'penstock_records_total{outcome="dead_letter"}'


def case(name, alert, series, firing, quiet, labels=PIPE):
    """Each series has `labels` and a sample a minute, in promtool's notation. `firing` and `quiet` are minutes."""
    return pytest.param(f"Penstock{alert}", series, firing, quiet, labels, id=name)


CASES = [
    case("not ready", "PipeNotReady", {'penstock_pipe_ready{reason="A"}': "1x4 0x20 1x5"}, [15, 25], [4, 14, 26]),
    case(
        "not ready for changing reasons",
        "PipeNotReady",
        {'penstock_pipe_ready{reason="A"}': "0x5 stale", 'penstock_pipe_ready{reason="B"}': "_x6 0x10"},
        [10],
        [9],
    ),
    case("suspended", "PipeNotReady", {'penstock_pipe_ready{reason="Suspended"}': "0x30"}, [], [30]),
    case("stuck", "PipeStuck", {"penstock_stuck{}": "1x40 0x5"}, [30, 40], [29, 41], PIPE | {"class": "Outage"}),
    case("stuck now and then", "PipeStuck", {"penstock_stuck{}": "1x20 0 1x20"}, [], [20, 41]),
    case("growing lag", "LagGrowing", {"penstock_lag_records{}": "2000+100x60"}, [40, 60], [39]),
    case("large but shrinking lag", "LagGrowing", {"penstock_lag_records{}": "90000-100x60"}, [], [45, 60]),
    case("growing but small lag", "LagGrowing", {"penstock_lag_records{}": "0+10x60"}, [], [45, 60]),
    case(
        "missed before a scrape", "RecordsMissed", {"penstock_missed_offsets_total{}": "_x10 5x89"}, [10, 60], [9, 80]
    ),
    case("none missed", "RecordsMissed", {"penstock_missed_offsets_total{}": "0x30"}, [], [0, 30]),
    case("letters", "DeadLetters", {LETTERS: "0x29 3x59"}, [30, 40], [0, 29, 50]),
    case("letters before a scrape", "DeadLetters", {LETTERS: "_x30 3x59"}, [30, 40], [29, 50]),
    case("a gap in the scrapes", "DeadLetters", {LETTERS: "3x29 _x30 3x29"}, [], [61, 70]),
    case("deliveries", "DeadLetters", {'penstock_records_total{outcome="delivered"}': "0+9x30"}, [], [30]),
    case("a pool is down", "PoolNotReady", {"penstock_pool_ready{}": "0x20 1x5"}, [10, 20], [9, 21], POOL),
    case("an Ingest is down", "IngestNotReady", {"penstock_ingest_ready{}": "0x10 1x5"}, [5, 10], [4, 11], INGEST),
    case("an Ingest is no Pipe", "PipeStuck", {"penstock_stuck{}": "1x40"}, [], [40], INGEST),
    case("many refusals", "IngestRefusing", {ANSWERS[0]: "0+90x20", ANSWERS[1]: "0+10x20"}, [12, 20], [9], INGEST),
    case("few refusals", "IngestRefusing", {ANSWERS[0]: "0+99x20", ANSWERS[1]: "0+1x20"}, [], [12, 20], INGEST),
    case("an upgrade stops", "UpgradeHalted", {"penstock_upgrade_halted{}": "0x4 1x10 0x5"}, [10, 15], [9, 16], {}),
    case("a policy is held", "PolicyNotReady", {"penstock_policy_ready{}": "0x20 1x5"}, [15, 20], [14, 21], POLICY),
    case(
        "no leader",
        "OperatorDown",
        {'penstock_operator_leader{pod="a"}': "1x4 0x30", 'penstock_operator_leader{pod="b"}': "0x19 1x10"},
        [15, 19],
        [4, 14, 20],
        {},
    ),
    case("no operator", "OperatorDown", {"penstock_operator_leader{}": "1x4 stale"}, [15], [14], {}),
]


@pytest.mark.parametrize(("alert", "series", "firing", "quiet", "labels"), CASES)
def test_an_alert_fires_in_these_minutes_and_not_in_those(tmp_path, alert, series, firing, quiet, labels):
    rule, pairs = RULES[alert], "".join(f'{name}="{value}",' for name, value in labels.items())
    # An annotation may name only the labels that its alert has.
    annotations = {
        name: re.sub(r"{{ \$labels\.(\w+) }}", lambda label: labels.get(label[1], "no such label"), text)
        for name, text in rule["annotations"].items()
    }
    fired = [{"exp_labels": labels | rule["labels"], "exp_annotations": annotations}]
    test = {
        "interval": "1m",
        "input_series": [{"series": name.replace("{", "{" + pairs), "values": it} for name, it in series.items()],
        "alert_rule_test": [
            {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": fired if minute in firing else []}
            for minute in firing + quiet
        ],
    }
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES_FILE)], "tests": [test]}))

    promtool = installed("promtool") / "usr/bin/promtool"
    done = subprocess.run([promtool, "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case_in_which_it_fires():
    assert {alert for alert, _, firing, *_ in (each.values for each in CASES) if firing} == set(RULES)
