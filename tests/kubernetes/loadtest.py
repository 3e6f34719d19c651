"""`quadrat loadtest` with ingest, through the chart's Service, for as long as a change takes."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from release import TOKEN, Release
from shell import PATIENCE_SECONDS

QUERIES_A_SECOND = 5
ROWS_IN_A_LOAD = 100
# Before and after the change.
CALM_SECONDS = 5


def report_during(release: Release, change: Callable[[Release], None]) -> Any:
    flags = [f"--server=http://{release.service()}:7420", f"--token={TOKEN}", "--format=json"]
    flags += [f"--rate={QUERIES_A_SECOND}", "--duration=1h"]
    flags += ["--ingest=events", f"--ingest-rows={ROWS_IN_A_LOAD}"]
    command = [str(release.folder / "quadrat"), "loadtest", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as loadtest:
        try:
            time.sleep(CALM_SECONDS)
            change(release)
            time.sleep(CALM_SECONDS)
        finally:
            loadtest.terminate()
        report, errors = loadtest.communicate(timeout=PATIENCE_SECONDS)
    # It gives the first error of each code, and then says that it was stopped.
    sys.stderr.write(errors.decode().removesuffix("error: interrupted\n"))
    return json.loads(report)


def acknowledged_rows(report: Any) -> int:
    # One load comes before its clock starts.
    return (int(report["loads"]["answered"]) + 1) * ROWS_IN_A_LOAD


def problems(report: Any) -> list[str]:
    return [
        f"{name}: {part['answered']} answered, and {part['errors_by_code']} not"
        for name, part in [("queries", report), ("loads", report["loads"])]
        if part["errors"] or not part["answered"]
    ]


def summary(report: Any) -> str:
    loads = report["loads"]
    return (
        f"{report['seconds']:.0f} s; {report['answered']} queries, {report['errors']} failed; "
        f"{loads['answered']} loads, {loads['errors']} failed; median {report['p50_ms']} ms, "
        f"p99 {report['p99_ms']} ms, slowest {report['max_ms']} ms"
    )
