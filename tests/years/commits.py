"""With expiry on, ten times the commits must cost no more than half as much again."""

import argparse
import json
import os
import shutil
import signal
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean, median

from calls import Caller
from posts import EVENTS_PATH, TABLE
from report import Report
from up import Up, started_up
from usage import MB, file_sizes, sample
from waiting import PATIENCE_SECONDS, say

FLAGS = ("--clean-up-after=5s", "--keep-log=5s", "--keep-batch-ids=1000", "--keep-batch-ids-for=5s")
EXPIRY = "10 seconds"
MAX_GROWTH = 1.5
# The store holds the last half minute or so of commits, so its size follows their rate. Both
# windows therefore have the same rate, and have had it for this long when they begin.
LEAD_SECONDS = 40
MIN_SHARE_OF_RATE = 0.9
COPIES = 6
STARTS_PER_COPY = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--first", type=int, default=50_000, help="commits before the first window")
    parser.add_argument("--last", type=int, default=500_000, help="commits before the last")
    parser.add_argument("--window", type=int, default=30, help="seconds in each window")
    parser.add_argument("--rate", type=int, default=100, help="posts a second in the windows")


class Stream:
    """Posts one event at a time, since posts that wait together share a commit."""

    def __init__(self, up: Up) -> None:
        self.posts = 0
        # Compaction, expiry and trimming commit too.
        self.version = 0
        self._connection = HTTPConnection(up.http, timeout=PATIENCE_SECONDS)

    def post(self) -> None:
        self.posts += 1
        event = {"ts": datetime.now(UTC).isoformat(), "user_id": self.posts, "page": "/"}
        headers = {"Idempotency-Key": f"post-{self.posts:09}"}
        self._connection.request("POST", EVENTS_PATH, json.dumps(event).encode(), headers)
        response = self._connection.getresponse()
        reply = json.load(response)
        if response.status != 200:
            raise RuntimeError(f"a post after version {self.version} failed: {reply}")
        self.version = reply["version"]

    def post_paced(self, rate: int, seconds: int) -> float:
        """Gives the seconds that it took."""
        start = time.monotonic()
        for done in range(1, rate * seconds + 1):
            self.post()
            time.sleep(max(0, start + done / rate - time.monotonic()))
        return time.monotonic() - start

    def close(self) -> None:
        self._connection.close()


def run(args: argparse.Namespace, folder: Path, report: Report) -> None:
    windows = []
    with started_up(args.binary, folder, 1, *FLAGS) as up, closing(Stream(up)) as stream:
        stream.post()
        up.run("expire", TABLE, "--after", EXPIRY)
        for name, version in [("first", args.first), ("last", args.last)]:
            _hurry(up, stream, version)
            stream.post_paced(args.rate, LEAD_SECONDS)
            start = stream.version
            costs, rate = _measure(up, stream, args.rate, args.window)
            [[rows]] = Caller(up.http).rows(f"SELECT COUNT(*) FROM {TABLE}")
            # The starts may take longer than an idle connection lasts. The next post reopens it.
            stream.close()
            costs["start-up ms"] = mean(
                _start_ms(args.binary, c) for c in sorted(folder.glob("copy-*"))
            )
            windows.append(costs)
            about = {"versions": f"{start} to {stream.version}", "posts a second": rate}
            report.figures[name] = about | {"rows": rows} | costs
            say(report.figures[name])
            kept_pace = rate >= MIN_SHARE_OF_RATE * args.rate
            report.check(kept_pace, f"the {name} window fell behind its --rate")
            report.check(0 < rows < stream.posts, f"{rows} of {stream.posts} rows have not expired")
    for name, first in windows[0].items():
        report.at_most(f"last over first, {name}", windows[1][name] / first, MAX_GROWTH)


def _hurry(up: Up, stream: Stream, version: int) -> None:
    while stream.version < version:
        start, goal = time.monotonic(), min(version, stream.version + 10_000)
        before = stream.version
        while stream.version < goal:
            stream.post()
        rate = (stream.version - before) / (time.monotonic() - start)
        memory_mb = sample(up.pid).anonymous_mb
        say(f"version {stream.version}, {rate:.0f} commits a second, {memory_mb:.0f} MB of memory")


def _measure(up: Up, stream: Stream, rate: int, seconds: int) -> tuple[dict[str, float], float]:
    """The mean of each cost over a window, and its posts a second. Leaves copies of the data."""
    costs: defaultdict[str, list[float]] = defaultdict(list)
    posting_seconds = 0.0
    for second in range(seconds):
        posting_seconds += stream.post_paced(rate, 1)
        sizes = file_sizes(up.folder / "quadrat-data" / "store")
        costs["store MB"].append(sum(sizes) / MB)
        costs["store objects"].append(len(sizes))
        costs["memory MB"].append(sample(up.pid).anonymous_mb)
        if second % max(1, seconds // COPIES) == 0:
            _copy(up, up.folder / f"copy-{second}")
    return {name: mean(values) for name, values in costs.items()}, rate * seconds / posting_seconds


def _copy(up: Up, copy: Path) -> None:
    """The data as a crash would leave it. A restart of the server itself would hide any leak."""
    os.kill(up.pid, signal.SIGSTOP)
    try:
        # The signal is delivered later, and a thread may still be renaming a file.
        time.sleep(0.05)
        shutil.copytree(up.folder / "quadrat-data", copy / "quadrat-data")
    finally:
        os.kill(up.pid, signal.SIGCONT)


def _start_ms(binary: Path, copy: Path) -> float:
    """Until the first answer. Deletes the copy."""
    seconds = []
    for _ in range(STARTS_PER_COPY):
        start = time.monotonic()
        with started_up(binary, copy, 1, *FLAGS) as up:
            Caller(up.http).rows(f"SELECT COUNT(*) FROM {TABLE}")
            seconds.append(time.monotonic() - start)
    shutil.rmtree(copy)
    return 1000 * median(seconds)
