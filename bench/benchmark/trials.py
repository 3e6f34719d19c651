"""Judges the answers of a sampled funnel against the exact one."""

import itertools
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .answers import Answer, Key, WrongAnswer


@dataclass(frozen=True)
class Count:
    value: float
    interval: tuple[float, float] | None
    """None if it is exact."""


Funnels = dict[Key, list[Count]]


def check_steps(funnels: Funnels) -> None:
    for key, counts in funnels.items():
        values = [count.value for count in counts]
        if any(later > earlier for earlier, later in itertools.pairwise(values)):
            raise WrongAnswer(f"{key}: the steps rise: {values}")


def judge(funnels: Funnels, truth: Answer) -> list[list[bool]]:
    """For each step, whether each of its estimates held the truth. An exact count must equal it."""
    if funnels.keys() != dict(truth).keys():
        raise WrongAnswer(f"the groups are {sorted(funnels)}")
    check_steps(funnels)
    held: list[list[bool]] = [[] for _ in truth[0][1]]
    for key, numbers in truth:
        for step, count, true in zip(held, funnels[key], numbers, strict=True):
            if count.interval:
                step.append(count.interval[0] <= true.value <= count.interval[1])
            elif count.value != true.value:
                raise WrongAnswer(f"{key}: exactly {count.value} for {true.value}")
    return held


def coverage_cells(trials: Iterable[Sequence[bool]]) -> list[str]:
    """One trial's estimates share users, so the standard error comes from the trials' spread."""
    shares = [statistics.fmean(held) for held in trials if held]
    if len(shares) < 2:
        return [str(len(shares)), "", ""]
    standard_error = statistics.stdev(shares) / len(shares) ** 0.5
    return [f"{len(shares):,}", f"{statistics.fmean(shares):.1%}", f"{standard_error:.1%}"]
