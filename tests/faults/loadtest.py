"""`quadrat loadtest` on the checked table, with ingest, for as long as a run lasts."""

import json
import signal
import subprocess
from pathlib import Path
from typing import Any

from history import LOADTEST
from oracle import MIX, TABLE, json_lines
from processes import environment
from waiting import PATIENCE_SECONDS

QUERIES_A_SECOND = 20


class Loadtest:
    def __init__(self, binary: Path, folder: Path, server: str) -> None:
        mix, batch = folder / "mix.sql", folder / "batch.jsonl"
        mix.write_text(";\n".join(query.text() for query in MIX))
        batch.write_bytes(json_lines(LOADTEST))
        flags = [f"--server=http://{server}", f"--queries={mix}", f"--rate={QUERIES_A_SECOND}"]
        flags += [f"--ingest={TABLE}", f"--ingest-file={batch}", "--duration=1h", "--format=json"]
        self._child = subprocess.Popen(
            [binary, "loadtest", *flags], env=environment(), stdout=subprocess.PIPE
        )

    def finish(self) -> tuple[dict[str, Any], list[str]]:
        """Its figures, and its problems."""
        self._child.send_signal(signal.SIGINT)
        report = json.loads(self._child.communicate(timeout=PATIENCE_SECONDS)[0])
        problems = [
            f"loadtest's {part['name']}: {part['answered']} answered, {part['errors_by_code']} not"
            for part in (report, report["loads"])
            if part["errors"] or not part["answered"]
        ]
        names = ("seconds", "answered", "errors", "p50_ms", "p99_ms", "max_ms")
        # One load comes before its clock starts.
        loads = report["loads"]["answered"] + 1
        return {name: report[name] for name in names} | {"loads": loads}, problems

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
