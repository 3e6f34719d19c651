"""The questions: nine that make the headline, and five shapes chosen to hurt Quadrat."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    name: str
    sql: str
    keys: int = 0
    """How many of the first columns are group keys."""
    exact: bool = False
    """Quadrat answers it exactly, so only a peer's exact form competes."""
    table: str = "events"
    top: int | None = None
    """Keeps this many rows, those with the highest measure."""
    quadrat_sql: str | None = None
    """Replaces `sql` where Quadrat has its own way to ask."""
    offset_days: int | None = None
    """Quadrat's last column is then the measure of that many days before."""

    def text(self, unique_function: str | None = None, top_factor: int = 1) -> str:
        """Standard SQL, or the same with a peer's function for each COUNT(DISTINCT x)."""
        sql = self.sql
        if unique_function:
            sql = re.sub(r"COUNT\(DISTINCT (\w+)\)", rf"{unique_function}(\1)", sql)
        if self.top:
            sql += f" ORDER BY {self.keys + 1} DESC LIMIT {self.top * top_factor}"
        return sql


USERS = "COUNT(DISTINCT user_id)"
URLS = "COUNT(DISTINCT url)"
DAY = "date_trunc('day', ts)"

HEADLINE = [
    Query("actor_total", f"SELECT {USERS} FROM events", exact=True),
    Query("actor_by_platform", f"SELECT platform, {USERS} FROM events GROUP BY 1", keys=1),
    Query(
        "actor_daily_offset",
        # The peers count each of the 21 days once, and are spared the join.
        f"SELECT {DAY}, {USERS} FROM events WHERE ts >= '2026-01-10' GROUP BY 1",
        keys=1,
        quadrat_sql=f"SELECT {DAY}, {USERS}, time_offset({USERS}, '1 week') FROM events "
        "WHERE ts >= '2026-01-17' AND ts < '2026-01-31' GROUP BY 1",
        offset_days=7,
    ),
    Query(
        "actor_filtered",
        f"SELECT {DAY}, platform, {USERS} FROM events WHERE event = 'event_3' GROUP BY 1, 2",
        keys=2,
    ),
    Query("value_total", f"SELECT {URLS} FROM events"),
    Query("value_by_country", f"SELECT country, {URLS} FROM events GROUP BY 1", keys=1),
    Query(
        "value_filtered",
        "SELECT platform, COUNT(DISTINCT item_id) FROM events WHERE amount > 50 GROUP BY 1",
        keys=1,
    ),
    Query("top_items", f"SELECT item_id, {USERS} FROM events GROUP BY 1", keys=1, top=10),
    Query(
        "plain", "SELECT country, COUNT(*), SUM(amount) FROM events GROUP BY 1", keys=1, exact=True
    ),
]

HURTFUL = [
    # Most countries have too few users to fill a sample, so no scan can stop early.
    Query("rare_group", f"SELECT country, {USERS} FROM events GROUP BY 1", keys=1),
    Query(
        "selective_filter",
        f"SELECT platform, {USERS} FROM events WHERE item_id = 4242 GROUP BY 1",
        keys=1,
    ),
    Query("two_uniques", f"SELECT platform, {USERS}, {URLS} FROM events GROUP BY 1", keys=1),
    Query(
        "exact_value",
        f"SELECT {URLS} FROM events",
        exact=True,
        quadrat_sql=f"SELECT {URLS} FROM events SETTINGS exact = true",
    ),
    Query(
        "heavy_actor", f"SELECT country, {URLS} FROM lopsided GROUP BY 1", keys=1, table="lopsided"
    ),
]

QUERIES = {query.name: query for query in HEADLINE + HURTFUL}
