"""Writers and readers that call merge servers over HTTP at a gentle pace, and record everything."""

import http.client
import itertools
import json
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from history import PASSING, Acknowledgement, Answer, Failure, History
from oracle import AUDIT, LISTING, MIX, TABLE, Query, json_lines
from waiting import PATIENCE_SECONDS, wait_for

TOKEN = "token-of-the-fault-runs"
READ_TOKEN = "read-token-of-the-fault-runs"
WRITERS = 3
READERS = 3
WRITER_PAUSE_SECONDS = 0.5
READER_PAUSE_SECONDS = 0.25
# Longer than a query's default timeout, so that the server gives up first.
REPLY_SECONDS = 60
# A batch counts once only while the table remembers its id. So writers begin at most this many
# others while one may yet be sent again.
MAX_BATCHES_AHEAD = 150


def request(
    address: str,
    method: str,
    path: str,
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
) -> tuple[int, bytes]:
    """The status and the body, or 0 and the cause if no whole reply came."""
    try:
        with closing(http.client.HTTPConnection(address, timeout=REPLY_SECONDS)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
    except (OSError, http.client.HTTPException) as error:
        return 0, repr(error).encode()


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


class Clients:
    def __init__(
        self, merge_servers: list[str], seed: int, partial_share: float = 0, lists: bool = False
    ) -> None:
        self.history = History()
        self.avoided: str | None = None
        self._queries = [*MIX, LISTING] if lists else MIX
        self._servers = merge_servers
        self._seed = seed
        self._partial_share = partial_share
        self._seen_version = 0
        self._batches_begun = 0
        # How many batches had been begun when each `keeping_ids` in progress began.
        self._marks: list[int] = []
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Makes the table, and keeps writing and reading. No batch is left unacknowledged."""
        # With one row, a sum or a group could still be empty.
        for number in range(5):
            self._write(f"{self._seed}-first-{number}", random.Random(number))
        stop = threading.Event()
        with ThreadPoolExecutor(WRITERS + READERS) as pool:
            loops = [self._keep_writing] * WRITERS + [self._keep_reading] * READERS
            running = [pool.submit(loop, f"{self._seed}-{n}", stop) for n, loop in enumerate(loops)]
            try:
                yield
            finally:
                stop.set()
            for client in running:
                client.result()

    @contextmanager
    def avoiding(self, server: str) -> Iterator[None]:
        """Sends new calls elsewhere, as a load balancer would."""
        self.avoided = server
        try:
            yield
        finally:
            self.avoided = None

    @contextmanager
    def keeping_ids(self) -> Iterator[None]:
        """Holds writers back, if need be, so that the ids now in use don't age out."""
        with self._lock:
            self._marks.append(mark := self._batches_begun)
        try:
            yield
        finally:
            with self._lock:
                self._marks.remove(mark)

    def audit(self) -> None:
        """Has each merge server count every batch's rows, and answer every query."""
        for server in self._servers:
            for query in [AUDIT, *self._queries]:
                wait_for(f"{server} to answer", partial(self._ask, server, query, False))

    def await_answers(self, count: int, matching: Callable[[Answer], bool] = bool) -> None:
        """Waits until so many more answers match."""
        answers, start = self.history.answers, len(self.history.answers)
        wait_for(f"{count} more answers", lambda: sum(map(matching, answers[start:])) >= count)

    def _keep_writing(self, name: str, stop: threading.Event) -> None:
        draw, numbers = random.Random(name), itertools.count()
        while not stop.wait(draw.uniform(0, 2 * WRITER_PAUSE_SECONDS)):
            if self._begin_batch():
                with self.keeping_ids():
                    self._write(f"{name}-{next(numbers)}", draw)

    def _begin_batch(self) -> bool:
        with self._lock:
            if self._marks and self._batches_begun - min(self._marks) >= MAX_BATCHES_AHEAD:
                return False
            self._batches_begun += 1
            return True

    def _keep_reading(self, name: str, stop: threading.Event) -> None:
        draw = random.Random(name)
        while not stop.wait(draw.uniform(0, 2 * READER_PAUSE_SECONDS)):
            query = draw.choice(self._queries)
            allow_partial = draw.random() < self._partial_share and query is not LISTING
            self._ask(self._server(draw), query, allow_partial)

    def _server(self, draw: random.Random) -> str:
        return draw.choice([server for server in self._servers if server != self.avoided])

    def _write(self, batch: str, draw: random.Random) -> None:
        """Sends the batch under one key, to any merge server, until it is acknowledged."""
        path = f"/v1/tables/{TABLE}/events?actor=user_id&time=ts"
        headers = bearer(TOKEN) | {"Idempotency-Key": batch}
        after_version, deadline = self._seen_version, time.monotonic() + PATIENCE_SECONDS
        for attempt in itertools.count(1):
            reply = self._call("load", self._server(draw), path, json_lines(batch), headers)
            if not isinstance(reply, Failure):
                self._saw(reply["version"])
                done = Acknowledgement(batch, after_version, reply["version"], attempt)
                self.history.acknowledgements.append(done)
                return
            if time.monotonic() > deadline:
                raise TimeoutError(f"{batch} was never acknowledged: {reply}")
            time.sleep(WRITER_PAUSE_SECONDS if reply.code in PASSING else 2)

    def _ask(self, server: str, query: Query, allow_partial: bool) -> bool:
        body = json.dumps({"sql": query.text(allow_partial)}).encode()
        headers = bearer(READ_TOKEN) | {"Content-Type": "application/json"}
        least_version, start = self._seen_version, time.monotonic()
        reply = self._call("query", server, "/v1/query", body, headers)
        if isinstance(reply, Failure):
            return False
        answer = Answer(query, allow_partial, least_version, time.monotonic() - start, reply)
        self._saw(answer.version)
        self.history.answers.append(answer)
        return True

    def _call(
        self, call: str, server: str, path: str, body: bytes, headers: dict[str, str]
    ) -> dict[str, Any] | Failure:
        status, reply = request(server, "POST", path, body, headers)
        if status == 200:
            return dict(json.loads(reply))
        silence = {"code": "no_reply", "message": reply.decode()}
        error = json.loads(reply)["error"] if status else silence
        when = time.strftime("%H:%M:%S", time.gmtime())
        failure = Failure(call, error["code"], f"{error['message']} ({server}, {when} UTC)")
        self.history.failures.append(failure)
        return failure

    def _saw(self, version: int) -> None:
        with self._lock:
            self._seen_version = max(self._seen_version, version)
