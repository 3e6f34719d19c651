"""Questions about each user of `journeys`: funnels, cohorts, sessions and paths.

The exact answer comes from SQL that follows the definition. The peers are timed on the fastest SQL
that we could find, which may use what is known of the data: its first day, its length, its whole
seconds, and its lists of events and platforms.
"""

from collections.abc import Sequence

from .journeys import FIRST_DAY
from .query import Query

# In the order of their names, which is how `next_event` breaks ties.
EVENTS = ["buy", "cart", "checkout", "open", "scroll", "search", "share", "view"]
PLATFORMS = ["web", "ios", "android", "tv"]
STEPS = ["view", "cart", "checkout", "buy"]

DUCKDB_SECOND = f"(epoch_us(ts) // 1000000 - epoch(DATE '{FIRST_DAY}')::BIGINT)::INTEGER"
DUCKDB_DAY = f"(ts::DATE - DATE '{FIRST_DAY}')"
CLICKHOUSE_SECOND = f"toUInt32(toUInt32(ts) - toUInt32(toDateTime('{FIRST_DAY}', 'UTC')))"


def conditions(steps: Sequence[str]) -> str:
    return ", ".join(f"event = '{step}'" for step in steps)


def funnel(steps: Sequence[str]) -> str:
    return f"funnel('24 hours', {conditions(steps)})"


def rows_of(event: str) -> str:
    return f"(SELECT user_id, ts, platform FROM journeys WHERE event = '{event}')"


def attempts(steps: Sequence[str]) -> str:
    """DuckDB's `user_id`, `platform` and `depth` for each row that starts an attempt.

    An attempt takes the earliest row of each step that is not before the last. The steps must be
    different events: no row then meets two, so `>=` is all that rows of one instant need.
    """
    sql = f"SELECT *, ts AS reached, 1 AS depth FROM {rows_of(steps[0])}"
    for step in steps[1:]:
        # A lost attempt stays lost, since a NULL joins nothing.
        in_time = "e.ts <= a.ts + INTERVAL 24 HOUR"
        sql = f"""SELECT a.user_id, a.ts, a.platform, if({in_time}, e.ts, NULL) AS reached,
                         a.depth + if({in_time}, 1, 0) AS depth
            FROM ({sql}) a ASOF LEFT JOIN {rows_of(step)} e
            ON a.user_id = e.user_id AND a.reached <= e.ts"""
    return sql


def funnel_by_latest_start() -> str:
    """Only the latest attempt to reach a row matters, so each join has fewer rows than the last."""
    stages = [f"step0 AS NOT MATERIALIZED (SELECT *, ts AS began FROM {rows_of(STEPS[0])})"]
    stages += [
        f"""step{at + 1} AS MATERIALIZED (
            SELECT e.user_id, e.ts, began FROM {rows_of(step)} e ASOF JOIN step{at} a
            ON e.user_id = a.user_id AND e.ts >= a.ts WHERE e.ts <= began + INTERVAL 24 HOUR)"""
        for at, step in enumerate(STEPS[1:])
    ]
    counts = (f"(SELECT COUNT(DISTINCT user_id) FROM step{at})" for at in range(len(STEPS)))
    return f"WITH {', '.join(stages)} SELECT {', '.join(counts)}"


def duckdb_code(column: str, codes: dict[str, int]) -> str:
    cases = " ".join(f"WHEN '{name}' THEN {code}" for name, code in codes.items())
    return f"CASE {column} {cases} END"


def clickhouse_code(column: str, codes: dict[str, int]) -> str:
    return f"transform({column}, {list(codes)}, {list(codes.values())}, 0)"


REACHED = ", ".join(f"COUNT(*) FILTER (WHERE depth >= {at + 1})" for at in range(len(STEPS)))
FUNNEL = Query(
    "funnel",
    f"SELECT {REACHED} FROM (SELECT MAX(depth) AS depth FROM ({attempts(STEPS)}) GROUP BY user_id)",
    exact=True,
    table="journeys",
    quadrat_sql=f"""SELECT {REACHED}
        FROM (SELECT {funnel(STEPS)} AS depth FROM journeys GROUP BY user_id)""",
    duckdb_sql=funnel_by_latest_start(),
    clickhouse_sql=f"""SELECT {REACHED} FROM (
        SELECT windowFunnel(86400)(ts, {conditions(STEPS)}) AS depth
        FROM journeys WHERE event IN {tuple(STEPS)} GROUP BY user_id)""",
    # `windowFunnel` doesn't promise to try the rows of one instant in every order.
    clickhouse_may_err=True,
)

