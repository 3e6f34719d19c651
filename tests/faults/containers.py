"""The Compose file's cluster, losing one shard server at a time. No call may fail."""

import json
import os
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from clients import READ_TOKEN, TOKEN, Clients, bearer, request
from history import read_log, violations
from loadtest import Loadtest
from outcome import Outcome
from processes import loopback_addresses, read_file
from waiting import PATIENCE_SECONDS, say, wait_for

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
SHARD_SERVERS = [f"shard-{shard}{replica}" for replica in "ab" for shard in range(3)]


class Compose:
    """A project with its own name, image, network, volumes and loopback address."""

    def __init__(self, folder: Path) -> None:
        self.name = f"quadrat-faults-{uuid.uuid4().hex[:8]}"
        self.host = next(loopback_addresses())
        self._folder = folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("QUADRAT_", "AWS_"))}
        self._environment = inherited | {
            "QUADRAT_IMAGE": self.name,
            "QUADRAT_PUBLISH": self.host,
            "QUADRAT_TOKEN": TOKEN,
            "QUADRAT_READ_TOKEN": READ_TOKEN,
        }

    def run(self, *command: str | Path) -> str:
        done = subprocess.run(
            command,
            check=False,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def compose(self, *arguments: str) -> str:
        project = ["--file", str(DEPLOY / "compose.yaml"), "--project-name", self.name]
        return self.run("docker", "compose", *project, *arguments)

    def container(self, service: str) -> str:
        return f"{self.name}-{service}-1"

    def save_logs(self) -> None:
        with (self._folder / "containers.log").open("a") as log:
            log.write(self.compose("logs", "--no-color"))

    def kill(self, service: str, meanwhile: Callable[[], None]) -> None:
        self.run("docker", "kill", self.container(service))
        meanwhile()
        self.run("docker", "start", self.container(service))

    def freeze(self, service: str, meanwhile: Callable[[], None]) -> None:
        self.run("docker", "pause", self.container(service))
        meanwhile()
        self.run("docker", "unpause", self.container(service))

    def cut_off(self, service: str, meanwhile: Callable[[], None]) -> None:
        """It still reaches the store, and so goes on compacting."""
        link = [f"{self.name}_default", self.container(service)]
        self.run("docker", "network", "disconnect", *link)
        meanwhile()
        self.run("docker", "network", "connect", "--alias=shards", *link)


def _sees_every_replica(merge_server: str) -> bool:
    status, body = request(merge_server, "GET", "/v1/status", headers=bearer(READ_TOKEN))
    servers = json.loads(body)["shard_servers"] if status == 200 else []
    return sum(server["ready"] for server in servers) == len(SHARD_SERVERS)


def run(binary: Path, folder: Path, seed: int, victims: int, seconds: float) -> Outcome:
    """Each fault befalls `victims` servers in turn, for `seconds` each."""
    with ExitStack() as stack:
        project = Compose(folder)
        project.run(DEPLOY / "build-image", project.name, binary)
        stack.callback(project.run, "docker", "image", "rm", project.name)
        stack.callback(project.compose, "down", "--volumes", "--timeout=0")
        stack.callback(project.save_logs)
        project.compose("up", "--wait")
        merges = [f"{project.host}:7421", f"{project.host}:7431"]
        clients = Clients(merges, seed)

        def recover() -> None:
            wait_for("every replica", lambda: all(map(_sees_every_replica, merges)))
            clients.await_answers(10)

        def endure() -> None:
            time.sleep(seconds)
            clients.await_answers(10)

        with clients.running():
            loadtest = stack.enter_context(
                closing(Loadtest(binary, folder, f"{project.host}:7420"))
            )
            recover()
            for turn, fault in enumerate([project.kill, project.freeze, project.cut_off]):
                for number in range(turn * victims, (turn + 1) * victims):
                    service = SHARD_SERVERS[(seed + number) % len(SHARD_SERVERS)]
                    say(f"{fault.__name__} {service}")
                    fault(service, endure)
                    recover()
            project.save_logs()
            # As docs/operations.md upgrades: paced by the health checks alone.
            for half in (SHARD_SERVERS[:3], SHARD_SERVERS[3:]):
                say(f"replace {' '.join(half)}")
                project.compose("up", "--wait", "--force-recreate", *half)
            recover()
            figures, problems = loadtest.finish()
        clients.audit()

        project.compose("stop")
        project.run("docker", "cp", f"{project.container('merge-a')}:/store", folder)
        history = clients.history
        history.loadtest_loads = figures["loads"]
        commits = read_log(lambda path: read_file(folder / "store" / path))
        problems += violations(history, commits, calls_may_fail=False)
        return Outcome(history, problems, {"loadtest": figures, "faults": 3 * victims})
