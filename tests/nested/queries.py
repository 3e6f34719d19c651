"""Whole statements, each with the answer that it should get."""

import re
from dataclasses import dataclass
from random import Random

import times
from aggregates import aggregate
from blocks import KINDS, Blocks, finish, group_by
from cells import Row
from definitions import named_measure
from draft import Discard, Draft, Expr, Relation, Rows, distinct
from expressions import key, lenient
from oracle import Oracle, as_cell
from periods import compared_periods
from sources import from_subquery
from tables import ZONES
from windows import DIRECTIONS

# The product's limit is 32, and properties may count towards it.
MAX_SELECTS = 24
MAX_ROWS_WITHOUT_LIMIT = 4000


@dataclass
class Query:
    number: int
    ours: str
    theirs: str
    columns: list[Expr]
    rows: list[Row]
    # Parts of the warnings that it has cause to give.
    warnings: set[str]

    @property
    def is_trivial(self) -> bool:
        return not any(cell for row in self.rows for cell in row)


def query(oracle: Oracle, seed: int, number: int) -> Query:
    chance = Random(f"{seed}-{number}")
    while True:
        zone, week_start = chance.choice(ZONES), chance.choice(list(times.DAYS_BEFORE_MONDAY))
        draft = Draft(chance, oracle, week_start)
        with oracle.query_in(zone):
            try:
                select, columns, rows = _statement(draft)
            except Discard:
                continue
        settings = f"time_zone = '{zone}', week_start = '{week_start}'"
        settings += ", exact = true" if draft.maybe(0.3) else ""
        script = ";\n".join(oracle.script)
        return Query(number, f"{select} SETTINGS {settings}", script, columns, rows, draft.warnings)


def _statement(draft: Draft) -> tuple[str, list[Expr], list[Row]]:
    blocks = Blocks(draft, draft.pick(["integer", "text"]))
    shape = draft.pick(["listing"] * 7 + ["summary"] * 8 + ["entries"] * 3 + ["periods"] * 2)
    if shape == "periods":
        relation, keys = compared_periods(blocks)
    else:
        if shape == "entries":
            # A range of time above funnels picks their entries, and limits what is read.
            funnels = from_subquery(draft, blocks.subquery(0, "funnels"), is_alone=True)
            rows = blocks.where(funnels, share_with_range=1)
        else:
            rows = blocks.where(blocks.source(draft.pick([0, 1, 1, 1, 1, 2, 2, 3])), 0.25)
        if shape == "listing" or (shape == "entries" and draft.maybe(0.5)):
            kind = draft.pick([*KINDS, "plain", "plain"])
            relation, keys = blocks.select(rows, kind, is_outermost=True), None
        else:
            relation, keys = _summary(rows)
    our_order, their_order = _order_and_limit(draft, relation, keys)

    withs = ", ".join(f"{name} AS ({text})" for name, text in draft.withs.items())
    select = (f"WITH {withs} " if withs else "") + relation.ours + our_order
    if _selects(draft, select) > MAX_SELECTS:
        raise Discard
    listed = ", ".join(as_cell(f"r.{it.name}", it.type) for it in relation.columns)
    answer = draft.oracle.answer(f"SELECT {listed} FROM {relation.theirs} AS r {their_order}")
    return select, relation.columns, answer


def _summary(rows: Rows) -> tuple[Relation, int]:
    """A SELECT that mixes actors, and the number of its keys, which come first."""
    draft = rows.draft
    keys = distinct([key(rows) for _ in range(draft.pick([0, 1, 1, 1, 2]))])
    if keys and draft.maybe(0.08):
        return finish(rows.computed(keys, "GROUP BY ALL"), "SELECT DISTINCT"), len(keys)
    measures = [aggregate(rows, is_outermost=True) for _ in range(draft.pick([2, 3, 4]))]
    measures.append(aggregate(rows, ["COUNT(*)", "COUNT(DISTINCT)"], is_outermost=True))
    if rows.table and draft.maybe(0.3):
        measures.append(named_measure(rows))
    groups = group_by(rows, keys, measures)
    if keys and draft.maybe(0.15):
        groups = groups.filtered("HAVING", lenient(groups))
    return finish(groups), len(keys)


def _order_and_limit(draft: Draft, relation: Relation, keys: int | None) -> tuple[str, str]:
    """Ties are in the order of the keys, or else of the columns, so the rows' order is certain."""
    columns = list(enumerate(relation.columns, 1))
    exact = [(at, it) for at, it in columns if it.accuracy == "exact"]
    terms = [(at, it, draft.pick(DIRECTIONS)) for at, it in draft.some(exact, 0, 2)]
    # The manual doesn't say whether groups with windows over them go by their keys or columns.
    if keys is None and relation.is_grouped:
        terms += [(at, it, "") for at, it in exact if at not in [term[0] for term in terms]]
    our_terms = [f"{draft.pick([at, it.name])}{direction}" for at, it, direction in terms]
    their_terms = [f"r.{it.name}{direction}" for _, it, direction in terms]
    their_terms += [f"r.{it.name}" for _, it in columns[:keys]]

    rows = draft.oracle.value(f"SELECT count(*) FROM {relation.theirs}")
    needs_limit = rows > MAX_ROWS_WITHOUT_LIMIT or (keys is None and not draft.is_per_actor)
    limit = ""
    if needs_limit or (rows > 10 and draft.maybe(0.35)):
        limit = f" LIMIT {draft.pick([5, 40, 300, 1000])}" + draft.pick(["", "", " OFFSET 3"])
    ours, theirs = (
        (f" ORDER BY {', '.join(it)}" if it else "") + limit for it in (our_terms, their_terms)
    )
    return ours, theirs


def _selects(draft: Draft, text: str) -> int:
    """At least as many as there are once WITH is written out."""
    named = re.findall(r"(?:FROM|JOIN) (with\d+)", text)
    return text.count("SELECT ") + sum(_selects(draft, draft.withs[name]) for name in named)