WEEK = "date_trunc('week', ts)"
RETENTION = Query(
    "retention",
    f"""SELECT cohort, week, COUNT(*) FROM (
        SELECT week, MIN(week) OVER (PARTITION BY user_id) AS cohort
        FROM (SELECT DISTINCT user_id, {WEEK} AS week FROM journeys)) GROUP BY 1, 2""",
    keys=2,
    table="journeys",
    quadrat_sql=f"""SELECT cohort, week, COUNT(DISTINCT user_id) FROM (
        SELECT user_id, {WEEK} AS week, MIN({WEEK}) OVER (PARTITION BY user_id) AS cohort
        FROM journeys) GROUP BY 1, 2""",
    # A bit for each of a user's weeks, of which the lowest is the cohort. The first day is a Monday.
    duckdb_sql=f"""SELECT DATE '{FIRST_DAY}' + 7 * (bit_count(xor(weeks, weeks - 1))::INTEGER - 1),
            DATE '{FIRST_DAY}' + 7 * week::INTEGER, SUM(users)
        FROM (SELECT weeks, COUNT(*) AS users FROM (
                SELECT bit_or(1 << ({DUCKDB_DAY} // 7)) AS weeks FROM journeys GROUP BY user_id)
              GROUP BY weeks), range(31) AS numbers(week)
        WHERE (weeks >> week) & 1 = 1 GROUP BY 1, 2""",
    clickhouse_sql=f"""SELECT toDate('{FIRST_DAY}') + 7 * cohort, toDate('{FIRST_DAY}') + 7 * week,
            SUM(users)
        FROM (SELECT bitPositionsToArray(bits) AS weeks, weeks[1] AS cohort, COUNT(*) AS users FROM (
                SELECT groupBitOr(bitShiftLeft(toUInt32(1), intDiv({CLICKHOUSE_SECOND}, 604800)))
                    AS bits
                FROM journeys GROUP BY user_id) GROUP BY bits)
        ARRAY JOIN weeks AS week GROUP BY cohort, week""",
)

SESSIONS = Query(
    "sessions",
    """SELECT COUNT(*) FILTER (gap IS NULL OR gap > 1800), SUM(gap) FILTER (gap <= 1800) FROM (
        SELECT epoch(ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts)) AS gap FROM journeys)""",
    exact=True,
    table="journeys",
    quadrat_sql="""SELECT COUNT(*), SUM(seconds) FROM (
        SELECT extract(epoch FROM MAX(ts) - MIN(ts)) AS seconds FROM (
            SELECT user_id, ts,
                   session_start('30 minutes') OVER (PARTITION BY user_id ORDER BY ts) AS began
            FROM journeys)
        GROUP BY user_id, began)""",
    # No session starts inside a user's half hour, so only the ends of each are sorted.
    duckdb_sql=f"""SELECT COUNT(*) FILTER (gap IS NULL OR gap > 1800),
            SUM(high - low + if(gap <= 1800, gap, 0))
        FROM (SELECT *, low - lag(high) OVER (PARTITION BY user_id ORDER BY low) AS gap FROM (
            SELECT user_id, MIN(t) AS low, MAX(t) AS high
            FROM (SELECT user_id, {DUCKDB_SECOND} AS t FROM journeys) GROUP BY user_id, t // 1800))""",
    # The 0 puts a long gap before a user's first row.
    clickhouse_sql="""SELECT countIf(gap > 1800), sumIf(gap, gap <= 1800) FROM (
        SELECT arrayDifference(arrayPushFront(arraySort(groupArray(toUInt32(ts))), 0)) AS gaps
        FROM journeys GROUP BY user_id) ARRAY JOIN gaps AS gap""",
)


