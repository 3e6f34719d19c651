"""Thirty days of a shop's events, in time order, skewed as real ones are.

There is a user for every 10 rows and a URL for every 25; a million items, 199 countries, 20 kinds
of event and 5 platforms. `lopsided` is `events` with a fifth of the rows given to one user.
Everything follows from the row's number, so a size always gives the same rows.
"""

import json
from pathlib import Path

import duckdb

from .answers import Answer, from_rows
from .queries import Query

HEAVY_USER_SHARE = {"events": 0.0, "lopsided": 0.2}

# The exact answer to a top-N query goes deeper, since an estimate may rank a runner-up among them.
TOP_FACTOR = 10

EVENTS = """
WITH dice AS (
    SELECT n,
           CASE WHEN uniform(n, 0) < {heavy_share} THEN 0
                ELSE floor(uniform(n, 1) ** 2 * ({rows} // 10))::BIGINT END AS shopper,
           uniform(n, 2) AS spend
    FROM range({rows}) AS numbers(n)
)
SELECT TIMESTAMP '2026-01-01' + to_microseconds(floor(n / {rows} * 30 * 86400e6)::BIGINT) AS ts,
       2000003 + shopper * 6007 AS user_id,
       'event_' || floor(uniform(n, 3) ** 3 * 20)::INTEGER AS event,
       -- A shopper has a usual platform, and a second one for the smallest fifth of purchases.
       list_value('web', 'ios', 'android', 'tv', 'api')[
           floor(uniform(shopper, if(spend < 0.2, 4, 5)) ** 2 * 5)::INTEGER + 1] AS platform,
       'c' || floor(200 ** uniform(shopper, 6))::INTEGER AS country,
       'https://shop.example/p/' || floor(uniform(n, 7) ** 3 * ({rows} // 25))::BIGINT AS url,
       floor(1e6 ** uniform(n, 8))::BIGINT AS item_id,
       round(spend * 100, 2) AS amount
FROM dice
"""


def parquet_file(folder: Path, table: str, rows: int) -> Path:
    return table_file(folder, table, rows, ".parquet")


def table_file(folder: Path, table: str, rows: int, suffix: str) -> Path:
    """Generates the table as Parquet or CSV, unless an earlier run left it in `folder`."""
    path = folder / f"{table}{suffix}"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with duckdb.connect() as db:
            db.execute("CREATE MACRO uniform(n, die) AS (hash(hash(n * 16 + die)) >> 11) / 2 ** 53")
            events = EVENTS.format(rows=rows, heavy_share=HEAVY_USER_SHARE[table])
            write = db.sql(events).write_csv if suffix == ".csv" else db.sql(events).write_parquet
            write(str(partial))
        partial.rename(path)
    return path


def exact_answer(parquet: Path, query: Query) -> Answer:
    """DuckDB's exact answer, which is kept beside the file."""
    path = parquet.with_suffix(".answers.json")
    known = json.loads(path.read_text()) if path.exists() else {}
    sql = query.text(top_factor=TOP_FACTOR)
    if sql not in known:
        with duckdb.connect(config={"temp_directory": str(parquet.parent / "spill")}) as db:
            db.read_parquet(str(parquet)).create_view(query.table)
            known[sql] = db.execute(sql).fetchall()
        path.write_text(json.dumps(known, default=str))
    return from_rows(known[sql], query.keys, exact=True)
