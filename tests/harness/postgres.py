"""A real PostgreSQL server, and a database of a test's own in it."""

import os
import re
import shutil
import signal
import subprocess
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg import sql
from psycopg.rows import dict_row

from harness.certificates import Identity
from harness.process import Server, free_port, installed, link_or_copy, unique

SETTINGS = {
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": "32",
    "max_wal_senders": "32",
    "max_connections": "200",
    "shared_buffers": "64MB",
    # A killed server leaves nothing behind in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
    "io_method": "sync",
    "jit": "off",
    "fsync": "off",
    "timezone": "GMT",
    "log_timezone": "GMT",
}


class PostgresServer:
    """A server that a test may stop and start again. `url` is that of the superuser `postgres`, who needs no password.

    Every other role logs in with SCRAM, unless `hba` gives other lines for pg_hba.conf. With `identity`, it offers TLS.
    """

    def __init__(
        self,
        folder: Path,
        host: str,
        settings: Mapping[str, str] | None = None,
        identity: Identity | None = None,
        hba: Sequence[str] = ("host all all all scram-sha-256",),
    ) -> None:
        self.folder, self.data, port = folder, folder / "data", free_port(host)
        self.address = f"{host}:{port}"
        self.url = f"postgresql://postgres@{self.address}/postgres"
        self.settings = {**SETTINGS, "listen_addresses": host, "port": str(port), **(settings or {})}
        self.data.mkdir(parents=True, mode=0o700)
        self._as_user: list[str] = []
        self._programs = installed("postgres") / "bin"
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root, and another user cannot read root's cache: it gets its own tree.
            self._as_user = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
            self._programs = _copy_programs(installed("postgres"), folder)
            shutil.chown(self.data, "nobody")
        initdb = [self._programs / "initdb", "-D", self.data, "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run([*self._as_user, *initdb], cwd=folder, check=True, capture_output=True)
        trusted = ["host all postgres all trust", "host replication postgres all trust"]
        self.write("pg_hba.conf", "\n".join([*trusted, *hba, ""]))
        if identity:
            self.write("server.crt", identity.certificate.read_text())
            self.write("server.key", identity.key.read_text())
            self.settings["ssl"] = "on"
        self.start()

    def write(self, name: str, text: str) -> None:
        """Puts a file into the data folder, where only the server may read it."""
        (self.data / name).write_text(text)
        (self.data / name).chmod(0o600)
        if self._as_user:
            shutil.chown(self.data / name, "nobody")

    def start(self) -> None:
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        self._server = Server(self.folder, [*self._as_user, self._programs / "postgres", "-D", self.data, *options])
        self._server.wait_until(self._answers)

    def stop(self, crash: bool = False) -> None:
        """Ends every session. After a `crash`, the next start recovers from the write-ahead log."""
        if self._server.process.poll() is None:
            self._server.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._server.process.wait()

    def restart(self, crash: bool = False) -> None:
        self.stop(crash)
        self.start()

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=30).close()
        except psycopg.OperationalError:
            return False
        return True


def _copy_programs(prefix: Path, folder: Path) -> Path:
    unused = shutil.ignore_patterns("bitcode", "doc", "locale", "man", "terminfo", "*.a")
    for part in ("lib", "share"):
        shutil.copytree(prefix / part, folder / part, symlinks=True, copy_function=link_or_copy, ignore=unused)
    (folder / "bin").mkdir()
    # Paths are compiled in. conda-forge pads each with zeros, so that it can be replaced by a longer one.
    compiled_in = re.compile(re.escape(bytes(prefix)) + rb"(/[\w/.]*)\0+")
    for name in ("bin/initdb", "bin/postgres"):
        program = (prefix / name).read_bytes()
        (folder / name).write_bytes(
            compiled_in.sub(lambda it: (bytes(folder) + it[1]).ljust(len(it[0]), b"\0"), program)
        )
        (folder / name).chmod(0o755)
    return folder / "bin"


class Database:
    """One database, as its superuser sees it. Each call has a connection of its own, and so outlives a restart."""

    def __init__(self, url: str) -> None:
        parts = urllib.parse.urlsplit(url)
        self.url, self.name = url, parts.path[1:]
        self.host, self.port, self.address = parts.hostname, parts.port, f"{parts.hostname}:{parts.port}"

    def create_database(self) -> Self:
        """A new, empty database on the same server."""
        name = unique("db").replace("-", "_")
        self.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return type(self)(f"postgresql://postgres@{self.address}/{name}")

    def connect(self) -> psycopg.Connection[dict[str, Any]]:
        return psycopg.connect(self.url, autocommit=True, row_factory=dict_row)

    def execute(self, statement: Any, parameters: Sequence[object] | None = None) -> None:
        """Without parameters, it may be several statements."""
        with self.connect() as connection:
            connection.execute(statement, parameters)

    def query(self, statement: Any, parameters: Sequence[object] | None = None) -> list[dict[str, Any]]:
        with self.connect() as connection:
            return connection.execute(statement, parameters).fetchall()

    def rows(self, table: str, order_by: str = "1") -> list[dict[str, Any]]:
        """All of a table's rows, or none while it does not exist. Both arguments are SQL."""
        try:
            return self.query(f"SELECT * FROM {table} ORDER BY {order_by}")
        except psycopg.errors.UndefinedTable:
            return []

    def columns(self, table: str) -> dict[str, str]:
        """Each column's type, in the table's order. It is empty while the table does not exist."""
        statement = """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                       WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return {row["attname"]: row["format_type"] for row in self.query(statement, [table])}