def users_by(measure: str, name: str) -> str:
    each = f"SELECT {measure} AS {name} FROM journeys GROUP BY user_id"
    return f"SELECT {name}, COUNT(*) FROM ({each}) GROUP BY 1"


ACTIVE_DAYS = Query(
    "active_days",
    users_by("COUNT(DISTINCT ts::date)", "days"),
    keys=1,
    exact=True,
    table="journeys",
    duckdb_sql="""SELECT days, COUNT(*) FROM (
        SELECT COUNT(*) AS days FROM (SELECT DISTINCT user_id, ts::DATE FROM journeys)
        GROUP BY user_id) GROUP BY 1""",
    clickhouse_sql=users_by("groupBitmap(toUInt16(toDate(ts)))", "days"),
)

NEW_USERS = Query(
    "new_users", users_by("MIN(ts)::date", "first_day"), keys=1, exact=True, table="journeys"
)

EVENT_CODES = {event: at + 1 for at, event in enumerate(EVENTS)}
NEXT_EVENT = Query(
    "next_event",
    """SELECT next_event, COUNT(*) FROM (
        SELECT event, lead(event) OVER (PARTITION BY user_id ORDER BY ts, event) AS next_event
        FROM journeys) WHERE event = 'cart' GROUP BY 1""",
    keys=1,
    exact=True,
    table="journeys",
    # A row is one integer, with its event in the low four bits, so that a user's rows sort fast.
    duckdb_sql=f"""SELECT {EVENTS}[code], COUNT(*) FROM (
        SELECT unnest([path[i + 1] & 15 FOR step, i IN path IF step & 15 = {EVENT_CODES["cart"]}])
            AS code
        FROM (SELECT list_sort(list({DUCKDB_SECOND} * 16 + {duckdb_code("event", EVENT_CODES)}))
                AS path
              FROM journeys GROUP BY user_id)) GROUP BY code""",
    clickhouse_sql=f"""SELECT arrayElementOrNull({EVENTS}, code), COUNT(*) FROM (
        SELECT arrayMap(step -> toUInt8(bitAnd(step, 15)), arraySort(groupArray(
            toUInt32({CLICKHOUSE_SECOND} * 16 + {clickhouse_code("event", EVENT_CODES)})))) AS path
        FROM journeys GROUP BY user_id)
        ARRAY JOIN arrayFilter(
            (_, step) -> step = {EVENT_CODES["cart"]}, arrayShiftLeft(path, 1), path) AS code
        GROUP BY code""",
)

PLATFORM_BITS = {platform: 1 << at for at, platform in enumerate(PLATFORMS)}
COHORT = Query(
    "cohort",
    """SELECT platform, COUNT(DISTINCT user_id) FROM journeys
        WHERE user_id IN (SELECT user_id FROM journeys WHERE event = 'share') GROUP BY 1""",
    keys=1,
    table="journeys",
    # One pass, with a bit for each of a user's platforms. The approximate forms keep the `IN`.
    duckdb_sql=f"""SELECT {PLATFORMS}[place + 1], SUM(users)
        FROM (SELECT bits, COUNT(*) AS users FROM (
                SELECT bit_or({duckdb_code("platform", PLATFORM_BITS)}) AS bits
                FROM journeys GROUP BY user_id HAVING bool_or(event = 'share'))
              GROUP BY bits), range({len(PLATFORMS)}) AS numbers(place)
        WHERE (bits >> place) & 1 = 1 GROUP BY place""",
    clickhouse_sql=f"""SELECT {PLATFORMS}[place + 1], SUM(users)
        FROM (SELECT bits, COUNT(*) AS users FROM (
                SELECT groupBitOr({clickhouse_code("platform", PLATFORM_BITS)}) AS bits
                FROM journeys GROUP BY user_id HAVING max(event = 'share')) GROUP BY bits)
        ARRAY JOIN bitPositionsToArray(bits) AS place GROUP BY place""",
)

PER_ACTOR = [FUNNEL, RETENTION, SESSIONS, ACTIVE_DAYS, NEW_USERS, NEXT_EVENT, COHORT]
