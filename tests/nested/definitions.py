"""The named expressions and properties that every table has."""

from dataclasses import replace

import sequences
import times
from draft import Expr, Rows, call, theirs
from tables import Table

GAP = times.CALENDAR_SPANS[0]
# For DuckDB: the type, unless it is that of the time; the text; and its inputs after the actor.
PROPERTIES = {
    "joined": (None, "min({1}) OVER (PARTITION BY {0})", ["time"]),
    "is_payer": ("boolean", "bool_or({1} > 0) OVER (PARTITION BY {0})", ["amount"]),
    "place": ("integer", "dense_rank() OVER (PARTITION BY {0} ORDER BY {1})", ["time"]),
    "first_platform": (
        "text",
        "any_value({2} ORDER BY {1}, {2}) FILTER (WHERE {1} IS NOT NULL) OVER (PARTITION BY {0})",
        ["time", "platform"],
    ),
}


def definitions(table: Table) -> dict[str, str]:
    time, by_actor = table.time, f"PARTITION BY {table.actor}"
    return {
        "paid": "amount > 0",
        "weekday": f"extract(isodow FROM {time})",
        "spent": "SUM(amount) FILTER (WHERE paid)",
        "joined": f"MIN({time}) OVER ({by_actor})",
        "is_payer": f"bool_or(paid) OVER ({by_actor})",
        "first_platform": f"min_by(platform, {time}) OVER ({by_actor})",
        "place": f"dense_rank() OVER ({by_actor} ORDER BY {time})",
        "visit": f"session_start('{GAP.text}') OVER ({by_actor} ORDER BY {time})",
        "tenure": f"{time} - joined",
    }


def add_names(rows: Rows, qualifier: str) -> None:
    """Lets the rows of a table be asked for some of its names."""
    draft, column = rows.draft, {it.name: it for it in rows.columns}
    [time] = rows.with_role("time")
    names = {
        "paid": call("boolean", "({0} > 0)", None, column["amount"]),
        "weekday": call("integer", "extract(isodow FROM {0})", None, time),
    }
    for name in draft.some([*PROPERTIES, "visit"], 1, 2):
        if name == "visit":
            type, inputs = time.type, [rows.actor(), time]
            text = sequences.add_column(rows, "session_start", inputs[:1], time, GAP, [])
        else:
            own_type, form, more = PROPERTIES[name]
            type = own_type or time.type
            inputs = [rows.actor(), *(time if it == "time" else column[it] for it in more)]
            text = form.format(*(it.theirs for it in inputs))
        stored = draft.name("x")
        rows.theirs = draft.oracle.step(f"SELECT *, {text} AS {stored} FROM {rows.theirs}")
        # A SELECT that uses the property names its inputs, which then break that SELECT's ties.
        names[name] = Expr(name, f"{stored} /* of {theirs(inputs)} */", type, is_derived=True)
    if "joined" in names:
        names["tenure"] = replace(times.difference(time, names["joined"]), role="formula")
    rows.extras += [replace(it, ours=qualifier + name) for name, it in names.items()]


def named_measure(rows: Rows) -> Expr:
    [amount] = (it for it in rows.columns if it.name == "amount")
    return call("float", "spent", "sum({0}) FILTER (WHERE {0} > 0)", amount)
