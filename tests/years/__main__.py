"""Checks that a server can run for years in little memory. docs/memory.md has the method."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / name) for name in ("common", "faults")]

import commits
import idle
import memory
import soak
from report import Report
from waiting import say


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 tests/years", description=__doc__)
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--binary", type=Path, default=Path("target/release/quadrat"))
    common.add_argument("--work", type=Path, help="where to make the run's folder")
    runs = parser.add_subparsers(required=True)
    for module in (soak, memory, commits, idle):
        run = runs.add_parser(module.__name__, parents=[common], help=module.__doc__)
        module.add_options(run)
        run.set_defaults(run=module.run)

    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"there is no {args.binary}; build it, or give --binary")
    args.binary = args.binary.resolve()
    return args


def main() -> int:
    args = parse()
    # So that servers and containers are removed, as they are on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="quadrat-years-", dir=args.work)).resolve()
    say(f"if the run fails, its logs stay in {folder}")
    report = Report()
    try:
        args.run(args, folder, report)
    except BaseException as error:
        report.problems.append(f"the run was cut short: {error!r}")
        raise
    finally:
        report.print()
    if report.problems:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
