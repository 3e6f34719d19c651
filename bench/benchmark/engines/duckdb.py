"""DuckDB, on a native table in a database file."""

from pathlib import Path
from typing import Any

import duckdb

from ..answers import Answer, from_rows
from ..query import Query
from . import Form, Installation, folder_bytes, peak_resident_bytes


class Engine:
    def __init__(self, installation: Installation) -> None:
        self.folder = installation.folder
        self.db = duckdb.connect(self.folder / "bench.duckdb")
        self.db.execute("SET enable_progress_bar = false")

    def version(self) -> str:
        return f"DuckDB {duckdb.__version__}"

    def load(self, table: str, file: Path) -> None:
        read = self.db.read_csv if file.suffix == ".csv" else self.db.read_parquet
        rows = read(str(file))
        if (table,) in self.db.execute("SHOW TABLES").fetchall():
            rows.insert_into(table)
        else:
            rows.create(table)

    def settle(self, table: str) -> int:
        self.db.execute("CHECKPOINT")
        return folder_bytes(self.folder)

    def run(self, query: Query, form: Form) -> Any:
        tuned = None if form.unique_function else query.duckdb_sql
        return self.db.execute(tuned or query.text(form.unique_function)).fetchall()

    def answer(self, result: Any, query: Query, form: Form) -> Answer:
        return from_rows(result, query.keys, exact=form.unique_function is None)

    def peak_memory_bytes(self) -> int:
        return peak_resident_bytes()

    def close(self) -> None:
        self.db.close()
