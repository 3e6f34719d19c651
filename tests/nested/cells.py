"""Values as both sides are compared: times and intervals in microseconds, and dates in days."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

Cell = Any
Row = tuple[Cell, ...]

MILLISECOND = 1000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": SECOND, "microseconds": 1}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
INTERVAL = re.compile(r"(?:(-?\d+) days? ?)?(?:(-?)(\d\d):(\d\d):(\d\d(?:\.\d+)?))?")


def from_json(type: str, cell: Any) -> Cell:
    match type:
        case _ if cell is None:
            return None
        case "integer":
            return int(cell)
        case "date":
            return (date.fromisoformat(cell) - EPOCH.date()).days
        case "timestamp":
            return (datetime.fromisoformat(cell) - EPOCH) // timedelta(microseconds=1)
        case "interval" if found := INTERVAL.fullmatch(cell):
            days, sign, hours, minutes, seconds = found.groups("0")
            clock = int(hours) * HOUR + int(minutes) * MINUTE + round(float(seconds) * SECOND)
            return int(days) * DAY + (-clock if sign == "-" else clock)
    return cell


def to_json(type: str, cell: Cell) -> Any:
    match type:
        case _ if cell is None:
            return None
        case "date":
            return (EPOCH.date() + timedelta(days=cell)).isoformat()
        case "timestamp":
            return (EPOCH + timedelta(microseconds=cell)).isoformat()
        case "interval":
            unit = next(unit for unit, size in UNITS.items() if cell % size == 0)
            return f"{cell // UNITS[unit]} {unit}"
    return cell
