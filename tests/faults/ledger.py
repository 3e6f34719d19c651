"""The whole commit log, collected as the store accepts it, since servers trim the store's own.

An entry is created only if it is absent. So the first that the store accepts for a version is
the real one, and any later one comes from a stalled writer, after the real one was trimmed.
"""

import json
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from history import changes_of, load_ids
from oracle import TABLE, Columns

LOG = f"tables/{TABLE}/log"
# No request is held this long, and no clock jumps by less.
JUMP_SECONDS = 12 * 3600


def entry_name(version: int) -> str:
    return f"{version:020}.json"


def version_of(path: str) -> int | None:
    """Set if the path is that of a log entry."""
    found = re.search(r"/log/(\d+)\.json$", path)
    return int(found[1]) if found else None


class Ledger:
    def __init__(self) -> None:
        self.latest = 0
        # Entries below this version may be deleted.
        self.floor = 0
        # The columns from each version that set them.
        self.schemas: dict[int, Columns] = {}
        self.counts = Counter(entries_created_again=0, ids_forgotten=0, commits_by_wrong_clocks=0)
        self._entries: dict[int, dict[str, Any]] = {}
        self._problems: list[str] = []
        self._lock = threading.Lock()

    def note_put(self, path: str, content: bytes) -> None:
        """Takes each put that the store has accepted."""
        if (version := version_of(path)) is None:
            return
        entry = json.loads(content)["body"]
        with self._lock:
            if version not in self._entries:
                self._add(version, entry)
            elif version < self.floor:
                self.counts["entries_created_again"] += 1
            else:
                self._problems.append(f"version {version} was created again, yet not trimmed")

    def columns(self) -> Columns:
        with self._lock:
            return self.schemas[max(self.schemas)]

    def commits(self) -> list[list[str]]:
        """The load ids of each commit, from version 1."""
        return [load_ids(self._entries[version]) for version in range(1, self.latest + 1)]

    def problems(self, read: Callable[[str], bytes | None]) -> Iterator[str]:
        """The entries must form one chain, which ends with those that the store still has."""
        yield from self._problems
        parent = None
        for version, entry in sorted(self._entries.items()):
            if entry["parent"] != parent:
                yield f"version {version} does not follow the one before"
            parent = entry["uuid"]
        for version in range(max(self.floor, 1), self.latest + 2):
            stored = read(f"{LOG}/{entry_name(version)}")
            if (stored and json.loads(stored)["body"]) != self._entries.get(version):
                yield f"the store's version {version} is not the one that it first accepted"

    def save(self, path: Path) -> None:
        path.write_text("".join(f"{json.dumps(e)}\n" for _, e in sorted(self._entries.items())))

    def _add(self, version: int, entry: dict[str, Any]) -> None:
        self._entries[version] = entry
        self.latest = max(self.latest, version)
        self.floor = max([self.floor, *changes_of(entry, "trim")])
        self.counts["ids_forgotten"] += sum(map(len, changes_of(entry, "forget_loads")))
        if abs(entry["committed_micros"] / 1e6 - time.time()) > JUMP_SECONDS:
            self.counts["commits_by_wrong_clocks"] += 1
        created = [table["schema"] for table in changes_of(entry, "create_table")]
        for schema in created + changes_of(entry, "set_schema"):
            self.schemas[version] = {each["name"]: each["type"] for each in schema["columns"]}
