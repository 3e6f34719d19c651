"""Random SELECTs that never mix actors, and so can stand in one another."""

from dataclasses import dataclass, replace

import windows
from aggregates import aggregate
from definitions import named_measure
from draft import Draft, Expr, Relation, Rows, all_of, call, distinct, ours, theirs
from expressions import formula, key, lenient, test, time_range
from sequences import sequence
from sources import from_subquery, from_table, join, name_in_with

KINDS = ["windows"] * 5 + ["funnels"] + ["groups"] * 4 + ["plain"] * 2 + ["distinct"]


@dataclass
class Blocks:
    draft: Draft
    actor_type: str

    def subquery(self, depth: int, kind: str | None = None) -> Relation:
        """`depth` is how many more may lie below it."""
        return self.select(self.where(self.source(depth)), kind or self.draft.pick(KINDS))

    def select(self, rows: Rows, kind: str, is_outermost: bool = False) -> Relation:
        match kind:
            case "windows":
                return _windowed(rows, windows.FUNCTIONS)
            case "funnels":
                return _windowed(rows, windows.FUNNELS)
            case "groups":
                return _grouped(rows, is_outermost)
            case "distinct":
                items = distinct(
                    [rows.actor(), *(key(rows) for _ in range(self.draft.pick([0, 1, 2])))]
                )
                return finish(rows.computed(items, "GROUP BY ALL"), "SELECT DISTINCT")
        star, items = _passed_on(rows)
        items += [_formula(rows) for _ in range(self.draft.pick([0, 1, 2]))]
        return finish(rows.computed(items), star=star)

    def source(self, depth: int) -> Rows:
        draft = self.draft
        joins = draft.pick([0, 0, 0, 0, 0, 1, 1, 2]) if depth else 0
        if joins and draft.maybe(0.15):
            shared = self.subquery(depth - 1)
            name_in_with(draft, shared)
            sides = [from_subquery(draft, shared, False) for _ in range(joins + 1)]
        else:
            sides = [self._side(depth - (at > 0 and depth > 1), joins) for at in range(joins + 1)]
        rows = sides[0]
        for side in sides[1:]:
            rows = join(rows, side, is_only=joins == 1)
        if draft.maybe(0.15 if depth else 0.04):
            rows.membership = self._membership(rows.actor(), max(depth - 2, 0))
            rows.extras.append(rows.membership)
        return rows

    def _side(self, depth: int, joins: int) -> Rows:
        if depth == 0 or self.draft.maybe(0.35 if joins else 0.1):
            return from_table(self.draft, self.actor_type, not joins)
        return from_subquery(self.draft, self.subquery(depth - 1), not joins)

    def where(self, rows: Rows, share_with_range: float = 0.15) -> Rows:
        draft, terms = self.draft, []
        if rows.membership and draft.maybe(0.7):
            terms.append(rows.membership)
        if (own_times := rows.with_role("time", "extreme")) and draft.maybe(share_with_range):
            terms.append(time_range(rows, draft.pick(own_times)))
        if draft.maybe(0.4):
            terms.append(lenient(rows))
        return rows.filtered("WHERE", all_of(terms)) if terms else rows

    def _membership(self, actor: Expr, depth: int) -> Expr:
        draft = self.draft
        is_negated = draft.maybe(0.5)
        rows = self.source(depth)
        member, kept = rows.actor(), lenient(rows)
        if is_negated and draft.maybe(0.85):
            kept = call("boolean", "{0} IS NOT NULL AND {1}", None, member, kept)
        rows = rows.filtered("WHERE", kept)
        if draft.maybe(0.3):
            rows = group_by(rows, [member], [aggregate(rows)])
            member, measure = rows.columns
            if measure.accuracy == "exact":
                rows = rows.filtered("HAVING", lenient(rows, lambda it: test(it, measure)))
        if rows.count(f"{member.theirs} IS NULL"):
            draft.warnings.add("NOT IN")
        operator = "NOT IN" if is_negated else "IN"
        return Expr(
            f"({actor.ours} {operator} (SELECT {member.ours} {rows.ours}))",
            f"({actor.theirs} {operator} (SELECT {member.theirs} FROM {rows.theirs}))",
            "boolean",
            is_derived=True,
        )


