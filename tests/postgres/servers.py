"""A throw-away PostgreSQL and a throw-away Quadrat, with the same table `t`."""

import datetime
import json
import re
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from postgresql import started_postgresql
from up import started_up
from values import COLUMNS, POSTGRES_TYPES, ROWS, quoted

DAY_MICROS = 86_400_000_000
# The cell of a row in which an expression fails.
FAILS = "<fails>"


class Refusal(Exception):
    pass


@dataclass
class Answer:
    # None if the expression is refused before it sees a row.
    type: str | None
    cells: list


def micros(clock):
    """Of `-01:02:03.5` or `+01:00`."""
    hours, minutes, seconds = [*clock.lstrip("+-").split(":"), "0"][:3]
    size = (int(hours) * 60 + int(minutes)) * 60_000_000 + round(float(seconds) * 1_000_000)
    return -size if clock[0] == "-" else size


def days(date):
    """Python has no year 0 or 10000, but the calendar repeats every 400 years."""
    year, month, day = map(int, date.rsplit("-", 2))
    within = datetime.date(2000 + year % 400, month, day) - datetime.date(1970, 1, 1)
    return within.days + (year // 400 - 5) * 146_097


def comparable(number):
    return "NaN" if number == "NaN" else float(number)


class Postgres:
    name = "PostgreSQL"

    def __init__(self, programs, socket_folder):
        self.command = [programs / "psql", "-XqAt", "--set=ON_ERROR_STOP=1"]
        self.command += [f"--host={socket_folder}", "--username=oracle", "postgres"]

    def run(self, script):
        env = {"PGCLIENTENCODING": "UTF8"}
        done = subprocess.check_output(self.command, input=script.encode(), env=env)
        return done.decode().split("\n")[:-1]

    def load(self, rows):
        columns = ", ".join(f"{name} {POSTGRES_TYPES[type]}" for name, type in COLUMNS.items())
        self.run(f"""
            CREATE TABLE t ({columns});
            INSERT INTO t SELECT * FROM json_populate_recordset(NULL::t, {quoted(json.dumps(rows))});
            {Path(__file__).with_name("oracle.sql").read_text()}
        """)

    def answers(self, expressions, zone):
        script = "".join(f"SELECT answer({quoted(it)}, {ROWS});\n" for it in expressions)
        answers = []
        for type, cells in map(json.loads, self.run(f"SET timezone = '{zone}';\n{script}")):
            type = {theirs: ours for ours, theirs in POSTGRES_TYPES.items()}.get(type, type)
            answers.append(Answer(type, [self.value(type, cell) for cell in cells]))
        return answers

    @staticmethod
    def value(type, cell):
        match type:
            case _ if cell is None or cell is False:
                return None if cell is None else FAILS
            case "integer" | "date":
                return int(cell)
            case "float":
                return comparable(cell)
            case "boolean":
                return cell == "true"
            case "timestamp":
                whole_days, clock = re.fullmatch(r"(?:(\S+) days? ?)?(.*)", cell).groups()
                return int(whole_days or 0) * DAY_MICROS + micros(clock or "0:0")
        return cell


class Quadrat:
    def __init__(self, up):
        self.up = up

    def load(self, rows):
        flags = ["--actor=id", "--time=ts"]
        flags += [f"--type={name}={type}" for name, type in COLUMNS.items()]
        for part in range(3):
            path = self.up.folder / f"rows-{part}.jsonl"
            path.write_text("".join(json.dumps(row) + "\n" for row in rows[part::3]))
            self.up.run("load", "t", path, *flags)

    def answers(self, expressions, clauses, zone):
        sql = f"SELECT {', '.join(expressions)} FROM t {clauses} SETTINGS time_zone = '{zone}'"
        status, reply = self.up.query(sql)
        if status == 400:
            raise Refusal(reply["error"]["message"])
        assert status == 200, (sql, reply)
        types = [column["type"] for column in reply["columns"]]
        return [
            Answer(type, [self.value(type, row[at]) for row in reply["rows"]])
            for at, type in enumerate(types)
        ]

    @staticmethod
    def value(type, cell):
        match type:
            case _ if cell is None:
                return None
            case "integer":
                return int(cell)
            case "float":
                return comparable(cell)
            case "date":
                return days(cell)
            case "timestamp":
                date, clock = cell[:-6].split("T")
                return days(date) * DAY_MICROS + micros(clock) - micros(cell[-6:])
        return cell


@contextmanager
def started_postgres():
    with started_postgresql() as (programs, folder):
        yield Postgres(programs, folder)


@contextmanager
def started_quadrat(binary):
    with tempfile.TemporaryDirectory() as folder, started_up(binary, Path(folder), shards=2) as up:
        yield Quadrat(up)
