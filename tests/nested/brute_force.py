"""`funnel`, `funnel_time` and `session_start` of one partition, straight from their definitions."""

from dataclasses import dataclass

# About a second's worth. A join can multiply the rows of one instant far beyond that.
MAX_TRIES = 1_500_000


class TooMany(Exception):
    """There are more rows to try than there is time for."""


# Compared by identity, since two rows that are alike are still different rows.
@dataclass(eq=False)
class Event:
    time: int
    # Its time plus the span or the gap.
    deadline: int
    meets: list[bool | None]


class BruteForce:
    def __init__(self) -> None:
        self._tries = 0

    def funnel(self, start: Event, partition: list[Event]) -> int:
        return len(self._attempt(start, partition))

    def funnel_time(self, start: Event, partition: list[Event]) -> int | None:
        times = self._attempt(start, partition)
        return times[-1] if len(times) == len(start.meets) else None

    def session_start(self, event: Event, partition: list[Event]) -> int:
        self._count(len(partition))
        earlier = [other for other in partition if other.time < event.time]
        before = max(earlier, key=lambda other: other.time, default=None)
        if before is None or event.time > before.deadline:
            return event.time
        return self.session_start(before, partition)

    def _attempt(self, start: Event, partition: list[Event]) -> list[int]:
        """The earliest time of each step that is reached, over every way to fill the steps."""
        if not start.meets[0]:
            return []
        self._count(len(partition))
        in_span = [event for event in partition if start.time <= event.time <= start.deadline]
        assignments, times = [[start]], [start.time]
        for step in range(1, len(start.meets)):
            candidates = [event for event in in_span if event.meets[step]]
            self._count(len(assignments) * len(candidates))
            assignments = [
                [*taken, event]
                for taken in assignments
                for event in candidates
                if event.time >= taken[-1].time and event not in taken
            ]
            if not assignments:
                break
            times.append(min(taken[-1].time for taken in assignments))
        return times

    def _count(self, tries: int) -> None:
        self._tries += tries
        if self._tries > MAX_TRIES:
            raise TooMany
