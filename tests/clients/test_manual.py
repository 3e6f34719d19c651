"""Runs the examples of docs/tools.md, and checks what each prints against DuckDB."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import psycopg
from harness import CHECKOUT, READ_TOKEN, expected, port, url
from test_jdbc import DRIVER

PAGE = (CHECKOUT / "docs/tools.md").read_text()
BLOCKS = re.findall(
    r"<!-- run by tests/clients/test_manual.py -->\n```(\w+)\n(.*?)```", PAGE, re.DOTALL
)
JAVA = """import java.sql.*;
class Example {{ public static void main(String[] all) throws SQLException {{ {} }} }}"""


class Manual(unittest.TestCase):
    def test_each_example_prints_the_users_of_the_web(self):
        [(users,)] = expected("SELECT COUNT(DISTINCT user_id) FROM events WHERE platform = 'web'")
        self.assertEqual({language for language, _ in BLOCKS}, {"sh", "python", "java"})
        for language, code in BLOCKS:
            with self.subTest(code), tempfile.TemporaryDirectory() as folder:
                code = code.replace("7432", str(port()))
                file = Path(folder, "Example.java")
                file.write_text(JAVA.format(code))
                command = {
                    "sh": ["sh", "-ec", code],
                    "python": [sys.executable, "-c", code],
                    "java": ["java", "-cp", DRIVER, file],
                }[language]
                env = os.environ | {"PGPASSWORD": READ_TOKEN}
                printed = subprocess.check_output(command, env=env, text=True)
                self.assertRegex(printed, rf"\b{users}\b")

    def test_grafanas_query_with_its_macros_written_out(self):
        [sql] = re.findall(
            r"```grafana\n(.*?)```", (CHECKOUT / "docs/grafana.md").read_text(), re.DOTALL
        )
        bucket = 'floor(extract(epoch from ts)/86400)*86400 AS "time"'
        sql = sql.replace("$__timeGroupAlias(ts, '1d')", bucket)
        sql = sql.replace(
            "$__timeFilter(ts)", "ts BETWEEN '2026-01-09T00:00:00Z' AND '2026-01-16T00:00:00Z'"
        )
        with psycopg.connect(url()) as connection:
            self.assertEqual(connection.execute(sql).fetchall(), expected(sql))
