"""Holds Quadrat's values, types and errors against PostgreSQL's or DuckDB's."""

from collections import Counter

from servers import FAILS, Refusal
from values import ROWS

ALL_ROWS = f"ORDER BY id LIMIT {ROWS}"
# Each row that fails takes a query of its own, so only this many of an expression's are tried.
FAILURES_TRIED = 2


class Comparison:
    def __init__(self, quadrat, oracle, chance):
        self.quadrat, self.oracle, self.chance = quadrat, oracle, chance
        self.counts = Counter()
        # A line for each expression that differs.
        self.differences = {}

    def run(self, expressions, zone):
        self.zone = zone
        answers = self.oracle.answers([it.postgres for it in expressions], zone)
        cases = list(zip(expressions, answers, strict=True))
        self.values([case for case in cases if set(case[1].cells) != {FAILS}])
        for expression, answer in cases:
            failing = [row for row, cell in enumerate(answer.cells) if cell == FAILS]
            for row in self.chance.sample(failing, min(len(failing), FAILURES_TRIED)):
                self.one_row(expression, row, FAILS)

    def values(self, cases):
        """The rows that have a value, of many expressions in one query."""
        if not cases:
            return
        try:
            ours = self.quadrat.answers([guarded(*case) for case in cases], ALL_ROWS, self.zone)
        except Refusal:
            if len(cases) > 1:
                self.values(cases[: len(cases) // 2])
                self.values(cases[len(cases) // 2 :])
            else:
                self.row_by_row(*cases[0])
            return
        for (expression, theirs), answer in zip(cases, ours, strict=True):
            if answer.type != theirs.type:
                self.differ(expression, "the type", answer.type, theirs.type)
            for row, (cell, expected) in enumerate(zip(answer.cells, theirs.cells, strict=True)):
                self.counts["values"] += expected != FAILS
                if expected != FAILS and cell != expected:
                    self.differ(expression, f"row {row}", cell, expected)
        self.filters([it for it in cases if it[1].type == "boolean" and FAILS not in it[1].cells])

    def filters(self, cases):
        """Shards have other ways to run a condition that picks rows."""
        sums = [f"SUM(mask) FILTER (WHERE {expression.sql})" for expression, _ in cases]
        try:
            ours = self.quadrat.answers(sums, "", self.zone) if sums else []
        except Refusal as refusal:
            if len(cases) == 1:
                self.differ(cases[0][0], "as a filter", str(refusal), "no error")
            else:
                for case in cases:
                    self.filters([case])
            return
        for (expression, theirs), answer in zip(cases, ours, strict=True):
            expected = sum(1 << row for row, cell in enumerate(theirs.cells) if cell)
            self.counts["filters"] += 1
            if (answer.cells[0] or 0) != expected:
                self.differ(expression, "the mask of rows kept", answer.cells[0], expected)

    def row_by_row(self, expression, theirs):
        rows = [row for row, cell in enumerate(theirs.cells) if cell != FAILS]
        for row in rows[:1] if expression.is_constant else rows:
            if expression.sql not in self.differences:
                self.one_row(expression, row, theirs.cells[row])

    def one_row(self, expression, row, expected):
        try:
            [answer] = self.quadrat.answers(
                [expression.sql], f"WHERE id = {row} LIMIT 1", self.zone
            )
            cell = shown = answer.cells[0]
        except Refusal as refusal:
            cell, shown = FAILS, str(refusal)
        if cell == expected:
            self.counts["errors" if cell == FAILS else "values"] += 1
        elif FAILS in (cell, expected) and self.has_needless_failure(expression, row):
            self.counts["errors that only one side reaches"] += 1
        else:
            self.differ(expression, f"row {row}", shown, expected)

    def has_needless_failure(self, expression, row):
        """The row "Errors": whether a part fails that one side needn't work out.

        That is a constant, an operand beside one that is always NULL, or an operand of AND, OR,
        BETWEEN or IN. It must fail on both sides.
        """
        parts = list(expression.parts())
        answers = self.oracle.answers([operand.postgres for _, operand in parts], self.zone)
        cells = [answer.cells[row] for answer in answers]
        beside_null = [
            id(parent)
            for (parent, _), answer in zip(parts, answers, strict=True)
            if set(answer.cells) == {None}
        ]
        return any(
            cell == FAILS
            and (operand.is_constant or parent.is_unordered or id(parent) in beside_null)
            and self.fails(operand, row)
            for (parent, operand), cell in zip(parts, cells, strict=True)
        )

    def fails(self, expression, row):
        try:
            self.quadrat.answers([expression.sql], f"WHERE id = {row} LIMIT 1", self.zone)
        except Refusal:
            return True
        return False

    def differ(self, expression, what, ours, theirs):
        self.differences.setdefault(
            expression.sql,
            f"{expression.sql}\n    in {self.zone}, {what}: {ours!r}, "
            f"but {self.oracle.name} has {theirs!r}\n    for {expression.postgres}",
        )


def guarded(expression, answer):
    """NULL in the rows where it should fail."""
    failing = ", ".join(str(row) for row, cell in enumerate(answer.cells) if cell == FAILS)
    guard = f"CASE WHEN id NOT IN ({failing}) THEN {expression.sql} END"
    return guard if failing else expression.sql
