"""From 2 shards to 5 and back, under load. No call may fail."""

import signal
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from clients import Clients
from history import read_log, violations
from loadtest import Loadtest
from outcome import Outcome
from processes import Cluster, Server, read_file, start_all
from waiting import say

REPLICAS = 2


def _retire(servers: list[Server]) -> None:
    """All at once, as when they are dropped from a Helm release."""
    for server in servers:
        server.send(signal.SIGTERM)
    for server in servers:
        server.await_end()


def run(binary: Path, folder: Path, seed: int, answers: int) -> Outcome:
    """Each stage lasts until the checked readers have had `answers` answers."""
    with ExitStack() as stack:
        store = folder / "store"
        cluster = Cluster(binary, folder, {"QUADRAT_STORE": str(store)})
        stack.callback(cluster.close)
        two, five = cluster.add_shards(2, REPLICAS), cluster.add_shards(5, REPLICAS)
        merges = [cluster.add_merge(name, two + five) for name in ("merge-a", "merge-b")]
        start_all(two + merges)
        clients = Clients([merge.http for merge in merges], seed)

        def stage(name: str, shards: int) -> None:
            say(name)
            clients.await_answers(answers, lambda each: each.reply["stats"]["shards"] == shards)

        with clients.running():
            loadtest = stack.enter_context(closing(Loadtest(binary, folder, merges[0].grpc)))
            stage("2 shards", 2)
            start_all(five[:-REPLICAS])
            stage("2 shards, and all but one of 5", 2)
            start_all(five[-REPLICAS:])
            stage("both sets", 5)
            _retire(two)
            stage("5 shards", 5)
            start_all(two)
            stage("both sets again", 5)
            _retire(five)
            stage("2 shards again", 2)
            figures, problems = loadtest.finish()
        clients.audit()
        cluster.close()

        history = clients.history
        history.loadtest_loads = figures["loads"]
        commits = read_log(lambda path: read_file(store / path))
        problems += violations(history, commits, calls_may_fail=False) + cluster.panics()
        by_shards = Counter(answer.reply["stats"]["shards"] for answer in history.answers)
        return Outcome(history, problems, {"loadtest": figures, "answers_by_shards": by_shards})
