"""Random window functions, with their orders and frames."""

from dataclasses import replace

import aggregates
import times
from draft import NUMBERS, TIES, TIMES, Expr, Rows, call, distinct, ours, theirs
from expressions import any_value, key
from oracle import as_cell
from sequences import sequence

FUNNELS = ["funnel", "funnel", "funnel_time"]
FUNCTIONS = [*FUNNELS, "session_start", "session_start", "row_number", "rank", "dense_rank"]
FUNCTIONS += ["ntile", "lag", "lag", "lead", "first_value", "last_value", "nth_value"]
FUNCTIONS += ["percent_rank", "cume_dist"]
FUNCTIONS += ["whole partition"] * 3 + ["moving"] * 5
DIRECTIONS = ["", "", "", " ASC", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"]


class Windows:
    """Makes the windows of one SELECT."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._draft = rows, rows.draft
        # The names that WINDOW gives, by what they stand for.
        self._named: dict[str, str] = {}

    def clause(self) -> str:
        listed = ", ".join(f"{name} AS {text}" for text, name in self._named.items())
        return f" WINDOW {listed}" if listed else ""

    def make(self, functions: list[str]) -> Expr:
        self._draft.is_per_actor = True
        made = self._make(self._draft.pick(functions))
        return replace(made, is_derived=True)

    def _make(self, function: str) -> Expr:
        rows, draft = self._rows, self._draft
        partition = distinct([rows.actor(), *([key(rows)] if draft.maybe(0.25) else [])])
        match function:
            case "funnel" | "funnel_time" | "session_start" if rows.usable(*TIMES):
                time = self._time()
                made, over = (
                    sequence(rows, function, partition, time),
                    self._over(partition, [time]),
                )
                rows.clauses += f" {over.theirs}"
                return replace(made, ours=f"{made.ours} OVER {over.ours}")
            case "whole partition":
                return aggregates.aggregate(rows, over=self._over(partition, []))
            case "moving":
                over, _ = self._framed(partition, needs_order=False)
                return aggregates.aggregate(rows, aggregates.MOVING, over=over)
            case "first_value" | "last_value" | "nth_value":
                over, order = self._framed(partition, needs_order=True)
                operand = any_value(rows)
                # A RANGE frame keeps its peers, so the ties among them are broken in the call.
                start = f"{function}({{0}}"
                start += f", {draft.pick([1, 2, 3])}" if function == "nth_value" else ""
                our_end, their_end = self._nulls()
                form = f"{start} ORDER BY {theirs(order)}, {TIES}{their_end} OVER {{1}}"
                return call(operand.type, f"{start}{our_end} OVER {{1}}", form, operand, over)
            case "percent_rank" | "cume_dist":
                over = self._over(partition, self._order())
                return replace(
                    call("float", f"{function}() OVER {{0}}", None, over), accuracy="rounded"
                )
            case "rank" | "dense_rank":
                over = self._over(partition, self._order())
                return call("integer", f"{function}() OVER {{0}}", None, over)
        over = self._over(partition, self._total_order(), breaks_ties=True)
        if function in ("lag", "lead"):
            operand = self._time() if rows.usable(*TIMES) and draft.maybe(0.3) else any_value(rows)
            default = draft.pick(rows.usable(operand.type) or [operand])
            arguments = draft.pick(["{0}", "{0}", "{0}, 2", "{0}, 0", "{0}, 1, {1}", "{0}, 3, {1}"])
            our_form, their_form = (
                f"{function}({arguments}{end} OVER {{2}}" for end in self._nulls()
            )
            return call(operand.type, our_form, their_form, operand, default, over)
        name = f"ntile({draft.pick([1, 2, 3, 7])})" if function == "ntile" else "row_number()"
        return call("integer", f"{name} OVER {{0}}", None, over)

    def _nulls(self) -> tuple[str, str]:
        """How each side ends a call that can skip NULLs. DuckDB has only one spelling."""
        if self._draft.maybe(0.5):
            return self._draft.pick([")", ")", ") RESPECT NULLS"]), ")"
        return self._draft.pick([" IGNORE NULLS)", ") IGNORE NULLS"]), " IGNORE NULLS)"

    def _time(self) -> Expr:
        own = self._rows.with_role("time")
        return self._draft.pick(
            own if own and self._draft.maybe(0.85) else self._rows.usable(*TIMES)
        )

    def _order(self) -> list[Expr]:
        rows, draft = self._rows, self._draft
        terms = [self._time() if rows.usable(*TIMES) and draft.maybe(0.7) else any_value(rows)]
        terms += [any_value(rows)] if draft.maybe(0.2) else []
        return [call(it.type, "{0}" + draft.pick(DIRECTIONS), None, it) for it in distinct(terms)]

    def _total_order(self) -> list[Expr]:
        """The rule for ties speaks of columns, which groups don't have. Their keys leave none."""
        return self._order() + (self._rows.keys or [])

    def _framed(self, partition: list[Expr], needs_order: bool) -> tuple[Expr, list[Expr]]:
        """A window with a frame, and its order."""
        rows, draft = self._rows, self._draft
        has_offsets = rows.usable(*TIMES, *NUMBERS, "interval") and not (needs_order and rows.keys)
        if has_offsets and draft.maybe(0.4):
            return self._range_with_offsets(partition)
        if draft.maybe(0.55):
            order, counts = self._total_order(), [str(draft.pick([0, 1, 1, 2, 5])) for _ in "ab"]
            frame = call("", f" ROWS {self._bounds(counts)}", None)
            return self._over(partition, order, frame, breaks_ties=True), order
        order = self._total_order() if needs_order else self._order()
        frame = call("", draft.pick(["", f" RANGE {self._bounds([])}"]), None)
        return self._over(partition, order, frame), order

    def _range_with_offsets(self, partition: list[Expr]) -> tuple[Expr, list[Expr]]:
        draft = self._draft
        term = draft.pick(self._rows.usable(*TIMES, *TIMES, *NUMBERS, "interval"))
        direction = draft.pick(DIRECTIONS)
        bounds = self._bounds(["{0}", "{1}"])
        offsets = []
        for slot in "{0}", "{1}":
            goes_back = (f"{slot} PRECEDING" in bounds) != ("DESC" in direction)
            offsets.append(self._offset(term, -1 if goes_back else 1))
        order = [Expr(term.ours + direction, as_cell(term.theirs, term.type) + direction, "")]
        frame = call("", f" RANGE {bounds}", None, *offsets)
        # DuckDB 2.0 can leave a row's peers out of the first, which means the same as the second.
        same = ("UNBOUNDED PRECEDING AND 0 PRECEDING", "UNBOUNDED PRECEDING AND CURRENT ROW")
        return self._over(
            partition, order, replace(frame, theirs=frame.theirs.replace(*same))
        ), order

    def _offset(self, term: Expr, sign: int) -> Expr:
        """Their side orders by a number, so a calendar step is a distance that differs by row."""
        draft = self._draft
        if term.type in NUMBERS:
            sizes = [0, 1, 2, 10] if term.type == "integer" else [0, 0.25, 1.5, 20]
            return call("", str(draft.pick(sizes)), None)
        if term.type == "interval":
            span = draft.pick(times.FIXED_SPANS)
            return Expr(f"INTERVAL '{span.text}'", str(span.micros), "")
        span = times.span(draft, term)
        here, there = (as_cell(it.theirs, it.type) for it in (term, span.added_to(term, sign)))
        return Expr(f"INTERVAL '{span.text}'", f"coalesce(abs(({there}) - ({here})), 0)", "")

    def _bounds(self, offsets: list[str]) -> str:
        starts, ends = (
            ["UNBOUNDED PRECEDING", "CURRENT ROW"],
            ["CURRENT ROW", "UNBOUNDED FOLLOWING"],
        )
        if not offsets:
            return f"BETWEEN {self._draft.pick(starts)} AND {self._draft.pick(ends)}"
        first, second = offsets
        pairs = [(f"{first} PRECEDING", end) for end in ends]
        pairs += [(start, f"{second} FOLLOWING") for start in starts]
        pairs += [(f"{first} PRECEDING", f"{second} {side}") for side in ("PRECEDING", "FOLLOWING")]
        pairs += [(f"{first} FOLLOWING", end) for end in (f"{second} FOLLOWING", ends[1])]
        pairs += [(starts[0], f"{second} PRECEDING")]
        forms = [f"BETWEEN {start} AND {end}" for start, end in pairs]
        return self._draft.pick([*forms, f"{first} PRECEDING", starts[0], self._bounds([])])

    def _over(
        self,
        partition: list[Expr],
        order: list[Expr],
        frame: Expr | None = None,
        breaks_ties: bool = False,
    ) -> Expr:
        keys = partition[::-1] if self._draft.maybe(0.3) else partition
        our_text, their_text = f"PARTITION BY {ours(keys)}", f"PARTITION BY {theirs(keys)}"
        if order:
            our_text += f" ORDER BY {ours(order)}"
            their_text += f" ORDER BY {theirs(order)}" + (f", {TIES}" if breaks_ties else "")
        if frame:
            our_text, their_text = our_text + frame.ours, their_text + frame.theirs
        our_text = f"({our_text})"
        if our_text not in self._named and self._draft.maybe(0.2):
            self._named[our_text] = self._draft.name("win")
        return Expr(self._named.get(our_text, our_text), f"({their_text})", "")
