"""Holds a reply of Quadrat's against the answer that it should be."""

import math
from itertools import islice, zip_longest
from typing import Any

from cells import Cell, Row, from_json, to_json
from draft import Expr
from queries import Query

ROWS_SHOWN = 5
WARNINGS = ["still open", "NOT IN"]


def difference(query: Query, status: int, reply: Any) -> str | None:
    if status != 200:
        return f"HTTP {status}: {reply['error']['message']}"
    types, expected = [it["type"] for it in reply["columns"]], [it.type for it in query.columns]
    if types != expected:
        return f"the types are {types}, and should be {expected}"
    rows = [tuple(map(from_json, types, row)) for row in reply["rows"]]
    pairs = enumerate(zip_longest(rows, query.rows))
    differing = ((at, *pair) for at, pair in pairs if not _rows_agree(query.columns, *pair))
    if lines := [
        f"row {at}: {_shown(types, ours)}\n    should be {_shown(types, theirs)}"
        for at, ours, theirs in islice(differing, ROWS_SHOWN)
    ]:
        return "\n".join([f"{len(rows)} rows, and DuckDB has {len(query.rows)}", *lines])
    for marks in reply["accuracy"]:
        for column, mark in zip(query.columns, marks, strict=True):
            if mark and column.accuracy != "estimate":
                return f"`{column.name}` should be exact, and is marked {mark}"
    for warning in reply["warnings"]:
        if any(part in warning and part not in query.warnings for part in WARNINGS):
            return f"nothing calls for the warning: {warning}"
    return None


def _rows_agree(columns: list[Expr], ours: Row | None, theirs: Row | None) -> bool:
    if ours is None or theirs is None:
        return False
    return ours == theirs or all(map(_cells_agree, columns, ours, theirs))


def _cells_agree(column: Expr, ours: Cell, theirs: Cell) -> bool:
    if column.accuracy == "exact" or ours is None or theirs is None:
        return bool(ours == theirs)
    share = 0.0101 if column.accuracy == "estimate" else 1e-9
    return math.isclose(
        ours, theirs, rel_tol=share, abs_tol=2 if column.type == "interval" else 1e-6
    )


def _shown(types: list[str], row: Row | None) -> str:
    return "absent" if row is None else str(list(map(to_json, types, row)))
