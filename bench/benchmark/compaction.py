"""Compares a table of many small loads, left to compact by itself, with one of a single load."""

import argparse
import itertools
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import duckdb

from . import data
from .__main__ import REPOSITORY, build_quadrat, describe_machine, progress
from .answers import FLOAT_SUM_TOLERANCE
from .engines import Installation, folder_bytes
from .engines.quadrat import Engine
from .queries import HEADLINE
from .streams import TOTALS, Client

# Shard servers take a table to be at rest 10 s after its last load.
QUIET_SECONDS = 13


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compaction", description=__doc__)
    add = parser.add_argument
    add("--loads", type=int, default=5000, help="default: %(default)s")
    add("--batch-rows", type=int, default=1000, help="default: %(default)s")
    add("--writers", type=int, default=1, help="more share their commits; default: %(default)s")
    add("--runs", type=int, default=15, help="timed runs of each query; default: %(default)s")
    add("--work", type=Path, default=REPOSITORY / "target" / "bench", help="default: target/bench")
    add("--binary", type=Path, help="a quadrat binary, in place of a release build")
    return parser.parse_args()


def command(engine: Engine, *words: str) -> Any:
    flags = ["--format=json", f"--server=http://{engine.address}"]
    output = subprocess.check_output([engine.binary, *words, *flags], env=engine.environment)
    return json.loads(output)


def post_batches(server: Installation, file: Path, options: argparse.Namespace) -> None:
    with file.open("rb") as lines:
        bodies = iter(lambda: b"".join(itertools.islice(lines, options.batch_rows)), b"")
        batches = list(enumerate(bodies))
    writers = [Client(server) for _ in range(options.writers)]
    shares = [batches[at :: len(writers)] for at in range(len(writers))]
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(Client.write, writers, shares))


def await_rest(engine: Engine) -> int:
    """Waits until compaction has stopped committing, cleans up, and gives the version."""
    version, since = 0, time.monotonic()
    while time.monotonic() < since + QUIET_SECONDS:
        if (latest := command(engine, "describe", "events")["version"]) != version:
            version, since = latest, time.monotonic()
        time.sleep(0.5)
    command(engine, "clean-up")
    return version


def is_same(left: Any, right: Any) -> bool:
    if isinstance(left, list):
        return len(left) == len(right) and all(map(is_same, left, right))
    if isinstance(left, float):
        return math.isclose(left, right, rel_tol=FLOAT_SUM_TOLERANCE)
    return bool(left == right)


def compare(name: str, values: list[float], shown: Callable[[float], str]) -> None:
    one, many = values
    print(f"| {name} | {shown(one)} | {shown(many)} | {many / one:.2f} |")


def compare_queries(servers: list[Installation], runs: int) -> None:
    """The tables take turns, so that a noisy moment slows both. The first run only warms up."""
    for query in HEADLINE:
        clients = [Client(server) for server in servers]
        for _ in range(1 + runs):
            one, many = (client.query(query.quadrat_sql or query.text()) for client in clients)
            if not is_same(one, many):
                raise RuntimeError(f"{query.name}: the tables' answers differ")
        medians = [statistics.median(client.seconds[1:]) for client in clients]
        compare(f"`{query.name}`", medians, lambda seconds: f"{seconds * 1e3:.1f} ms")


def compare_sizes(engines: list[Engine]) -> None:
    parts = {
        "store": "store",
        "its Parquet": "store/tables/events/data",
        "its log": "store/tables/events/log",
        "index": "cache",
    }
    for name, folder in parts.items():
        sizes = [float(folder_bytes(engine.data / folder)) for engine in engines]
        compare(name, sizes, lambda size: f"{size / 1e6:.1f} MB")


def main() -> int:
    options = parse_options()
    binary, rows = options.binary or build_quadrat(), options.loads * options.batch_rows
    folder = options.work.resolve() / str(rows)
    folder.mkdir(parents=True, exist_ok=True)
    duckdb.read_parquet(str(data.parquet_file(folder, "events", rows))).to_view("events")
    expected = [list(row) for row in duckdb.execute(TOTALS).fetchall()]

    with ExitStack() as stack:
        places = [stack.enter_context(tempfile.TemporaryDirectory(dir=folder)) for _ in range(2)]
        servers = [Installation("quadrat", Path(place), binary) for place in places]
        engines = [stack.enter_context(closing(Engine(server))) for server in servers]
        file = servers[0].folder / "events.jsonl"
        duckdb.execute("COPY events TO ? (FORMAT json)", [str(file)])
        progress("the loads")
        engines[0].load("events", file)
        post_batches(servers[1], file, options)
        progress("compaction")
        commits = await_rest(engines[1])
        for server in servers:
            if (totals := Client(server).query(TOTALS)) != expected:
                raise RuntimeError(f"a table has {totals}, and the file {expected}")

        print(f"{rows:,} rows, {commits:,} commits with compaction's, {describe_machine()}.\n")
        print(f"| | One load | {options.loads:,} loads | Ratio |\n|---|--:|--:|--:|")
        compare_queries(servers, options.runs)
        compare_sizes(engines)
    return 0


if __name__ == "__main__":
    sys.exit(main())
