"""Exact counts and top tens of columns in which every value is unique, with ten times the rows."""

from contextlib import closing

import duckdb

from ..dice import define_uniform
from ..engines.quadrat import Engine
from ..report import table
from .servers import Setting, median_ms, ratio_cells, rows_of

FACTOR = 10
RUNS = 5

# Two years, with a user for every 5 rows and a URL for every 10.
EVENTS = """
SELECT TIMESTAMP '2024-01-01' + to_seconds(floor(n / {rows} * 730 * 86400)::BIGINT) AS ts,
       floor(uniform(n, 0) * ({rows} // 5))::BIGINT AS user_id,
       n AS event_id,
       'e' || n AS event_key,
       'kind_' || floor(uniform(n, 1) ** 2 * 6)::INTEGER AS kind,
       'https://shop.example/p/' || floor(uniform(n, 2) * ({rows} // 10))::BIGINT AS url,
       round(uniform(n, 3) * 1000, 2) AS amount
FROM range({rows}) AS numbers(n)
"""


def exact_count(column: str) -> str:
    return f"SELECT COUNT(DISTINCT {column}) FROM events SETTINGS exact = true"


def top_ten(column: str) -> str:
    counts = f"SELECT {column}, COUNT(DISTINCT user_id) AS users FROM events GROUP BY 1"
    return f"{counts} ORDER BY users DESC LIMIT 10"


def server(setting: Setting, rows: int, *flags: str) -> Engine:
    file = setting.folder(rows) / "unique.parquet"
    if not file.exists():
        with duckdb.connect() as db:
            define_uniform(db)
            db.sql(EVENTS.format(rows=rows)).write_parquet(str(file.with_suffix(".partial")))
        file.with_suffix(".partial").rename(file)
    return setting.server(
        file.with_name("quadrat-unique"), lambda it: it.load("events", file), *flags
    )


def measure(setting: Setting) -> str:
    sizes = [setting.unique_rows // FACTOR, setting.unique_rows]
    # Every group ties, so the least keys win.
    powers = [["e0", *(f"e{10**power}" for power in range(len(str(size - 1))))] for size in sizes]
    cases: list[tuple[str, str, list[list[object]]]] = [
        ("exact count of integers", exact_count("event_id"), [[rows] for rows in sizes]),
        ("exact count of text", exact_count("event_key"), [[rows] for rows in sizes]),
        ("top 10 of integers", top_ten("event_id"), [list(range(10))] * 2),
        ("top 10 of text", top_ten("event_key"), [list(keys[:10]) for keys in powers]),
    ]
    rows = []
    with closing(server(setting, sizes[0])) as small, closing(server(setting, sizes[1])) as large:
        for name, sql, expected in cases:
            for engine, first in zip([small, large], expected, strict=True):
                if [row[0] for row in rows_of(engine.ask(sql))][: len(first)] != first:
                    raise RuntimeError(f"a wrong answer to {sql}")
            rows.append([name, *ratio_cells(*median_ms([small, large], sql, RUNS))])
    return table(["A unique column", *(f"{size:,} rows, ms" for size in sizes), "Ratio"], rows)
