"""The forms of SQL that Grafana, Metabase and DBeaver send. None of the three is run.

A query of the catalog must give what PostgreSQL gives, and a chart what DuckDB gives.
"""

import unittest

import psycopg
import twin
from harness import expected, port, url

ON_THE_PATH = """quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                         array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS i,
         string_to_array(current_setting('search_path'), ',') s)"""
CATALOG = [
    # Grafana
    "SELECT current_setting('server_version_num')::int / 100 >= 1500 AS is_recent",
    "SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'",
    f"""SELECT CASE WHEN {ON_THE_PATH} THEN quote_ident(table_name)
                    ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
        FROM information_schema.tables
        WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog')
        ORDER BY CASE WHEN {ON_THE_PATH} THEN 0 ELSE 1 END, 1""",
    *(
        f"""SELECT quote_ident(column_name) AS "column", data_type AS "type"
            FROM information_schema.columns
            WHERE CASE WHEN array_length(parse_ident('{name}'), 1) = 2
                       THEN quote_ident(table_schema) = (parse_ident('{name}'))[1]
                            AND quote_ident(table_name) = (parse_ident('{name}'))[2]
                       ELSE quote_ident(table_name) = '{name}' AND {ON_THE_PATH} END
            ORDER BY ordinal_position"""
        for name in ["events", "public.events"]
    ),
    # Metabase
    """SELECT "n"."nspname" AS "schema", "c"."relname" AS "name", "d"."description",
              CASE "c"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE NULL END AS "type",
              "stat"."n_live_tup" IS NOT NULL AS "has_estimate"
       FROM "pg_catalog"."pg_class" AS "c"
       INNER JOIN "pg_catalog"."pg_namespace" AS "n" ON "c"."relnamespace" = "n"."oid"
       LEFT JOIN "pg_catalog"."pg_description" AS "d"
           ON ("c"."oid" = "d"."objoid") AND ("d"."classoid" = 'pg_class'::regclass)
       LEFT JOIN "pg_stat_user_tables" AS "stat"
           ON ("n"."nspname" = "stat"."schemaname") AND ("c"."relname" = "stat"."relname")
       WHERE ("n"."nspname" !~ '^pg_') AND ("n"."nspname" <> 'information_schema')
           AND c.relkind in ('r', 'p', 'v', 'f', 'm') ORDER BY "type", "schema", "name" ASC""",
    """SELECT c.column_name AS name, c.udt_name AS "database-type", c.ordinal_position - 1 AS at,
              pk.column_name IS NOT NULL AS "pk?", c.numeric_precision, c.datetime_precision,
              COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(c.table_schema AS TEXT),
                  CAST(c.table_name AS TEXT)) AS REGCLASS) AS OID), c.ordinal_position) AS comment,
              (column_default IS NULL OR LOWER(column_default) = 'null') AND is_nullable = 'NO' AS r,
              (column_default IS NOT NULL AND column_default LIKE '%nextval(%')
                  OR is_identity <> 'NO' AS counts
       FROM information_schema.columns AS c
       LEFT JOIN (SELECT tc.table_schema, tc.table_name, kc.column_name
                  FROM information_schema.table_constraints AS tc
                  INNER JOIN information_schema.key_column_usage AS kc
                      ON tc.constraint_name = kc.constraint_name
                  WHERE tc.constraint_type = 'PRIMARY KEY') AS pk
           ON c.table_name = pk.table_name AND c.column_name = pk.column_name
       WHERE c.table_schema !~ '^information_schema|catalog_history|pg_' ORDER BY at""",
    """WITH listed AS (SELECT schemaname, tablename AS name FROM pg_catalog.pg_tables
                       UNION SELECT schemaname, viewname FROM pg_catalog.pg_views
                       UNION SELECT schemaname, matviewname FROM pg_catalog.pg_matviews)
       SELECT NULL AS role, t.*, pg_catalog.has_any_column_privilege(current_user,
                  '"' || replace(t.schemaname, '"', '""') || '"."' || t.name || '"', 'select') AS may
       FROM listed t WHERE t.schemaname !~ '^pg_' AND t.schemaname <> 'information_schema'
           AND pg_catalog.has_schema_privilege(current_user, t.schemaname, 'usage')""",
    "SELECT typname FROM pg_type t WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum e)",
    "SHOW TRANSACTION ISOLATION LEVEL",
    # DBeaver
    "SELECT current_schema(), session_user",
    """SELECT c.relname, c.relkind, pg_catalog.pg_get_expr(c.relpartbound, c.oid) AS bound,
              pg_catalog.pg_get_partkeydef(c.oid) AS key
       FROM pg_catalog.pg_class c WHERE c.relnamespace = 2200 AND c.relkind NOT IN ('i', 'I', 'c')""",
    """SELECT t.oid, t.typlen, t.typcategory, t.typarray, t.typreceive::text, format_type(t.oid, NULL),
              format_type(nullif(t.typbasetype, 0), t.typtypmod) AS base, et.typname AS item
       FROM pg_catalog.pg_type t LEFT OUTER JOIN pg_catalog.pg_type et ON et.oid = t.typelem
       WHERE t.typname ~ '^_?(bool|int[248]|float8|text|date|timestamptz|interval)$' ORDER BY 1""",
]

