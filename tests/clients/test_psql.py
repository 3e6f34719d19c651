"""psql: its commands against PostgreSQL, its answers against DuckDB, and who is let in."""

import csv
import subprocess
import tempfile
import unittest
from contextlib import ExitStack

import psycopg
import twin
from harness import INGEST_TOKEN, READ_TOKEN, expected, port, start, url


def psql(address, script):
    command = ["psql", "--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1", address]
    return subprocess.run(command, input=script, capture_output=True, text=True, check=False)


class Psql(unittest.TestCase):
    def printed(self, address, script):
        done = psql(address, script)
        self.assertEqual((done.returncode, done.stderr), (0, ""), script)
        return done.stdout

    def test_it_describes_a_table_as_it_does_on_postgresql(self):
        for command in [r"\dt", r"\d", r"\d events", r"\d+ events", r"\dt public.eve*", r"\df"]:
            ours, theirs = (self.printed(twin.url(it), command) for it in (port(), twin.twin()))
            self.assertEqual(ours, theirs.replace("Access method: heap\n", ""), command)

    def test_it_lists_the_database_its_schema_and_sizes(self):
        self.assertRegex(self.printed(url(), r"\l"), r"quadrat +\| analyst +\| UTF8")
        self.assertRegex(self.printed(url(), r"\dn"), r"public +\| analyst\n\(1 row\)")
        self.assertRegex(self.printed(url(), r"\dt+"), r"events .*\| \d+ kB")
        for command in [r"\l+", r"\du", r"\dx", r"\dv", r"\di", r"\dT", r"\dp", r"\dconfig"]:
            self.printed(url(), command)

    def test_variables_a_prepared_statement_and_copy(self):
        sql = """SELECT platform, COUNT(DISTINCT user_id) FROM events
                 WHERE country = {} AND platform IS NOT NULL GROUP BY 1 ORDER BY 1"""
        rows = [[platform, str(users)] for platform, users in expected(sql.format("'C4'"))]
        for script in [
            f"\\set country C4\n{sql.format(':' + repr('country'))};",
            f"\\set FETCH_COUNT 2\n{sql.format(repr('C4'))};",
            f"PREPARE users AS {sql.format('$1')}; EXECUTE users ('C4');",
            f"\\copy ({' '.join(sql.format(repr('C4')).split())}) TO pstdout CSV",
        ]:
            printed = self.printed(url(), f"\\pset format csv\n\\pset tuples_only\n{script}")
            self.assertEqual(list(csv.reader(printed.splitlines())), rows, script)

    def test_a_wrong_password_and_the_ingest_token_are_refused(self):
        self.assertIn("password authentication failed", psql(url(password="guess"), "").stderr)
        self.assertIn("the ingest token", psql(url(password=INGEST_TOKEN), "").stderr)

    def test_a_server_with_a_certificate_takes_only_tls(self):
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            openssl = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj"
            command = [*openssl.split(), "/CN=localhost"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            up = start(stack, f"--tls-cert={folder}/cert", f"--tls-key={folder}/key")
            address = f"host=localhost hostaddr=127.0.0.1 port={up.postgres_port}"
            address += f" password={READ_TOKEN} sslrootcert={folder}/cert sslmode="
            self.assertIn("42", self.printed(address + "verify-full", "SELECT 6 * 7"))
            self.assertIn("only encrypted", psql(address + "disable", "").stderr)
            # Newer clients can begin with TLS.
            direct = f"{address}verify-full sslnegotiation=direct"
            with psycopg.connect(direct) as connection:
                self.assertEqual(connection.execute("SELECT 6 * 7").fetchall(), [(42,)])
