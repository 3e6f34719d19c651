"""One Quadrat for all the tests here, and the same events in DuckDB."""

import atexit
import os
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import duckdb

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path.append(str(CHECKOUT / "tests" / "common"))

from up import started_up

BINARY = Path(os.environ.get("QUADRAT_BINARY", CHECKOUT / "target/debug/quadrat")).resolve()
TOKEN, READ_TOKEN, INGEST_TOKEN = "may-do-anything", "may-read", "may-add-rows"
SINCE = datetime(2026, 1, 12, 6, 30, tzinfo=UTC)
ODD_PLATFORM = 'it\'s \\ "tv", é'
# Every type of result, and one of each kind of parameter. A driver puts its own marks for them.
QUESTION = """
    SELECT date_trunc('day', ts) AS day, platform, COUNT(DISTINCT user_id) AS users,
           SUM(amount) AS amount, bool_or(paid) AS paid, MIN(joined) AS joined,
           MAX(ts) - MIN(ts) AS span
    FROM events WHERE ts >= {} AND user_id > {} AND platform <> {} AND coalesce(amount, 1) > {}
    GROUP BY 1, 2 ORDER BY 1, 2
"""
VALUES = (SINCE, 3, "ios", 0.5)


@cache
def oracle():
    """Amounts are quarters, so their sums are the same in any order."""
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    database.execute(
        """CREATE TABLE events AS SELECT
            to_timestamp(1767225600 + hash(i, 1) % (28 * 24) * 3600 + hash(i, 7) % 4 / 4) AS ts,
            (hash(i, 2) % 5000)::BIGINT AS user_id,
            ['web', 'ios', ?, NULL][1 + (hash(i, 3) % 4)::INT] AS platform,
            'C' || floor(sqrt(hash(i, 8) % 36))::INT AS country,
            nullif(hash(i, 4) % 400, 7)::DOUBLE / 4 AS amount,
            hash(i, 5) % 90 = 0 AS paid,
            DATE '1999-12-25' + (hash(i, 6) % 9000)::INT AS joined
        FROM range(30000) AS numbers(i)""",
        [ODD_PLATFORM],
    )
    return database


def expected(sql, values=()):
    """Through Arrow, since DuckDB itself needs pytz for a timestamp with a zone."""
    return rows_of(oracle().sql(sql, params=values).to_arrow_table())


def rows_of(table):
    return list(zip(*map(values_of, table.columns), strict=True))


def values_of(column):
    def plain(value):
        if not hasattr(value, "nanoseconds") or isinstance(value, timedelta):
            return value
        return timedelta(days=value.days, microseconds=value.nanoseconds // 1000)

    return [plain(value) for value in column.to_pylist()]


def answer():
    return expected(QUESTION.format(*"????"), VALUES)


def start(stack, *flags):
    """The limit is so low that nearly every unique count would be an estimate by default."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    tokens = [f"--token={TOKEN}", f"--read-token={READ_TOKEN}", f"--ingest-token={INGEST_TOKEN}"]
    flags = ["--postgres=127.0.0.1:0", "--unique-limit=16", *tokens, *flags]
    return stack.enter_context(started_up(BINARY, folder, 2, *flags))


def load(up):
    for part in range(3):
        file = up.folder / f"{part}.parquet"
        oracle().execute(f"COPY (FROM events WHERE rowid % 3 = {part}) TO '{file}'")
        up.run("load", "events", file, "--actor=user_id", "--time=ts", f"--token={TOKEN}")


@cache
def port():
    stack = ExitStack()
    atexit.register(stack.close)
    up = start(stack)
    load(up)
    return up.postgres_port


def url(scheme="postgresql", password=READ_TOKEN):
    return f"{scheme}://analyst:{password}@127.0.0.1:{port()}/quadrat"