RANGE = "ts BETWEEN '2026-01-12T00:00:00Z' AND '2026-01-13T12:00:00.5Z'"
TS, USERS = '"public"."events"."ts"', 'COUNT(DISTINCT "public"."events"."user_id")'
WEEK = f"(DATE_TRUNC('week', ({TS} + INTERVAL '1 day')) + INTERVAL '-1 day')"
DAY = f"CAST(CAST({TS} AS date) AS timestamptz)"
CHARTS = [
    f"""SELECT floor(extract(epoch from ts)/7200)*7200 AS "time", platform AS metric,
               COUNT(DISTINCT user_id) FROM events
        WHERE {RANGE} AND platform IN ('web','ios') GROUP BY 1, 2 ORDER BY 1, 2""",
    f"SELECT DISTINCT country FROM events WHERE {RANGE} ORDER BY 1 LIMIT 50",
    f'SELECT {WEEK} AS "ts", {USERS} AS "count" FROM "public"."events" GROUP BY {WEEK} ORDER BY 1',
    f"""-- Metabase:: userID: 1 queryType: MBQL
        SELECT {DAY} AS "ts", SUM("public"."events"."amount") AS "sum" FROM "public"."events"
        WHERE {TS} >= timestamp with time zone '2026-01-20 00:00:00.000Z'
        GROUP BY {DAY} ORDER BY {DAY} ASC""",
    f"""SELECT "source"."country" AS "country", MAX("source"."count") AS "max"
        FROM (SELECT "public"."events"."country" AS "country", {DAY} AS "day", {USERS} AS "count"
              FROM "public"."events" GROUP BY 1, 2) AS "source"
        GROUP BY "source"."country" ORDER BY "source"."country" ASC""",
    'SELECT TRUE AS "_" FROM "public"."events" WHERE 1 <> 1 LIMIT 0',
    """SELECT SUBSTRING("public"."events"."country", 1, 1234) AS "substring" FROM "public"."events"
       GROUP BY 1 ORDER BY 1 LIMIT 10000""",
]


class Replays(unittest.TestCase):
    def test_the_catalog_gives_what_postgresql_gives(self):
        servers = [
            self.enterContext(psycopg.connect(twin.url(it), autocommit=True))
            for it in (port(), twin.twin())
        ]
        for sql in CATALOG:
            with self.subTest(sql):
                ours, theirs = (
                    ([it.name for it in cursor.description], cursor.fetchall())
                    for cursor in (server.execute(sql) for server in servers)
                )
                self.assertEqual(ours, theirs)

    def test_charts_give_what_duckdb_gives(self):
        connection = self.enterContext(psycopg.connect(url(), autocommit=True))
        for ping in ["-- ping", ";"]:
            self.assertEqual(
                connection.execute(ping).pgresult.status, psycopg.pq.ExecStatus.EMPTY_QUERY
            )
        connection.execute("SET SESSION TIMEZONE TO 'UTC'")
        for sql in CHARTS:
            with self.subTest(sql):
                found = connection.execute(sql).fetchall()
                self.assertEqual(found, expected(sql.replace('"public".', "")))
