"""Posts of events, small and large, and the audit of their rows."""

import itertools
import json
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from calls import Caller
from report import Report
from usage import MB

TABLE = "events"
EVENTS_PATH = f"/v1/tables/{TABLE}/events?actor=user_id&time=ts"
LARGE_BYTES = 29 * MB
BURST_POSTS = 32
ROWS_PER_CHUNK = 1000
RETRY_SECONDS = 600
AUDITED_AT_ONCE = 20_000
# Stands for a post's number in a body, and is as long as any.
NUMBER = "#######"
FIRST_NUMBER = 10 ** (len(NUMBER) - 1)


def _line(row: int, draw: random.Random) -> str:
    event = {
        "ts": f"2026-01-{draw.randint(1, 28):02}T{draw.randrange(24):02}:{row % 60:02}:00Z",
        "user_id": draw.randrange(2_000_000),
        "post": NUMBER,
        "seq": row,
        "event_id": f"e-{NUMBER}-{row}",
        "platform": draw.choice(["web", "web", "ios", "android", "tv"]),
        "country": f"country-{int(draw.expovariate(0.1))}",
        "url": f"https://shop.example/items/{draw.randrange(1_000_000)}",
        "amount": draw.randint(1, 500),
    }
    return json.dumps(event).replace(f'"{NUMBER}"', NUMBER) + "\n"


@dataclass
class Body:
    """Any number of posts share one, and each gets its own number as it is sent."""

    chunks: list[bytes]
    rows: int

    def numbered(self, number: int) -> Iterator[bytes]:
        return (chunk.replace(NUMBER.encode(), b"%d" % number) for chunk in self.chunks)


def large_body() -> Body:
    body, draw = Body([], 0), random.Random(1)
    while sum(map(len, body.chunks)) < LARGE_BYTES:
        rows = range(body.rows, body.rows + ROWS_PER_CHUNK)
        body.chunks.append("".join(_line(row, draw) for row in rows).encode())
        body.rows = rows.stop
    return body


class Writer:
    """Any number of threads may share one."""

    def __init__(self, caller: Caller) -> None:
        # Set to give up on the posts that are not yet acknowledged.
        self.abandon = threading.Event()
        self._caller = caller
        self._numbers = itertools.count(FIRST_NUMBER)
        # The rows of each acknowledged post, by its number.
        self._acknowledged: dict[int, int] = {}

    def single(self, draw: random.Random) -> None:
        self._post("single event", Body([_line(0, draw).encode()], 1))

    def burst(self, body: Body, posts: int) -> None:
        with ThreadPoolExecutor(posts) as pool:
            try:
                list(pool.map(self._post, ["large post"] * posts, [body] * posts))
            except BaseException:
                self.abandon.set()
                raise

    def audit(self, report: Report) -> None:
        """Every post was acknowledged, and the table has each of their rows once and no other."""
        end = next(self._numbers)
        unacknowledged = end - FIRST_NUMBER - len(self._acknowledged)
        report.check(not unacknowledged, f"{unacknowledged} posts were never acknowledged")
        found: dict[int, list[int]] = {}
        for start in range(FIRST_NUMBER, end, AUDITED_AT_ONCE):
            rows = self._caller.rows(
                f"SELECT post, COUNT(*), SUM(seq), SUM(seq * seq) FROM {TABLE} "
                f"WHERE post >= {start} AND post < {start + AUDITED_AT_ONCE} GROUP BY post"
            )
            found |= {post: list(map(int, sums)) for post, *sums in rows}
        wrong = [
            post
            for post, n in self._acknowledged.items()
            if found.get(post) != [n, n * (n - 1) // 2, n * (n - 1) * (2 * n - 1) // 6]
        ]
        report.check(not wrong, f"{len(wrong)} posts have rows lost or doubled: {wrong[:10]}")
        [[stored]] = self._caller.rows(f"SELECT COUNT(*) FROM {TABLE}")
        sent = self.rows()
        report.check(stored == sent, f"the table has {stored} rows, and {sent} were acknowledged")

    def rows(self) -> int:
        return sum(self._acknowledged.values())

    def _post(self, kind: str, body: Body) -> None:
        """Sends the body under one key until it is acknowledged."""
        number, deadline = next(self._numbers), time.monotonic() + RETRY_SECONDS
        length = sum(map(len, body.chunks))
        headers = {"Idempotency-Key": f"post-{number}", "Content-Length": str(length)}
        while time.monotonic() < deadline:
            reply = self._caller.post(kind, EVENTS_PATH, body.numbered(number), headers)
            if reply.status == 200:
                self._acknowledged[number] = body.rows
                return
            if self.abandon.wait(int(reply.retry_after) if reply.retry_after.isdigit() else 1):
                return
