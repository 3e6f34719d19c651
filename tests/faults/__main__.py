"""Runs a cluster under faults, and checks every answer. docs/operations.md has the method."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import containers
import random_faults
import reshard
from outcome import Outcome
from waiting import say


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 tests/faults", description=__doc__)
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--binary", type=Path, default=Path("target/release/quadrat"))
    common.add_argument("--seed", type=int, default=1, help="decides the faults and the rows")
    runs = parser.add_subparsers(dest="run", required=True)

    run = runs.add_parser("random", parents=[common], help=random_faults.__doc__)
    run.add_argument("--faults", type=int, default=600)
    run.add_argument("--rate", type=float, default=1, help="faults that begin in a second")
    run = runs.add_parser("reshard", parents=[common], help=reshard.__doc__)
    run.add_argument("--answers", type=int, default=200, help="checked answers in each stage")
    run = runs.add_parser("containers", parents=[common], help=containers.__doc__)
    run.add_argument("--victims", type=int, default=6, help="servers that each fault befalls")
    run.add_argument("--seconds", type=float, default=15, help="how long each fault lasts")

    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"there is no {args.binary}; build it, or give --binary")
    return args


def run(args: argparse.Namespace, folder: Path) -> Outcome:
    binary = args.binary.resolve()
    if args.run == "random":
        return random_faults.run(binary, folder, args.seed, args.faults, args.rate)
    if args.run == "reshard":
        return reshard.run(binary, folder, args.seed, args.answers)
    return containers.run(binary, folder, args.seed, args.victims, args.seconds)


def main() -> int:
    args = parse()
    # So that servers and containers are removed, as they are on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="quadrat-faults-"))
    say(f"seed {args.seed}; if the run fails, its logs stay in {folder}")
    outcome = run(args, folder)
    outcome.report(folder)
    if outcome.problems:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
