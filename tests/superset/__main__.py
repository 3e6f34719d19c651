"""Drives a real Superset through its REST API, and checks its charts against DuckDB.

It installs Superset, and so is run by hand. No page is opened, and nothing leaves loopback.
"""

import argparse
import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "clients"))

from harness import CHECKOUT, expected, url

USERS = {
    "expressionType": "SIMPLE",
    "aggregate": "COUNT_DISTINCT",
    "column": {"column_name": "user_id"},
    "label": "users",
}
WEEK = "ts >= '2026-01-12' AND ts < '2026-01-19'"
PAID = "SELECT ts, user_id, upper(country) AS place FROM events WHERE amount > 50"


def installed(folder):
    if not (folder / "bin/superset").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = ["install", "--quiet", "--no-compile", "-r", HERE / "requirements.txt"]
        subprocess.run([folder / "bin/pip", *install], check=True)
    return folder / "bin/superset"


class Superset:
    def __init__(self, stack, program):
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = f"SECRET_KEY = {secrets.token_hex(32)!r}\nWTF_CSRF_ENABLED = False\n"
        (home / "settings.py").write_text(settings)
        env = os.environ | {
            "SUPERSET_HOME": str(home),
            "SUPERSET_CONFIG_PATH": str(home / "settings.py"),
            "SCARF_ANALYTICS": "false",
        }
        password, self.headers = (secrets.token_hex(), {"Content-Type": "application/json"})
        names = ["--username=admin", "--firstname=a", "--lastname=a", "--email=admin@localhost"]
        admin = ["fab", "create-admin", *names, f"--password={password}"]
        for step in [["db", "upgrade"], admin, ["init"]]:
            done = subprocess.run([program, *step], env=env, capture_output=True, check=False)
            assert done.returncode == 0, done.stderr.decode()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        log = stack.enter_context((home / "log").open("w"))
        serve = [program, "run", "--host=127.0.0.1", f"--port={self.port}"]
        server = stack.enter_context(subprocess.Popen(serve, env=env, stdout=log, stderr=log))
        stack.callback(server.kill)
        while "Running on" not in (home / "log").read_text():
            assert server.poll() is None, (home / "log").read_text()
            time.sleep(1)
        login = {"username": "admin", "password": password, "provider": "db"}
        token = self.call("security/login", login)["access_token"]
        self.headers["Authorization"] = f"Bearer {token}"

    def call(self, path, body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, f"/api/v1/{path}", sent, self.headers)
            response = connection.getresponse()
            reply = response.read().decode()
        assert response.status < 300, (path, reply)
        return json.loads(reply)

    def chart(self, dataset, grain, series=(), **more):
        """Its rows in order, with times in milliseconds."""
        axis = {"timeGrain": grain, "columnType": "BASE_AXIS", "expressionType": "SQL"}
        query = {
            "columns": [axis | {"sqlExpression": "ts", "label": "ts"}, *series],
            "series_columns": list(series),
            "metrics": [USERS],
            "filters": [{"col": "ts", "op": "TEMPORAL_RANGE", "val": "2026-01-12 : 2026-01-19"}],
            "extras": {"time_grain_sqla": grain},
            "row_limit": 10000,
        }
        source = {"id": dataset, "type": "table"}
        body = {"datasource": source, "force": True, "queries": [query | more]}
        [result] = self.call("chart/data", body)["result"]
        return sorted(tuple(row[name] for name in result["colnames"]) for row in result["data"])


def check(what, found, wanted):
    assert found == wanted and wanted, (what, found, wanted)
    print(f"{what}: {len(found)} as expected")


def try_out(superset):
    connection = {"database_name": "Quadrat", "sqlalchemy_uri": url("postgresql+psycopg2")}
    database = superset.call("database/", connection)["id"]
    tables = superset.call(f"database/{database}/tables/?q=(schema_name:public)")["result"]
    check("tables", [it["value"] for it in tables], ["events"])
    place = {"database": database, "schema": "public"}
    events = superset.call("dataset/", place | {"table_name": "events"})["id"]
    paid = superset.call("dataset/", place | {"table_name": "paid", "sql": PAID})["id"]
    for dataset, source in [(events, "events"), (paid, PAID)]:
        columns = superset.call(f"dataset/{dataset}")["result"]["columns"]
        wanted = [name for name, *_ in expected(f"DESCRIBE {source}")]
        check("columns", sorted(it["column_name"] for it in columns), sorted(wanted))

    def users_by(keys, source="events", also="true"):
        sql = f"SELECT {keys}, COUNT(DISTINCT user_id) FROM {source} WHERE {WEEK} AND {also}"
        return sorted(expected(f"{sql} GROUP BY ALL"))

    day = "epoch_ms(date_trunc('day', ts))"
    check("by day", superset.chart(events, "P1D", ["country"]), users_by(f"{day}, country"))
    wanted = users_by("epoch_ms(time_bucket(INTERVAL 30 MINUTE, ts))")
    check("by half hour", superset.chart(events, "PT30M"), wanted)
    wanted = users_by(f"{day}, place", f"({PAID})")
    check("a virtual dataset", superset.chart(paid, "P1D", ["place"]), wanted)
    top = f"""country IN (SELECT country FROM events WHERE {WEEK}
                          GROUP BY 1 ORDER BY COUNT(DISTINCT user_id) DESC LIMIT 2)"""
    found = superset.chart(events, "P1D", ["country"], series_limit=2, series_limit_metric=USERS)
    check("a series limit", found, users_by(f"{day}, country", also=top))
    before = users_by(day, "(SELECT ts + INTERVAL 7 DAY AS ts, user_id FROM events)")
    wanted = [(*now, earlier) for now, (_, earlier) in zip(users_by(day), before, strict=True)]
    check("a time shift", superset.chart(events, "P1D", time_offsets=["1 week ago"]), wanted)


def main():
    parser = argparse.ArgumentParser(prog="python tests/superset", description=__doc__)
    parser.add_argument("--install-in", type=Path, default=CHECKOUT / "target/superset")
    program = installed(parser.parse_args().install_in.resolve())
    with ExitStack() as stack:
        try_out(Superset(stack, program))


if __name__ == "__main__":
    main()
