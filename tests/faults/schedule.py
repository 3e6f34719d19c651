"""The faults of a run, which its seed alone decides."""

import random
from dataclasses import dataclass

from processes import replica_names
from proxy import HARMS

SHARDS = 3
REPLICAS = 2
MERGE_SERVERS = ("merge-a", "merge-b")
MEAN_GAP_SECONDS = 1.0

_BY_SHARD = [tuple(replica_names(shard, SHARDS, REPLICAS)) for shard in range(SHARDS)]
_SHARD_SERVERS: list[tuple[str, ...]] = [(name,) for replicas in _BY_SHARD for name in replicas]
_ANY_SERVER = _SHARD_SERVERS + [(name,) for name in MERGE_SERVERS]

# Each kind, and the groups of servers that it may befall.
SERVER_FAULTS: dict[str, list[tuple[str, ...]]] = {
    "kill": _ANY_SERVER,
    "terminate": _ANY_SERVER,
    "freeze": _ANY_SERVER,
    "kill-shard": _BY_SHARD,
    "kill-and-wipe-cache": _SHARD_SERVERS,
    "kill-and-damage-cache": _SHARD_SERVERS,
    "wipe-live-cache": _SHARD_SERVERS,
}


@dataclass(frozen=True)
class Fault:
    number: int
    # The wait since the start of the one before. Faults overlap.
    gap_seconds: float
    kind: str
    # Servers' names, or for the store one kind of request.
    targets: tuple[str, ...]
    seconds: float

    def __str__(self) -> str:
        return f"fault {self.number}: {self.kind} {' '.join(self.targets)} for {self.seconds} s"


def schedule(seed: int, count: int) -> list[Fault]:
    """A shorter schedule is the start of a longer one. Each round has every kind once."""
    draw = random.Random(seed)
    targets = dict(SERVER_FAULTS)
    for harm, requests in HARMS.items():
        targets[harm] = [(each,) for each in requests]
    faults: list[Fault] = []
    while len(faults) < count:
        for kind in draw.sample(list(targets), len(targets)):
            gap = round(draw.expovariate(1 / MEAN_GAP_SECONDS), 2)
            # A few outlast clean-up's delay, and the pings that give a server up.
            seconds = round(
                draw.uniform(6, 12) if draw.random() < 0.04 else draw.uniform(0.1, 2), 2
            )
            faults.append(Fault(len(faults) + 1, gap, kind, draw.choice(targets[kind]), seconds))
    return faults[:count]
