"""Builds Quadrat, makes the data, runs one engine after another, and reports."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from . import data, measure
from .engines import ENGINES, FORMS, Installation
from .queries import QUERIES, SUITES, expand
from .report import Results, markdown

REPOSITORY = Path(__file__).resolve().parents[2]
LEAST_ROWS = 1000


def parse_with_common_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds --work and --binary, and checks the parser's own --rows and --runs."""
    parser.add_argument(
        "--work",
        type=Path,
        default=REPOSITORY / "target" / "bench",
        help="keeps what can be used again, such as the data; default: target/bench",
    )
    parser.add_argument("--binary", type=Path, help="a quadrat binary, in place of a release build")
    options = parser.parse_args()
    if options.rows < LEAST_ROWS or options.runs < 1:
        parser.error(f"--rows must be at least {LEAST_ROWS}, and --runs at least 1")
    return options


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=50_000_000, help="default: %(default)s")
    add("--runs", type=int, default=5, help="timed runs of each query; default: %(default)s")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    names = [*QUERIES, *SUITES]
    add("--queries", nargs="+", choices=names, default=QUERIES, metavar="Q", help="%(choices)s")
    add("--skip-load", action="store_true", help="query the tables that the last run loaded")
    add("--json", type=Path, help="where the figures go; default: WORK/ROWS/results.json")
    options = parse_with_common_options(parser)
    options.queries = expand(options.queries)
    return options


def build_quadrat() -> Path:
    build = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(build, cwd=REPOSITORY).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, {memory_gb:.0f} GB"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_table(options: argparse.Namespace, folder: Path, table: str, results: Results) -> None:
    queries = [QUERIES[name] for name in options.queries if QUERIES[name].table == table]
    progress(f"{table}: the data and the exact answers")
    parquet = measure.in_own_process(data.parquet_file, folder, table, options.rows)
    products = None
    if any(query.joins_products for query in queries):
        products = measure.in_own_process(data.parquet_file, folder, "products", options.rows)
    truths = [measure.in_own_process(data.exact_answer, parquet, query) for query in queries]
    forms = [form for form in FORMS if form.engine in options.engines]
    installations = {}
    for engine in dict.fromkeys(f.engine for f in forms if any(map(f.competes_on, queries))):
        installation = Installation(engine, folder / f"{engine}-{table}", options.binary)
        if not (options.skip_load and installation.folder.exists()):
            results.loads.append(measure.in_own_process(measure.load, installation, table, parquet))
            progress(f"{table}: {engine} loaded it in {results.loads[-1].seconds:.1f} s")
        if products:
            measure.in_own_process(measure.add_products, installation, products)
        installations[engine] = installation
    # A shared machine's speed drifts, so the engines take turns on each query.
    for query, truth in zip(queries, truths, strict=True):
        for form in (form for form in forms if form.competes_on(query)):
            outcome = measure.in_own_process(
                measure.time_query, installations[form.engine], query, form, options.runs, truth
            )
            if isinstance(outcome, measure.Failure):
                results.failures.append(outcome)
                progress(f"{query.name}, {form.label}: {outcome.cause}")
            else:
                results.timings.append(outcome)
                progress(f"{query.name}, {form.label}: {outcome.median_ms:.1f} ms")


def main() -> int:
    options = parse_options()
    if options.binary is None and "quadrat" in options.engines:
        options.binary = build_quadrat()
    folder = options.work.resolve() / str(options.rows)
    folder.mkdir(parents=True, exist_ok=True)

    results = Results(options.rows, options.runs, describe_machine())
    for table in dict.fromkeys(QUERIES[name].table for name in options.queries):
        run_table(options, folder, table, results)

    print(markdown(results))
    json_path = options.json or folder / "results.json"
    json_path.write_text(json.dumps(asdict(results), indent=2) + "\n")
    progress(f"The figures are in {json_path}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
