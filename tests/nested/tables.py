"""Small tables that are full of ties and NULLs, and busiest where the clocks change."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from cells import DAY, HOUR, MILLISECOND, MINUTE, SECOND, Cell, from_json, to_json

ZONES = ["UTC", "Australia/Sydney", "Europe/Berlin", "America/New_York", "Asia/Kolkata"]
# Sydney's clock goes forward, and then Berlin's and New York's go back.
CLOCK_CHANGES = [
    from_json("timestamp", text)
    for text in ("2024-10-05T16:00Z", "2024-10-27T01:00Z", "2024-11-03T06:00Z")
]
FIRST_TIME = from_json("timestamp", "2024-09-20T00:00Z")
DAYS = 48
# Funnels' spans and sessions' gaps are among these, so many rows lie just at a limit or just past.
PAUSES = [0] * 6 + [MILLISECOND, SECOND, 10 * MINUTE, 20 * MINUTE]
PAUSES += [30 * MINUTE, HOUR] * 2 + [23 * HOUR, DAY, DAY, 25 * HOUR]
# Floats are quarters, so their sums are exact in any order.
VALUES: dict[str, tuple[str, list[Cell]]] = {
    "event": ("text", ["view", "view", "view", "cart", "cart", "buy", "buy", "Ärger", None]),
    "platform": ("text", ["web", "web", "ios", "TV", "", None]),
    "n": ("integer", [-2, 0, 1, 1, 2, 3, 5, 40, None, None]),
    "amount": ("float", [-1.5, 0.0, 0.25, 1.0, 2.5, 2.5, 19.75, 100.0, None, None, None]),
    "flag": ("boolean", [True, True, False, None]),
}


@dataclass
class Table:
    name: str
    actor: str
    time: str
    # The columns' types, in the table's order.
    types: dict[str, str]
    rows: list[dict[str, Cell]]

    @property
    def actor_type(self) -> str:
        return self.types[self.actor]

    @property
    def last_instant(self) -> int:
        last = max(row[self.time] for row in self.rows if row[self.time] is not None)
        return int(last * DAY if self.types[self.time] == "date" else last)

    def json_rows(self) -> list[dict[str, Cell]]:
        return [
            {name: to_json(type, row[name]) for name, type in self.types.items()}
            for row in self.rows
        ]


def tables(seed: int, actors: int) -> list[Table]:
    chance = Random(seed)

    def table(name: str, actor: tuple[str, str], time: tuple[str, str], ids: list[Cell]) -> Table:
        # The columns' order breaks ties, so it differs from table to table.
        columns = [actor, time, *((name, type) for name, (type, _) in VALUES.items())]
        chance.shuffle(columns)
        rows = [row for id in ids for row in _rows_of(chance, actor[0], id, *time)]
        first = FIRST_TIME // DAY if time[1] == "date" else FIRST_TIME
        rows.append(rows[0] | {time[0]: first})
        chance.shuffle(rows)
        return Table(name, actor[0], time[0], dict(columns), rows)

    def some(ids: list[Cell], share: float) -> list[Cell]:
        return chance.sample(ids, round(len(ids) * share))

    numbers = list(range(-3, actors - 3))
    names = ["", "Zoë", "zoë", "007", "7", *(f"v{number}" for number in range(actors // 2))]
    nobody = [None] * 8
    user, visitor, ts = ("user_id", "integer"), ("visitor", "text"), ("ts", "timestamp")
    return [
        table("events", user, ts, some(numbers, 0.9) + nobody),
        table("orders", user, ts, some(numbers, 0.3)),
        table("clicks", visitor, ts, some(names, 0.8) + nobody),
        table("visits", visitor, ("day", "date"), some(names, 0.8) + nobody),
    ]


def _rows_of(
    chance: Random, actor: str, id: Cell, time: str, time_type: str
) -> Iterator[dict[str, Cell]]:
    share_without_time = chance.choice([0] * 15 + [0.2] * 4 + [1])
    for _ in range(chance.choice([1, 1, 1, 2, 2, 3, 6])):
        at = _start_of_visit(chance)
        for _ in range(chance.choice([1, 1, 2, 3, 4, 6, 9])):
            row = {name: chance.choice(values) for name, (_, values) in VALUES.items()}
            when = at // DAY if time_type == "date" else at
            row |= {actor: id, time: None if chance.random() < share_without_time else when}
            yield from [row] * chance.choice([1] * 15 + [2])
            at += chance.choice(PAUSES)


def _start_of_visit(chance: Random) -> int:
    if chance.random() < 0.4:
        return int(FIRST_TIME + chance.randrange(DAYS * 48) * 30 * MINUTE)
    days = chance.choice([-7, -2, -1, -1, -1, 0, 0, 0, 1])
    return int(chance.choice(CLOCK_CHANGES) + days * DAY + chance.randint(-12, 12) * 10 * MINUTE)
