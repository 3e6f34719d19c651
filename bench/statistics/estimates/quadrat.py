"""`quadrat up` with default settings, asked over HTTP."""

import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from .tables import Join, Table, count
from .workload import Predicate

METHODS = [
    "cms-histogram",
    "cms-uniform",
    "cms-heavy-hitters",
    "exact-or-histogram",
    "mcv-histogram",
    "auto",
]
# Each table comes in several loads, so that its statistics are merged ones.
LOADS = 3
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("QUADRAT_")}


class Quadrat:
    def __init__(self, binary: Path, grpc: str, http_address: str) -> None:
        self.binary, self.grpc, self.http_address = binary, grpc, http_address

    def load(self, db: duckdb.DuckDBPyConnection, table: Table, folder: Path) -> None:
        rows = count(db, f"SELECT count(*) FROM {table.name}")
        for part in range(LOADS):
            path = str(folder / f"{table.name}-{part}.parquet")
            db.sql(f"FROM {table.name} WHERE rowid * {LOADS} // {rows} = {part}").write_parquet(
                path
            )
            load = ["load", table.name, path, f"--actor={table.actor}", f"--server={self.grpc}"]
            subprocess.run([self.binary, *load], env=ENVIRONMENT, capture_output=True, check=True)

    def call(self, path: str, body: dict[str, str] | None = None) -> Any:
        connection = http.client.HTTPConnection(self.http_address)
        connection.request("POST" if body else "GET", path, body and json.dumps(body) or None)
        reply = json.load(connection.getresponse())
        connection.close()
        if "error" in reply:
            raise RuntimeError(f"{path} {body}: {reply['error']['message']}")
        return reply

    def estimate(self, question: Predicate | Join, method: str) -> Any:
        if isinstance(question, Join):
            body = {"left": question.left, "right": question.right}
            return self.call("/v1/estimate-join", body | {"method": method})
        body = {"table": question.table, "predicate": question.sql}
        return self.call("/v1/estimate", body | {"method": method})

    def columns(self, table: Table) -> Any:
        return self.call(f"/v1/tables/{table.name}/stats")["columns"]

    def bytes_by_column(self, table: Table, method: str) -> list[int]:
        each = (Predicate(table.name, "", f'"{it["name"]}" IS NULL') for it in self.columns(table))
        return [self.estimate(predicate, method)["statistics_bytes"] for predicate in each]


@contextmanager
def started(binary: Path, folder: Path) -> Iterator[Quadrat]:
    log = folder / "quadrat.log"
    up = ["up", f"--data={folder / 'quadrat'}", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]
    with log.open("w") as stderr:
        server = subprocess.Popen([binary, *up], stderr=stderr, env=ENVIRONMENT)
    try:
        while not (ready := re.search(r"listening: grpc=(\S+) http=(\S+)\n", log.read_text())):
            if server.poll() is not None:
                raise RuntimeError(f"quadrat up ended: {log.read_text()}")
            time.sleep(0.02)
        yield Quadrat(binary, f"http://{ready[1]}", ready[2])
    finally:
        server.terminate()
        server.wait()
