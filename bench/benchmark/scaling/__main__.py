"""Measures how time and memory grow, and what a heavy query does to others."""

import argparse
from pathlib import Path

from ..__main__ import REPOSITORY, build_quadrat, describe_machine
from . import heavy, history, unique
from .servers import Setting

PARTS = {
    "history": history.measure,
    "unique": unique.measure,
    "neighbours": heavy.measure_neighbours,
    "memory": heavy.measure_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/scaling", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--rows", type=int, default=50_000_000, help="of the long history; default: %(default)s")
    add("--unique-rows", type=int, default=20_000_000, help="of the others; default: %(default)s")
    add("--work", type=Path, default=REPOSITORY / "target" / "bench", help="default: target/bench")
    add("--skip-load", action="store_true", help="query the tables that the last run loaded")
    add("--binary", type=Path, help="a quadrat binary, in place of a release build")
    options = parser.parse_args()
    binary = options.binary or build_quadrat()
    setting = Setting(
        options.work.resolve(), binary, options.rows, options.unique_rows, options.skip_load
    )
    print(f"On {describe_machine()}.")
    for part in options.parts:
        print(f"\n{PARTS[part](setting)}", flush=True)


if __name__ == "__main__":
    main()
