"""Measures a sampled funnel: the time that it saves, and how often its intervals hold the truth.

A sample follows from the hashes of the user ids, so asking one table again gives the same answer.
Each trial therefore loads the same rows under new ids, which leaves the truth as it is.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb

from . import data, measure
from .__main__ import LEAST_ROWS, REPOSITORY, build_quadrat, describe_machine, progress
from .answers import Answer, WrongAnswer, key_of, relative_errors
from .engines import QUADRAT, QUADRAT_EXACT, Installation
from .engines.quadrat import Engine, plain
from .per_actor import attempts, funnel
from .query import Query
from .report import table
from .trials import Count, Funnels, check_steps, coverage_cells, judge

STEPS = ["view", "cart", "buy"]
USERS_BY_STEP = ", ".join(
    f"COUNT(DISTINCT user_id) FILTER (WHERE depth >= {step + 1})" for step in range(len(STEPS))
)
BY_PLATFORM = Query(
    "funnel_by_platform",
    f"SELECT platform, {USERS_BY_STEP} FROM ({attempts(STEPS)}) GROUP BY platform",
    keys=1,
    table="journeys",
    quadrat_sql=f"""SELECT platform, {USERS_BY_STEP} FROM (
        SELECT user_id, platform, {funnel(STEPS)} OVER (PARTITION BY user_id ORDER BY ts) AS depth
        FROM journeys) GROUP BY platform""",
)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/funnel", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--rows", type=int, default=50_000_000, help="of the timed table; default: %(default)s")
    add("--runs", type=int, default=9, help="timed runs of each form; default: %(default)s")
    add("--trials", type=int, default=300, help="default: %(default)s")
    add("--trial-rows", type=int, default=400_000, help="default: %(default)s")
    add("--unique-limit", type=int, default=128, help="in the trials; default: %(default)s")
    add("--work", type=Path, default=REPOSITORY / "target" / "bench", help="default: target/bench")
    add("--skip-load", action="store_true", help="time the table that the last run loaded")
    add("--binary", type=Path, help="a quadrat binary, in place of a release build")
    options = parser.parse_args()
    if min(options.rows, options.trial_rows) < LEAST_ROWS or min(options.runs, options.trials) < 1:
        parser.error(
            f"a table needs at least {LEAST_ROWS} rows, and --runs and --trials at least 1"
        )
    return options


def prepare(work: Path, rows: int) -> tuple[Path, Answer]:
    """The folder of daily files, and the exact answer."""
    folder = work.resolve() / str(rows)
    folder.mkdir(parents=True, exist_ok=True)
    days = measure.in_own_process(data.parquet_file, folder, "journeys", rows)
    return days, measure.in_own_process(data.exact_answer, days, BY_PLATFORM)


def count_of(cell: Any) -> Count:
    is_estimate = cell.HasField("accuracy")
    return Count(plain(cell), (cell.accuracy.low, cell.accuracy.high) if is_estimate else None)


def funnels_of(pages: list[Any]) -> Funnels:
    rows = (row.values for page in pages for row in page.rows)
    return {key_of([plain(key)]): list(map(count_of, counts)) for key, *counts in rows}


def measure_speed(options: argparse.Namespace) -> str:
    days, truth = prepare(options.work, options.rows)
    installation = Installation("quadrat", days.with_name("quadrat-journeys"), options.binary)
    if not (options.skip_load and installation.folder.exists()):
        progress("the load")
        measure.load(installation, "journeys", days)
    forms = [QUADRAT, QUADRAT_EXACT]
    times: list[list[float]] = [[] for _ in forms]
    figures = {}
    with closing(Engine(installation)) as engine:
        # The forms take turns, so that a slow moment falls on both. The first run only warms up.
        for _ in range(1 + options.runs):
            for form, taken in zip(forms, times, strict=True):
                start = time.perf_counter()
                pages = engine.run(BY_PLATFORM, form)
                taken.append((time.perf_counter() - start) * 1000)
                check_steps(funnels_of(pages))
                errors = relative_errors(engine.answer(pages, BY_PLATFORM, form), truth, None)
                if form == QUADRAT_EXACT and any(errors):
                    raise WrongAnswer(f"an estimate, with {form.settings}")
                figures[form] = [f"{pages[-1].summary.stats.rows_scanned:,}", f"{max(errors):.2%}"]
    sampled_ms, exact_ms = medians = [statistics.median(taken[1:]) for taken in times]
    rows = [[f.label, f"{ms:,.1f}", *figures[f]] for f, ms in zip(forms, medians, strict=True)]
    header = [f"On {options.rows:,} rows", "ms", "Rows read", "Worst error"]
    return f"{table(header, rows)}\n\nSampling is **{exact_ms / sampled_ms:.1f}×** as fast."


def run_trials(options: argparse.Namespace, days: Path) -> Iterator[Funnels]:
    with (
        tempfile.TemporaryDirectory(dir=days.parent) as folder,
        closing(Engine(Installation("quadrat", Path(folder), options.binary))) as engine,
        duckdb.connect() as db,
    ):
        journeys = db.read_parquet([str(file) for file in data.files_of(days)])
        # The other rows and columns can't change the answer, and would slow every load.
        journeys.filter(f"event IN {STEPS}").project("ts, user_id, event, platform").create("steps")
        file = Path(folder) / "trial.parquet"
        sql = f"{BY_PLATFORM.quadrat_sql} SETTINGS unique_limit = {options.unique_limit}"
        for trial in range(options.trials):
            renamed = db.sql(f"SELECT * REPLACE (user_id || '-{trial}' AS user_id) FROM steps")
            renamed.write_parquet(str(file))
            engine.load("journeys", file)
            yield funnels_of(engine.ask(sql))
            engine.command("drop", "journeys")


def measure_intervals(options: argparse.Namespace) -> str:
    days, truth = prepare(options.work, options.trial_rows)
    progress(f"{options.trials:,} trials")
    trials = [judge(funnels, truth) for funnels in list(run_trials(options, days))]
    rows = [[step, *coverage_cells(held[at] for held in trials)] for at, step in enumerate(STEPS)]
    rows.append(["all", *coverage_cells([*itertools.chain(*held)] for held in trials)])
    header = ["Step", "Trials with estimates", "Held the truth", "Standard error"]
    setting = f"{options.trial_rows:,} rows at `unique_limit = {options.unique_limit}`"
    return f"{table(header, rows)}\n\nNo step rose in {options.trials:,} trials of {setting}."


PARTS = {"speed": measure_speed, "intervals": measure_intervals}


def main() -> None:
    options = parse_options()
    options.binary = options.binary or build_quadrat()
    print(f"On {describe_machine()}.")
    for part in options.parts:
        print(f"\n{PARTS[part](options)}", flush=True)


if __name__ == "__main__":
    main()
