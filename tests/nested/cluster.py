"""The same rows, laid out in several ways that must change no answer."""

import json
import tempfile
from collections.abc import Generator
from pathlib import Path

from definitions import definitions
from tables import Table
from up import Up, started_up

# Servers merge 8 files of the same slots at once. So that many loads stay apart, each number of
# shards takes one fewer.
SHARDS_WHILE_LOADING = [2, 4, 3]
LOADS_EACH = 7
LOADS = LOADS_EACH * len(SHARDS_WHILE_LOADING)


def layouts(binary: Path, tables: list[Table]) -> Generator[tuple[str, Up], None, None]:
    """A running server for each layout, with words for it."""
    with tempfile.TemporaryDirectory(prefix="quadrat-nested-") as name:
        folder = Path(name)
        for turn, shards in enumerate(SHARDS_WHILE_LOADING):
            with started_up(binary, folder, shards) as up:
                for table in tables:
                    _load(up, table, range(turn * LOADS_EACH, (turn + 1) * LOADS_EACH))
        with started_up(binary, folder, shards) as up:
            for table in tables:
                for definition in definitions(table).items():
                    up.run("define", table.name, *definition)
            yield f"{LOADS} loads on {shards} shards", up
            for table in tables:
                before = _version(up, table)
                up.run("compact", table.name)
                assert _version(up, table) > before, f"`{table.name}` had nothing to compact"
            yield f"compacted on {shards} shards", up
        with started_up(binary, folder, 1) as up:
            yield "compacted on 1 shard", up


def _load(up: Up, table: Table, loads: range) -> None:
    options = [f"actor={table.actor}", f"time={table.time}"]
    options += [f"type={name}={type}" for name, type in table.types.items()]
    rows = table.json_rows()
    for load in loads:
        path = f"/v1/tables/{table.name}/events?{'&'.join(options)}"
        status, reply = up.post(path, json.dumps(rows[load::LOADS]))
        assert status == 200, reply


def _version(up: Up, table: Table) -> int:
    return int(up.query(f"SELECT COUNT(*) FROM {table.name}")[1]["stats"]["version"])
