from table_pipes import TABLE, table_sink

from targets.base import Delivery, Target


class PostgresUpsert(Target):
    keeps_history = False
    dialect, mode = "postgres", "Upsert"
    own_columns = "_key varchar(99) PRIMARY KEY"

    def __init__(self, request):
        super().__init__(request)
        self.database = self.fixture("postgres")
        self.linked(self.database.address)
        self.repair()

    def sink(self):
        sink = table_sink(self.database, self.dialect, self.link.address, mode=self.mode)
        return {self.dialect: sink[self.dialect], "batch": {"maxRecords": 7, "maxWait": "10ms"}}

    def delivered(self):
        rows = self.database.rows(TABLE, "1" if self.mode == "Upsert" else "_partition, _offset")
        values = [None if row.get("_deleted") else {name: row[name] for name in ("key", "n", "note")} for row in rows]
        return [Delivery(row["_key"], value) for row, value in zip(rows, values, strict=True)]

    def untakeable(self):
        """Only the server knows that it does not fit."""
        return {"n": -1}

    def spoil(self):
        self.database.execute(f"DROP TABLE {TABLE}")
        return f"{self.dialect}.table"

    def repair(self):
        fields = "key varchar(99), n integer CHECK (n >= 0), note varchar(99)"
        self.database.execute(f"CREATE TABLE {TABLE} ({self.own_columns}, {fields})")


class PostgresAppend(PostgresUpsert):
    keeps_history = True
    mode, own_columns = "Append", "_key varchar(99)"


class RedshiftUpsert(PostgresUpsert):
    """With no primary key, since Redshift would not enforce one."""

    dialect, own_columns = "redshift", "_key varchar(99)"


class RedshiftAppend(PostgresAppend):
    dialect = "redshift"
