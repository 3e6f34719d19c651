"""The questions: nine for the headline, shapes chosen to hurt Quadrat, and an analyst's next."""

from collections.abc import Iterable

from .per_actor import PER_ACTOR
from .query import Query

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
        "heavy_actor", f"SELECT country, {USERS} FROM lopsided GROUP BY 1", keys=1, table="lopsided"
    ),
]

DAY_NUMBER = "EXTRACT(DAY FROM ts)"
LAST_WEEK, THIS_WEEK = "ts < '2026-01-24'", "ts >= '2026-01-24'"


def rolling_by_states(function: str) -> tuple[str, str]:
    """ClickHouse sketches each day once, and merges seven sketches for each window."""
    days = f"SELECT {DAY_NUMBER} AS d, {function}State(user_id) AS s FROM events GROUP BY d"
    return (
        function,
        f"SELECT d, {function}Merge(s) OVER (ORDER BY d ROWS 6 PRECEDING) FROM ({days})",
    )


OVER_TIME = [
    Query(
        "rolling_users",
        # For each user, a bit for each window that they are in. No join, and no set for each day.
        f"""SELECT d, SUM(CASE WHEN windows % CAST(pow(2, d + 1) AS BIGINT) >= pow(2, d) THEN users END)
        FROM (SELECT windows, COUNT(*) AS users FROM (
                SELECT BIT_OR(127 * CAST(pow(2, {DAY_NUMBER}) AS BIGINT)) AS windows
                FROM events GROUP BY user_id) GROUP BY windows) AS patterns,
             (SELECT DISTINCT {DAY_NUMBER} AS d FROM events) AS days
        GROUP BY d""",
        keys=1,
        own_ways=(rolling_by_states("uniq"), rolling_by_states("uniqCombined")),
        quadrat_sql=f"SELECT extract(day FROM {DAY}), rolling({USERS}, '7 days') FROM events "
        f"GROUP BY {DAY}",
    ),
    Query(
        "retained_users",
        # Those in both weeks are those in each, less those in either.
        f"SELECT platform, {USERS} FILTER (WHERE {LAST_WEEK}) + {USERS} FILTER (WHERE {THIS_WEEK}) "
        f"- {USERS} FROM events WHERE ts >= '2026-01-17' GROUP BY 1",
        keys=1,
        quadrat_sql="SELECT platform, retained(user_id, '1 week') FROM events "
        f"WHERE {THIS_WEEK} AND ts < '2026-01-31' GROUP BY 1",
    ),
]

REVENUE = "SELECT COUNT(*), SUM(amount) FROM events WHERE event <> 'event_0' AND amount > 20"
SAMPLED = [
    Query("revenue", REVENUE, exact=True),
    Query(
        "revenue_sampled",
        REVENUE,
        exact=True,
        quadrat_sql=f"{REVENUE} SETTINGS sample = 0.01",
        sample_of="revenue",
    ),
]

LAST_DAY = "ts >= '2026-07-04' AND ts < '2026-07-05'"
LAST_HOUR = "ts >= '2026-07-04 12:00:00' AND ts < '2026-07-04 13:00:00'"


def users_of_journeys(name: str, key: str, where: str = "") -> Query:
    sql = f"SELECT {key}, {USERS} FROM journeys {where and f'WHERE {where} '}GROUP BY 1"
    return Query(name, sql, keys=1, table="journeys")


HISTORY = [
    users_of_journeys("last_hour", "date_trunc('minute', ts)", LAST_HOUR),
    users_of_journeys("last_day", "platform", LAST_DAY),
    users_of_journeys("last_month", "country", "ts >= '2026-06-05' AND event = 'buy'"),
    users_of_journeys("every_week", "date_trunc('week', ts)"),
    Query("all_users", f"SELECT {USERS} FROM journeys", exact=True, table="journeys"),
    Query(
        "one_user",
        "SELECT event, COUNT(*) FROM journeys WHERE user_id = 'u8919003' GROUP BY 1",
        keys=1,
        exact=True,
        table="journeys",
    ),
]

LOOKUP = [
    Query(
        "users_by_category",
        f"SELECT category, {USERS} FROM events JOIN products USING (item_id) GROUP BY category",
        keys=1,
        joins_products=True,
    )
]

SUITES = {
    "headline": HEADLINE,
    "hurtful": HURTFUL,
    "over_time": OVER_TIME,
    "sampled": SAMPLED,
    "lookup": LOOKUP,
    "history": HISTORY,
    "per_actor": PER_ACTOR,
}
QUERIES = {query.name: query for suite in SUITES.values() for query in suite}


def expand(names: Iterable[str]) -> list[str]:
    """The queries that these names of queries and suites stand for, once each."""
    queries = (query for name in names for query in SUITES.get(name) or [QUERIES[name]])
    return list(dict.fromkeys(query.name for query in queries))
