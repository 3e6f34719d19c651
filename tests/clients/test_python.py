"""psycopg, asyncpg, SQLAlchemy with pandas, and ADBC, against DuckDB."""

import threading
import unittest
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import pandas as pd
import psycopg
import sqlalchemy as sa
from harness import ODD_PLATFORM, QUESTION, SINCE, VALUES, answer, expected, rows_of, url

NUMBERED = QUESTION.format("$1", "$2", "$3", "$4")
LISTS = """SELECT COUNT(*) FROM events WHERE platform = ANY({}) AND user_id <> ALL({})
           AND ts < {} - {}::interval AND joined > {}"""
LIST_VALUES = (["web", ODD_PLATFORM], [1, 2, 70000], SINCE, timedelta(hours=30), date(2010, 1, 1))
IN_LISTS = """SELECT COUNT(*) FROM events WHERE list_contains(?, platform)
              AND NOT list_contains(?, user_id) AND ts < ? - ? AND joined > ?"""
ALL_IDS = "SELECT user_id, ts FROM events ORDER BY 1, 2"
COLUMNS = ["ts", "user_id", "platform", "country", "amount", "paid", "joined"]


class Psycopg(unittest.TestCase):
    def setUp(self):
        self.connection = self.enterContext(psycopg.connect(url()))

    def test_text_binary_prepared_and_written_in(self):
        for mark in ["%s", "%t", "%b"]:
            for binary in [False, True]:
                for prepare in [False, True]:
                    sql = QUESTION.format(*[mark] * 4)
                    cursor = self.connection.execute(sql, VALUES, binary=binary, prepare=prepare)
                    self.assertEqual(cursor.fetchall(), answer())
        cursor = psycopg.ClientCursor(self.connection)
        self.assertEqual(cursor.execute(QUESTION.format(*["%s"] * 4), VALUES).fetchall(), answer())
        sql = "SELECT COUNT(*) FROM events WHERE platform = {}"
        found = cursor.execute(sql.format("%s"), [ODD_PLATFORM]).fetchall()
        self.assertEqual(found, expected(sql.format("?"), [ODD_PLATFORM]))

    def test_lists_spans_decimals_and_clock_times(self):
        found = self.connection.execute(LISTS.format(*["%s"] * 5), LIST_VALUES).fetchall()
        self.assertEqual(found, expected(IN_LISTS, LIST_VALUES))
        self.connection.execute("SET TIME ZONE 'Asia/Kolkata'")
        values = [Decimal("12.25"), Decimal("9007199254740993.0"), datetime(2026, 1, 5, 9), None]
        for mark in ["%t", "%b"]:
            sql = f"SELECT {mark}, {mark} - 9007199254740990, {mark}, {mark}"
            row = self.connection.execute(sql, values).fetchone()
            local = values[2].replace(tzinfo=ZoneInfo("Asia/Kolkata"))
            self.assertEqual(row, (12.25, 3, local, None))

    def test_a_time_without_a_zone_is_read_in_the_zone_of_its_query(self):
        self.connection.execute("SET TIME ZONE 'America/Lima'")
        nine = datetime(2026, 1, 5, 9)
        count = "SELECT COUNT(*) FROM events WHERE ts < "
        right = expected(count + "?", [nine.replace(tzinfo=ZoneInfo("Asia/Tokyo"))])
        for sql, value in [
            ("%s SETTINGS time_zone = 'Asia/Tokyo'", str(nine)),
            ("%t SETTINGS time_zone = 'Asia/Tokyo'", nine),
            ("%b SETTINGS time_zone = 'Asia/Tokyo'", nine),
            ("%t AT TIME ZONE 'Asia/Tokyo'", nine),
            ("%b AT TIME ZONE 'Asia/Tokyo'", nine),
        ]:
            self.assertEqual(self.connection.execute(count + sql, [value]).fetchall(), right, sql)
        found, _ = self.connection.execute("SELECT %b, version()", [nine]).fetchone()
        self.assertEqual(found, nine.replace(tzinfo=ZoneInfo("America/Lima")))

    def test_an_array_keeps_the_type_of_its_items(self):
        [(day,)] = expected("SELECT MAX(joined) FROM events")
        noon = datetime(day.year, day.month, day.day, 12)
        for column, items in [("user_id", [1.5, 2.0]), ("joined", [noon])]:
            sql = f"SELECT COUNT(*) FROM events WHERE {column} "
            right = expected(f"{sql} IN ({', '.join('?' * len(items))})", items)
            for mark in "%t", "%b":
                found = self.connection.execute(f"{sql} = ANY({mark})", [items]).fetchall()
                self.assertEqual(found, right)

    def test_a_named_cursor_a_pipeline_and_copy(self):
        with self.connection.cursor("all") as cursor:
            cursor.itersize = 7000
            self.assertEqual(list(cursor.execute(ALL_IDS)), expected(ALL_IDS))
        with self.connection.pipeline():
            cursors = [self.connection.execute("SELECT %s + 1", [number]) for number in range(9)]
        self.assertEqual([it.fetchone()[0] for it in cursors], list(range(1, 10)))
        types = ["timestamptz", "text", "int8", "float8", "bool", "date", "interval"]
        for format in ["text", "binary"]:
            sql = f"COPY ({QUESTION.format(*['%s'] * 4)}) TO STDOUT (FORMAT {format})"
            with self.connection.cursor().copy(sql, VALUES) as copy:
                copy.set_types(types)
                self.assertEqual(list(copy.rows()), answer())

    def test_errors_savepoints_notices_and_cancel(self):
        notices = []
        self.connection.add_notice_handler(lambda it: notices.append(it.message_primary))
        with self.connection.transaction():
            with self.assertRaises(psycopg.errors.UndefinedColumn), self.connection.transaction():
                self.connection.execute("SELECT nothing FROM events")
            sql = "SELECT COUNT(DISTINCT user_id) FROM events GROUP BY paid SETTINGS exact = false"
            self.connection.execute(sql)
        self.assertIn("estimates", notices[-1])
        self.connection.autocommit = True
        with self.assertRaises(psycopg.errors.ReadOnlySqlTransaction):
            self.connection.execute("DELETE FROM events")
        canceller = threading.Timer(1, self.connection.cancel_safe)
        canceller.start()
        with self.assertRaisesRegex(psycopg.errors.QueryCanceled, "cancelled"):
            self.connection.execute("SELECT pg_sleep(25)")
        canceller.join()


