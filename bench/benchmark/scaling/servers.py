"""Servers that hold one table each, and timing them in turns."""

import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..engines import Installation
from ..engines.quadrat import Engine, plain


@dataclass
class Setting:
    work: Path
    binary: Path
    rows: int
    unique_rows: int
    skip_load: bool
    loaded: set[Path] = field(default_factory=set)

    def folder(self, rows: int) -> Path:
        """Where the data and the tables of this size are kept."""
        folder = self.work / str(rows)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def server(self, folder: Path, load: Callable[[Engine], None], *flags: str) -> Engine:
        """A new server on `folder`, which `load` fills once for each run."""
        installation = Installation("quadrat", folder, self.binary)
        if folder not in self.loaded and not (self.skip_load and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            with closing(Engine(installation)) as engine:
                load(engine)
        self.loaded.add(folder)
        return Engine(installation, *flags)


def rows_of(pages: list[Any]) -> list[tuple[Any, ...]]:
    return [tuple(map(plain, row.values)) for page in pages for row in page.rows]


def median_ms(engines: Sequence[Engine], sql: str, runs: int) -> list[float]:
    """The engines take turns, so that a slow moment of the machine falls on them all."""
    times: list[list[float]] = [[] for _ in engines]
    for _ in range(1 + runs):
        for engine, taken in zip(engines, times, strict=True):
            start = time.perf_counter()
            engine.ask(sql)
            taken.append((time.perf_counter() - start) * 1000)
    return [statistics.median(taken[1:]) for taken in times]


def ratio_cells(small_ms: float, large_ms: float) -> list[str]:
    return [f"{small_ms:,.1f}", f"{large_ms:,.1f}", f"{large_ms / small_ms:.2f}"]
