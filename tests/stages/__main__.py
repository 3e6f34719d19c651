"""Random queries above other queries' results: their rows against DuckDB's, and their marks.

Each query runs exactly, and then under a small limit or on a sample. There, a cell that is marked
exact must be right, unless a warning says that the rows are in doubt. An aggregate over all of the
rows has no such excuse.
"""

import argparse
import json
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "common"))

import duckdb
from ordered import ORDERED
from queries import Generator
from tables import Table, tables
from up import Up, started_up

ROOT = Path(__file__).parents[2]
LOADS = 5
INEXACT = ["unique_limit = 16", "unique_limit = 16", "unique_limit = 64", "sample = 0.5"]
Rows = list[tuple[Any, ...]]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python tests/stages", description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/quadrat")
    parser.add_argument("--queries", type=int, default=150)
    parser.add_argument("--seed", type=int, default=1, help="decides the rows and the queries")
    parser.add_argument("--events", type=int, default=2000)
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; build it, or give --binary")
    return options


def load(up: Up, db: duckdb.DuckDBPyConnection, table: Table, folder: Path) -> None:
    rows = [dict(zip(table.types, row, strict=True)) for row in table.rows]
    options = [f"actor={table.actor}", *(f"type={it[0]}={it[1]}" for it in table.types.items())]
    for first in range(LOADS):
        path = f"/v1/tables/{table.name}/events?{'&'.join(options)}"
        status, reply = up.post(path, json.dumps(rows[first::LOADS]))
        assert status == 200, reply
    file = folder / f"{table.name}.json"
    file.write_text(json.dumps(rows))
    db.execute(
        f"CREATE TABLE {table.name} AS FROM read_json(?, columns = {table.types})", [str(file)]
    )


def wrong_marks(reply: Any, truth: Rows, tally: Counter[str]) -> str | None:
    if len(reply["rows"]) != len(truth):
        return f"{len(reply['rows'])} rows, and no warning that there should be {len(truth)}"
    for row, marks in zip(reply["rows"], reply["accuracy"], strict=True):
        exact = [at for at, mark in enumerate(marks) if not mark]
        alike = [other for other in truth if all(other[at] == row[at] for at in exact)]
        if not alike:
            return f"{row} is marked {marks}, and no true row has its exact cells"
        for at, mark in enumerate(marks):
            tally["exact" if not mark else mark["kind"]] += 1
            if mark and mark["kind"] == "estimate" and len(alike) == 1:
                tally["judged"] += 1
                true, low, high = alike[0][at], mark["low"], mark["high"]
                if true is None or not low - (high - low) <= true <= high + (high - low):
                    return f"{row} is marked {marks}, far from the true {true}"
                tally["held"] += low <= true <= high
    return None


def check(up: Up, case: tuple[str, str, Rows, Rows]) -> tuple[str | None, Counter[str]]:
    (sql, settings, truth, totals), tally = case, Counter[str]()
    status, reply = up.query(f"{sql} SETTINGS exact = true")
    if status != 200:
        return f"HTTP {status}: {reply['error']['message']}", tally
    ours, theirs = Counter(map(tuple, reply["rows"])), Counter(truth)
    if ours != theirs or any(map(any, reply["accuracy"])):
        return (
            f"only ours: {[*(ours - theirs)][:3]}; only DuckDB's: {[*(theirs - ours)][:3]}",
            tally,
        )
    for inexact, rows in [(sql, truth), (totals_of(sql), totals)]:
        status, reply = up.query(f"{inexact} SETTINGS {settings}")
        if status != 200:
            return f"with {settings}, HTTP {status}: {reply['error']['message']}", tally
        is_in_doubt = any("estimates" in it or "sample" in it for it in reply["warnings"])
        if (rows is totals or not is_in_doubt) and (how := wrong_marks(reply, rows, tally)):
            return f"with {settings}: {how}", tally
    return None, tally


def differs_in_order(up: Up, db: duckdb.DuckDBPyConnection, sql: str) -> bool:
    truth, (status, reply) = [list(row) for row in db.sql(sql).fetchall()], up.query(sql)
    if status == 200 and reply["rows"] == truth:
        return False
    print(f"{sql}\n    {str(reply.get('rows', reply))[:300]}\n    DuckDB: {truth[:9]}\n")
    return True


def totals_of(sql: str) -> str:
    return f"SELECT COUNT(*), MAX(s), COUNT(t), SUM(k), SUM(m), MIN(n) FROM ({sql})"


def main() -> int:
    options = parse()
    # So that the server is stopped, as it is on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    db = duckdb.connect(config={"default_null_order": "nulls_last_on_asc_first_on_desc"})

    def case(number: int) -> tuple[str, str, Rows, Rows]:
        sql = Generator(options.seed, number).query(1 + number % 3)
        truths = [db.sql(it.replace("public.", "")).fetchall() for it in [sql, totals_of(sql)]]
        return sql, INEXACT[number % len(INEXACT)], truths[0], truths[1]

    with (
        tempfile.TemporaryDirectory(prefix="quadrat-stages-") as folder,
        started_up(options.binary.resolve(), Path(folder), 3) as up,
        ThreadPoolExecutor(2) as pool,
    ):
        for table in tables(options.seed, options.events):
            load(up, db, table, Path(folder))
        cases = [case(number) for number in range(options.queries)]
        outcomes = list(pool.map(partial(check, up), cases))
        misordered = sum(differs_in_order(up, db, sql) for sql in ORDERED)
    for (sql, *_), (how, _) in zip(cases, outcomes, strict=True):
        if how:
            print(f"{sql}\n    {how}\n")
    failed, tally = (
        sum(bool(it[0]) for it in outcomes),
        sum((it[1] for it in outcomes), Counter[str]()),
    )
    empty = sum(not truth for _, _, truth, _ in cases)
    print(f"Seed {options.seed}: {failed} of {len(cases)} queries differ; {empty} have no rows.")
    print(f"{misordered} of the {len(ORDERED)} fixed queries differ.")
    print(f"Cells of the inexact runs: {dict(sorted(tally.items()))}")
    # Marks that are all `unknown` would pass the checks above. All the queries count the same few
    # actors, so their intervals miss together, and one run can't show that 95% hold.
    is_telling = tally["held"] >= 0.75 * tally["judged"] > 0 and empty < len(cases) / 4
    return 1 if failed or misordered or not is_telling else 0


if __name__ == "__main__":
    sys.exit(main())
