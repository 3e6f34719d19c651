"""Writers that stall in the middle of a commit, until its version has been trimmed from the log."""

import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass

from bucket import Bucket
from clients import Clients
from ledger import LOG, Ledger, entry_name
from oracle import TABLE
from processes import Cluster
from proxy import Proxy
from schedule import MERGE_SERVERS, Fault
from waiting import say

CHECKPOINT_EVERY = 100
CATCH_SECONDS = 20
# Trimming waits for leases, and that of a killed or stalled server takes over a minute to lapse.
TRIM_SECONDS = 180
# For calls to gather at the stalled server, which it must not answer from its old version.
GATHER_SECONDS = 1


@dataclass
class Stalls:
    cluster: Cluster
    proxy: Proxy
    store: Bucket
    ledger: Ledger
    clients: Clients

    def stall(self, fault: Fault) -> bool:
        """True if the commit's version was trimmed while its writer stalled."""
        server = self.cluster.servers[fault.targets[0]]
        with ExitStack() as stack:
            landed = fault.kind == "freeze-after-commit"
            hold = stack.enter_context(self.proxy.holding(server.name, landed))
            if not hold.caught.wait(CATCH_SECONDS):
                return False
            if fault.kind != "hold-commit":
                server.send(signal.SIGSTOP)
                stack.callback(server.send, signal.SIGCONT)
            stack.enter_context(self.clients.keeping_ids())
            with self.clients.avoiding(server.http):
                other = next(name for name in MERGE_SERVERS if name != server.name)
                trimmed = self._trim(hold.version, other)
            time.sleep(GATHER_SECONDS)
            say(f"fault {fault.number} ends: version {hold.version}, trimmed: {trimmed}")
        return trimmed

    def _trim(self, version: int, merge_server: str) -> bool:
        """Hurries the log past two checkpoints, by changes to an expiry that no row reaches.

        Unlike loads they use up no batch ids, and unlike named expressions they fail no `alter`.
        """
        enough = (version // CHECKPOINT_EVERY + 2) * CHECKPOINT_EVERY
        deadline = time.monotonic() + TRIM_SECONDS
        while time.monotonic() < deadline:
            if self.ledger.floor <= version:
                span = f"{100 + self.ledger.latest % 100} years"
                self.cluster.call(merge_server, "expire", TABLE, "--after", span)
            elif self.store.read(f"{LOG}/{entry_name(version)}") is None:
                return True
            if self.ledger.latest >= enough:
                time.sleep(0.2)
        return False
