"""The memory that small posts and a burst of large ones take, and the cost of sparse columns."""

import argparse
import json
import random
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calls import Caller
from clients import request
from posts import BURST_POSTS, EVENTS_PATH, TABLE, Writer, large_body
from report import Report
from up import Up, started_up
from usage import MB, MIB, cpu_seconds, peak_mb, sample, sampling
from waiting import say, wait_for

DEFAULT_SHARDS = 4
# For a server that takes small posts, and for one that has had time to give memory back.
MAX_QUIET_MB = 200
BUDGET_MIB = 256
REST_SECONDS = 30
SPARSE_KEYS = 1000
KEYS_PER_EVENT = 5
EVENTS_PER_POST = 10_000
MAX_SPARSE_RATIO = 3
# A table is compacted once it has had no load for 10 s.
COMPACTION_SECONDS = 15


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=["singles", "burst", "sparse"])
    parser.add_argument("--singles", type=int, default=6000, help="posts of one row")
    parser.add_argument("--posts", type=int, default=BURST_POSTS, help="posts in the burst")
    parser.add_argument("--events", type=int, default=200_000, help="events with sparse keys")


def run(args: argparse.Namespace, folder: Path, report: Report) -> None:
    if args.only in (None, "singles"):
        for shards in (1, DEFAULT_SHARDS):
            with _server(args.binary, folder / f"singles-{shards}", shards) as up:
                _singles(up, args.singles, report)
    if args.only in (None, "burst"):
        budget = f"--memory-budget={BUDGET_MIB}MiB"
        with _server(args.binary, folder / "burst", DEFAULT_SHARDS, budget) as up:
            _burst(up, args.posts, report)
    if args.only in (None, "sparse"):
        for name, keys in [("dense", KEYS_PER_EVENT), ("sparse", SPARSE_KEYS)]:
            with _server(args.binary, folder / name, DEFAULT_SHARDS) as up:
                report.figures[name] = _cost_of_keys(up, keys, args.events)
        for name, dense in report.figures["dense"].items():
            ratio = report.figures["sparse"][name] / dense
            report.at_most(f"sparse over dense, {name}", ratio, MAX_SPARSE_RATIO)


@contextmanager
def _server(binary: Path, folder: Path, shards: int, *flags: str) -> Iterator[Up]:
    say(folder.name)
    folder.mkdir()
    with started_up(binary, folder, shards, *flags) as up:
        yield up
    shutil.rmtree(folder / "quadrat-data")


def _singles(up: Up, posts: int, report: Report) -> None:
    caller, draw = Caller(up.http), random.Random(1)
    writer = Writer(caller)
    with sampling(up.pid) as samples:
        for _ in range(posts):
            writer.single(draw)
    name = up.folder.name
    report.at_most(f"{name}, peak MB", peak_mb(samples), MAX_QUIET_MB)
    report.figures[f"{name}, most threads"] = max(each.threads for each in samples)
    writer.audit(report)
    report.problems += caller.unclear.values()


def _burst(up: Up, posts: int, report: Report) -> None:
    caller, body = Caller(up.http), large_body()
    writer = Writer(caller)
    with sampling(up.pid) as samples:
        writer.burst(body, posts)
        report.figures["burst, seconds"] = time.monotonic() - samples[0].at
        time.sleep(REST_SECONDS)
    report.figures["burst, replies"] = caller.tally["large post"]
    report.at_most("burst, peak MB", peak_mb(samples), 1.25 * BUDGET_MIB * MIB / MB + 128)
    report.at_most(f"burst, MB {REST_SECONDS} s later", sample(up.pid).anonymous_mb, MAX_QUIET_MB)
    writer.audit(report)
    report.problems += caller.unclear.values()


def _cost_of_keys(up: Up, keys: int, events: int) -> dict[str, float]:
    """Of loading, indexing and compacting events that each have a few of so many keys."""
    draw, before = random.Random(1), cpu_seconds(up.pid)
    for start in range(0, events, EVENTS_PER_POST):
        rows = [
            {"ts": "2026-01-01T00:00:00Z", "user_id": draw.randrange(100_000)}
            | {f"k{key}": _value(key, draw) for key in draw.sample(range(keys), KEYS_PER_EVENT)}
            for _ in range(min(EVENTS_PER_POST, events - start))
        ]
        status, reply = up.post(EVENTS_PATH, json.dumps(rows))
        assert status == 200, reply
    time.sleep(COMPACTION_SECONDS)

    def is_quiet() -> bool:
        used = cpu_seconds(up.pid)
        time.sleep(2)
        return cpu_seconds(up.pid) - used < 0.2

    wait_for("compaction to end", is_quiet)
    used = cpu_seconds(up.pid) - before
    assert Caller(up.http).rows(f"SELECT COUNT(*) FROM {TABLE}") == [[events]]
    metrics = request(up.http, "GET", "/metrics")[1]
    sizes = re.findall(rb"^quadrat_index_bytes\S* (\S+)", metrics, re.MULTILINE)
    return {"CPU seconds": used, "index MB": sum(map(float, sizes)) / MB}


def _value(key: int, draw: random.Random) -> int | str:
    return f"value {draw.randrange(100)}" if key % 2 else draw.randrange(1000)
