"""Seeded predicates. Each kind draws its column uniformly, so hard columns count as easy ones do."""

import bisect
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import duckdb

from .tables import Table, columns_of, count

ATTEMPTS = 50


@dataclass(frozen=True)
class Predicate:
    table: str
    kind: str
    sql: str


def literal(value: Any) -> str:
    return repr(value) if isinstance(value, int | float) else f"'{value}'"


class Column:
    """A column's values, ascending, and ways of drawing a condition on them."""

    def __init__(self, db: duckdb.DuckDBPyConnection, table: str, name: str, dice: random.Random):
        self.name, self.dice = f'"{name}"', dice
        sql = f"SELECT {self.name}, count(*) FROM {table} WHERE {self.name} IS NOT NULL"
        counted = db.execute(f"{sql} GROUP BY 1 ORDER BY 1").fetchall()
        self.values = [value for value, _ in counted]
        self.through = list(itertools.accumulate(rows for _, rows in counted))
        self.rarest_first = [value for value, _ in sorted(counted, key=lambda it: it[1])]
        self.rows: int = self.through[-1]

    def at(self, rank: float) -> Any:
        return self.values[bisect.bisect_right(self.through, min(max(rank, 0), self.rows - 1))]

    def of_a_row(self) -> Any:
        return self.at(self.dice.randrange(self.rows))

    def equal(self, value: Any) -> str:
        return f"{self.name} IS NULL" if value is None else f"{self.name} = {literal(value)}"

    def common(self) -> str:
        """One of the 20 commonest values."""
        return self.equal(self.dice.choice(self.rarest_first[-20:]))

    def typical(self) -> str:
        """The value of a random row."""
        return self.equal(self.of_a_row())

    def rare(self) -> str:
        """One of the rarer half of the values."""
        return self.equal(self.dice.choice(self.rarest_first[: len(self.values) // 2 + 1]))

    def absent(self) -> str:
        """A value that no row has, beside one that some row does."""
        for _ in range(ATTEMPTS):
            value = beside(self.dice.choice(self.values))
            if self.values[min(bisect.bisect(self.values, value), len(self.values)) - 1] != value:
                return self.equal(value)
        return self.equal(beside(self.values[-1]))

    def around(self, value: Any, least_share: float) -> str:
        if value is None:
            return self.equal(None)
        rank = self.through[bisect.bisect_left(self.values, value)] - 1
        rows, before = self.rows * least_share ** self.dice.random(), self.dice.random()
        low, high = self.at(rank - rows * before), self.at(rank + rows * (1 - before))
        return f"{self.name} BETWEEN {literal(low)} AND {literal(high)}"

    def range(self) -> str:
        """From a ten-thousandth of the rows to all of them, or open at one end."""
        if self.dice.random() < 0.25:
            sign = self.dice.choice(["<", "<=", ">", ">="])
            return f"{self.name} {sign} {literal(self.of_a_row())}"
        return self.around(self.of_a_row(), 1e-4)

    def outlier(self) -> str:
        """The last 1 to 1,000 rows at either end."""
        rows = 1000 ** self.dice.random()
        if self.dice.random() < 0.5:
            return f"{self.name} >= {literal(self.at(self.rows - rows))}"
        return f"{self.name} <= {literal(self.at(rows - 1))}"

    def other(self) -> str:
        """The remaining forms."""
        one, another = self.of_a_row(), self.dice.choice(self.values)
        listed = ", ".join(literal(self.dice.choice(self.values)) for _ in range(5))
        forms = [
            f"{self.name} <> {literal(one)}",
            f"{self.name} IN ({listed})",
            f"{self.name} IS {self.dice.choice(['NULL', 'NOT NULL'])}",
            f"NOT ({self.range()})",
            f"{self.equal(another)} OR {self.outlier()}",
        ]
        if isinstance(one, str) and self.dice.random() < 0.6:
            prefix = one[: max(1, len(one) - self.dice.randint(1, 3))].replace("_", "!_")
            return f"{self.name} LIKE '{prefix}%' ESCAPE '!'"
        return self.dice.choice(forms)


def beside(value: Any) -> Any:
    if isinstance(value, str):
        return value + "x"
    if isinstance(value, datetime):
        return value + timedelta(seconds=1)
    if isinstance(value, date):
        return value + timedelta(days=1)
    return round(value + 0.005, 3) if isinstance(value, float) else value + 1


SINGLE_KINDS: dict[str, Callable[[Column], str]] = {
    "common": Column.common,
    "typical": Column.typical,
    "rare": Column.rare,
    "absent": Column.absent,
    "range": Column.range,
    "outlier": Column.outlier,
    "other": Column.other,
}

# Each takes two columns and their values in one row.
PAIR_KINDS: dict[str, Callable[[Column, Column, Any, Any], str]] = {
    "one row's values": lambda a, b, x, y: f"{a.equal(x)} AND {b.equal(y)}",
    "two rows' values": lambda a, b, x, _: f"{a.equal(x)} AND {b.typical()}",
    "two ranges": lambda a, b, x, y: f"{a.around(x, 1e-2)} AND {b.around(y, 1e-2)}",
    "OR and NOT": lambda a, b, x, y: (
        f"{a.around(x, 1e-2)} {a.dice.choice(['OR', 'AND NOT'])} ({b.around(y, 1e-2)})"
    ),
}


def predicates(
    db: duckdb.DuckDBPyConnection, table: Table, each: int, seed: int
) -> Iterator[Predicate]:
    dice = random.Random(f"{seed} {table.name}")
    columns = {name: Column(db, table.name, name, dice) for name in columns_of(db, table)}
    for kind, draw in SINGLE_KINDS.items():
        for _ in range(each):
            yield Predicate(table.name, kind, draw(dice.choice(list(columns.values()))))
    rows = count(db, f"SELECT count(*) FROM {table.name}")
    for kind, join in PAIR_KINDS.items():
        for _ in range(each):
            a, b = (columns[name] for name in dice.choice(table.pairs))
            row = (
                f"SELECT {a.name}, {b.name} FROM {table.name} WHERE rowid = {dice.randrange(rows)}"
            )
            yield Predicate(table.name, kind, join(a, b, *db.execute(row).fetchall()[0]))
