"""Random funnels and sessions. Brute force works each out, and hands DuckDB a column."""

from collections import defaultdict

import times
from brute_force import BruteForce, Event, TooMany
from cells import DAY, Row
from draft import Discard, Expr, Rows, call, ours, theirs
from expressions import condition, test
from oracle import as_cell


def sequence(rows: Rows, function: str, partition: list[Expr], time: Expr) -> Expr:
    """Our text has no OVER yet. The partition starts with the actor."""
    span = times.span(rows.draft, time)
    steps = [] if function == "session_start" else _steps(rows)
    rows.clauses += f" {theirs(steps)}"
    text = f"{function}('{span.text}'{', ' if steps else ''}{ours(steps)})"
    type = "integer" if function == "funnel" else time.type
    return Expr(
        text, add_column(rows, function, partition, time, span, steps), type, is_derived=True
    )


def add_column(
    rows: Rows,
    function: str,
    partition: list[Expr],
    time: Expr,
    span: times.Span,
    steps: list[Expr],
) -> str:
    """Adds the function's values to the oracle's table, and gives the column's name."""
    draft = rows.draft
    clock = [as_cell(it.theirs, it.type) for it in (time, span.added_to(time))]
    keys = [as_cell(it.theirs, it.type) for it in partition]
    listed = ", ".join([*clock, *keys, *(step.theirs for step in steps)])
    partitions: dict[Row, list[Event]] = defaultdict(list)
    events: list[tuple[Event, list[Event]] | None] = []
    for at, deadline, *rest in draft.oracle.rows(f"SELECT {listed} FROM {rows.theirs}"):
        if at is None or rest[0] is None:
            events.append(None)
            continue
        event, peers = Event(at, deadline, rest[len(keys) :]), partitions[tuple(rest[: len(keys)])]
        peers.append(event)
        events.append((event, peers))
    solver = BruteForce()
    try:
        cells = [it and getattr(solver, function)(*it) for it in events]
        late = (it for it in events if it and steps and _is_late(rows, time, it[0]))
        if any(0 < solver.funnel(*it) < len(steps) for it in late):
            draft.warnings.add("still open")
    except TooMany:
        raise Discard from None

    name, type = draft.name("x"), "integer" if function == "funnel" else time.type
    note = f"{function}('{span.text}', {theirs(steps)}) by {theirs([*partition, time])}"
    rows.theirs = draft.oracle.with_column(rows.theirs, name, type, cells, note)
    return name


def _steps(rows: Rows) -> list[Expr]:
    """They overlap and repeat, so that the rows of one instant can be matched in several ways."""
    draft, steps = rows.draft, list[Expr]()
    events = [it for it in rows.columns if it.name == "event"]
    for _ in range(draft.pick([1, 2, 2, 3, 3, 3, 4, 4, 5])):
        if steps and draft.maybe(0.2):
            steps.append(draft.pick(steps))
        elif events and draft.maybe(0.4):
            steps.append(test(rows, events[0]))
        else:
            steps.append(call("boolean", "TRUE", None) if draft.maybe(0.05) else condition(rows))
    return steps


def _is_late(rows: Rows, time: Expr, start: Event) -> bool:
    """Whether its deadline may be after the last event of a table."""
    deadline = (start.deadline + 1) * DAY if time.type == "date" else start.deadline
    return deadline > rows.draft.oracle.earliest_end
