"""How a table sink logs in to a real server, and what it does when that server goes away."""

import pytest
from table_pipes import TABLE, column, keyed, letters, table_pipe

from harness import Authority, eventually, secret, secret_ref
from harness.postgres import Database

CREATE = f"CREATE TABLE {TABLE} (id int PRIMARY KEY)"
LOGIN = {"basic": {"username": {"value": "app"}, "password": secret_ref("db", "password")}}
SESSIONS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'penstock'"


@pytest.fixture
def topic(kafka):
    topic = kafka.topic()
    kafka.produce(topic, keyed({"id": 1}))
    return topic


def test_tls_scram_and_a_rotated_password(penstock, kafka, start_postgres, authority, topic, tmp_path):
    server = start_postgres(identity=authority.issue("server"), hba=["hostssl all app all scram-sha-256"])
    database = Database(server.url)
    database.execute(f"{CREATE}; CREATE ROLE app LOGIN PASSWORD 'first-pw'; GRANT CREATE ON SCHEMA public TO app")
    folder = tmp_path / "secrets/db"
    folder.mkdir(parents=True)
    (folder / "password").write_text("wrong-pw\n")
    (folder / "ca").write_text(Authority(tmp_path / "other").certificate.read_text())
    url, tls = f"postgresql://{server.address}/postgres", {"ca": secret_ref("db", "ca")}
    manifest = table_pipe(topic, database, url=url, tls=tls, auth=LOGIN)
    sidecar = penstock.run(manifest, arguments=["--secrets-dir", str(folder.parent)])

    assert "postgres.tls.ca" in sidecar.stuck("Misconfiguration", reason="SinkTlsFailed")["fix"]
    (folder / "ca").write_text(authority.certificate.read_text())
    assert "postgres.auth" in sidecar.stuck("Misconfiguration", reason="SinkUnauthorized")["fix"]
    (folder / "password").write_text("first-pw\n")
    sidecar.stuck("Misconfiguration", reason="SinkForbidden")
    database.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {TABLE} TO app")
    kafka.wait_until_committed(sidecar.group, topic)

    (folder / "password").write_text("second-pw")
    database.execute(f"ALTER ROLE app PASSWORD 'second-pw'; SELECT pg_terminate_backend(pid) {SESSIONS}")
    kafka.produce(topic, keyed({"id": 2}))
    kafka.wait_until_committed(sidecar.group, topic)
    assert column(database, "id") == [1, 2]
    assert "-pw" not in sidecar.log


def test_a_client_certificate_logs_in_and_the_servers_name_is_verified(
    penstock, kafka, start_postgres, authority, topic
):
    server = start_postgres(identity=authority.issue("server", "127.0.0.1"), hba=["hostssl all app all cert"])
    server.write("ca.crt", authority.certificate.read_text())
    server.settings["ssl_ca_file"] = "ca.crt"
    server.restart()
    database, own = Database(server.url), authority.issue("app")
    database.execute(f"{CREATE}; CREATE ROLE app LOGIN SUPERUSER")
    files = {"ca": authority.certificate, "certificate": own.certificate, "key": own.key}
    beside = secret("db", **{name: file.read_text() for name, file in files.items()})
    tls = {name: secret_ref("db", name) for name in files}

    other_name = table_pipe(topic, database, url=f"postgresql://app@localhost:{database.port}/postgres", tls=tls)
    penstock.run(other_name, beside).stuck("Misconfiguration", about="another name")
    penstock.run_to_end(table_pipe(topic, database, url=f"postgresql://app@{server.address}/postgres", tls=tls), beside)
    assert column(database, "id") == [1]


def test_tls_is_the_default_and_never_falls_back(penstock, kafka, postgres, topic):
    manifest = table_pipe(topic, postgres)
    del manifest["spec"]["sinks"][0]["postgres"]["tls"]
    assert "postgres.tls.enabled" in penstock.run(manifest).stuck("Misconfiguration", reason="SinkTlsFailed")["fix"]


def test_a_missing_database_holds_the_pipe(penstock, kafka, postgres, topic):
    sidecar = penstock.run(table_pipe(topic, postgres, url=postgres.url + "_not"))
    assert "postgres.url" in sidecar.stuck("Misconfiguration", reason="SinkNotFound")["fix"]


def test_a_crash_and_a_failover_are_outages(penstock, kafka, start_postgres, link_to, topic):
    """The server stands for both hosts: the first is cut off, after a time in which it took no writes."""
    server, dead = start_postgres(settings={"synchronous_commit": "off", "wal_writer_delay": "10s"}), kafka.topic()
    database, first = Database(server.url), link_to(server.address)
    database.execute(f"SET synchronous_commit = on; {CREATE}")
    url = f"postgresql://postgres@{first.address},{server.address}/postgres"
    sidecar = penstock.run(table_pipe(topic, database, dead=dead, url=url))
    kafka.wait_until_committed(sidecar.group, topic)

    server.stop(crash=True)
    first.cut()
    kafka.produce(topic, keyed({"id": 2}))
    sidecar.stuck("Outage", sink="out", reason="SinkUnreachable")
    server.start()
    kafka.wait_until_committed(sidecar.group, topic)

    database.execute("ALTER SYSTEM SET default_transaction_read_only = on")
    database.execute("SELECT pg_reload_conf()")
    eventually(lambda: database.query("SHOW transaction_read_only") == [{"transaction_read_only": "on"}])
    kafka.produce(topic, keyed({"id": 3}))
    sidecar.stuck("Outage", sink="out", reason="SinkReadOnly")
    database.execute("ALTER SYSTEM RESET default_transaction_read_only")
    database.execute("SELECT pg_reload_conf()")
    kafka.wait_until_committed(sidecar.group, topic)
    assert (column(database, "id"), letters(kafka, dead)) == ([1, 2, 3], {})


def test_the_pipes_of_one_process_share_their_connections(penstock, kafka, postgres, topic):
    postgres.execute(f"CREATE TABLE {TABLE} (id int)")
    penstock.run(*(table_pipe(topic, postgres, mode="Append") for _ in range(24)))
    eventually(lambda: len(postgres.rows(TABLE)) == 24)
    assert postgres.query(f"SELECT count(*) {SESSIONS}")[0]["count"] <= 16


def test_a_lock_on_the_table_is_an_outage(penstock, kafka, postgres, topic):
    postgres.execute(CREATE)
    with postgres.connect() as other:
        other.execute(f"BEGIN; LOCK TABLE {TABLE}")
        sidecar = penstock.run(table_pipe(topic, postgres), until_end=True)
        sidecar.stuck("Outage", reason="SinkLocked")
    sidecar.finish()
    assert column(postgres, "id") == [1]