class Asyncpg(unittest.IsolatedAsyncioTestCase):
    async def test_a_pool_with_inferred_types_and_a_cursor(self):
        async with asyncpg.create_pool(url(), min_size=1, max_size=1) as pool:
            for _ in range(2):
                self.assertEqual(list(map(tuple, await pool.fetch(NUMBERED, *VALUES))), answer())
            sql = LISTS.format("$1", "$2", "$3::timestamptz", "$4", "$5")
            found = await pool.fetchval(sql, *LIST_VALUES)
            self.assertEqual([(found,)], expected(IN_LISTS, LIST_VALUES))
            async with pool.acquire() as connection, connection.transaction(readonly=True):
                rows = [tuple(row) async for row in connection.cursor(ALL_IDS, prefetch=9000)]
            self.assertEqual(rows, expected(ALL_IDS))

    async def test_parameters_that_are_cast(self):
        connection = await asyncpg.connect(url(), server_settings={"TimeZone": "Asia/Tokyo"})
        nine = datetime(2026, 1, 5, 9)
        sql = "SELECT $1::timestamp, ($2 || ' days')::interval, ($3 || '-01')::date"
        row = await connection.fetchrow(sql, nine, "200", "2026-03")
        await connection.close()
        instant = nine.replace(tzinfo=ZoneInfo("Asia/Tokyo"))
        self.assertEqual(tuple(row), (instant, timedelta(days=200), date(2026, 3, 1)))


class SqlAlchemy(unittest.TestCase):
    def setUp(self):
        self.engine = sa.create_engine(url("postgresql+psycopg"))
        self.addCleanup(self.engine.dispose)

    def test_pandas_reads_a_query_and_a_table(self):
        sql = sa.text(QUESTION.format(":a", ":b", ":c", ":d"))
        frame = pd.read_sql(sql, self.engine, params=dict(zip("abcd", VALUES, strict=True)))
        self.assertEqual(list(frame.itertuples(index=False, name=None)), answer())
        frame = pd.read_sql_table("events", self.engine)
        totals = [(len(frame), frame.user_id.nunique(), frame.amount.sum(), frame.ts.max())]
        sql = "SELECT COUNT(*), COUNT(DISTINCT user_id), SUM(amount), MAX(ts) FROM events"
        self.assertEqual(totals, expected(sql))

    def test_a_reflected_table_builds_a_query(self):
        tables = sa.MetaData()
        tables.reflect(self.engine)
        self.assertEqual(list(tables.tables), ["events"])
        events = tables.tables["events"].c
        types = [datetime, int, str, str, float, bool, date]
        found = [(it.name, it.type.python_type) for it in events]
        self.assertEqual(found, list(zip(COLUMNS, types, strict=True)))
        query = (
            sa.select(events.country, sa.func.count(events.user_id.distinct()))
            .where(events.ts >= SINCE, events.platform.in_(["web", ODD_PLATFORM]), ~events.paid)
            .where(events.country.startswith("C"), events.amount.between(1, 80.5))
            .group_by(events.country)
            .order_by(events.country)
            .limit(3)
            .offset(1)
        )
        sql = """SELECT country, COUNT(DISTINCT user_id) FROM events
                 WHERE ts >= ? AND platform <> 'ios' AND NOT paid AND amount BETWEEN 1 AND 80.5
                 GROUP BY 1 ORDER BY 1 LIMIT 3 OFFSET 1"""
        with self.engine.connect() as connection:
            self.assertEqual(list(map(tuple, connection.execute(query))), expected(sql, [SINCE]))


class Adbc(unittest.TestCase):
    def test_arrow_with_and_without_parameters_and_the_schema(self):
        with adbc.connect(url()) as connection, connection.cursor() as cursor:
            cursor.execute(NUMBERED, VALUES)
            self.assertEqual(rows_of(cursor.fetch_arrow_table()), answer())
            cursor.execute(QUESTION.format(f"'{SINCE}'", 3, "'ios'", 0.5))
            self.assertEqual(rows_of(cursor.fetch_arrow_table()), answer())
            self.assertEqual(connection.adbc_get_table_schema("events").names, COLUMNS)
            objects = connection.adbc_get_objects(db_schema_filter="public").read_all().to_pylist()
            [table] = objects[0]["catalog_db_schemas"][0]["db_schema_tables"]
            self.assertEqual([it["column_name"] for it in table["table_columns"]], COLUMNS)
