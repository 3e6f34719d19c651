"""The results, as Markdown."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from .engines import FORMS, QUADRAT, QUADRAT_EXACT, QUADRAT_WIDER, Form
from .measure import Failure, Load, Timing
from .per_actor import PER_ACTOR
from .queries import HEADLINE, HISTORY, HURTFUL, OVER_TIME, QUERIES, SAMPLED
from .query import Query


@dataclass
class Results:
    rows: int
    runs: int
    machine: str
    loads: list[Load] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def timing(self, query: Query, form: Form) -> Timing | None:
        return next((t for t in self.timings if (t.query, t.form) == (query.name, form)), None)

    def fastest_peer(self, query: Query, exact: bool) -> Timing | None:
        peers = [t for t in self.timings if t.query == query.name and t.form.engine != "quadrat"]
        peers = [t for t in peers if not (exact and t.form.unique_function)]
        return min(peers, key=lambda timing: timing.median_ms, default=None)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def milliseconds(timing: Timing) -> str:
    return f"{timing.median_ms:,.1f}"


def error(timing: Timing) -> str:
    return f"{timing.rms_error:.2%} / {timing.max_error:.2%}" if timing.max_error else "0"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f}"


def speed_ups(results: Results, title: str, queries: list[Query], form: Form) -> list[str]:
    """Quadrat in `form` beside the fastest peer. Nothing, if no query has both."""
    rows = []
    ratios = []
    for query in queries:
        ours = results.timing(query, form if form.competes_on(query) else QUADRAT)
        peer = results.fastest_peer(query, exact=form == QUADRAT_EXACT)
        if ours and peer:
            ratios.append(peer.median_ms / ours.median_ms)
            theirs = [peer.form.label, milliseconds(peer), error(peer)]
            rows.append(
                [f"`{query.name}`", milliseconds(ours), error(ours), *theirs, f"{ratios[-1]:.1f}×"]
            )
    if not rows:
        return []
    header = ["Query", "Quadrat, ms", "Error", "Fastest peer", "Its ms", "Its error", "Speed-up"]
    mean = f"Geometric mean of {len(ratios)}: **{statistics.geometric_mean(ratios):.1f}×**."
    return [f"## {title}", table(header, rows), f"{mean} The least: {min(ratios):.1f}×."]


def samples(results: Results) -> list[str]:
    rows = []
    for query in SAMPLED:
        ours = results.timing(query, QUADRAT)
        full = results.timing(QUERIES[query.sample_of], QUADRAT) if query.sample_of else None
        if ours and full:
            speed_up = f"{full.median_ms / ours.median_ms:.1f}×"
            times = [milliseconds(ours), error(ours), milliseconds(full)]
            rows.append([f"`{query.name}`", *times, speed_up])
    header = ["Query", "Sampled, ms", "Error", "In full, ms", "Speed-up"]
    return ["## Population sampling", table(header, rows)] if rows else []


def every_form(results: Results, title: str, show: Callable[[Timing], str]) -> list[str]:
    measured: list[Timing | Failure] = [*results.timings, *results.failures]
    forms = [form for form in FORMS if any(outcome.form == form for outcome in measured)]
    cells: dict[str, dict[Form, str]] = {}
    for outcome in measured:
        text = show(outcome) if isinstance(outcome, Timing) else "failed"
        cells.setdefault(outcome.query, {})[outcome.form] = text
    rows = [[f"`{query}`", *(row.get(form, "") for form in forms)] for query, row in cells.items()]
    return [f"## {title}", table(["Query", *(form.label for form in forms)], rows)]


def loading(loads: list[Load]) -> list[str]:
    header = ["Engine", "Table", "Parquet to queryable, s", "Peak memory, MB", "Disk, MB"]
    rows = [
        [load.engine, f"`{load.table}`", f"{load.seconds:.1f}"]
        + [megabytes(load.peak_memory_bytes), megabytes(load.disk_bytes)]
        for load in loads
    ]
    return ["## Loading", table(header, rows)] if rows else []


def markdown(results: Results) -> str:
    failures = [f"- `{f.query}`, {f.form.label}: {f.cause}" for f in results.failures]
    blocks = [
        (
            f"{results.rows:,} rows on {results.machine}. A time is the median of {results.runs} "
            "warm runs. An error is the root mean square / the worst, over a result's numbers."
        ),
        *speed_ups(results, "Against the fastest peer", HEADLINE, QUADRAT),
        *speed_ups(results, f"At `{QUADRAT_WIDER.settings}`", HEADLINE, QUADRAT_WIDER),
        *speed_ups(results, "Exact, against the peers' exact forms", HEADLINE, QUADRAT_EXACT),
        *speed_ups(results, "Half a year, loaded a day at a time", HISTORY, QUADRAT),
        *speed_ups(results, "Per-actor analysis", PER_ACTOR, QUADRAT),
        *speed_ups(results, "Shapes that hurt", HURTFUL, QUADRAT),
        *speed_ups(results, "Behaviour over time", OVER_TIME, QUADRAT),
        *samples(results),
        *every_form(results, "Time, ms", milliseconds),
        *every_form(results, "Error", error),
        *every_form(results, "Peak memory, MB", lambda timing: megabytes(timing.peak_memory_bytes)),
        *loading(results.loads),
        *(["## Failures", "\n".join(failures)] if failures else []),
    ]
    return "\n\n".join(blocks)
