"""`quadrat up` in a container with a memory limit and no swap, on a network of its own."""

import json
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clients import TOKEN, request
from containers import DEPLOY
from waiting import wait_for


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stdout}{done.stderr}")
    return done.stdout


def _inspect(name: str) -> Any:
    return json.loads(_run("docker", "container", "inspect", name))[0]


@dataclass
class Container:
    name: str
    # Its own address. A published port would put Docker's proxy and its buffers in between.
    http: str
    pid: int

    def state(self) -> Any:
        return _inspect(self.name)["State"]

    def is_running(self) -> bool:
        return Path(f"/proc/{self.pid}").exists()

    def kill(self) -> None:
        subprocess.run(["docker", "kill", self.name], check=False, capture_output=True)


@contextmanager
def started_container(binary: Path, limit_bytes: int, log: Path) -> Iterator[Container]:
    """The only flags say where to listen and where the data is."""
    name = f"quadrat-years-{uuid.uuid4().hex[:8]}"

    def save_log() -> None:
        with log.open("w") as output:
            subprocess.run(["docker", "logs", name], check=False, stdout=output, stderr=output)

    with ExitStack() as stack:
        _run(DEPLOY / "build-image", name, binary)
        stack.callback(_run, "docker", "image", "rm", name)
        _run("docker", "network", "create", "--internal", name)
        stack.callback(_run, "docker", "network", "rm", name)
        options = [f"--name={name}", f"--network={name}", f"--env=QUADRAT_TOKEN={TOKEN}"]
        options += [f"--memory={limit_bytes}", f"--memory-swap={limit_bytes}"]
        options += ["--volume=/store", "--volume=/tmp"]
        flags = ["--data=/store", "--listen=0.0.0.0:7420", "--http=0.0.0.0:7421"]
        _run("docker", "create", *options, name, "up", *flags)
        stack.callback(_run, "docker", "rm", "--force", "--volumes", name)
        stack.callback(save_log)
        _run("docker", "start", name)

        details = _inspect(name)
        # Docker drops a limit that the kernel can't enforce, with only a warning.
        if details["HostConfig"]["Memory"] != limit_bytes:
            raise RuntimeError("Docker can't limit memory on this machine")
        if not details["State"]["Running"]:
            raise RuntimeError(f"the server did not start; see {log}")
        http = f"{details['NetworkSettings']['Networks'][name]['IPAddress']}:7421"
        wait_for("the server", lambda: request(http, "GET", "/readyz")[0] == 200)
        yield Container(name, http, details["State"]["Pid"])
