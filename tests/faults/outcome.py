"""How a run ended."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from history import History
from waiting import say

MAX_SHOWN_PROBLEMS = 20


@dataclass
class Outcome:
    history: History
    problems: list[str]
    figures: dict[str, Any]

    def report(self, folder: Path) -> None:
        """Prints the figures and the first problems. The folder gets them all."""
        (folder / "problems.txt").write_text("".join(f"{each}\n" for each in self.problems))
        (folder / "failures.txt").write_text("".join(f"{each}\n" for each in self.history.failures))
        for problem in self.problems[:MAX_SHOWN_PROBLEMS]:
            say(f"PROBLEM: {problem}")
        figures = self.figures | self.history.figures() | {"problems": len(self.problems)}
        print(json.dumps(figures, indent=2, sort_keys=True))
