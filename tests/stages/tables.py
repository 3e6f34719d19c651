"""Events, and two small tables to look up in. Keys are missing on both sides, and some are NULL."""

from dataclasses import dataclass
from random import Random

Cell = int | float | str | None

PLATFORMS = ["web", "ios", "tv", "", None]
COUNTRIES = ["de", "fr", "jp", "br", "ïs", "us", None]
ITEMS = 1500


@dataclass
class Table:
    name: str
    actor: str
    types: dict[str, str]
    rows: list[list[Cell]]


def tables(seed: int, events: int) -> list[Table]:
    dice = Random(seed)

    def seldom_null(value: Cell) -> Cell:
        return None if dice.random() < 0.04 else value

    def event() -> list[Cell]:
        return [
            f"2026-01-{dice.randint(1, 9):02} {dice.randrange(24):02}:00:00",
            seldom_null(int(dice.random() ** 2 * events / 8)),
            dice.choice(PLATFORMS),
            COUNTRIES[int(dice.random() ** 2 * len(COUNTRIES))],
            seldom_null(int(dice.random() ** 3 * ITEMS)),
            seldom_null(dice.randint(-3, 20)),
        ]

    # Enough products that they are searched by their hashes, and not listed.
    products: list[list[Cell]] = [
        [item, seldom_null(dice.choice("abcd")), seldom_null(dice.randint(1, 9))]
        for item in [*dice.sample(range(ITEMS + 200), ITEMS - 100), None, None]
    ]
    regions: list[list[Cell]] = [
        ["de", "eu"],
        ["fr", "eu"],
        ["jp", None],
        ["xx", "zz"],
        [None, "a"],
    ]
    event_types = {"ts": "timestamp", "who": "integer", "platform": "text", "country": "text"}
    event_types |= {"item": "integer", "amount": "integer"}
    product_types = {"item": "integer", "category": "text", "price": "integer"}
    return [
        Table("events", "who", event_types, [event() for _ in range(events)]),
        Table("products", "item", product_types, products),
        Table("regions", "country", {"country": "text", "region": "text"}, regions),
    ]
