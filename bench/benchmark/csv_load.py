"""Loads one large CSV file into Quadrat and into DuckDB, and compares their time and memory."""

import argparse
import shutil
import sys
from contextlib import closing
from pathlib import Path

from . import data, measure
from .__main__ import REPOSITORY, build_quadrat, describe_machine, progress
from .answers import Answer
from .engines import FORMS, Installation
from .query import Query

ENGINES = ["duckdb", "quadrat"]
TOTALS = Query(
    "totals",
    "SELECT COUNT(*), COUNT(DISTINCT platform), SUM(item_id), MAX(amount), MAX(user_id), "
    "COUNT(*) FILTER (WHERE ts < '2026-01-17 12:00:00') FROM events",
)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/csv-load", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=55_000_000, help="default: %(default)s, which is 5 GB")
    add(
        "--work",
        type=Path,
        default=REPOSITORY / "target" / "bench",
        help="keeps the file between runs; default: target/bench",
    )
    add("--binary", type=Path, help="a quadrat binary, in place of a release build")
    return parser.parse_args()


def totals(installation: Installation) -> Answer:
    form = next(form for form in FORMS if form.engine == installation.engine)
    with closing(installation.open()) as engine:
        return engine.answer(engine.run(TOTALS, form), TOTALS, form)


def main() -> int:
    options = parse_options()
    binary = options.binary or build_quadrat()
    folder = options.work.resolve() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    progress("the file")
    file = measure.in_own_process(data.table_file, folder, "events", options.rows, ".csv")
    gigabytes = file.stat().st_size / 1e9
    print(f"{gigabytes:.1f} GB of CSV, {options.rows:,} rows, on {describe_machine()}.\n")
    print("| Engine | Seconds | MB/s | Peak memory, GB |\n|---|--:|--:|--:|")
    answers = []
    for engine in ENGINES:
        installation = Installation(engine, folder / f"{engine}-csv", binary)
        load = measure.in_own_process(measure.load, installation, "events", file)
        rate, memory = gigabytes * 1000 / load.seconds, load.peak_memory_bytes / 1e9
        print(f"| {load.engine} | {load.seconds:.0f} | {rate:.0f} | {memory:.2f} |", flush=True)
        answers.append(measure.in_own_process(totals, installation))
        shutil.rmtree(installation.folder)
    if answers[0] != answers[1]:
        progress(f"The tables differ: {answers}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
