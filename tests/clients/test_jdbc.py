"""PostgreSQL's JDBC driver: answers against DuckDB's, and metadata against PostgreSQL's."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import READ_TOKEN, SINCE, expected, port
from twin import twin

DRIVER = "/usr/share/java/postgresql.jar"
QUESTION = """
    SELECT MAX(ts), country, COUNT(DISTINCT user_id), SUM(amount), bool_or(paid), MIN(joined)
    FROM events WHERE ts >= ? AND {} AND platform <> ? AND joined > ? AND amount > ?
    GROUP BY country, ts::date ORDER BY 1, 2
"""


class Jdbc(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.classes = cls.enterClassContext(tempfile.TemporaryDirectory())
        source = Path(__file__).with_name("Jdbc.java")
        subprocess.run(["javac", "-Xlint:all", "-Werror", "-d", cls.classes, source], check=True)

    def printed(self, port, user, argument):
        url = f"jdbc:postgresql://127.0.0.1:{port}/postgres?user={user}&password={READ_TOKEN}"
        java = ["java", "-Duser.timezone=UTC", "-cp", f"{DRIVER}:{self.classes}", "Jdbc"]
        return subprocess.check_output([*java, url, argument], text=True).splitlines()

    def test_a_statement_that_runs_often_in_a_transaction(self):
        values = [SINCE, "ios", "2010-01-01", 0.5]
        lines = [
            "|".join(map(str, [round(ts.timestamp() * 1000), *others, str(paid).lower(), joined]))
            for ts, *others, paid, joined in expected(
                QUESTION.format("user_id NOT IN (1, 2)"), values
            )
        ]
        self.assertGreater(len(lines), 50)
        found = self.printed(port(), "analyst", QUESTION.format("user_id <> ALL(?)"))
        self.assertEqual(found, lines * 7)

    def test_metadata(self):
        found = self.printed(port(), "oracle", "metadata")
        self.assertEqual(found, self.printed(twin(), "oracle", "metadata"))
        self.assertGreater(len(found), 10)
