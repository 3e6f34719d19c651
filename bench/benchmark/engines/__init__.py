"""What the benchmark needs of an engine. Each is imported only in the process that runs it."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..answers import Answer
from ..per_actor import PER_ACTOR
from ..queries import HEADLINE
from ..query import Query

# Finishes one user before it starts the next, with no hash table. It needs the table by user.
IN_ORDER = "optimize_aggregation_in_order = 1"


@dataclass(frozen=True)
class Form:
    """One of an engine's ways to count uniques."""

    engine: str
    label: str
    unique_function: str | None = None
    """A peer's approximate stand-in for COUNT(DISTINCT x)."""
    settings: str | None = None
    """The engine's, where they aren't the defaults."""

    def with_settings(self, sql: str) -> str:
        return f"{sql} SETTINGS {self.settings}" if self.settings else sql

    def competes_on(self, query: Query) -> bool:
        if self.engine == "quadrat":
            return not self.settings or (query in HEADLINE and not query.exact)
        if self.engine == "clickhouse_by_user" and query.table != "journeys":
            return False
        if self.settings == IN_ORDER and query not in PER_ACTOR:
            return False
        exact = self.unique_function is None
        return not query.sample_of and (exact or query.has_form(self.unique_function or ""))


QUADRAT = Form("quadrat", "Quadrat")
QUADRAT_WIDER = Form("quadrat", "Quadrat, `unique_limit = 65536`", settings="unique_limit = 65536")
QUADRAT_EXACT = Form("quadrat", "Quadrat, `exact = true`", settings="exact = true")
FORMS = [
    QUADRAT,
    QUADRAT_WIDER,
    QUADRAT_EXACT,
    Form("duckdb", "DuckDB exact"),
    Form("duckdb", "DuckDB `approx_count_distinct`", "approx_count_distinct"),
    # ClickHouse runs COUNT(DISTINCT x) as uniqExact(x).
    Form("clickhouse", "ClickHouse `uniqExact`"),
    Form("clickhouse", "ClickHouse `uniq`", "uniq"),
    Form("clickhouse", "ClickHouse `uniqCombined`", "uniqCombined"),
    Form("clickhouse_by_user", "ClickHouse by user, `uniqExact`"),
    Form("clickhouse_by_user", "ClickHouse by user, `uniq`", "uniq"),
    Form("clickhouse_by_user", "ClickHouse by user, `uniqCombined`", "uniqCombined"),
    Form("clickhouse_by_user", "ClickHouse by user, in order", settings=IN_ORDER),
]
ENGINES = list(dict.fromkeys(form.engine for form in FORMS))


@dataclass(frozen=True)
class Installation:
    """An engine, and the folder in which it keeps one table."""

    engine: str
    folder: Path
    binary: Path | None
    """Quadrat's."""

    def open(self) -> "Engine":
        engine: Engine = importlib.import_module(f"{__name__}.{self.engine}").Engine(self)
        return engine


class Engine(Protocol):
    def version(self) -> str: ...

    def load(self, table: str, file: Path, /) -> None:
        """Adds a file to the table, and returns once its rows can be queried."""

    def settle(self, table: str) -> int:
        """Finishes any background work, and gives the table's bytes on disk."""

    def run(self, query: Query, form: Form) -> Any:
        """Fetches the whole result. This is what is timed."""

    def answer(self, result: Any, query: Query, form: Form) -> Answer: ...

    def peak_memory_bytes(self) -> int: ...

    def close(self) -> None: ...


def peak_resident_bytes(pid: int | str = "self") -> int:
    """The most that a process has held in memory, pages of mapped files included. Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
