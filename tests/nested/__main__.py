"""Random nested queries, on Quadrat and on DuckDB, with funnels and sessions by brute force."""

import argparse
import signal
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import tee
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "common"))

from cluster import layouts
from comparison import difference
from oracle import Oracle
from queries import Query, query
from tables import Table, tables
from up import Up

ROOT = Path(__file__).parents[2]
MAX_TRIVIAL_SHARE = 0.15


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python tests/nested", description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/quadrat")
    parser.add_argument("--queries", type=int, default=250)
    parser.add_argument("--seed", type=int, default=1, help="decides the rows and the queries")
    parser.add_argument("--actors", type=int, default=300, help="each has about 9 rows in a table")
    parser.add_argument("--only", type=int, metavar="NUMBER", help="run just this query")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; build it, or give --binary")
    return options


def checked(up: Up, each: Query) -> tuple[Query, str | None]:
    return each, difference(each, *up.query(each.ours))


def failures(binary: Path, data: list[Table], queries: Iterable[Query], seed: int) -> int:
    """Prints each query that differs, for the first layout in which it does."""
    failed = 0
    with closing(layouts(binary, data)) as servers, ThreadPoolExecutor(2) as pool:
        for layout, up in servers:
            # The first layout answers some queries while later ones are still being made.
            outcomes = list(pool.map(partial(checked, up), queries))
            queries = [each for each, how in outcomes if not how]
            for each, how in outcomes:
                if how:
                    failed += 1
                    print(f"--seed {seed} --only {each.number}, {layout}: {how}")
                    print(f"Quadrat:\n{each.ours}\nDuckDB:\n{each.theirs}\n", flush=True)
    return failed


def main() -> int:
    options = parse()
    # So that the server is stopped, as it is on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    data = tables(options.seed, options.actors)
    oracle = Oracle(data)
    numbers = range(options.queries) if options.only is None else [options.only]
    to_ask, asked = tee(query(oracle, options.seed, number) for number in numbers)

    failed = failures(options.binary.resolve(), data, to_ask, options.seed)
    queries = list(asked)
    trivial = sum(each.is_trivial for each in queries)
    cells = sum(len(each.rows) * len(each.columns) for each in queries)
    print(
        f"Seed {options.seed}: {failed} of {len(queries):,} queries differ "
        f"({cells:,} cells; {trivial} answers hold nothing but NULL and 0)."
    )
    # One more is allowed, so that a short run doesn't fail by chance.
    if trivial > MAX_TRIVIAL_SHARE * len(queries) + 1:
        print("Too many answers are trivial for the run to show much.")
        return 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