def group_by(rows: Rows, keys: list[Expr], measures: list[Expr]) -> Rows:
    groups = rows.computed(keys + measures, f"GROUP BY {theirs(keys)}" if keys else "")
    groups.ours += f" GROUP BY {ours(keys)}" if keys else ""
    groups.keys = groups.columns[: len(keys)]
    return groups


def finish(rows: Rows, select: str = "SELECT", star: tuple[str, int] | None = None) -> Relation:
    """Selects all the columns. `star` is a text that stands for the first few, and their number."""
    texts, covered = ([star[0]], star[1]) if star else ([], 0)
    columns: list[Expr] = []
    for at, item in enumerate(rows.columns):
        is_taken = item.name is None or any(it.name == item.name for it in columns)
        name = rows.draft.name("c") if is_taken else item.name
        if at >= covered:
            texts.append(
                item.ours if item.ours.split(".")[-1] == name else f"{item.ours} AS {name}"
            )
        columns.append(replace(item, name=name, role=None if item.role == "partner" else item.role))
    listed = ", ".join(f"{it.theirs} AS {it.name}" for it in columns)
    our_text = f"{select} {', '.join(texts)} {rows.ours}"
    return Relation(our_text, f"(SELECT {listed} FROM {rows.theirs})", columns, bool(rows.keys))


def _passed_on(rows: Rows) -> tuple[tuple[str, int] | None, list[Expr]]:
    draft = rows.draft
    if rows.stars and draft.maybe(0.15):
        text, columns = draft.pick(list(rows.stars.items()))
        return (text, len(columns)), distinct([*columns, rows.actor()])
    items = [rows.actor(), *draft.some(rows.columns + rows.extras, 1, 3)]
    items += [it for it in rows.columns if it.is_derived and draft.maybe(0.6)]
    items += [it for it in rows.with_role("time") if draft.maybe(0.85)]
    draft.chance.shuffle(items)
    return None, distinct(items)


def _windowed(rows: Rows, functions: list[str]) -> Relation:
    draft, maker = rows.draft, windows.Windows(rows)
    star, items = (None, list(rows.columns)) if rows.keys else _passed_on(rows)
    made = [maker.make(functions) for _ in range(draft.pick([1, 1, 2, 2, 3]))]
    rows = rows.computed(items + made)
    rows.ours += maker.clause()
    if draft.maybe(0.2):
        rows = _qualified(rows, draft.chance.randrange(len(items), len(rows.columns)))
    return finish(_with_formula(rows), star=star)


def _qualified(rows: Rows, at: int) -> Rows:
    """With a condition on the window at that place, which is named by its text or its alias."""
    draft, window = rows.draft, rows.columns[at]
    if window.accuracy != "exact":
        return rows
    if draft.maybe(0.5):
        alias = draft.name("c")
        rows.columns[at] = replace(window, name=alias)
        window = replace(window, ours=alias)
    terms = [lenient(rows, lambda it: test(it, window))]
    terms += [lenient(rows)] if draft.maybe(0.3) else []
    return rows.filtered("QUALIFY", all_of(terms))


def _grouped(rows: Rows, is_outermost: bool) -> Relation:
    draft, actor = rows.draft, rows.actor()
    keys = distinct([actor, *(key(rows) for _ in range(draft.pick([0, 0, 1, 1, 2])))])
    measures = [aggregate(rows, is_outermost=is_outermost) for _ in range(draft.pick([1, 2, 2, 3]))]
    for time in rows.with_role("time")[:1]:
        if draft.maybe(0.3):
            first = call(time.type, draft.pick(["MIN({0})", "MAX({0})"]), None, time)
            measures.append(replace(first, role="extreme", is_derived=True))
        if rows.table and draft.maybe(0.35):
            funnel = sequence(rows, "funnel", keys, time)
            measures.append(replace(funnel, theirs=f"max({funnel.theirs})"))
    if rows.table and draft.maybe(0.1):
        measures.append(named_measure(rows))
    draft.chance.shuffle(keys)
    groups = group_by(rows, keys, measures)
    if draft.maybe(0.25):
        groups = groups.filtered("HAVING", lenient(groups))
    if len(keys) > 1 and draft.maybe(0.45):
        return _windowed(groups, windows.FUNCTIONS)
    return finish(_with_formula(groups))


def _with_formula(rows: Rows) -> Rows:
    return rows.computed([*rows.columns, _formula(rows)]) if rows.draft.maybe(0.4) else rows


def _formula(rows: Rows) -> Expr:
    return replace(formula(rows), role="formula")
