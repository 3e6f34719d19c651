"""The requests and the CPU of an idle cluster on S3. Run it under .ci/with-s3."""

import argparse
import json
import time
from contextlib import ExitStack, closing
from pathlib import Path

from bucket import Bucket
from calls import Caller
from processes import Cluster, start_all
from proxy import Proxy
from report import Report
from usage import cpu_seconds
from waiting import say

SHARDS = 3
ROWS = 30
MAX_REQUESTS_A_SECOND = 1
# For all the servers together.
MAX_PERCENT_OF_A_CORE = 2
MONTH_SECONDS = 730 * 3600
# S3 Standard's list prices in us-east-1.
DOLLARS_PER_THOUSAND = {
    **dict.fromkeys(["PUT", "POST", "LIST"], 0.005),
    **dict.fromkeys(["GET", "HEAD"], 0.0004),
    "DELETE": 0,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--settle", type=float, default=100, help="seconds before the count")
    parser.add_argument("--seconds", type=float, default=120, help="how long to count")


def run(args: argparse.Namespace, folder: Path, report: Report) -> None:
    with ExitStack() as stack:
        store = Bucket()
        proxy = stack.enter_context(closing(Proxy(store.address)))
        cluster = Cluster(args.binary, folder, store.variables(proxy.address))
        stack.callback(cluster.close)
        shards = cluster.add_shards(SHARDS, replicas=1)
        merge = cluster.add_merge("merge", shards, flags=())
        servers = [*shards, merge]
        cluster.sign_with_names()
        start_all(servers)

        caller, tables = Caller(merge.http), [f"table_{number}" for number in range(args.tables)]
        for table in tables:
            _load(caller, table)
        say(f"loaded {args.tables} tables")
        time.sleep(args.settle)
        say("counting")
        before, cpu_before = proxy.requests(), [cpu_seconds(each.pid) for each in servers]
        time.sleep(args.seconds)
        requests, cpu = proxy.requests() - before, [cpu_seconds(each.pid) for each in servers]

        percent = dollars = 0.0
        for server, start, end in zip(servers, cpu_before, cpu, strict=True):
            name, own_percent = server.name, 100 * (end - start) / args.seconds
            report.check(before[name, "GET"], f"the proxy never saw {name} read the store")
            kinds = {kind: count for (sender, kind), count in requests.items() if sender == name}
            price = sum(DOLLARS_PER_THOUSAND[kind] * count / 1000 for kind, count in kinds.items())
            own_dollars = price * MONTH_SECONDS / args.seconds
            report.figures[name] = kinds | {"% of a core": own_percent, "$ a month": own_dollars}
            rate = sum(kinds.values()) / args.seconds
            report.at_most(f"{name}, requests a second", rate, MAX_REQUESTS_A_SECOND)
            percent, dollars = percent + own_percent, dollars + own_dollars
        report.at_most("cluster, % of a core", percent, MAX_PERCENT_OF_A_CORE)
        report.figures["cluster, $ a month"] = dollars

        # A cluster that has stopped working would be cheap too.
        _load(caller, tables[0])
        counts = [caller.rows(f"SELECT COUNT(*) FROM {table}")[0][0] for table in tables]
        expected = [2 * ROWS] + [ROWS] * (args.tables - 1)
        report.check(counts == expected, f"afterwards the tables have these rows: {counts}")
        report.problems += cluster.panics()


def _load(caller: Caller, table: str) -> None:
    body = json.dumps([{"ts": "2026-01-01T00:00:00Z", "user_id": n} for n in range(ROWS)]).encode()
    path = f"/v1/tables/{table}/events?actor=user_id&time=ts"
    reply = caller.post("load", path, [body], {"Content-Length": str(len(body))})
    assert reply.status == 200, reply
