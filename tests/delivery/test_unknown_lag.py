"""A lag that is not known is not given as 0."""

from harness import eventually


def lags(sidecar):
    series = [line for line in sidecar.get("/metrics").text.splitlines() if line.startswith("penstock_lag_records")]
    return sidecar.status()["lag"], [line.split()[-1] for line in series]


def test_no_lag_is_given_before_kafka_has_answered(trial, kafka_link):
    trial.produce(5)
    kafka_link.cut()
    sidecar = trial.start(address=kafka_link.address)

    sidecar.stuck("Outage", about=kafka_link.address)

    assert lags(sidecar) == (None, [])


def test_no_lag_is_given_while_kafka_is_cut_off(trial, kafka_link):
    trial.produce(5)
    sidecar = trial.start(address=kafka_link.address)
    eventually(lambda: trial.committed() == 5 and lags(sidecar) == (0, ["0"]))

    kafka_link.cut()
    trial.produce(5)
    eventually(lambda: lags(sidecar) == (None, []))

    kafka_link.mend()
    eventually(lambda: trial.committed() == 10 and lags(sidecar) == (0, ["0"]))
