"""An HTTP proxy for the store, which counts requests, and spoils those that it is told to.

It signs each request anew. S3 refuses a server whose clock is days off, which would keep such a
server from doing any harm.
"""

import calendar
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ledger import version_of
from signing import DATE_FORMAT, Reply, send

REQUESTS: dict[str, Callable[[str, str], bool]] = {
    "any": lambda method, path: True,
    "commits": lambda method, path: method == "PUT" and "/log/" in path,
    "uploads": lambda method, path: method in ("PUT", "POST") and "/data/" in path,
    "downloads": lambda method, path: method == "GET" and "/data/" in path,
    "log-reads": lambda method, path: method in ("GET", "HEAD") and "/log/" in path,
}

# What can befall a request, and the requests that it is tried on.
HARMS = {
    # Answered with 503, and not passed on.
    "store-error": ["any", "commits", "uploads", "log-reads"],
    # Passed on, and the connection is closed with no reply.
    "lost-reply": ["commits", "commits", "uploads"],
    # Passed on, and answered with 500.
    "false-error": ["commits", "commits", "uploads"],
    # The connection is closed, and the request is passed on later, perhaps after its own retry.
    "late-put": ["commits", "commits", "uploads"],
    # The reply ends halfway through its body.
    "cut-reply": ["downloads", "log-reads"],
    # Passed on after a wait.
    "stall": ["any", "commits"],
}
DELAY_SECONDS = 1.5


@dataclass(eq=False)
class Rule:
    harm: str
    requests: str
    hits: int = 0


@dataclass
class Hold:
    """Catches a server's next commit. That and all its later requests wait until the release."""

    sender: str
    # Whether the commit reaches the store first, so that only its reply waits.
    landed: bool
    version: int = 0
    caught: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def wait(self, version: int | None) -> None:
        if version and not self.caught.is_set():
            self.version = version
            self.caught.set()
        if self.caught.is_set():
            self.released.wait()


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, store: str, on_put: Callable[[str, bytes], None] | None = None) -> None:
        """`on_put` gets the path and the content of each put that the store accepts."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.store = store
        self.address = f"127.0.0.1:{self.server_port}"
        self.harmed: Counter[str] = Counter()
        self.on_put = on_put
        self.hold: Hold | None = None
        # How far ahead each sender's clock was at its last request. A sender is an S3 key.
        self.skew_seconds: dict[str, float] = {}
        self._requests: Counter[tuple[str, str]] = Counter()
        self._rules: list[Rule] = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    @contextmanager
    def harming(self, harm: str, requests: str) -> Iterator[Rule]:
        rule = Rule(harm, requests)
        with self._lock:
            self._rules.append(rule)
        try:
            yield rule
        finally:
            with self._lock:
                self._rules.remove(rule)

    @contextmanager
    def holding(self, sender: str, landed: bool) -> Iterator[Hold]:
        hold = self.hold = Hold(sender, landed)
        try:
            yield hold
        finally:
            self.hold = None
            hold.released.set()

    def requests(self) -> Counter[tuple[str, str]]:
        """How many there have been, by sender and by method or `LIST`."""
        with self._lock:
            return self._requests.copy()

    def count(self, sender: str, kind: str) -> None:
        with self._lock:
            self._requests[sender, kind] += 1

    def harm_for(self, method: str, path: str, has_body: bool | None = None) -> str | None:
        """Rules that overlap take turns. `has_body` is given once the store has replied."""
        with self._lock:
            rules = [
                rule
                for rule in self._rules
                if REQUESTS[rule.requests](method, path)
                and (has_body if rule.harm == "cut-reply" else has_body is None)
            ]
            if not rules:
                return None
            rule = min(rules, key=lambda rule: rule.hits)
            rule.hits += 1
            self.harmed[rule.harm] += 1
            return rule.harm


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Servers are killed in the middle of their requests.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _relay(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            self.close_connection = True
            return
        sender, hold = self._note_sender(), self.server.hold
        if hold and hold.sender == sender:
            version = version_of(self.path) if self.command == "PUT" else None
            if version and hold.landed and not hold.caught.is_set():
                landed = self._pass_on(body)
                hold.wait(version if landed[0] == 200 else None)
                self._send(landed)
                return
            hold.wait(version)
            if version and hold.caught.is_set():
                self._send(self._pass_on(body))
                return
        match self.server.harm_for(self.command, self.path):
            case "store-error":
                self._send(_error(503, "SlowDown"))
            case "lost-reply":
                self._pass_on(body)
                self.close_connection = True
            case "false-error":
                self._pass_on(body)
                self._send(_error(500, "InternalError"))
            case "late-put":
                threading.Timer(DELAY_SECONDS, self._pass_on, [body]).start()
                self.close_connection = True
            case "stall":
                time.sleep(DELAY_SECONDS)
                self._send(self._pass_on(body))
            case _:
                status, headers, reply = self._pass_on(body)
                if self.server.harm_for(self.command, self.path, status < 300 and bool(reply)):
                    reply, self.close_connection = reply[: len(reply) // 2], True
                self._send((status, headers, reply))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay

    def _note_sender(self) -> str:
        key = re.search("Credential=([^/]+)", self.headers.get("Authorization", ""))
        sender = key[1] if key else ""
        self.server.count(sender, "LIST" if "list-type=" in self.path else self.command)
        if date := self.headers.get("x-amz-date"):
            signed = calendar.timegm(time.strptime(date, DATE_FORMAT))
            self.server.skew_seconds[sender] = signed - time.time()
        return sender

    def _pass_on(self, body: bytes) -> Reply:
        store = self.server.store
        status, headers, reply = send(store, self.command, self.path, body, dict(self.headers))
        if self.command == "PUT" and status == 200 and self.server.on_put:
            self.server.on_put(self.path, body)
        headers = [each for each in headers if each[0] != "Transfer-Encoding"]
        if "Content-Length" not in dict(headers):
            headers.append(("Content-Length", str(len(reply))))
        return status, headers, reply

    def _send(self, reply: Reply) -> None:
        status, headers, body = reply
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def _error(status: int, code: str) -> Reply:
    body = f"<Error><Code>{code}</Code><Message>a planned fault</Message></Error>".encode()
    return status, [("Content-Length", str(len(body)))], body
