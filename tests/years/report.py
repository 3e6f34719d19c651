"""A run's figures, and the checks that failed."""

import json
from typing import Any

from waiting import say


class Report:
    def __init__(self) -> None:
        self.figures: dict[str, Any] = {}
        self.problems: list[str] = []

    def check(self, holds: object, problem: str) -> None:
        if not holds:
            self.problems.append(problem)

    def at_most(self, name: str, value: float, limit: float) -> None:
        self.figures[name] = {"is": value, "limit": limit}
        self.check(value <= limit, f"{name} is {value:.3f}, and may be {limit:.3f} at most")

    def print(self) -> None:
        print(json.dumps(_rounded(self.figures) | {"problems": len(self.problems)}, indent=2))
        for problem in self.problems:
            say(f"PROBLEM: {problem}")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    return round(value, 3) if isinstance(value, float) else value
