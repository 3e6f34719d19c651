"""Random values and conditions. Constants come from the rows, so they lie just on a boundary."""

from collections.abc import Callable
from dataclasses import replace

import times
from cells import to_json
from draft import TIMES, Expr, Rows, call
from oracle import as_cell, of_cell

# By the type of their one or two operands: the result's type, our text, and theirs if it differs.
FORMS: dict[str, list[tuple[str, str, str | None]]] = {
    "integer": [
        ("integer", "({0} + {1})", None),
        ("integer", "({0} % 3)", None),
        ("integer", "COALESCE({0}, 0)", None),
        ("float", "({0} / 2)", None),
    ],
    "float": [("float", "({0} - {1})", None), ("float", "COALESCE({0}, 0.5)", None)],
    "text": [("text", "({0} || {1})", None), ("text", "COALESCE({0}, 'none')", None)],
    "boolean": [("boolean", "({0} IS NOT TRUE)", None), ("integer", "({0}::integer)", None)],
    "date": [("integer", "extract(isodow FROM {0})", None)],
    "timestamp": [("date", "({0}::date)", None), ("integer", "extract(hour FROM {0})", None)],
    "interval": [
        ("interval", "({0} + {1})", None),
        ("interval", "({0} - {1})", None),
        ("interval", "({0} - INTERVAL '30 minutes')", "({0} - 1800000000)"),
        ("interval", "({0} * 3)", None),
        ("interval", "({0} / 2)", "({0} // 2)"),
        ("text", "({0}::text)", "interval_text({0})"),
        ("boolean", "({0} < INTERVAL '1 month')", "({0} < 30 * 86400000000)"),
    ],
}


def value(rows: Rows, *types: str) -> Expr | None:
    """Mostly a column. None if there is nothing of these types."""
    for _ in range(4 if rows.draft.maybe(0.3) or not rows.usable(*types) else 0):
        made = formula(rows)
        if made.accuracy == "exact" and (not types or made.type in types):
            return made
    return rows.draft.pick(rows.usable(*types)) if rows.usable(*types) else None


def any_value(rows: Rows) -> Expr:
    return value(rows) or rows.actor()


def formula(rows: Rows) -> Expr:
    draft = rows.draft
    first = draft.pick(rows.usable())
    second = _another(rows, first)
    # No table stores an interval, so one is often made to have something to work on.
    if rows.usable("timestamp") and draft.maybe(0.2):
        end = draft.pick(rows.usable("timestamp"))
        first = times.difference(end, _another(rows, end))
        second = draft.pick([first, *rows.usable("interval")])
    if first.type in TIMES and draft.maybe(0.75):
        return draft.pick(
            [
                *[times.difference(first, second)] * 3,
                *[times.date_diff(draft, first, second)] * 2,
                times.bucket(draft, first, times.unit(draft, first)),
                times.span(draft, first).added_to(first, draft.pick([1, -1])),
            ]
        )
    if first.type == "interval" and draft.maybe(0.2):
        seconds = call("float", "extract(epoch FROM {0})", "({0} / 1e6)", first)
        return replace(seconds, accuracy="rounded")
    if draft.maybe(0.15):
        return call(first.type, "COALESCE({0}, {1})", None, first, second)
    if draft.maybe(0.15):
        form = draft.pick(["CASE WHEN {2} THEN {0} END", "CASE WHEN {2} THEN {0} ELSE {1} END"])
        return call(first.type, form, None, first, second, test(rows, draft.pick(rows.usable())))
    return call(*draft.pick(FORMS[first.type]), first, second)


def _another(rows: Rows, first: Expr) -> Expr:
    if others := [it for it in rows.usable(first.type) if it != first]:
        return rows.draft.pick(others)
    return (first.type in TIMES and _constant(rows, first)) or first


def key(rows: Rows) -> Expr:
    """Something with few values, to group or partition by."""
    made = any_value(rows)
    if made.type in TIMES and rows.draft.maybe(0.85):
        return times.bucket(rows.draft, made, rows.draft.pick(["day", "day", "week", "month"]))
    return made


def condition(rows: Rows) -> Expr:
    draft = rows.draft
    first = test(rows, any_value(rows))
    if draft.maybe(0.7):
        return first
    form = draft.pick(["({0} AND {1})", "({0} OR {1})", "({0} OR {1})", "(NOT ({0} AND {1}))"])
    return call("boolean", form, None, first, test(rows, any_value(rows)))


def lenient(rows: Rows, make: Callable[[Rows], Expr] = condition) -> Expr:
    """A condition that is likely to leave the blocks above enough rows."""
    for _ in range(4):
        made = make(rows)
        if rows.share(made) > 0.1:
            break
    return made


def test(rows: Rows, subject: Expr) -> Expr:
    draft = rows.draft
    if subject.type == "boolean":
        form = draft.pick(["{0}", "{0}", "(NOT {0})", "({0} IS NOT FALSE)"])
        return call("boolean", form, None, subject)
    others = [it for it in rows.usable(subject.type) if it != subject]
    other = draft.pick(others) if others and draft.maybe(0.2) else _constant(rows, subject)
    if other is None or draft.maybe(0.12):
        return call("boolean", draft.pick(["({0} IS NULL)", "({0} IS NOT NULL)"]), None, subject)
    if draft.maybe(0.1):
        form = draft.pick(["({0} IN ({1}, {2}))", "({0} NOT IN ({1}, {2}))"])
        return call("boolean", form, None, subject, other, _constant(rows, subject) or other)
    operators = ["=", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"]
    operator = draft.pick(operators + ["="] * 4 if subject.type == "text" else operators)
    return call("boolean", f"({{0}} {operator} {{1}})", None, subject, other)


def time_range(rows: Rows, time: Expr) -> Expr:
    draft = rows.draft
    low, high = sorted(draft.chance.random() for _ in range(2))
    start, end = _constant(rows, time, low), _constant(rows, time, high)
    if start is None or end is None:
        return test(rows, time)
    forms = ["{0} >= {1} AND {0} < {2}", "{0} > {1} AND {0} <= {2}", "{0} BETWEEN {1} AND {2}"]
    form = draft.pick([*forms, *forms, "{0} >= {1}", "{0} < {2}", "{2} >= {0}", "{0} = {1}"])
    return call("boolean", form, None, time, start, end)


def _constant(rows: Rows, subject: Expr, quantile: float | None = None) -> Expr | None:
    draft, type = rows.draft, subject.type
    at = draft.chance.random() if quantile is None else quantile
    column = as_cell(subject.theirs, type)
    cell = draft.oracle.value(f"SELECT quantile_disc({column}, {at:.3f}) FROM {rows.theirs}")
    if cell is None:
        return None
    if type == "text":
        return Expr(f"'{cell}'", f"'{cell}'", type)
    if type in (*TIMES, "interval"):
        keyword = "" if type == "interval" and draft.maybe(0.3) else f"{type.upper()} "
        return Expr(f"{keyword}'{to_json(type, cell)}'", f"({of_cell(str(cell), type)})", type)
    return Expr(str(cell), str(cell), type)
