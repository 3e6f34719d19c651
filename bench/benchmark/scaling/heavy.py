"""Heavy queries: what they do to a light one beside them, and how much memory they take."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import grpc

from ..engines.quadrat import Engine
from ..report import table
from .servers import Setting
from .unique import exact_count, server, top_ten

USERS = "COUNT(DISTINCT user_id)"
CUMULATIVE = f"SELECT cumulative({USERS}) FROM events GROUP BY date_trunc('day', ts)"
HEAVY = {
    "top 10 of a unique column": top_ten("event_id"),
    "exact count of a unique column": exact_count("event_id"),
    "cumulative users by day": CUMULATIVE,
    "the same, exact": f"{CUMULATIVE} SETTINGS exact = true",
    "exact URLs by day": "SELECT COUNT(DISTINCT url) FROM events GROUP BY ts::date SETTINGS exact = true",
    "a group for each row": "SELECT event_key, MAX(url) FROM events GROUP BY 1 HAVING COUNT(*) > 1",
    "medians by user": "SELECT user_id FROM events GROUP BY 1 HAVING quantile(amount, 0.5) < 0.01",
    "the first 100,000 rows": "SELECT * FROM events ORDER BY amount LIMIT 100000",
}
LIGHT = f"SELECT kind, {USERS} FROM events WHERE ts >= '2025-12-01' GROUP BY 1"
LIGHT_PER_SECOND = 20
LIGHT_QUERIES = 100
BUDGET_MIB = 512


def ask_heavy(engine: Engine, sql: str) -> str:
    """Says how it ended. Only the budget may refuse it."""
    try:
        # Unread, since Python would take longer over a large result than the server.
        for _ in engine.call_unparsed(engine.request(sql=sql)):
            pass
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise
        return "refused"
    return "answered"


def light_p95_ms(engine: Engine) -> float:
    """Each is timed from when it was due, so a late answer hides nothing."""
    start = time.perf_counter()
    times = []
    for number in range(LIGHT_QUERIES):
        due = start + number / LIGHT_PER_SECOND
        time.sleep(max(0, due - time.perf_counter()))
        engine.ask(LIGHT)
        times.append((time.perf_counter() - due) * 1000)
    return statistics.quantiles(times, n=20)[-1]


def repeat_until(done: Event, engine: Engine, sql: str) -> float:
    """Gives the seconds that it took on average."""
    start, count = time.perf_counter(), 0
    while not done.is_set():
        ask_heavy(engine, sql)
        count += 1
    return (time.perf_counter() - start) / count


def measure_neighbours(setting: Setting) -> str:
    with closing(server(setting, setting.unique_rows)) as engine, ThreadPoolExecutor(1) as pool:
        engine.ask(LIGHT)
        rows = [["nothing", "", f"{light_p95_ms(engine):.1f}"]]
        for name, sql in HEAVY.items():
            done = Event()
            heavy = pool.submit(repeat_until, done, engine, sql)
            try:
                p95_ms = light_p95_ms(engine)
            finally:
                done.set()
            rows.append([name, f"{heavy.result():.2f}", f"{p95_ms:.1f}"])
    return table(["A light query beside", "Heavy, s", "p95 of the light one, ms"], rows)


def anonymous_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


def measure_memory(setting: Setting) -> str:
    rows = []
    for name, sql in HEAVY.items():
        engine = server(setting, setting.unique_rows, f"--memory-budget={BUDGET_MIB}MiB")
        with closing(engine), ThreadPoolExecutor(1) as pool:
            engine.ask("SELECT COUNT(*) FROM events")
            outcome, peak = pool.submit(ask_heavy, engine, sql), 0
            while not outcome.done():
                peak = max(peak, anonymous_bytes(engine.server.pid))
                time.sleep(0.001)
            rows.append([name, outcome.result(), f"{peak / 2**20:,.0f}"])
    return table([f"With a budget of {BUDGET_MIB} MiB", "Outcome", "Anonymous memory, MiB"], rows)
