"""Every kind of client at once, on default flags in a 512 MiB container. Needs a static binary."""

import argparse
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from calls import Caller
from container import Container, started_container
from loiterers import MAX_IDLE_SECONDS, IdleConnections, stall_reader
from posts import BURST_POSTS, TABLE, Writer, large_body
from report import Report
from usage import MIB, Sample, peak_mb, sampling
from waiting import say

LIMIT_BYTES = 512 * MIB
IDLE_CONNECTIONS = 2000
# At even times, so that every quarter of the run has as many.
BURSTS = 8

DASHBOARD = [
    f"SELECT COUNT(*), COUNT(DISTINCT user_id) FROM {TABLE}",
    f"SELECT date_trunc('day', ts), COUNT(DISTINCT user_id) FROM {TABLE} GROUP BY 1 ORDER BY 1",
    f"SELECT platform, COUNT(DISTINCT user_id), SUM(amount) FROM {TABLE} GROUP BY 1",
    f"SELECT country, COUNT(*) FROM {TABLE} WHERE ts >= '2026-01-21' GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
]
HEAVY = [
    f"SELECT COUNT(DISTINCT event_id) FROM {TABLE} SETTINGS exact = true",
    f"SELECT url, COUNT(DISTINCT user_id) FROM {TABLE} GROUP BY 1 ORDER BY 2 DESC LIMIT 100",
    f"SELECT event_id, SUM(amount) FROM {TABLE} GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
    f"SELECT user_id, COUNT(*), MAX(ts) FROM {TABLE} GROUP BY 1",
    f"SELECT country, platform, quantile(amount, 0.99) FROM {TABLE} GROUP BY 1, 2",
    f"SELECT * FROM {TABLE} WHERE url LIKE '%77%' ORDER BY amount DESC LIMIT 1000",
]
LARGE_RESULTS = [f"SELECT * FROM {TABLE} LIMIT {rows}" for rows in (60_000, 100_000, 1_000_000)]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--posts", type=int, default=BURST_POSTS, help="posts in each burst")


class Crowd:
    def __init__(self, address: str, seconds: float, posts: int) -> None:
        self.caller = Caller(address)
        self.writer = Writer(self.caller)
        self.idle = IdleConnections(address, IDLE_CONNECTIONS)
        self.burst_seconds: list[int] = []
        self._body = large_body()
        self._seconds = seconds
        self._posts = posts
        self._stop = threading.Event()
        # So that the first readers have a large result to stall on.
        self.writer.burst(self._body, 1)

    def run(self, container: Container) -> None:
        """Until the time is up and every post is acknowledged, or the server has died."""
        caller, stop = self.caller, self._stop
        # What each client does, and its mean pause in seconds.
        clients: list[tuple[Callable[[random.Random], object], float]] = [
            *8 * [(self.writer.single, 0.2)],
            *4 * [(lambda draw: caller.query("dashboard", draw.choice(DASHBOARD)), 2)],
            *2 * [(lambda draw: caller.query("heavy query", draw.choice(HEAVY)), 10)],
            *4 * [(lambda draw: stall_reader(caller, draw.choice(LARGE_RESULTS), stop), 10)],
        ]
        end = time.monotonic() + self._seconds
        with ThreadPoolExecutor(len(clients) + 2) as pool:
            running = [pool.submit(self._repeat, seed, *each) for seed, each in enumerate(clients)]
            running += [pool.submit(self.idle.hold, stop), pool.submit(self._bursts)]
            try:
                while container.is_running() and not all(each.done() for each in running):
                    time.sleep(1)
                    if time.monotonic() > end:
                        stop.set()
            except BaseException:
                # So that the calls in progress end.
                container.kill()
                raise
            finally:
                stop.set()
                self.writer.abandon.set()
            for each in running:
                each.result()

    def _repeat(self, seed: int, act: Callable[[random.Random], object], pause: float) -> None:
        draw = random.Random(seed)
        while not self._stop.wait(draw.uniform(0, 2 * pause)):
            act(draw)

    def _bursts(self) -> None:
        first = time.monotonic()
        for number in range(BURSTS):
            if self._stop.wait(max(0, first + number * self._seconds / BURSTS - time.monotonic())):
                return
            start = time.monotonic()
            self.writer.burst(self._body, self._posts)
            self.burst_seconds.append(round(time.monotonic() - start))
            say(f"burst {number + 1} took {self.burst_seconds[-1]} s")


def run(args: argparse.Namespace, folder: Path, report: Report) -> None:
    seconds, log = 60 * args.minutes, folder / "server.log"
    with started_container(args.binary, LIMIT_BYTES, log) as container:
        crowd = Crowd(container.http, seconds, args.posts)
        with sampling(container.pid) as samples:
            crowd.run(container)
        lines = (f"{s.at - samples[0].at:.2f},{s.anonymous_mb:.1f},{s.threads}\n" for s in samples)
        (folder / "memory.csv").write_text("seconds,anonymous_mb,threads\n" + "".join(lines))
        _judge_clients(crowd, report)
        report.figures["peak MB"] = peak_mb(samples)
        report.figures["most threads"] = max(each.threads for each in samples)
        if _survived(container, report):
            _judge_memory(samples, seconds, report)
            crowd.writer.audit(report)
    report.check("panicked" not in log.read_text(), f"{log} has a panic")


def _survived(container: Container, report: Report) -> bool:
    state = container.state()
    cause = f"status {state['ExitCode']}, out of memory: {state['OOMKilled']}"
    report.check(state["Running"], f"the server ended: {cause}")
    return bool(state["Running"])


def _judge_clients(crowd: Crowd, report: Report) -> None:
    tally, idle = crowd.caller.tally, crowd.idle
    report.figures |= tally | {"rows": crowd.writer.rows(), "bursts' seconds": crowd.burst_seconds}
    report.problems += crowd.caller.unclear.values()
    for kind in ("single event", "dashboard", "heavy query"):
        report.check("answered" in tally.get(kind, {}), f"no {kind} was answered")
    report.check(len(crowd.burst_seconds) > 1, "no second burst began")
    report.check("dropped" in tally.get("stalled reader", {}), "no stalled reader was dropped")
    report.check("kept" not in tally.get("stalled reader", {}), "a stalled reader kept its result")

    report.figures["idle connections"] = {
        "mean open": mean(idle.open_counts),
        "most open": max(idle.open_counts),
        "closed by the server": idle.closed_by_server,
    }
    report.check(max(idle.open_counts) == IDLE_CONNECTIONS, "the connections were never all open")
    report.check(not idle.failed_to_open, f"{idle.failed_to_open} connections failed to open")
    report.at_most("oldest idle connection, seconds", idle.longest_seconds, MAX_IDLE_SECONDS)


def _judge_memory(samples: list[Sample], seconds: float, report: Report) -> None:
    quarters = []
    for number in range(4):
        within = [s for s in samples if 4 * (s.at - samples[0].at) // seconds == number]
        quarters.append({"mean": mean(s.anonymous_mb for s in within), "peak": peak_mb(within)})
        report.figures[f"quarter {number + 1}, MB"] = quarters[-1]
    for name, second in quarters[1].items():
        report.at_most(f"last quarter over second, {name}", quarters[3][name] / second, 1)
