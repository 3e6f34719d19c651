"""Tables of q-errors, in Markdown."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from .workload import PAIR_KINDS, SINGLE_KINDS

JOIN = "join"
GROUPS: dict[str, Collection[str]] = {
    "One column": SINGLE_KINDS,
    "Pairs": PAIR_KINDS,
    "Joins": [JOIN],
}


@dataclass
class Outcome:
    table: str
    kind: str
    question: str
    truth: int
    # By method.
    estimates: dict[str, float] = field(default_factory=dict)


def q_error(estimate: float, truth: float) -> float:
    estimate, truth = max(estimate, 1), max(truth, 1)
    return max(estimate / truth, truth / estimate)


def percentile(values: Iterable[float], share: float) -> float:
    """By nearest rank."""
    ascending = sorted(values)
    return ascending[max(math.ceil(share * len(ascending)) - 1, 0)]


def error_at(outcomes: list[Outcome], method: str, share: float) -> float:
    return percentile((q_error(it.estimates[method], it.truth) for it in outcomes), share)


def of_kinds(outcomes: list[Outcome], kinds: Collection[str]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.kind in kinds]


def shown(error: float) -> str:
    return f"{error:.2f}" if error < 10 else f"{error:,.0f}"


def kilobytes(sizes: list[int]) -> str:
    """The mean and the most."""
    return f"{sum(sizes) / len(sizes) / 1000:,.1f} / {max(sizes) / 1000:,.1f}"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def by_method(outcomes: list[Outcome], sizes: dict[str, list[int]]) -> str:
    groups = {name: of_kinds(outcomes, kinds) for name, kinds in GROUPS.items()}
    header = ["Method", *(f"{name} ({len(some):,})" for name, some in groups.items())]
    rows = []
    for method in outcomes[0].estimates:
        errors = (
            " / ".join(shown(error_at(some, method, share)) for share in (0.5, 0.95, 1))
            for some in groups.values()
        )
        rows.append([method, *errors, kilobytes(sizes[method]) if method in sizes else ""])
    return markdown([*header, "KB a column, mean / most"], rows)


def tails(title: str, groups: dict[str, list[Outcome]], methods: list[str]) -> str:
    rows = [
        [name, *(shown(error_at(some, method, 0.95)) for method in methods)]
        for name, some in groups.items()
    ]
    return markdown([title, *methods], rows)


def by_kind(outcomes: list[Outcome], methods: list[str]) -> str:
    groups = {kind: of_kinds(outcomes, [kind]) for kind in [*SINGLE_KINDS, *PAIR_KINDS]}
    return tails("Predicate", groups, methods)


def by_table(outcomes: list[Outcome], methods: list[str]) -> str:
    groups: dict[str, list[Outcome]] = {}
    for name in ("One column", "Pairs"):
        for outcome in of_kinds(outcomes, GROUPS[name]):
            groups.setdefault(f"{outcome.table}, {name.lower()}", []).append(outcome)
    return tails("Table", groups, methods)
