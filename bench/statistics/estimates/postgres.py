"""A throw-away PostgreSQL on loopback, with default statistics."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from .tables import Join, Table, columns_of
from .workload import Predicate

TYPES = {"DOUBLE": "float8", "VARCHAR": "text"}
# Without workers, the top of a plan estimates the whole query.
SETTINGS = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "autovacuum=off"]
SETTINGS += ["max_parallel_workers_per_gather=0"]


def find_programs() -> Path:
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(installed, key=lambda path: float(path.parts[-3]), default=shutil.which("initdb"))
    if initdb is None:
        raise SystemExit("PostgreSQL is not installed; on Debian: apt-get install postgresql")
    return Path(initdb).resolve().parent


class Postgres:
    def __init__(self, programs: Path, port: int, password: str) -> None:
        self.command = [str(programs / "psql"), "-XqAt", "--set=ON_ERROR_STOP=1"]
        self.command += ["--host=127.0.0.1", f"--port={port}", "--username=bench", "postgres"]
        self.environment = {"PGPASSWORD": password}

    def run(self, script: str) -> list[str]:
        return subprocess.check_output(
            self.command, input=script, text=True, env=self.environment
        ).splitlines()

    def version(self) -> str:
        return f"PostgreSQL {self.run('SHOW server_version')[0].split()[0]}"

    def load(self, db: duckdb.DuckDBPyConnection, table: Table, folder: Path) -> None:
        path = folder / f"{table.name}.csv"
        db.table(table.name).write_csv(str(path), header=False)
        columns = (f'"{name}" {TYPES.get(t, t)}' for name, t in columns_of(db, table).items())
        self.run(f"""
            CREATE UNLOGGED TABLE {table.name} ({", ".join(columns)});
            \\copy {table.name} FROM '{path}' CSV
            ANALYZE {table.name};
        """)

    def declare_pairs(self, table: Table) -> None:
        """Tells PostgreSQL which columns go together, as an expert would."""
        for number, (a, b) in enumerate(table.pairs):
            self.run(f'CREATE STATISTICS {table.name}_{number} ON "{a}", "{b}" FROM {table.name}')
        self.run(f"ANALYZE {table.name}")

    def estimates(self, questions: Sequence[Predicate | Join]) -> list[float]:
        script = "".join(f"\\echo plan\nEXPLAIN {query_of(it)};\n" for it in questions)
        plans = "\n".join(self.run(script))
        return [float(rows) for rows in re.findall(r"^plan\n.*? rows=(\d+) ", plans, re.MULTILINE)]

    def bytes_by_column(self, table: Table) -> list[int]:
        sizes = "SELECT pg_column_size(s.*) FROM pg_statistic AS s"
        return [
            int(size) for size in self.run(f"{sizes} WHERE starelid = '{table.name}'::regclass")
        ]


def query_of(question: Predicate | Join) -> str:
    if isinstance(question, Predicate):
        return f"SELECT 1 FROM {question.table} WHERE {question.sql}"
    (left, a), (right, b) = question.left.split("."), question.right.split(".")
    return f'SELECT 1 FROM {left} AS l JOIN {right} AS r ON l."{a}" = r."{b}"'


@contextmanager
def started(programs: Path) -> Iterator[Postgres]:
    # PostgreSQL won't run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        password = secrets.token_hex()
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program: str, *args: str) -> None:
            command = [str(programs / program), "--pgdata=data", *args]
            subprocess.run(command, cwd=folder, user=user, stdout=subprocess.DEVNULL, check=True)

        access = ["--username=bench", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", "--locale=C", "--encoding=UTF8", "--no-sync", *access)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        options = " ".join(f"-c {setting}" for setting in [*SETTINGS, f"port={port}"])
        run("pg_ctl", "start", "--log=log", f"--options={options}")
        try:
            yield Postgres(programs, port, password)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
