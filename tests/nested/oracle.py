"""DuckDB, which works out a query a step at a time while the query is being made.

Each step is a table, so DuckDB's optimiser can't move a filter past a window either.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from cells import Cell, Row
from tables import Table

TYPES = {
    "integer": "BIGINT",
    "float": "DOUBLE",
    "text": "VARCHAR",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMPTZ",
    "interval": "BIGINT",
}


def as_cell(sql: str, type: str) -> str:
    return {"date": f"day_number({sql})", "timestamp": f"epoch_us({sql})"}.get(type, sql)


def of_cell(sql: str, type: str) -> str:
    forms = {"date": f"DATE '1970-01-01' + {sql}::INTEGER", "timestamp": f"make_timestamptz({sql})"}
    return forms.get(type, sql)


class Oracle:
    def __init__(self, tables: list[Table]) -> None:
        self.tables = tables
        self.earliest_end = min(table.last_instant for table in tables)
        # The statements of the query in hand.
        self.script: list[str] = []
        self._duckdb = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self._duckdb.execute(Path(__file__).with_name("oracle.sql").read_text())
        for table in tables:
            types = {name: TYPES[type] for name, type in table.types.items()}
            with tempfile.NamedTemporaryFile("w") as file:
                json.dump(table.json_rows(), file)
                file.flush()
                rows = f"read_json('{file.name}', columns = {types})"
                self._duckdb.execute(f"CREATE TABLE {table.name} AS FROM {rows}")

    @contextmanager
    def query_in(self, zone: str) -> Iterator[None]:
        self.script = [f"SET TimeZone = '{zone}'"]
        self._duckdb.execute(f"{self.script[0]}; BEGIN")
        try:
            yield
        finally:
            self._duckdb.execute("ROLLBACK")

    def rows(self, select: str) -> list[Row]:
        return self._duckdb.execute(select).fetchall()

    def value(self, select: str) -> Cell:
        return self.rows(select)[0][0]

    def step(self, select: str, *parameters: str) -> str:
        """Gives the name of a new table."""
        name = f"step{len(self.script)}"
        self.script.append(f"CREATE TABLE {name} AS {select}")
        self._duckdb.execute(self.script[-1], parameters)
        return name

    def with_column(self, table: str, name: str, type: str, cells: list[Cell], note: str) -> str:
        """Gives a copy of the table with one more column, which has a cell for each row."""
        column = f"""SELECT unnest(from_json(? /* {note} */, '["BIGINT"]')) AS cell"""
        select = f"SELECT {table}.*, {of_cell('cell', type)} AS {name}"
        return self.step(f"{select} FROM {table} POSITIONAL JOIN ({column})", json.dumps(cells))

    def answer(self, select: str) -> list[Row]:
        self.script.append(select)
        return self.rows(select)
