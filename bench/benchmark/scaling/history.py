"""The last day of `journeys`, with ten times the history.

The short table is the last 18 days of some of its people. The long one has those days ten times
over, each time 18 days earlier. So the last day is the same in both, late rows included.
"""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import duckdb

from ..__main__ import progress
from ..data import files_of
from ..engines.quadrat import Engine
from ..journeys import DAYS, daily_files
from ..queries import QUERIES
from ..report import table
from .servers import Setting, median_ms, ratio_cells, rows_of

SHORT_DAYS = 18
FACTOR = 10
RUNS = 101


def repeated_days(folder: Path, rows: int) -> Path:
    """The long table's daily files, of which the last are the short table's."""
    path = folder / "history"
    if not path.exists():
        days = files_of(daily_files(folder, rows))[DAYS - SHORT_DAYS : DAYS]
        unfinished = path.with_suffix(".partial")
        unfinished.mkdir(exist_ok=True)
        with duckdb.connect() as db:
            share = rows / FACTOR / sum(len(db.read_parquet(str(day))) for day in days)
            for number in range(FACTOR * SHORT_DAYS):
                earlier = (FACTOR - 1 - number // SHORT_DAYS) * SHORT_DAYS
                day = db.read_parquet(str(days[number % SHORT_DAYS]))
                day = day.filter(f"hash(user_id) % 1000 < {share * 1000}")
                moved = day.project(f"* REPLACE (ts - INTERVAL {earlier} DAY AS ts)")
                moved.write_parquet(str(unfinished / f"day-{number:03}.parquet"))
        unfinished.rename(path)
    return path


def load_at_once(files: list[Path], engine: Engine) -> None:
    engine.load("journeys", *files)


def load_daily(files: list[Path], engine: Engine) -> None:
    for file in files:
        engine.load("journeys", file)
    engine.settle("journeys")


def compare(name: str, engines: list[Engine]) -> list[str]:
    progress(f"history: {name}")
    sql = QUERIES["last_day"].text()
    if rows_of(engines[0].ask(sql)) != rows_of(engines[1].ask(sql)):
        raise RuntimeError("the two tables differ on the last day")
    return [name, *ratio_cells(*median_ms(engines, sql, RUNS))]


def measure(setting: Setting) -> str:
    folder = setting.folder(setting.rows)
    files = files_of(repeated_days(folder, setting.rows))
    rows = []
    for name, load in [("one load", load_at_once), ("daily loads", load_daily)]:
        with ExitStack() as servers:
            engines = []
            for some in [files[-SHORT_DAYS:], files]:
                place = folder / f"quadrat-{load.__name__}-{len(some)}"
                server = setting.server(place, partial(load, some))
                engines.append(servers.enter_context(closing(server)))
            rows.append(compare(name, engines))
            if load is load_daily:
                for engine in engines:
                    engine.command("compact", "journeys")
                rows.append(compare("daily loads, compacted into one file a shard", engines))
    header = ["The last day", f"{SHORT_DAYS} days, ms", f"{FACTOR * SHORT_DAYS} days, ms", "Ratio"]
    return table(header, rows)
