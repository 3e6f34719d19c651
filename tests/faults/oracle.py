"""The rows that writers send, and the right answer to each query, worked out naively."""

import json
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

TABLE = "checked"
# Both are below the default `unique_limit`, so that every count is exact.
USERS = 8000
PAGES = 4000

# Rows with this amount are kept whole, to show what `alter` does to each column.
LISTED_AMOUNT = 100

Rows = list[list[Any]]
# Each column's type, in the table's order.
Columns = dict[str, str]


class Event(NamedTuple):
    ts: str
    user_id: int
    batch: str
    id: str
    platform: str
    page: str
    amount: int
    note: str


def events_of(batch: str) -> list[Event]:
    """A batch's name decides its rows. The smallest batches miss some shards."""
    draw = random.Random(batch)
    return [
        Event(
            ts=f"2026-01-{draw.randint(1, 7):02}T{draw.randrange(24):02}:00:00Z",
            user_id=draw.randrange(USERS),
            batch=batch,
            id=f"{batch}/{number}",
            platform=draw.choice(["web", "web", "ios", "android", "tv"]),
            page=f"/page/{draw.randrange(PAGES)}",
            amount=draw.randint(1, 100),
            note=f"note {draw.randrange(PAGES)}",
        )
        for number in range(draw.choice([1, 5, 20, 40, 60]))
    ]


def json_lines(batch: str) -> bytes:
    return "".join(json.dumps(event._asdict()) + "\n" for event in events_of(batch)).encode()


def alteration(old: Columns, new: Columns) -> str | None:
    """The kind of `alter` that leads from one to the other. None if columns were only added."""
    if old.keys() - new.keys():
        return "alter-rename" if len(old) == len(new) else "alter-drop"
    if old["user_id"] != new["user_id"]:
        return "alter-actor-type"
    return None if old.items() <= new.items() else "alter-type"


@dataclass
class Group:
    rows: int = 0
    amount: int = 0
    users: set[int] = field(default_factory=set)
    pages: set[str] = field(default_factory=set)
    ids: set[str] = field(default_factory=set)


class Table:
    """What the table must hold once the batches added so far are committed."""

    def __init__(self) -> None:
        self.whole = Group()
        self.by_platform: defaultdict[str, Group] = defaultdict(Group)
        self.by_batch: defaultdict[str, Group] = defaultdict(Group)
        self.large_by_day: defaultdict[str, Group] = defaultdict(Group)
        self.columns: Columns = {}
        self.listed: list[dict[str, Any]] = []

    def set_columns(self, columns: Columns) -> None:
        is_rename = self.columns and alteration(self.columns, columns) == "alter-rename"
        names = zip(self.columns if is_rename else columns, columns, strict=True)
        sources = {new: old for old, new in names}
        self.listed = [{new: row.get(old) for new, old in sources.items()} for row in self.listed]
        self.columns = columns

    def listing(self) -> Rows:
        def cell(value: Any, type: str) -> Any:
            return str(value) if type == "text" and value is not None else value

        return [
            [cell(row.get(name), type) for name, type in self.columns.items()]
            for row in sorted(self.listed, key=lambda row: row["id"])
        ]

    def add(self, batch: str) -> None:
        for event in events_of(batch):
            if event.amount == LISTED_AMOUNT:
                self.listed.append(event._asdict() | {"ts": event.ts.replace("Z", "+00:00")})
            groups = [self.whole, self.by_platform[event.platform], self.by_batch[event.batch]]
            if event.amount > 50:
                groups.append(self.large_by_day[f"{event.ts[:10]}T00:00:00+00:00"])
            for group in groups:
                group.rows += 1
                group.amount += event.amount
                group.users.add(event.user_id)
                group.pages.add(event.page)
                group.ids.add(event.id)


@dataclass(frozen=True)
class Query:
    sql: str
    # How many of the first columns are group keys. The rest only grow with the rows.
    keys: int
    expected: Callable[[Table], Rows]
    settings: tuple[str, ...] = ()

    def text(self, allow_partial: bool = False) -> str:
        settings = self.settings + (("allow_partial = true",) if allow_partial else ())
        return f"{self.sql} SETTINGS {', '.join(settings)}" if settings else self.sql


MIX = [
    Query(
        f"SELECT COUNT(*), SUM(amount), COUNT(DISTINCT user_id) FROM {TABLE}",
        keys=0,
        expected=lambda t: [[t.whole.rows, t.whole.amount, len(t.whole.users)]],
    ),
    # `total` takes a second scan, which must be of the same version.
    Query(
        "SELECT platform, COUNT(*), COUNT(DISTINCT page), total(COUNT(DISTINCT user_id)) "
        f"FROM {TABLE} GROUP BY platform ORDER BY platform",
        keys=1,
        expected=lambda t: [
            [platform, group.rows, len(group.pages), len(t.whole.users)]
            for platform, group in sorted(t.by_platform.items())
        ],
    ),
    Query(
        "SELECT date_trunc('day', ts) AS day, SUM(amount), COUNT(DISTINCT user_id) "
        f"FROM {TABLE} WHERE amount > 50 GROUP BY day ORDER BY day",
        keys=1,
        expected=lambda t: [
            [day, group.amount, len(group.users)] for day, group in sorted(t.large_by_day.items())
        ],
    ),
    Query(
        f"SELECT COUNT(*), COUNT(DISTINCT id) FROM {TABLE}",
        keys=0,
        expected=lambda t: [[t.whole.rows, len(t.whole.ids)]],
        settings=("exact = true",),
    ),
]

# Names no column that may be gone, and shows them all.
LISTING = Query(
    f"SELECT * FROM {TABLE} WHERE amount = {LISTED_AMOUNT} ORDER BY id",
    keys=0,
    expected=Table.listing,
)

# Shows any row that is lost or doubled, and its batch.
AUDIT = Query(
    f"SELECT batch, COUNT(*), COUNT(DISTINCT id), SUM(amount) FROM {TABLE} "
    "GROUP BY batch ORDER BY batch",
    keys=1,
    expected=lambda t: [
        [batch, group.rows, len(group.ids), group.amount]
        for batch, group in sorted(t.by_batch.items())
    ],
    settings=("exact = true",),
)
