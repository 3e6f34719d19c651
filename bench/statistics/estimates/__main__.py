"""Compares the row estimates of Quadrat's methods, and of PostgreSQL, with the truth."""

import argparse
import json
import os
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import duckdb

from benchmark.__main__ import REPOSITORY, build_quadrat, describe_machine, progress

from . import postgres, quadrat, report, tables, workload
from .report import Outcome
from .tables import Join, Table
from .workload import Predicate

LEAST_ROWS = 10_000
PEER = "PostgreSQL"
TUNED_PEER = "PostgreSQL, told the pairs"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/statistics/run", description=__doc__)
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        default=os.environ.get("QUADRAT_TEST_DATA", REPOSITORY.parent / "shared" / "data"),
        help="the folder with flights.csv.gz and cdnow.csv; default: $QUADRAT_TEST_DATA",
    )
    add("--rows", type=int, default=1_000_000, help="of generated events; default: %(default)s")
    add("--each", type=int, default=40, help="predicates a table and kind; default: %(default)s")
    add("--seed", type=int, default=0, help="of the predicates; default: %(default)s")
    add("--binary", type=Path, help="a quadrat binary, in place of a release build")
    add("--json", type=Path, help="a file for every question, with its truth and its estimates")
    options = parser.parse_args()
    if options.rows < LEAST_ROWS or options.each < 1:
        parser.error(f"--rows must be at least {LEAST_ROWS}, and --each at least 1")
    return options


def create_tables(
    db: duckdb.DuckDBPyConnection, options: argparse.Namespace
) -> tuple[list[Table], list[Join]]:
    tables.create_generated(db, options.rows)
    if not (options.data / "flights.csv.gz").exists():
        print("Generated data only: --data names no folder with flights.csv.gz and cdnow.csv.\n")
        return tables.GENERATED, tables.GENERATED_JOINS
    tables.create_real(db, options.data)
    return tables.REAL + tables.GENERATED, tables.REAL_JOINS + tables.GENERATED_JOINS


def truth_of(db: duckdb.DuckDBPyConnection, it: Predicate | Join) -> Outcome:
    if isinstance(it, Join):
        return Outcome("", report.JOIN, f"{it.left} = {it.right}", tables.join_rows(db, it))
    truth = tables.count(db, f"SELECT count(*) FROM {it.table} WHERE {it.sql}")
    return Outcome(it.table, it.kind, it.sql, truth)


def warm_times(server: quadrat.Quadrat, questions: list[Predicate | Join]) -> str:
    times_ms = []
    for question in questions:
        started = time.perf_counter()
        server.estimate(question, "auto")
        times_ms.append(1000 * (time.perf_counter() - started))
    median, tail = (report.percentile(times_ms, share) for share in (0.5, 0.95))
    return f"{median:.1f} ms at the median and {tail:.1f} ms at the 95th percentile"


def main() -> None:
    options = parse_options()
    programs = postgres.find_programs()
    binary = (options.binary or build_quadrat()).resolve()
    db = duckdb.connect()
    progress("The data, the questions and their true answers")
    everything, joins = create_tables(db, options)
    asked = [table for table in everything if table.pairs]
    questions: list[Predicate | Join] = [
        *(it for t in asked for it in workload.predicates(db, t, options.each, options.seed)),
        *joins,
    ]
    outcomes = [truth_of(db, question) for question in questions]
    sizes: dict[str, list[int]] = {}

    def record(method: str, estimates: list[float]) -> None:
        for outcome, estimate in zip(outcomes, estimates, strict=True):
            outcome.estimates[method] = estimate

    progress("Quadrat")
    with tempfile.TemporaryDirectory() as folder, quadrat.started(binary, Path(folder)) as server:
        for table in everything:
            server.load(db, table, Path(folder))
        for method in quadrat.METHODS:
            record(method, [server.estimate(question, method)["rows"] for question in questions])
            sizes[method] = [size for t in asked for size in server.bytes_by_column(t, method)]
        samples = [column["sample_bytes"] for table in asked for column in server.columns(table)]
        times = warm_times(server, questions)

    progress(PEER)
    with tempfile.TemporaryDirectory() as folder, postgres.started(programs) as peer:
        for table in everything:
            peer.load(db, table, Path(folder))
        record(PEER, peer.estimates(questions))
        sizes[PEER] = [size for table in asked for size in peer.bytes_by_column(table)]
        for table in asked:
            peer.declare_pairs(table)
        record(TUNED_PEER, peer.estimates(questions))
        version = peer.version()

    methods = [*quadrat.METHODS, PEER]
    print(f"Seed {options.seed}, {options.rows:,} generated events, {version}.\n")
    print(f"Q-error: median / 95th percentile / worst.\n\n{report.by_method(outcomes, sizes)}")
    print(f"Beside that, auto's sample of rows takes {report.kilobytes(samples)} KB a column.\n")
    print(f"Q-error at the 95th percentile.\n\n{report.by_kind(outcomes, methods)}")
    print(report.by_table(outcomes, methods))
    print(f"A warm estimate by auto, over HTTP, takes {times}, on {describe_machine()}.")
    if options.json:
        options.json.write_text(json.dumps([asdict(it) for it in outcomes], indent=1) + "\n")


if __name__ == "__main__":
    main()
