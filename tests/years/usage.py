"""What a process takes of the machine, as Linux counts it. A MB is a million bytes."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

MB = 10**6
MIB = 2**20
SAMPLE_SECONDS = 0.02


class Sample(NamedTuple):
    at: float
    # Mapped files are left out, since the kernel takes those back when it needs the room.
    anonymous_mb: float
    threads: int


def sample(pid: int) -> Sample:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = {name: values for name, *values in map(str.split, lines)}
    if "RssAnon:" not in status:
        raise ProcessLookupError(f"process {pid} has ended")
    anonymous_mb = int(status["RssAnon:"][0]) * 1024 / MB
    return Sample(time.monotonic(), anonymous_mb, int(status["Threads:"][0]))


@contextmanager
def sampling(pid: int) -> Iterator[list[Sample]]:
    """The list grows until the block or the process ends."""
    samples, stop = [sample(pid)], threading.Event()

    def keep_sampling() -> None:
        with suppress(FileNotFoundError, ProcessLookupError):
            while not stop.wait(SAMPLE_SECONDS):
                samples.append(sample(pid))

    thread = threading.Thread(target=keep_sampling)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()


def peak_mb(samples: list[Sample]) -> float:
    return max(each.anonymous_mb for each in samples)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def file_sizes(folder: Path) -> list[int]:
    """Files may come and go meanwhile."""
    sizes = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                sizes.append(os.stat(f"{parent}/{name}").st_size)
    return sizes
