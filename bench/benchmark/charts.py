"""Times each chart as a dashboard tool sends it, and as it would be written for Quadrat by hand."""

import argparse
import statistics
import time
from contextlib import closing
from typing import Any

from . import data, measure
from .__main__ import build_quadrat, describe_machine, parse_with_common_options, progress
from .answers import Answer, Number, WrongAnswer, key_of, relative_errors
from .chart_shapes import CHARTS, Chart
from .engines import Installation
from .engines.quadrat import Engine, plain
from .report import table

TARGET_RATIO = 1.5


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/charts", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=50_000_000, help="default: %(default)s")
    add("--runs", type=int, default=9, help="timed runs of each form; default: %(default)s")
    add("--skip-load", action="store_true", help="time the table that the last run loaded")
    return parse_with_common_options(parser)


def install(options: argparse.Namespace) -> Installation:
    """The same table, in the same folder, as that of `bench/run`."""
    folder = options.work.resolve() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)
    binary = options.binary or build_quadrat()
    installation = Installation("quadrat", folder / "quadrat-events", binary)
    if not (options.skip_load and installation.folder.exists()):
        progress("the load")
        parquet = measure.in_own_process(data.parquet_file, folder, "events", options.rows)
        measure.load(installation, "events", parquet)
    return installation


def answer_of(pages: list[Any], labels: dict[str, str | None]) -> Answer:
    """Every chart has its keys and then one number. With no margin, even estimates must be equal."""
    answer = []
    for *keys, number in (map(plain, row.values) for page in pages for row in page.rows):
        renamed = [labels.get(key, key) for key in keys]
        if None not in renamed:
            answer.append((key_of(renamed), [Number(number, 0)]))
    return answer


def check(chart: Chart, sent: list[Any], by_hand: list[Any]) -> None:
    try:
        if not relative_errors(answer_of(sent, {}), answer_of(by_hand, chart.labels), None):
            raise WrongAnswer("no rows")
    except WrongAnswer as error:
        raise WrongAnswer(f"{chart.name}: {error}") from None


def measure_chart(engine: Engine, chart: Chart, runs: int) -> tuple[list[float], list[int]]:
    """The median milliseconds and the rows read: as the tool sends it, and by hand."""
    times: list[list[float]] = [[], []]
    # The forms take turns, so that a slow moment falls on both. The first run only warms up.
    for _ in range(1 + runs):
        results = []
        for sql, taken in zip([chart.sent, chart.by_hand], times, strict=True):
            start = time.perf_counter()
            results.append(engine.ask(sql))
            taken.append((time.perf_counter() - start) * 1000)
        check(chart, *results)
    medians = [statistics.median(taken[1:]) for taken in times]
    return medians, [pages[-1].summary.stats.rows_scanned for pages in results]


def main() -> None:
    options = parse_options()
    rows, within = [], 0
    with closing(Engine(install(options))) as engine:
        for chart in CHARTS:
            progress(chart.name)
            (sent_ms, by_hand_ms), rows_read = measure_chart(engine, chart, options.runs)
            ratio = sent_ms / by_hand_ms
            within += ratio <= TARGET_RATIO
            figures = [f"{sent_ms:,.1f}", f"{by_hand_ms:,.1f}", f"{ratio:.2f}"]
            rows.append([chart.name, *figures, *(f"{count:,}" for count in rows_read)])
    header = ["As sent, ms", "By hand, ms", "Ratio", "Rows read as sent", "Rows read by hand"]
    print(f"On {describe_machine()}.\n\n{table([f'On {options.rows:,} rows', *header], rows)}\n")
    print(f"**{within} of {len(rows)}** take at most {TARGET_RATIO} times as long as by hand.")


if __name__ == "__main__":
    main()
