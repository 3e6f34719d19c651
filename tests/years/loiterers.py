"""Clients that hold a connection and do nothing with it."""

import http.client
import json
import resource
import selectors
import socket
import threading
import time
from contextlib import closing, suppress

from calls import Caller, Reply, read_reply
from clients import TOKEN, bearer

# The server gives a reader 30 s.
STALL_SECONDS = 45
HALF_A_HEADER = b"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Le"
# The server gives a connection 75 s at most.
MAX_IDLE_SECONDS = 100
TICK_SECONDS = 0.2
OPENED_PER_TICK = 100


def stall_reader(caller: Caller, sql: str, stop: threading.Event) -> None:
    """Asks for a result that no socket's buffers can hold, and reads only its headers."""
    kind = "stalled reader"
    try:
        with closing(caller.connect()) as connection:
            connection.connect()
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            connection.request("POST", "/v1/query", json.dumps({"sql": sql}), bearer(TOKEN))
            response = connection.getresponse()
            if response.status != 200:
                caller.judge(kind, read_reply(response))
            elif not stop.wait(STALL_SECONDS):
                caller.count(kind, "kept" if _arrives_whole(response) else "dropped")
    except (OSError, http.client.HTTPException) as error:
        caller.judge(kind, Reply(0, repr(error).encode()))


def _arrives_whole(response: http.client.HTTPResponse) -> bool:
    try:
        while response.read(1 << 20):
            pass
    except (ConnectionError, http.client.IncompleteRead):
        return False
    return not response.length


class IdleConnections:
    """Reopens each as the server closes it. One in four sends half a header."""

    def __init__(self, address: str, count: int) -> None:
        self.opened = self.closed_by_server = self.failed_to_open = 0
        self.longest_seconds = 0.0
        # How many were open at each tick.
        self.open_counts: list[int] = []
        host, port = address.split(":")
        self._address = (host, int(port))
        self._count = count
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    def hold(self, stop: threading.Event) -> None:
        since: dict[socket.socket, float] = {}
        with selectors.DefaultSelector() as selector:
            while not stop.wait(TICK_SECONDS):
                # A dictionary keeps its order, so the first is the oldest.
                now = time.monotonic()
                age = now - next(iter(since.values()), now)
                self.longest_seconds = max(self.longest_seconds, age)
                readable = {key.fd for key, _ in selector.select(0)}
                for ended in [s for s in since if s.fileno() in readable and _has_ended(s)]:
                    selector.unregister(ended)
                    ended.close()
                    del since[ended]
                    self.closed_by_server += 1
                try:
                    for _ in range(min(OPENED_PER_TICK, self._count - len(since))):
                        connection = self._open()
                        selector.register(connection, selectors.EVENT_READ)
                        since[connection] = time.monotonic()
                except OSError:
                    self.failed_to_open += 1
                self.open_counts.append(len(since))
        for connection in since:
            connection.close()

    def _open(self) -> socket.socket:
        connection = socket.create_connection(self._address, timeout=10)
        self.opened += 1
        if self.opened % 4 == 0:
            with suppress(ConnectionError):
                connection.sendall(HALF_A_HEADER)
        return connection


def _has_ended(connection: socket.socket) -> bool:
    """The server may send an error first."""
    try:
        return not connection.recv(65536)
    except ConnectionError:
        return True
