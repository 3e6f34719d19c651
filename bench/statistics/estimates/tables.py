"""The tables, in DuckDB, which gives the true counts and feeds both other systems."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

from benchmark.data import EVENTS


@dataclass(frozen=True)
class Table:
    name: str
    actor: str
    # Columns that go together. A table without any is only joined.
    pairs: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Join:
    left: str
    right: str


def pairs(text: str) -> tuple[tuple[str, str], ...]:
    return tuple((left, right) for left, _, right in (p.partition("+") for p in text.split()))


def joins(text: str) -> list[Join]:
    return [Join(*join.split("=")) for join in text.split()]


REAL = [
    Table(
        "flights",
        "tailnum",
        pairs("""carrier+origin carrier+dest dest+distance tailnum+carrier dep_delay+arr_delay
                 air_time+distance hour+sched_dep_time month+time_hour flight+dest"""),
    ),
    Table(
        "cdnow",
        "customer_id",
        pairs("number_of_cds+dollar_value customer_id+date date+dollar_value"),
    ),
    Table("planes", "tailnum"),
    Table("regulars", "customer_id"),
]
REAL_JOINS = joins("""
    flights.tailnum=flights.tailnum flights.tailnum=planes.tailnum flights.carrier=planes.carrier
    flights.dest=flights.origin flights.dep_delay=flights.arr_delay flights.flight=flights.flight
    flights.dep_time=flights.sched_dep_time flights.time_hour=flights.time_hour
    flights.flight=orders.item_id cdnow.customer_id=cdnow.customer_id cdnow.date=regulars.since
    cdnow.customer_id=regulars.customer_id cdnow.dollar_value=events.amount
    cdnow.number_of_cds=orders.quantity
""")

GENERATED = [
    Table("events", "user_id", pairs("user_id+country user_id+platform platform+amount")),
    Table("orders", "user_id", pairs("city+region quantity+total item_id+price order_id+day")),
    Table("users", "user_id"),
    Table("items", "item_id"),
]
GENERATED_JOINS = joins("""
    events.user_id=events.user_id events.user_id=users.user_id events.user_id=orders.user_id
    events.item_id=events.item_id events.item_id=orders.item_id events.item_id=items.item_id
    events.url=events.url events.url=items.url events.country=users.country events.ts=events.ts
    orders.user_id=users.user_id orders.item_id=items.item_id orders.order_id=orders.order_id
    orders.order_id=items.item_id orders.city=orders.city orders.total=events.amount
""")

# Power laws in the keys, heavy tails in the numbers, and a column that is mostly NULL.
ORDERS = """
WITH dice AS (
    SELECT n, floor(1e5 ** (uniform(n, 9) ** 1.5))::BIGINT AS item,
           floor(5000 ** uniform(n, 10))::BIGINT AS town,
           floor((1 - uniform(n, 11)) ** (-1 / 1.5))::BIGINT AS quantity,
           round(2 * (1 - uniform(item, 12)) ** (-1 / 1.2), 2) AS price
    FROM range({rows} // 2) AS numbers(n)
)
SELECT 1 + 3 * n AS order_id,
       2000003 + 6007 * floor(({rows} // 5) ** uniform(n, 13))::BIGINT AS user_id,
       DATE '2024-01-01' + floor(730 * sqrt(2 * n / {rows}))::INTEGER AS day,
       item AS item_id, price, quantity, round(price * quantity, 2) AS total,
       md5(town::VARCHAR)[:8] AS city, 'r' || town % 40 AS region,
       if(uniform(n, 14) < 0.1, 'SAVE' || floor(300 ** uniform(n, 15))::INTEGER, NULL) AS coupon
FROM dice
"""


def create_generated(db: duckdb.DuckDBPyConnection, rows: int) -> None:
    db.execute(f"""
        CREATE MACRO uniform(n, die) AS (hash(hash(n * 16 + die)) >> 11) / 2 ** 53;
        CREATE TABLE events AS {EVENTS.format(rows=rows, heavy_share=0)};
        CREATE TABLE orders AS {ORDERS.format(rows=rows)};
        CREATE TABLE users AS SELECT DISTINCT user_id, country FROM events
            WHERE platform = 'ios' ORDER BY ALL;
        CREATE TABLE items AS SELECT n AS item_id, 'https://shop.example/p/' || n AS url
            FROM range(100, {rows} // 5) AS numbers(n) WHERE uniform(n, 0) < 0.7;
    """)


def create_real(db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    db.execute(
        "CREATE TABLE flights AS FROM read_csv(?, nullstr = 'NA', types = {time_hour: 'TIMESTAMP'})",
        [str(folder / "flights.csv.gz")],
    )
    db.execute(
        "CREATE TABLE cdnow AS FROM read_csv(?, types = {customer_id: 'VARCHAR'})",
        [str(folder / "cdnow.csv")],
    )
    db.execute("""
        CREATE TABLE planes AS SELECT tailnum, min(carrier) AS carrier FROM flights
            WHERE month = 2 AND tailnum IS NOT NULL GROUP BY tailnum ORDER BY ALL;
        CREATE TABLE regulars AS SELECT customer_id, min(date) AS since FROM cdnow
            GROUP BY customer_id HAVING count(*) >= 5 ORDER BY ALL;
    """)


def columns_of(db: duckdb.DuckDBPyConnection, table: Table) -> dict[str, str]:
    """Each column's name and type."""
    return {row[0]: row[1] for row in db.execute(f"DESCRIBE {table.name}").fetchall()}


def count(db: duckdb.DuckDBPyConnection, sql: str) -> int:
    return int(db.execute(sql).fetchall()[0][0] or 0)


def join_rows(db: duckdb.DuckDBPyConnection, join: Join) -> int:
    left, right = (
        '(SELECT "{1}" AS value, count(*) AS n FROM {0} GROUP BY 1)'.format(*side.split("."))
        for side in (join.left, join.right)
    )
    return count(db, f"SELECT sum(l.n * r.n) FROM {left} AS l JOIN {right} AS r USING (value)")
