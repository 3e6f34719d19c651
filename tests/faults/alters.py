"""`quadrat alter` under the streams, in ways after which the writers' rows still fit."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator

from clients import Clients
from ledger import Ledger
from oracle import TABLE, Columns, alteration
from processes import Cluster
from schedule import MERGE_SERVERS, Fault
from waiting import say

RETRY_SECONDS = 45


def _flag(fault: Fault, columns: Columns) -> str | None:
    """`note` is what gets renamed and dropped. The next batch brings it back as a new column."""
    notes = [name for name in columns if name.startswith("note")]
    match fault.kind:
        case "alter-rename" if "note" in notes and f"note_{fault.number}" not in notes:
            return f"--rename=note=note_{fault.number}"
        case "alter-drop" if notes:
            return f"--drop={notes[0]}"
        case "alter-type":
            return f"--type=amount={'float' if columns['amount'] == 'integer' else 'integer'}"
        case "alter-actor-type":
            return f"--type=user_id={'text' if columns['user_id'] == 'integer' else 'integer'}"
    return None


class Alters:
    """One at a time."""

    def __init__(self, cluster: Cluster, ledger: Ledger, clients: Clients) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._clients = clients
        self._sent: Counter[str] = Counter()
        self._acknowledged: Counter[str] = Counter()

    def alter(self, fault: Fault) -> bool:
        """True if the change is in the log, whatever the command said."""
        draw, deadline = random.Random(fault.number), time.monotonic() + RETRY_SECONDS
        before, servers = self._committed()[fault.kind], self._cluster.servers
        while self._committed()[fault.kind] == before:
            if time.monotonic() > deadline:
                return False
            if flag := _flag(fault, self._ledger.columns()):
                names = [n for n in MERGE_SERVERS if servers[n].http != self._clients.avoided]
                self._sent[fault.kind] += 1
                if not (error := self._cluster.call(draw.choice(names), "alter", TABLE, flag)):
                    self._acknowledged[fault.kind] += 1
                    return self._committed()[fault.kind] > before
                say(f"fault {fault.number}: {flag}: {error}")
            time.sleep(0.5)
        return True

    def problems(self) -> Iterator[str]:
        committed = self._committed()
        for kind in self._acknowledged - committed:
            yield f"an {kind} was acknowledged, and is lost"
        for kind in committed - self._sent:
            yield f"the log has an {kind} that nobody asked for"

    def _committed(self) -> Counter[str]:
        schemas = [columns for _, columns in sorted(self._ledger.schemas.copy().items())]
        return Counter(filter(None, itertools.starmap(alteration, itertools.pairwise(schemas))))
