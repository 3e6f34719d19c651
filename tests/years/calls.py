"""HTTP calls to one server, with a tally of how they ended."""

import http.client
import json
import threading
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from clients import TOKEN, bearer
from waiting import PATIENCE_SECONDS, say

# What a busy server may answer, and the code that goes with it.
REFUSALS = {429: "resource_exhausted", 504: "deadline_exceeded"}


@dataclass
class Reply:
    # 0 if no whole reply came, and then the body is the cause.
    status: int
    body: bytes
    retry_after: str = ""

    def is_clear_refusal(self, of_load: bool) -> bool:
        """It has a code and a message, and a writer is told when to come back."""
        try:
            error = json.loads(self.body)["error"]
        except (ValueError, KeyError):
            return False
        if of_load and not (self.status == 429 and self.retry_after.isdigit()):
            return False
        return error["code"] == REFUSALS.get(self.status) and bool(error["message"])


def read_reply(response: http.client.HTTPResponse) -> Reply:
    return Reply(response.status, response.read(), response.getheader("Retry-After", ""))


class Caller:
    def __init__(self, address: str) -> None:
        self.address = address
        # For each kind of call, how many ended in each way.
        self.tally: dict[str, Counter[str]] = {}
        # The first reply of each kind and status that was neither an answer nor a clear refusal.
        self.unclear: dict[tuple[str, int], str] = {}
        self._lock = threading.Lock()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)

    def post(self, kind: str, path: str, body: Iterable[bytes], headers: dict[str, str]) -> Reply:
        try:
            with closing(self.connect()) as connection:
                connection.connect()
                # A server may refuse before it has read the whole body.
                with suppress(ConnectionError):
                    connection.request("POST", path, body, bearer(TOKEN) | headers)
                reply = read_reply(connection.getresponse())
        except (OSError, http.client.HTTPException) as error:
            reply = Reply(0, repr(error).encode())
        self.judge(kind, reply, of_load="/events" in path)
        return reply

    def query(self, kind: str, sql: str) -> Reply:
        body = json.dumps({"sql": sql}).encode()
        return self.post(kind, "/v1/query", [body], {"Content-Length": str(len(body))})

    def rows(self, sql: str) -> list[list[Any]]:
        """Of a query that must succeed."""
        reply = self.query("audit", sql)
        if reply.status != 200:
            raise RuntimeError(f"`{sql}` failed: {reply}")
        return list(json.loads(reply.body)["rows"])

    def judge(self, kind: str, reply: Reply, of_load: bool = False) -> None:
        if reply.status == 200:
            self.count(kind, "answered")
        elif reply.is_clear_refusal(of_load):
            if self.count(kind, f"refused with {reply.status}") == 1:
                say(f"first refusal, {kind}: {reply}")
        else:
            self.count(kind, "unclear")
            if (kind, reply.status) not in self.unclear:
                self.unclear[kind, reply.status] = f"no clear reply, {kind}: {reply}"
                say(self.unclear[kind, reply.status])

    def count(self, kind: str, outcome: str) -> int:
        with self._lock:
            outcomes = self.tally.setdefault(kind, Counter())
            outcomes[outcome] += 1
            return outcomes[outcome]
