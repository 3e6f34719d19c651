"""`quadrat up` on free loopback ports, for the tests that hold it against another database."""

import http.client
import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 120


@dataclass
class Up:
    binary: Path
    folder: Path
    grpc: str
    http: str
    pid: int

    @property
    def postgres_port(self) -> int:
        """If it was given `--postgres`."""
        return int(re.findall(r"postgres: \S+:(\d+)", (self.folder / "log").read_text())[0])

    def run(self, *arguments: str | Path) -> None:
        command = [self.binary, *arguments, f"--server={self.grpc}"]
        done = subprocess.run(command, env={}, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    def post(self, path: str, body: str) -> tuple[int, Any]:
        with closing(http.client.HTTPConnection(self.http, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("POST", path, body.encode())
            response = connection.getresponse()
            return response.status, json.load(response)

    def query(self, sql: str) -> tuple[int, Any]:
        return self.post("/v1/query", json.dumps({"sql": sql}))


@contextmanager
def started_up(binary: Path, folder: Path, shards: int, *more_flags: str) -> Iterator[Up]:
    """The store is in `folder`, so a later start there finds the same tables."""
    log = folder / "log"
    flags = [f"--shards={shards}", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", *more_flags]
    with log.open("w") as output:
        env = {"TMPDIR": str(folder)}
        process = subprocess.Popen(
            [str(binary), "up", *flags], stdout=output, stderr=output, cwd=folder, env=env
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"listening: grpc=(\S+) http=(\S+)\n", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.002)
        yield Up(binary, folder, found[1], found[2], process.pid)
    finally:
        process.kill()
        process.wait()
