"""Running programs, calling HTTP, and waiting with a limit."""

import http.client
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# Ample on a slow, busy machine. Only a cluster that is stuck takes this long.
PATIENCE_SECONDS = 600


class Failed(Exception):
    """A program ended with an error."""


def run(*command: str | Path, given: str = "") -> str:
    done = subprocess.run(
        command, input=given, capture_output=True, text=True, check=False, timeout=PATIENCE_SECONDS
    )
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command))}: {done.stdout}{done.stderr}")
    return done.stdout


def serve(logs: Path, *command: str, env: dict[str, str] | None = None) -> None:
    """The program ends with the node."""
    with (logs / f"{command[0]}.log").open("w") as log:
        subprocess.Popen(command, env=env, stdout=log, stderr=log)


def call(address: str, path: str, token: str = "", body: str | None = None) -> tuple[int, str]:
    """The status is 0 if nothing listens."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
        except ConnectionRefusedError:
            return 0, ""
        response = connection.getresponse()
        return response.status, response.read().decode()


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(2)


def say(message: object) -> None:
    """With the time that servers' logs use."""
    sys.stderr.write(f"{time.strftime('%H:%M:%S', time.gmtime())} {message}\n")
