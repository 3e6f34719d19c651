"""Loads the same JSON Lines in bulk, and as small batches from many writers while queries run."""

import argparse
import http.client
import itertools
import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Any

import duckdb

from . import data
from .__main__ import REPOSITORY, build_quadrat, describe_machine, progress
from .engines import Installation
from .engines.quadrat import Engine
from .queries import HEADLINE

TOTALS = "SELECT COUNT(*), COUNT(DISTINCT user_id), SUM(item_id) FROM events"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/streams", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=5_000_000, help="default: %(default)s")
    add("--writers", type=int, default=16, help="default: %(default)s")
    add("--batch-rows", type=int, default=1000, help="default: %(default)s")
    add("--query-rate", type=float, default=5, help="queries a second; default: %(default)s")
    add("--work", type=Path, default=REPOSITORY / "target" / "bench", help="default: target/bench")
    add("--binary", type=Path, help="a quadrat binary, in place of a release build")
    return parser.parse_args()


class Client:
    """One HTTP connection, which notes how long each request took."""

    def __init__(self, server: Installation) -> None:
        listening = re.search(r" http=(\S+)", (server.folder / "server.log").read_text())
        assert listening
        self.connection = http.client.HTTPConnection(listening[1])
        self.seconds: list[float] = []

    def post(self, path: str, body: bytes, headers: dict[str, str]) -> Any:
        start = time.perf_counter()
        self.connection.request("POST", path, body, headers)
        response = self.connection.getresponse()
        reply = json.load(response)
        if response.status != 200:
            raise RuntimeError(f"{path}: {reply}")
        self.seconds.append(time.perf_counter() - start)
        return reply

    def query(self, sql: str) -> Any:
        return self.post("/v1/query", json.dumps({"sql": sql}).encode(), {})["rows"]

    def write(self, batches: list[tuple[int, bytes]]) -> None:
        for key, lines in batches:
            path = "/v1/tables/events/events?actor=user_id&time=ts"
            self.post(path, lines, {"Idempotency-Key": str(key)})

    def ask(self, per_second: float, done: Event) -> None:
        """Sends the benchmark's main queries in turn. A late answer delays the next query."""
        for query in itertools.cycle(HEADLINE):
            due = time.perf_counter() + 1 / per_second
            self.query(query.quadrat_sql or query.text())
            if done.wait(max(0, due - time.perf_counter())):
                return


def latency(clients: list[Client]) -> str:
    seconds = sorted(second for client in clients for second in client.seconds)
    median, p99 = statistics.median(seconds), seconds[len(seconds) * 99 // 100]
    return f"{len(seconds):,}, with a median of {median * 1e3:.0f} ms and p99 of {p99 * 1e3:.0f} ms"


def stream(server: Installation, file: Path, options: argparse.Namespace) -> float:
    with file.open("rb") as lines:
        bodies = iter(lambda: b"".join(itertools.islice(lines, options.batch_rows)), b"")
        first, *batches = enumerate(bodies)
    asker, *writers = (Client(server) for _ in range(1 + options.writers))
    shares = [batches[at :: len(writers)] for at in range(len(writers))]
    done, start = Event(), time.perf_counter()
    writers[0].write([first])
    with ThreadPoolExecutor(1 + len(writers)) as pool:
        asking = pool.submit(asker.ask, options.query_rate, done)
        try:
            list(pool.map(Client.write, writers, shares))
            seconds = time.perf_counter() - start
        finally:
            done.set()
        asking.result()
    print(f"Batches: {latency(writers)}.\nQueries: {latency([asker])}.")
    return seconds


def main() -> int:
    options = parse_options()
    binary = options.binary or build_quadrat()
    folder = options.work.resolve() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    duckdb.read_parquet(str(data.parquet_file(folder, "events", options.rows))).to_view("events")
    expected = [list(row) for row in duckdb.execute(TOTALS).fetchall()]

    def rate(load: Callable[[Installation, Engine], float]) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as place:
            server = Installation("quadrat", Path(place), binary)
            with closing(Engine(server)) as engine:
                seconds = load(server, engine)
                if (totals := Client(server).query(TOTALS)) != expected:
                    raise RuntimeError(f"the table has {totals}, and the file {expected}")
        return float(options.rows / seconds)

    def bulk(_: Installation, engine: Engine) -> float:
        start = time.perf_counter()
        engine.load("events", file)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory(dir=folder) as place:
        progress("the file")
        file = Path(place) / "events.jsonl"
        duckdb.execute("COPY events TO ? (FORMAT json)", [str(file)])
        print(f"{options.rows:,} rows, {file.stat().st_size / 1e6:.0f} MB, {describe_machine()}.")
        bulk_rate = rate(bulk)
        print(f"One bulk load: {bulk_rate:,.0f} rows/s.")
        stream_rate = rate(lambda server, _: stream(server, file, options))
    share = stream_rate / bulk_rate
    print(f"{options.writers} writers: {stream_rate:,.0f} rows/s, {share:.0%} of the bulk rate.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
