"""Servers as processes, each with a loopback address that it keeps across restarts. Needs Linux."""

import os
import random
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from clients import READ_TOKEN, REPLY_SECONDS, TOKEN, request
from waiting import PATIENCE_SECONDS, wait_for

# Below the range that the kernel lends out, so that no other socket takes a stopped server's.
GRPC_PORT = 17420
HTTP_PORT = 17421
# The least that is allowed, so that clean-up runs among the faults.
EAGER_CLEAN_UP = ("--clean-up-after=5s",)


def loopback_addresses() -> Iterator[str]:
    """From a block picked by chance, and not by the seed, so that runs can share a machine."""
    block = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}"
    return (f"{block}.{host}" for host in range(1, 255))


def environment(**variables: str) -> dict[str, str]:
    """None of the caller's own cluster, cloud account or proxy."""
    return {"PATH": os.environ["PATH"], "QUADRAT_TOKEN": TOKEN} | variables


class Server:
    def __init__(self, command: list[str], variables: dict[str, str], home: Path, host: str):
        self.name = home.name
        self.cache, self.log = home / "cache", home.with_suffix(".log")
        self.grpc, self.http = f"{host}:{GRPC_PORT}", f"{host}:{HTTP_PORT}"
        self._command = [*command, "--listen", self.grpc, "--http", self.http]
        self.environment = environment(**variables, QUADRAT_CACHE=str(self.cache), TMPDIR=str(home))
        self._child: subprocess.Popen[bytes] | None = None
        home.mkdir()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def pid(self) -> int:
        assert self._child, f"{self.name} is not running"
        return self._child.pid

    def exit_status(self) -> int | None:
        """Set only if it has ended without being stopped."""
        return self._child.poll() if self._child else None

    def send(self, number: signal.Signals) -> None:
        if self._child:
            self._child.send_signal(number)

    def stop(self, number: signal.Signals = signal.SIGKILL) -> None:
        self.send(number)
        self.await_end()

    def await_end(self) -> None:
        if self._child:
            self._child.wait(PATIENCE_SECONDS)
            # libfaketime leaves these, and would refuse a later process with the same id.
            for name in ("faketime_shm", "sem.faketime_sem"):
                Path(f"/dev/shm/{name}_{self.pid}").unlink(missing_ok=True)
            self._child = None

    def await_ready(self) -> None:
        def is_ready() -> bool:
            if self.exit_status() is not None:
                raise RuntimeError(f"{self.name} ended: {self.log.read_text()[-2000:]}")
            return request(self.http, "GET", "/readyz")[0] == 200

        wait_for(f"{self.name} to be ready", is_ready)


class Cluster:
    """Makes servers, which the caller starts. Closing it kills them all."""

    def __init__(self, binary: Path, folder: Path, store: dict[str, str]) -> None:
        self.servers: dict[str, Server] = {}
        self._binary = binary
        self._folder = folder
        self._hosts = loopback_addresses()
        self._variables = store | {"QUADRAT_READ_TOKEN": READ_TOKEN, "QUADRAT_THREADS": "2"}

    def add_shards(self, count: int, replicas: int) -> list[Server]:
        return [
            self._add(name, "shard-server", f"--shard={shard}", f"--shards={count}")
            for shard in range(count)
            for name in replica_names(shard, count, replicas)
        ]

    def add_merge(
        self, name: str, shards: list[Server], flags: tuple[str, ...] = EAGER_CLEAN_UP
    ) -> Server:
        addresses = ",".join(shard.grpc for shard in shards)
        return self._add(name, "merge-server", "--shard-servers", addresses, *flags)

    def sign_with_names(self) -> None:
        """Has each server give its name as its S3 key, by which a `Proxy` tells them apart."""
        for server in self.servers.values():
            server.environment["AWS_ACCESS_KEY_ID"] = server.name

    def call(self, merge_server: str, *arguments: str) -> str | None:
        """Runs a client command, and gives its error if it fails."""
        command = [str(self._binary), *arguments, f"--server={self.servers[merge_server].grpc}"]
        try:
            done = subprocess.run(
                command, check=False, env=environment(), capture_output=True, timeout=REPLY_SECONDS
            )
        except subprocess.TimeoutExpired:
            return "no reply"
        return (
            f"status {done.returncode}: {done.stderr.decode().strip()}" if done.returncode else None
        )

    def panics(self) -> list[str]:
        logs = (server.log for server in self.servers.values() if server.log.exists())
        return [f"{log.name} has a panic" for log in logs if b"panicked" in log.read_bytes()]

    def close(self) -> None:
        for server in self.servers.values():
            server.stop()

    def _add(self, name: str, *arguments: str) -> Server:
        command, home = [str(self._binary), *arguments], self._folder / name
        self.servers[name] = Server(command, self._variables, home, next(self._hosts))
        return self.servers[name]


def replica_names(shard: int, count: int, replicas: int) -> list[str]:
    return [f"shard-{shard}{letter}-of-{count}" for letter in "abcdefgh"[:replicas]]


def start_all(servers: list[Server]) -> None:
    for server in servers:
        server.start()
    for server in servers:
        server.await_ready()


def read_file(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
