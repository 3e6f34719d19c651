"""The parts of a query in the making. Each has our text for Quadrat, and theirs for DuckDB."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal, TypeVar

from oracle import TYPES, Oracle
from tables import Table

T = TypeVar("T")
TIMES = ("timestamp", "date")
NUMBERS = ("integer", "float")
# In their text, stands for the terms that break ties, which are known only once a block is whole.
TIES = "<ties>"


class Discard(Exception):
    """The query has become too large, or lacks what its next part needs. Another is drawn."""


@dataclass(frozen=True)
class Expr:
    ours: str
    theirs: str
    type: str
    # A `partner` is the actor on the right of a LEFT JOIN, an `extreme` is a MIN or MAX of the
    # time, and a `formula` is an expression of other columns.
    role: Literal["actor", "partner", "time", "extreme", "formula"] | None = None
    # What may be `rounded` otherwise in DuckDB is never compared or grouped by.
    accuracy: Literal["exact", "rounded", "estimate"] = "exact"
    # Whether a window or an aggregate made it. The blocks above prefer these.
    is_derived: bool = False
    # Set for a column, and for an item whose alias is already in use.
    name: str | None = None


@dataclass
class Draft:
    chance: Random
    oracle: Oracle
    week_start: str
    # By name, in the order of the statement's WITH.
    withs: dict[str, str] = field(default_factory=dict)
    # Parts of the warnings that the query has cause to give.
    warnings: set[str] = field(default_factory=set)
    # Whether it has a per-actor block, and so may list rows without a LIMIT.
    is_per_actor: bool = False
    names: int = 0

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def maybe(self, share: float) -> bool:
        return self.chance.random() < share

    def pick(self, choices: Sequence[T]) -> T:
        if not choices:
            raise Discard
        return self.chance.choice(choices)

    def some(self, choices: Sequence[T], least: int, most: int) -> list[T]:
        return self.chance.sample(choices, min(len(choices), self.chance.randint(least, most)))


@dataclass
class Relation:
    """A whole SELECT. Both sides call its columns by their `name`."""

    ours: str
    # What the oracle can write after FROM.
    theirs: str
    columns: list[Expr]
    is_grouped: bool = False


@dataclass
class Rows:
    """What a SELECT has so far, and what its next clause can name."""

    draft: Draft
    # From FROM on.
    ours: str
    # The oracle's table.
    theirs: str
    columns: list[Expr]
    # Named expressions and IN conditions.
    extras: list[Expr] = field(default_factory=list)
    # The IN condition among those, if there is one.
    membership: Expr | None = None
    # Their text of the clauses so far, to find the columns that break ties.
    clauses: str = ""
    # Set if FROM is just this table.
    table: Table | None = None
    # For each source, `t.*` and the columns that it stands for.
    stars: dict[str, list[Expr]] = field(default_factory=dict)
    # Set once the rows are groups.
    keys: list[Expr] | None = None

    def actor(self) -> Expr:
        return self.draft.pick(self.with_role("actor"))

    def with_role(self, *roles: str) -> list[Expr]:
        return [column for column in self.columns if column.role in roles]

    def usable(self, *types: str) -> list[Expr]:
        """Repeats those that are worth choosing more often."""
        return [
            it
            for it in self.columns + self.extras
            if it.accuracy == "exact" and (not types or it.type in types)
            for _ in range(1 if it.role in ("actor", "partner") else 6 if it.is_derived else 3)
        ]

    def count(self, condition: str = "true") -> int:
        return int(self.draft.oracle.value(f"SELECT count(*) FROM {self.theirs} WHERE {condition}"))

    def share(self, condition: Expr) -> float:
        kept = f"(({condition.theirs}) IS TRUE)::INTEGER"
        return float(self.draft.oracle.value(f"SELECT coalesce(avg({kept}), 1) FROM {self.theirs}"))

    def filtered(self, keyword: str, condition: Expr) -> "Rows":
        return replace(
            self,
            ours=f"{self.ours} {keyword} {condition.ours}",
            theirs=self.draft.oracle.step(f"FROM {self.theirs} WHERE {condition.theirs}"),
            clauses=f"{self.clauses} {condition.theirs}",
        )

    def computed(self, items: list[Expr], grouping: str = "") -> "Rows":
        """Works the items out, so that later clauses can name them and nothing else."""
        named = set(re.findall(r"\w+", " ".join([self.clauses, *(it.theirs for it in items)])))
        # Rows that are still tied are alike, and `rowid` keeps their order the same in all windows.
        ties = ", ".join([*(it.theirs for it in self.columns if it.theirs in named), "rowid"])
        columns = [replace(item, theirs=self.draft.name("x")) for item in items]
        listed = ", ".join(
            f"({item.theirs.replace(TIES, ties)})::{TYPES[item.type]} AS {column.theirs}"
            for item, column in zip(items, columns, strict=True)
        )
        table = self.draft.oracle.step(f"SELECT {listed} FROM {self.theirs} {grouping}")
        return Rows(self.draft, self.ours, table, columns, keys=self.keys)


def ours(items: Sequence[Expr]) -> str:
    return ", ".join(item.ours for item in items)


def theirs(items: Sequence[Expr]) -> str:
    return ", ".join(item.theirs for item in items)


def call(type: str, our_form: str, their_form: str | None, *operands: Expr) -> Expr:
    """Without `their_form`, both sides spell it alike."""
    return Expr(
        our_form.format(*(it.ours for it in operands)),
        (their_form or our_form).format(*(it.theirs for it in operands)),
        type,
        is_derived=any(it.is_derived for it in operands),
    )


def all_of(conditions: list[Expr]) -> Expr:
    form = " AND ".join(f"{{{at}}}" for at in range(len(conditions)))
    return call("boolean", form, None, *conditions)


def distinct(items: list[Expr]) -> list[Expr]:
    return list({item.ours: item for item in items}.values())
