"""Times the same exact queries through gRPC and PostgreSQL's protocol, and how soon one stops."""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psycopg

from . import data
from .__main__ import build_quadrat, describe_machine, parse_with_common_options, progress
from .engines import Installation
from .engines.quadrat import Engine, plain
from .report import table

# Each has a place for a platform.
QUERIES = {
    "a constant": "SELECT {} AS platform",
    "one count": "SELECT COUNT(DISTINCT user_id) FROM events WHERE platform = {}",
    "daily users by country": """
        SELECT day(ts), country, COUNT(DISTINCT user_id) FROM events WHERE platform = {}
        GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 100""",
}
LONG_QUERIES = {
    "an exact count of pairs": "SELECT COUNT(DISTINCT (user_id, url, ts)) FROM events",
    "a median of text": "SELECT country, median(md5(url || ts::text)) FROM events GROUP BY 1",
    "a window": """SELECT MAX(n) FROM (SELECT lag(md5(url || ts::text))
                   OVER (PARTITION BY user_id ORDER BY ts) AS n FROM events)""",
}
POLL_SECONDS = 0.005
WATCHED_POLLS = 60

Connection = psycopg.Connection[Any]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/ports", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=2_000_000, help="of the table; default: %(default)s")
    add("--runs", type=int, default=500, help="of each query each way; default: %(default)s")
    return parse_with_common_options(parser)


def median_ms(engine: Engine, connection: Connection, sql: str, runs: int) -> list[float]:
    def through_grpc() -> list[Any]:
        pages = engine.ask(sql.format("'web'") + " SETTINGS exact = true")
        return [tuple(map(plain, row.values)) for page in pages for row in page.rows]

    ways: list[Callable[[], list[Any]]] = [
        through_grpc,
        lambda: connection.execute(sql.format("'web'"), prepare=False).fetchall(),
        lambda: connection.execute(sql.format("%s"), ["web"], prepare=False).fetchall(),
        lambda: connection.execute(sql.format("%s"), ["web"], prepare=True).fetchall(),
    ]
    expected = through_grpc()
    seconds: list[list[float]] = [[] for _ in ways]
    # The ways take turns, so that a slow moment falls on all.
    for _ in range(runs):
        for way, taken in zip(ways, seconds, strict=True):
            start = time.perf_counter()
            rows = way()
            taken.append(time.perf_counter() - start)
            if rows != expected:
                raise RuntimeError(f"the ports disagree on {sql}")
    return [1000 * statistics.median(taken) for taken in seconds]


def stop_ms(pid: int, connection: Connection, sql: str, after_seconds: float) -> float | None:
    """Until the end of the last poll in which the server used over half of a core.

    An idle server looks at its store once a second, which takes up to a third of a poll.
    None if the query ended before it was cancelled.
    """
    # This is how Linux numbers the clock of a process's CPU time.
    cpu_clock = (~pid << 3) | 2
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(connection.execute, sql)
        time.sleep(after_seconds)
        start = busy_until = time.perf_counter()
        connection.cancel_safe()
        for _ in range(WATCHED_POLLS):
            before = time.clock_gettime(cpu_clock)
            time.sleep(POLL_SECONDS)
            if time.clock_gettime(cpu_clock) - before > POLL_SECONDS / 2:
                busy_until = time.perf_counter()
        with suppress(psycopg.errors.QueryCanceled):
            running.result()
            return None
    return 1000 * (busy_until - start)


def stops(pid: int, connection: Connection, sql: str, runs: int) -> list[str]:
    """Cancels at evenly spread moments of the query's run."""
    start = time.perf_counter()
    connection.execute(sql)
    whole = time.perf_counter() - start
    tries = (stop_ms(pid, connection, sql, whole * (run + 0.5) / runs) for run in range(runs))
    found = [ms for ms in tries if ms is not None]
    figures = [f"{pick(found):.0f}" if found else "" for pick in (statistics.median, max)]
    return [f"{1000 * whole:,.0f}", str(len(found)), *figures]


def main() -> None:
    options = parse_options()
    binary = options.binary or build_quadrat()
    folder = options.work.resolve() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    progress("the table")
    file = data.parquet_file(folder, "events", options.rows)
    with (
        tempfile.TemporaryDirectory(dir=folder) as work,
        closing(
            Engine(Installation("quadrat", Path(work), binary), "--postgres=127.0.0.1:0")
        ) as engine,
    ):
        engine.load("events", file)
        (address,) = re.findall(r"postgres: (\S+)", Path(work, "server.log").read_text())
        with psycopg.connect(f"postgresql://bench@{address}", autocommit=True) as connection:
            times = [
                [name, *(f"{ms:.2f}" for ms in median_ms(engine, connection, sql, options.runs))]
                for name, sql in QUERIES.items()
            ]
            cancels = [
                [name, *stops(engine.server.pid, connection, sql, min(options.runs, 10))]
                for name, sql in LONG_QUERIES.items()
            ]
    print(f"On {describe_machine()}.\n")
    print(table(["Median, ms", "gRPC", "Simple", "With a parameter", "Prepared"], times), "\n")
    print(
        table(["Query", "Whole, ms", "Cancelled", "Median stop, ms", "Slowest stop, ms"], cancels)
    )


if __name__ == "__main__":
    main()
