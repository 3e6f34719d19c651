"""Each load and each query runs in a new process, alone, so that its peak memory is its own."""

import multiprocessing
import shutil
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

from .answers import Answer, relative_errors
from .data import files_of
from .engines import Form, Installation
from .query import Query

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Load:
    engine: str
    table: str
    seconds: float
    peak_memory_bytes: int
    disk_bytes: int


@dataclass(frozen=True)
class Timing:
    query: str
    form: Form
    median_ms: float
    runs_ms: list[float]
    rms_error: float
    max_error: float
    peak_memory_bytes: int


@dataclass(frozen=True)
class Failure:
    query: str
    form: Form
    cause: str


def in_own_process(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args, **kwargs).result()


def load(installation: Installation, table: str, source: Path) -> Load:
    if installation.folder.exists():
        shutil.rmtree(installation.folder)
    installation.folder.mkdir(parents=True)
    with closing(installation.open()) as engine:
        start = time.perf_counter()
        for file in files_of(source):
            engine.load(table, file)
        seconds = time.perf_counter() - start
        peak_memory_bytes = engine.peak_memory_bytes()
        disk_bytes = engine.settle(table)
        return Load(engine.version(), table, seconds, peak_memory_bytes, disk_bytes)


def add_products(installation: Installation, file: Path) -> None:
    """Beside the events, unless an earlier run has. It is not timed."""
    done = installation.folder / "has-products"
    if not done.exists():
        with closing(installation.open()) as engine:
            engine.load("products", file)
        done.touch()


def time_query(
    installation: Installation, query: Query, form: Form, runs: int, truth: Answer
) -> Timing | Failure:
    """One run to warm up, then `runs` that count. Every one of them is checked."""
    with closing(installation.open()) as engine:
        runs_ms = []
        errors = []
        try:
            for _ in range(1 + runs):
                start = time.perf_counter()
                result = engine.run(query, form)
                runs_ms.append((time.perf_counter() - start) * 1000)
                errors += relative_errors(engine.answer(result, query, form), truth, query.top)
        except Exception as error:  # noqa: BLE001 (each engine raises its own kinds)
            return Failure(query.name, form, " ".join(f"{type(error).__name__}: {error}".split()))
        return Timing(
            query=query.name,
            form=form,
            median_ms=statistics.median(runs_ms[1:]),
            runs_ms=runs_ms[1:],
            rms_error=statistics.fmean([error**2 for error in errors] or [0]) ** 0.5,
            max_error=max(errors, default=0),
            peak_memory_bytes=engine.peak_memory_bytes(),
        )
