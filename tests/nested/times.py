"""Spans, buckets and differences of times."""

from dataclasses import dataclass

from cells import HOUR, MINUTE, SECOND
from draft import Draft, Expr, call

WIDTHS = {"second": SECOND, "minute": MINUTE, "hour": HOUR}
CALENDAR_UNITS = ["day", "day", "week", "month", "quarter", "year"]
DAYS_BEFORE_MONDAY = {"monday": 0, "sunday": 1, "thursday": 4}


@dataclass(frozen=True)
class Span:
    text: str
    days: int = 0
    micros: int = 0

    def added_to(self, time: Expr, sign: int = 1) -> Expr:
        if time.type == "date":
            form = f"({{0}} + {sign * self.days})"
        elif self.days:
            form = f"plus_days({{0}}, {sign * self.days})"
        else:
            form = f"plus_micros({{0}}, {sign * self.micros})"
        operator = "+" if sign > 0 else "-"
        return call(time.type, f"({{0}} {operator} INTERVAL '{self.text}')", form, time)


CALENDAR_SPANS = [Span("1 day", 1), Span("1 day", 1), Span("2 days", 2), Span("1 week", 7)]
FIXED_SPANS = [
    Span("1 second", micros=SECOND),
    Span("30 minutes", micros=30 * MINUTE),
    Span("1 hour", micros=HOUR),
    Span("90 minutes", micros=90 * MINUTE),
    Span("24 hours", micros=24 * HOUR),
]


def span(draft: Draft, time: Expr) -> Span:
    return draft.pick(CALENDAR_SPANS if time.type == "date" else CALENDAR_SPANS + FIXED_SPANS)


def unit(draft: Draft, time: Expr) -> str:
    return draft.pick(CALENDAR_UNITS if time.type == "date" else [*CALENDAR_UNITS, "hour", *WIDTHS])


def bucket(draft: Draft, time: Expr, unit: str) -> Expr:
    if unit in WIDTHS:
        form = f"floor_micros({{0}}, {WIDTHS[unit]})"
    else:
        shift = DAYS_BEFORE_MONDAY[draft.week_start] if unit == "week" else 0
        form = f"first_day('{unit}', {{0}}, {shift})"
        form += "::TIMESTAMPTZ" if time.type == "timestamp" else ""
    return call(time.type, f"date_trunc('{unit}', {{0}})", form, time)


def date_diff(draft: Draft, start: Expr, end: Expr) -> Expr:
    """The bucket starts between two times are as many as their buckets are apart."""
    name = unit(draft, start)
    first, last = (bucket(draft, time, name).theirs for time in (start, end))
    if name in WIDTHS:
        form = f"((epoch_us({last}) - epoch_us({first})) // {WIDTHS[name]})"
    else:
        form = f"date_diff('{name}', {first}::DATE, {last}::DATE)"
    return call("integer", f"date_diff('{name}', {{0}}, {{1}})", form, start, end)


def difference(end: Expr, start: Expr) -> Expr:
    if end.type == "date":
        return call("integer", "({0} - {1})", None, end, start)
    return call("interval", "({0} - {1})", "(epoch_us({0}) - epoch_us({1}))", end, start)
