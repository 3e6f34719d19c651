"""`time_offset`, `rolling` and `cumulative` around the measures above a per-actor block."""

from dataclasses import replace

import times
from aggregates import aggregate
from blocks import Blocks, finish, group_by
from cells import DAY, to_json
from draft import Discard, Expr, Relation, call
from expressions import key, lenient
from oracle import TYPES
from sources import from_subquery
from tables import CLOCK_CHANGES, VALUES


def compared_periods(blocks: Blocks) -> tuple[Relation, int]:
    """The SELECT, and the number of its keys, which come first."""
    draft = blocks.draft
    kind = draft.pick(["windows", "funnels", "groups", "groups", "plain"])
    # A plain subquery's WHERE would be part of the range.
    inner = blocks.select(blocks.source(0), kind) if kind == "plain" else blocks.subquery(0, kind)
    rows = from_subquery(draft, inner, is_alone=True)
    candidates = rows.with_role("time") or rows.with_role("extreme")
    if len(candidates) != 1:
        raise Discard
    [time] = candidates
    # The time may be in no other condition or key, also once a plain subquery is flattened.
    others = [it for it in rows.columns if it != time and _is_apart(it)]

    # Every earlier period starts after the tables' first event, so none is NULL for that reason.
    first = draft.pick(CLOCK_CHANGES) // DAY - draft.pick([0, 1, 3, 5])
    start, end = (to_json("date", day) for day in (first, first + draft.pick([2, 4, 9])))
    where = f"{time.ours} >= '{start}' AND {time.ours} < '{end}'"
    if draft.maybe(0.4):
        kept = lenient(replace(rows, columns=others))
        rows = rows.filtered("WHERE", kept)
        rows.ours += f" AND {where}"
    else:
        rows.ours += f" WHERE {where}"

    # Periods are whole days. Each row is paired with every bucket that has it in either period.
    unit = draft.pick(["day", "day", "week", None])
    bucket = times.bucket(draft, Expr("", "d", "date"), unit).theirs if unit else "NULL"
    days = f"SELECT range::DATE AS d FROM range(DATE '{start}', DATE '{end}', INTERVAL 1 DAY)"
    periods = f"SELECT {bucket} AS bucket, min(d) AS low, max(d) AS high FROM ({days}) GROUP BY 1"
    span = draft.pick(times.CALENDAR_SPANS)
    forms = [
        (f"time_offset({{0}}, '{span.text}')", f"low - {span.days} AND high - {span.days}")
    ] * 3
    if unit:
        forms.append((f"rolling({{0}}, '{span.text}')", f"high + 1 - {span.days} AND high"))
        forms.append(("cumulative({0})", f"DATE '{start}' AND high"))
    form, bounds = draft.pick(forms)
    own, other = (f"{time.theirs}::DATE BETWEEN {it}" for it in ("low AND high", bounds))
    paired = draft.oracle.step(f"FROM {rows.theirs}, ({periods}) WHERE {own} OR {other}")
    rows = replace(rows, theirs=paired, clauses=f"{rows.clauses} {time.theirs}")

    scope = replace(rows, columns=others)
    keys = [key(scope)] if draft.maybe(0.4) else []
    if unit:
        their_bucket = f"bucket::{TYPES[time.type]}"
        keys.insert(0, replace(times.bucket(draft, time, unit), theirs=their_bucket))
    moved = aggregate(scope, is_outermost=True, only=other)
    measures = [
        aggregate(scope, is_outermost=True, only=own),
        replace(call(moved.type, form, "{0}", moved), accuracy=moved.accuracy),
    ]
    return finish(group_by(rows, keys, measures)), len(keys)


def _is_apart(column: Expr) -> bool:
    """Whether the column is surely no expression of the time."""
    is_result = column.is_derived and column.role != "formula"
    return is_result or column.role == "actor" or column.name in VALUES
