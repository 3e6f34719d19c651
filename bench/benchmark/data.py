"""Thirty days of a shop's events, in time order, skewed as real ones are.

There is a user for every 10 rows and a URL for every 25; a million items, 199 countries, 20 kinds
of event and 5 platforms. `lopsided` is `events` with a fifth of the rows given to one user.
"""

import json
from pathlib import Path

import duckdb

from .answers import Answer, from_rows
from .dice import define_uniform
from .journeys import daily_files
from .query import Query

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


# One row for each item, in no order.
PRODUCTS = """
SELECT n + 1 AS item_id, 'category_' || floor(uniform(n, 9) * 20)::INTEGER AS category,
       'Product ' || n AS name, round(uniform(n, 10) * 200, 2) AS price
FROM range(least({rows}, 1000000)) AS numbers(n) ORDER BY hash(n)
"""


def parquet_file(folder: Path, table: str, rows: int) -> Path:
    """A table's file, or its folder of files."""
    if table == "journeys":
        return daily_files(folder, rows)
    return table_file(folder, table, rows, ".parquet")


def files_of(path: Path) -> list[Path]:
    """In the order in which they are loaded."""
    return sorted(path.iterdir()) if path.is_dir() else [path]


def table_file(folder: Path, table: str, rows: int, suffix: str) -> Path:
    """Generates the table as Parquet or CSV, unless an earlier run left it in `folder`."""
    path = folder / f"{table}{suffix}"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with duckdb.connect() as db:
            define_uniform(db)
            sql = PRODUCTS if table == "products" else EVENTS
            made = db.sql(sql.format(rows=rows, heavy_share=HEAVY_USER_SHARE.get(table)))
            write = made.write_csv if suffix == ".csv" else made.write_parquet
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
            db.execute("SET enable_progress_bar = false")
            db.read_parquet([str(file) for file in files_of(parquet)]).create_view(query.table)
            if query.joins_products:
                db.read_parquet(str(parquet.with_stem("products"))).create_view("products")
            known[sql] = db.execute(sql).fetchall()
        path.write_text(json.dumps(known, default=str))
    return from_rows(known[sql], query.keys, exact=True)
