"""Overlapping faults of servers and of the store. Calls may fail, but nothing may be wrong."""

import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from alters import Alters
from bucket import Bucket
from clients import MAX_BATCHES_AHEAD, Clients
from clocks import Clocks
from history import violations
from ledger import LOG, Ledger, entry_name
from outcome import Outcome
from processes import EAGER_CLEAN_UP, Cluster, Server, environment, start_all
from proxy import Proxy
from schedule import (
    ALTERS,
    JUMPS,
    MERGE_SERVERS,
    REPLICAS,
    SERVER_FAULTS,
    SHARDS,
    STALLS,
    Fault,
    schedule,
)
from stalls import Stalls
from waiting import say

# The schedule waits rather than pile up more, as it would on a slow machine.
MAX_AT_ONCE = 5
# How long a fault of the store stays, if need be, for a request to harm.
LINGER_SECONDS = 10
# A run of so many faults has time for every family of them to take effect.
LONG_RUN_FAULTS = 500
MERGE_FLAGS = (
    *EAGER_CLEAN_UP,
    "--keep-log=5s",
    f"--keep-batch-ids={MAX_BATCHES_AHEAD + 20}",
    "--keep-batch-ids-for=5s",
)


class Injector:
    def __init__(
        self, cluster: Cluster, proxy: Proxy, clocks: Clocks, alters: Alters, stalls: Stalls
    ) -> None:
        self.problems: list[str] = []
        self._servers = cluster.servers
        self._proxy = proxy
        self._clocks = clocks
        self._alters = alters
        self._stalls = stalls
        self._stalled: str | None = None
        self._turns = {name: threading.Lock() for name in cluster.servers}

    def run(self, faults: list[Fault]) -> Counter[str]:
        """Counts the faults that took effect, by kind."""
        room = threading.Semaphore(MAX_AT_ONCE)
        started: dict[Fault, Future[bool]] = {}
        alter: Future[bool] | None = None
        stall: Future[bool] | None = None
        with ExitStack() as stack:
            # Alters and stalls are slow, so they run beside the rest.
            pool, alters, stalls = (
                stack.enter_context(ThreadPoolExecutor(size)) for size in (MAX_AT_ONCE, 1, 1)
            )
            for fault in faults:
                time.sleep(fault.gap_seconds)
                if fault.kind in ALTERS:
                    # The lull lets through an alter that the other faults keep failing.
                    if alter:
                        alter.result()
                    started[fault] = alter = alters.submit(self._inject, fault)
                elif fault.kind in STALLS:
                    # It is left out while another lasts, or the run would end with a long queue.
                    if not stall or stall.done():
                        started[fault] = stall = stalls.submit(self._inject, fault)
                else:
                    room.acquire()
                    started[fault] = pool.submit(self._inject, fault)
                    started[fault].add_done_callback(lambda _: room.release())
            return Counter(f.kind for f, each in started.items() if each.result())

    def note_end(self, server: Server) -> None:
        """Restarts a server that ended unasked, as a supervisor would, and counts it a flaw."""
        if (status := server.exit_status()) is not None:
            self.problems.append(f"{server.name} ended by itself, with status {status}")
            server.await_end()
            server.start()

    def _inject(self, fault: Fault) -> bool:
        if fault.kind in SERVER_FAULTS:
            # It would wait for the whole stall, and hold up the schedule.
            return self._stalled not in fault.targets and self._harm_servers(fault)
        say(fault)
        if fault.kind in ALTERS:
            return self._alters.alter(fault)
        if fault.kind in JUMPS:
            return self._clocks.jump(fault.targets, fault.days, fault.seconds)
        return self._stall(fault) if fault.kind in STALLS else self._harm_store(fault)

    def _stall(self, fault: Fault) -> bool:
        self._stalled = fault.targets[0]
        with self._turns[self._stalled]:
            took_effect = self._stalls.stall(fault)
        self._stalled = None
        return took_effect

    def _harm_store(self, fault: Fault) -> bool:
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


def run(binary: Path, folder: Path, seed: int, count: int, rate: float) -> Outcome:
    with ExitStack() as stack:
        store, ledger = Bucket(), Ledger()
        stack.callback(ledger.save, folder / "log.jsonl")
        proxy = stack.enter_context(closing(Proxy(store.address, ledger.note_put)))
        cluster = Cluster(binary, folder, store.variables(proxy.address))
        stack.callback(cluster.close)
        shards = cluster.add_shards(SHARDS, REPLICAS)
        merges = [cluster.add_merge(name, shards, MERGE_FLAGS) for name in MERGE_SERVERS]
        cluster.sign_with_names()
        clocks = Clocks(binary, shards + merges, proxy)
        start_all(shards + merges)

        clients = Clients([merge.http for merge in merges], seed, partial_share=0.3, lists=True)
        alters = Alters(cluster, ledger, clients)
        stalls = Stalls(cluster, proxy, store, ledger, clients)
        injector = Injector(cluster, proxy, clocks, alters, stalls)
        with clients.running():
            planned = schedule(seed, count, rate)
            faults = injector.run(planned)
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

        problems = violations(clients.history, ledger.commits(), True, ledger.schemas)
        problems += [*ledger.problems(store.read), *alters.problems(), *injector.problems]
        problems += cluster.panics() + _verify(binary, store)
        kept = set(store.names(LOG))
        trimmed = sum(entry_name(version) not in kept for version in range(1, ledger.latest + 1))
        log = {"commits": ledger.latest, "entries_trimmed": trimmed, **ledger.counts}
        if count >= LONG_RUN_FAULTS:
            problems += untested(planned, faults, log)
        by_kind = {fault.kind: faults[fault.kind] for fault in planned}
        figures = {"faults": faults.total(), "by_kind": by_kind, "requests_harmed": proxy.harmed}
        requests = Counter(kind for _, kind in proxy.requests().elements())
        return Outcome(clients.history, problems, figures | {"log": log, "requests": requests})


def untested(planned: list[Fault], faults: Counter[str], log: dict[str, int]) -> Iterator[str]:
    """What a long run never brought about. One or two faults of a kind may miss by chance."""
    for kind, tries in Counter(fault.kind for fault in planned).items():
        if tries > 2 and not faults[kind]:
            yield f"none of {tries} faults of the kind {kind} took effect"
    for family in (ALTERS, JUMPS, STALLS):
        if not any(faults[kind] for kind in family):
            yield f"none of {', '.join(family)} took effect"
    yield from (f"the run had no {name}" for name, count in log.items() if not count)


def _verify(binary: Path, store: Bucket) -> list[str]:
    variables = environment(**store.variables(store.address))
    done = subprocess.run(
        [binary, "verify"], check=False, env=variables, capture_output=True, text=True
    )
    return [f"`quadrat verify` failed: {done.stdout}{done.stderr}"] if done.returncode else []
