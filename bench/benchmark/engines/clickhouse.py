"""ClickHouse, embedded through chdb, on a MergeTree table laid out for these queries."""

import json
from pathlib import Path
from typing import Any

from chdb.session import Session

from ..answers import Answer, from_rows
from ..query import Query
from . import Form, Installation, peak_resident_bytes

LABELS = ", ".join(f"{name} LowCardinality(String)" for name in ["event", "platform", "country"])
EVENTS = f"""ts DateTime64(6, 'UTC'), user_id Int64, {LABELS},
    url String, item_id Int64, amount Float64"""
JOURNEYS = f"""ts DateTime('UTC'), user_id String, {LABELS},
    item_id Int64, amount Nullable(Float64)"""
PRODUCTS = "item_id Int64, category LowCardinality(String), name String, price Float64"


class Engine:
    order = "(toDate(ts), user_id)"

    def __init__(self, installation: Installation) -> None:
        self.session = Session(str(installation.folder))
        self.session.query("CREATE DATABASE IF NOT EXISTS bench")
        self.session.query("USE bench")

    def rows(self, sql: str) -> Any:
        return json.loads(self.session.query(sql, "JSONCompact").bytes())["data"]

    def version(self) -> str:
        return f"ClickHouse {self.rows('SELECT version()')[0][0]}, by {self.order}"

    def load(self, table: str, file: Path) -> None:
        path = str(file).replace("\\", "\\\\").replace("'", "\\'")
        columns = JOURNEYS if table == "journeys" else EVENTS
        columns, order = (PRODUCTS, "item_id") if table == "products" else (columns, self.order)
        layout = f"({columns}) ENGINE = MergeTree ORDER BY {order}"
        self.session.query(f"CREATE TABLE IF NOT EXISTS {table} {layout}")
        self.session.query(f"INSERT INTO {table} SELECT * FROM file('{path}', Parquet)")

    def settle(self, table: str) -> int:
        self.session.query(f"OPTIMIZE TABLE {table} FINAL")
        parts = f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = '{table}'"
        return int(self.rows(parts)[0][0])

    def run(self, query: Query, form: Form) -> Any:
        tuned = None if form.unique_function else query.clickhouse_sql
        return self.rows(form.with_settings(tuned or query.text(form.unique_function)))

    def answer(self, result: Any, query: Query, form: Form) -> Answer:
        exact = form.unique_function is None and not query.clickhouse_may_err
        return from_rows(result, query.keys, exact)

    def peak_memory_bytes(self) -> int:
        return peak_resident_bytes()

    def close(self) -> None:
        self.session.close()
