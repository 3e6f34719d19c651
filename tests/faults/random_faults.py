"""Overlapping faults of servers and of the store. Calls may fail, but nothing may be wrong."""

import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from bucket import Bucket
from clients import Clients
from history import read_log, violations
from outcome import Outcome
from processes import Cluster, Server, environment, start_all
from proxy import HARMS, Proxy
from schedule import MERGE_SERVERS, REPLICAS, SHARDS, Fault, schedule
from waiting import say

# The schedule waits rather than pile up more, as it would on a slow machine.
MAX_AT_ONCE = 5
# How long a fault of the store stays, if need be, for a request to harm.
LINGER_SECONDS = 10


class Injector:
    def __init__(self, cluster: Cluster, proxy: Proxy) -> None:
        self.problems: list[str] = []
        self._servers = cluster.servers
        self._proxy = proxy
        self._turns = {name: threading.Lock() for name in cluster.servers}

    def run(self, faults: list[Fault]) -> Counter[str]:
        """Counts the faults that took effect, by kind."""
        room = threading.Semaphore(MAX_AT_ONCE)
        started = []
        with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
            for fault in faults:
                time.sleep(fault.gap_seconds)
                room.acquire()
                inject = self._harm_store if fault.kind in HARMS else self._harm_servers
                started.append(pool.submit(inject, fault))
                started[-1].add_done_callback(lambda _: room.release())
        return Counter(f.kind for f, each in zip(faults, started, strict=True) if each.result())

    def note_end(self, server: Server) -> None:
        """Restarts a server that ended unasked, as a supervisor would, and counts it a flaw."""
        if (status := server.exit_status()) is not None:
            self.problems.append(f"{server.name} ended by itself, with status {status}")
            server.start()

    def _harm_store(self, fault: Fault) -> bool:
        say(fault)
        with self._proxy.harming(fault.kind, fault.targets[0]) as rule:
            time.sleep(fault.seconds)
            deadline = time.monotonic() + LINGER_SECONDS
            while not rule.hits and time.monotonic() < deadline:
                time.sleep(0.05)
        return rule.hits > 0

    def _harm_servers(self, fault: Fault) -> bool:
        servers = [self._servers[name] for name in fault.targets]
        with ExitStack() as stack:
            for server in servers:
                stack.enter_context(self._turns[server.name])
                self.note_end(server)
            say(fault)
            took_effect = [self._harm(server, fault, stack) for server in servers]
            time.sleep(fault.seconds)
        return all(took_effect)

    def _harm(self, server: Server, fault: Fault, undo: ExitStack) -> bool:
        if fault.kind == "freeze":
            server.send(signal.SIGSTOP)
            undo.callback(server.send, signal.SIGCONT)
            return True
        if fault.kind != "wipe-live-cache":
            server.stop(signal.SIGTERM if fault.kind == "terminate" else signal.SIGKILL)
            undo.callback(server.start)
        if fault.kind == "kill-and-damage-cache":
            return _damage(server.cache, random.Random(fault.number))
        return _wipe(server.cache) if "wipe" in fault.kind else True


def _wipe(cache: Path) -> bool:
    was_there = cache.exists()
    # A running server may be adding files.
    shutil.rmtree(cache, ignore_errors=True)
    return was_there


def _damage(cache: Path, draw: random.Random) -> bool:
    """Flips a bit of each segment, or cuts it short."""
    segments = [path for path in sorted(cache.glob("*/*.segment")) if path.stat().st_size]
    for path in segments:
        content = bytearray(path.read_bytes())
        position = draw.randrange(len(content))
        content[position] ^= 1 << draw.randrange(8)
        path.write_bytes(content if draw.random() < 0.8 else content[:position])
    return bool(segments)


def run(binary: Path, folder: Path, seed: int, count: int) -> Outcome:
    with ExitStack() as stack:
        store = Bucket(folder / "store")
        proxy = stack.enter_context(closing(Proxy(store.address)))
        cluster = Cluster(binary, folder, store.variables(proxy.address))
        stack.callback(cluster.close)
        shards = cluster.add_shards(SHARDS, REPLICAS)
        merges = [cluster.add_merge(name, shards) for name in MERGE_SERVERS]
        start_all(shards + merges)

        clients = Clients([merge.http for merge in merges], seed, partial_share=0.3)
        injector = Injector(cluster, proxy)
        with clients.running():
            faults = injector.run(schedule(seed, count))
            say("the faults are over")
            for server in shards + merges:
                injector.note_end(server)
                server.await_ready()
            clients.await_answers(20, lambda answer: answer.reply["complete"])
        clients.audit()

        say("counting again, from the store alone")
        cluster.close()
        for server in shards:
            _wipe(server.cache)
        start_all(shards + merges)
        clients.audit()
        cluster.close()

        problems = violations(clients.history, read_log(store.read), calls_may_fail=True)
        problems += injector.problems + cluster.panics() + _verify(binary, store)
        figures = {"faults": faults.total(), "by_kind": faults, "requests_harmed": proxy.harmed}
        return Outcome(clients.history, problems, figures)


def _verify(binary: Path, store: Bucket) -> list[str]:
    variables = environment(**store.variables(store.address))
    done = subprocess.run(
        [binary, "verify"], check=False, env=variables, capture_output=True, text=True
    )
    return [f"`quadrat verify` failed: {done.stdout}{done.stderr}"] if done.returncode else []
