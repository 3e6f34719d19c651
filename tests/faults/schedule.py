"""The faults of a run, which its seed alone decides."""

import itertools
import random
from dataclasses import dataclass

from processes import replica_names
from proxy import HARMS

SHARDS = 3
REPLICAS = 2
MERGE_SERVERS = ("merge-a", "merge-b")
# A stalled writer takes about a minute, so only one round in so many has one.
ROUNDS_PER_STALL = 7

_BY_SHARD = [tuple(replica_names(shard, SHARDS, REPLICAS)) for shard in range(SHARDS)]
_SHARD_SERVERS: list[tuple[str, ...]] = [(name,) for replicas in _BY_SHARD for name in replicas]
_MERGE_SERVERS: list[tuple[str, ...]] = [(name,) for name in MERGE_SERVERS]
_ANY_SERVER = _SHARD_SERVERS + _MERGE_SERVERS
_ALL_SERVERS = tuple(name for (name,) in _ANY_SERVER)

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
ALTERS = ("alter-actor-type", "alter-rename", "alter-type", "alter-drop")
# Each kind, and the days that it may jump by.
JUMPS = {"clock-forward": (1, 3, 30, 3650), "clock-back": (-1, -3, -30, -3650)}
STALLS = ("freeze-before-commit", "freeze-after-commit", "hold-commit")

_TARGETS: dict[str, list[tuple[str, ...]]] = {
    **SERVER_FAULTS,
    **{harm: [(each,) for each in requests] for harm, requests in HARMS.items()},
    **{kind: [()] for kind in ALTERS},
    **{kind: [*_MERGE_SERVERS, MERGE_SERVERS, _BY_SHARD[0], _ALL_SERVERS] for kind in JUMPS},
    # Merge servers commit loads, and shard servers commit compactions.
    **dict.fromkeys(STALLS, 9 * _MERGE_SERVERS + _SHARD_SERVERS),
}


@dataclass(frozen=True)
class Fault:
    number: int
    # The wait since the start of the one before. Faults overlap.
    gap_seconds: float
    kind: str
    # Servers' names, or for the store one kind of request.
    targets: tuple[str, ...]
    # Alters and stalls take as long as they need.
    seconds: float
    days: int

    def __str__(self) -> str:
        words = [f"fault {self.number}:", self.kind, *self.targets]
        if self.days:
            words.append(f"by {self.days} days")
        return " ".join([*words, f"for {self.seconds} s"] if self.seconds else words)


def schedule(seed: int, count: int, rate: float = 1) -> list[Fault]:
    """About `rate` faults a second. A shorter schedule is the start of a longer one.

    Each round has every fault of a server or the store once. The other kinds take turns.
    """
    draw = random.Random(seed)
    alters, jumps, stalls = map(itertools.cycle, (ALTERS, tuple(JUMPS), STALLS))
    faults: list[Fault] = []
    rounds = itertools.count()
    while len(faults) < count:
        kinds = [*SERVER_FAULTS, *HARMS, next(alters), next(jumps)]
        # The first two rounds have none, so that a short run stays short.
        if next(rounds) % ROUNDS_PER_STALL == 2:
            kinds.append(next(stalls))
        for kind in draw.sample(kinds, len(kinds)):
            gap, targets = round(draw.expovariate(rate), 2), draw.choice(_TARGETS[kind])
            days = draw.choice(JUMPS[kind]) if kind in JUMPS else 0
            seconds = round(_seconds(kind, rate, draw), 2)
            faults.append(Fault(len(faults) + 1, gap, kind, targets, seconds, days))
    return faults[:count]


def _seconds(kind: str, rate: float, draw: random.Random) -> float:
    if kind in ALTERS + STALLS:
        return 0
    # A jump outlasts a round of upkeep.
    if kind in JUMPS:
        return draw.uniform(3, 8)
    # A few outlast clean-up's delay, and the pings that give a server up.
    if draw.random() < 0.04:
        return draw.uniform(6, 12)
    # The rest are shorter at a higher rate, or the cluster would hardly ever work.
    return draw.uniform(0.1, 2) / rate
