"""Charts of `events` in the shapes that Superset, Grafana and Metabase send, and by hand."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Chart:
    name: str
    sent: str
    by_hand: str
    labels: dict[str, str | None] = field(default_factory=dict)
    """What the tool calls a group of the hand-written answer, or None if it leaves that out."""


USERS = "COUNT(DISTINCT user_id)"
DAY = "date_trunc('day', ts)"
FIVE_MINUTES = "time_bucket('5 minutes', ts)"
WEEK = "ts >= '2026-01-12' AND ts < '2026-01-19'"
ONE_DAY = "ts >= '2026-01-12' AND ts < '2026-01-13'"
TOP_COUNTRIES = f"""SELECT {DAY}, top_values(country, 5, {USERS}), {USERS}
    FROM events WHERE {WEEK} GROUP BY 1, 2"""


def superset_range(start: str, end: str) -> str:
    first, after = (
        f"TO_TIMESTAMP('{day} 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')" for day in (start, end)
    )
    return f"ts >= {first} AND ts < {after}"


def superset() -> list[Chart]:
    week = superset_range("2026-01-12", "2026-01-19")
    day = "DATE_TRUNC('DAY', ts)"
    grain = "DATE_TRUNC('HOUR', ts) + INTERVAL '5 MINUTES' * FLOOR(EXTRACT(MINUTE FROM ts) / 5)"
    users, largest_first = f'{USERS} AS "Users"', 'ORDER BY "Users" DESC LIMIT 10000'
    leaders = f"""(SELECT country AS leader, {USERS} AS score FROM public.events WHERE {week}
        GROUP BY country ORDER BY score DESC LIMIT 5) AS leaders ON country = leader"""
    series = "CASE WHEN (NOT leaders.leader IS NULL) THEN country ELSE 'Others' END"
    return [
        Chart(
            "superset_days",
            f"""SELECT {day} AS ts, platform AS platform, {users} FROM public.events
                WHERE {week} GROUP BY {day}, platform {largest_first}""",
            f"SELECT {DAY}, platform, {USERS} FROM events WHERE {WEEK} GROUP BY 1, 2",
        ),
        Chart(
            "superset_five_minutes",
            f"""SELECT {grain} AS ts, {users} FROM public.events
                WHERE {week} GROUP BY {grain} {largest_first}""",
            f"SELECT {FIVE_MINUTES}, {USERS} FROM events WHERE {WEEK} GROUP BY 1",
        ),
        Chart(
            "superset_virtual_dataset",
            f"""SELECT {day} AS ts, platform AS platform, {users}
                FROM (SELECT ts, user_id, LOWER(platform) AS platform, country FROM events
                      WHERE event = 'event_3') AS virtual_table
                WHERE {week} GROUP BY {day}, platform {largest_first}""",
            f"""SELECT {DAY}, platform, {USERS} FROM events
                WHERE {WEEK} AND event = 'event_3' GROUP BY 1, 2""",
        ),
        Chart(
            "superset_series_limit",
            f"""SELECT {day} AS ts, country AS country, {users} FROM public.events JOIN {leaders}
                WHERE {week} GROUP BY {day}, country {largest_first}""",
            TOP_COUNTRIES,
            {"All others": None},
        ),
        Chart(
            "superset_series_and_others",
            f"""SELECT {day} AS ts, {series} AS country, {users}
                FROM public.events LEFT OUTER JOIN {leaders}
                WHERE {week} GROUP BY {day}, {series}""",
            TOP_COUNTRIES,
            {"All others": "Others"},
        ),
        Chart(
            "superset_row_count",
            f"""SELECT COUNT(*) AS rowcount
                FROM (SELECT country AS country, {users} FROM public.events
                      WHERE {week} GROUP BY country {largest_first}) AS counted""",
            f"SELECT COUNT(DISTINCT country) FROM events WHERE {WEEK}",
        ),
    ]


def grafana() -> list[Chart]:
    seconds = "floor(extract(epoch from ts)/300)*300"
    week = "ts BETWEEN '2026-01-12T00:00:00Z' AND '2026-01-18T23:59:59.999999Z'"
    return [
        Chart(
            "grafana_seconds",
            f'SELECT {seconds} AS "time", COUNT(*) FROM events GROUP BY 1 ORDER BY 1',
            f"""SELECT extract(epoch FROM {FIVE_MINUTES}), COUNT(*) FROM events
                GROUP BY {FIVE_MINUTES}""",
        ),
        Chart(
            "grafana_timestamps",
            f"""SELECT to_timestamp({seconds}) AS "time", {USERS} FROM events
                WHERE {week} GROUP BY 1 ORDER BY 1""",
            f"SELECT {FIVE_MINUTES}, {USERS} FROM events WHERE {WEEK} GROUP BY 1",
        ),
    ]


def metabase() -> list[Chart]:
    table = '"public"."events"'
    users = f'count(distinct {table}."user_id") AS "count"'
    day = f'CAST(CAST({table}."ts" AS date) AS timestamptz)'
    week = f"""DATE_TRUNC('week', {table}."ts" + INTERVAL '1 day') + INTERVAL '-1 day'"""
    source_day = 'CAST(CAST("source"."ts" AS date) AS timestamptz)'
    return [
        Chart(
            "metabase_days",
            f'SELECT {day} AS "ts", {users} FROM {table} GROUP BY {day} ORDER BY {day} ASC',
            f"SELECT {DAY}, {USERS} FROM events GROUP BY 1",
        ),
        Chart(
            "metabase_weeks",
            f'SELECT {week} AS "ts", {users} FROM {table} GROUP BY {week} ORDER BY {week} ASC',
            f"""SELECT date_trunc('week', ts), {USERS} FROM events GROUP BY 1
                SETTINGS week_start = 'sunday'""",
        ),
        Chart(
            "metabase_one_date",
            f"""SELECT {table}."platform" AS "platform", {users} FROM {table}
                WHERE CAST({table}."ts" AS date) = date '2026-01-12' GROUP BY {table}."platform" """,
            f"SELECT platform, {USERS} FROM events WHERE {ONE_DAY} GROUP BY 1",
        ),
        Chart(
            "metabase_source",
            f"""SELECT {source_day} AS "ts", SUM("source"."doubled") AS "sum"
                FROM (SELECT {table}."ts" AS "ts", {table}."event" AS "event",
                             {table}."item_id" * 2 AS "doubled" FROM {table}) AS "source"
                WHERE "source"."event" = 'event_3'
                GROUP BY {source_day} ORDER BY {source_day} ASC""",
            f"SELECT {DAY}, SUM(item_id * 2) FROM events WHERE event = 'event_3' GROUP BY 1",
        ),
    ]


CHARTS = [*superset(), *grafana(), *metabase()]
