"""Jumps of servers' wall clocks, by libfaketime. Their monotonic clocks are left alone."""

import subprocess
import sys
import threading
import time
from pathlib import Path

from processes import Server
from proxy import Proxy

DAY_SECONDS = 86400
# How long a jump stays, if need be, for its servers to make a request by the new time.
LINGER_SECONDS = 10


class Clocks:
    def __init__(self, binary: Path, servers: list[Server], proxy: Proxy) -> None:
        """The servers must not have started."""
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if not library:
            sys.exit("clock jumps need libfaketime: `apt-get install libfaketime`")
        if (
            b"libc.so"
            not in subprocess.run(["ldd", binary], check=False, capture_output=True).stdout
        ):
            sys.exit(f"clock jumps need a dynamically linked binary, and {binary} is static")
        self._proxy = proxy
        self._files = {server.name: server.log.with_suffix(".clock") for server in servers}
        self._days = dict.fromkeys(self._files, 0)
        self._lock = threading.Lock()
        self._move(tuple(self._files), 0)
        for server in servers:
            server.environment |= {
                "LD_PRELOAD": str(library),
                "FAKETIME_TIMESTAMP_FILE": str(self._files[server.name]),
                "FAKETIME_NO_CACHE": "1",
                "FAKETIME_DONT_FAKE_MONOTONIC": "1",
                "NO_FAKE_STAT": "1",
            }

    def jump(self, names: tuple[str, ...], days: int, seconds: float) -> bool:
        """Jumps there and back. True if a server's requests to the store showed the new time."""

        def has_shown() -> bool:
            skews = self._proxy.skew_seconds
            return any(0 != self._days[n] == round(skews.get(n, 0) / DAY_SECONDS) for n in names)

        self._move(names, days)
        time.sleep(seconds)
        deadline = time.monotonic() + LINGER_SECONDS
        while not (shown := has_shown()) and time.monotonic() < deadline:
            time.sleep(0.05)
        self._move(names, -days)
        return shown

    def _move(self, names: tuple[str, ...], days: int) -> None:
        with self._lock:
            for name in names:
                self._days[name] += days
                # By a rename, so that a server never reads half of it.
                draft = self._files[name].with_suffix(".draft")
                draft.write_text(f"{self._days[name]:+}d\n")
                draft.replace(self._files[name])
