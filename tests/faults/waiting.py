"""Waiting with a limit, and saying what goes on meanwhile."""

import sys
import time
from collections.abc import Callable

# Ample on a slow, busy machine. Only a cluster that is stuck takes this long.
PATIENCE_SECONDS = 180


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.1)


def say(message: object) -> None:
    """With the time that servers' logs use."""
    sys.stderr.write(f"{time.strftime('%H:%M:%S', time.gmtime())} {message}\n")
