"""FROM: tables, subqueries, WITH and joins."""

from dataclasses import replace

from definitions import add_names
from draft import TIMES, Discard, Draft, Expr, Relation, Rows, all_of, call
from expressions import condition, lenient

MAX_JOINED_ROWS = 6000


def from_table(draft: Draft, actor_type: str, is_alone: bool) -> Rows:
    table = draft.pick([it for it in draft.oracle.tables if it.actor_type == actor_type])
    columns = [Expr(name, name, type, name=name) for name, type in table.types.items()]
    columns = [replace(it, role="actor") if it.name == table.actor else it for it in columns]
    columns = [replace(it, role="time") if it.name == table.time else it for it in columns]
    rows, qualifier = _aliased(draft, Relation(table.name, table.name, columns), is_alone, False)
    rows.table = table
    if draft.maybe(0.2):
        add_names(rows, qualifier)
    return rows


def from_subquery(draft: Draft, relation: Relation, is_alone: bool) -> Rows:
    if relation.ours in draft.withs.values() or draft.maybe(0.3):
        text = name_in_with(draft, relation)
    elif draft.maybe(0.05):
        name = draft.name("inner")
        text = f"(WITH {name} AS ({relation.ours}) SELECT * FROM {name})"
    else:
        text = f"({relation.ours})"
    return _aliased(draft, replace(relation, ours=text), is_alone, draft.maybe(0.1))[0]


def name_in_with(draft: Draft, relation: Relation) -> str:
    names = [name for name, text in draft.withs.items() if text == relation.ours]
    name = names[0] if names else draft.name("with")
    draft.withs[name] = relation.ours
    return name


def _aliased(draft: Draft, source: Relation, is_alone: bool, renames: bool) -> tuple[Rows, str]:
    """The rows, and what our text writes before a column's name."""
    alias, text = draft.name("t"), source.ours
    has_alias = renames or not is_alone or draft.maybe(0.4)
    qualifier = f"{alias}." if not is_alone or (has_alias and draft.maybe(0.5)) else ""
    names = [draft.name("c") if renames else str(it.name) for it in source.columns]
    if has_alias:
        text += draft.pick([" ", " AS "]) + alias + (f"({', '.join(names)})" if renames else "")
    columns = [
        replace(it, ours=qualifier + name, theirs=f"{alias}_{name}", name=name)
        for it, name in zip(source.columns, names, strict=True)
    ]
    pairs = zip(source.columns, columns, strict=True)
    listed = ", ".join(f"{old.name} AS {new.theirs}" for old, new in pairs)
    table = draft.oracle.step(f"SELECT {listed} FROM {source.theirs}")
    stars = {f"{qualifier}*": list(columns)}
    return Rows(draft, f"FROM {text}", table, columns, stars=stars), qualifier


def join(left: Rows, right: Rows, is_only: bool) -> Rows:
    draft = left.draft
    draft.is_per_actor = True
    kind = draft.pick(["JOIN", "INNER JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT OUTER JOIN"])
    first, second = draft.pick(left.with_role("actor", "partner")), right.actor()
    added = right.columns
    if "LEFT" in kind or first.role == "partner":
        added = [replace(it, role="partner" if it.role == "actor" else None) for it in added]
    equal = call("boolean", draft.pick(["{0} = {1}", "{1} = {0}"]), None, first, second)
    pairs = Rows(
        draft,
        f"{left.ours} {kind} {right.ours.removeprefix('FROM ')}",
        f"(FROM {left.theirs} JOIN {right.theirs} ON {equal.theirs})",
        left.columns + added,
        left.extras + right.extras,
        stars=left.stars | dict.fromkeys(right.stars, added),
    )
    terms = [equal]
    while draft.maybe(0.35) or pairs.count(all_of(terms).theirs) > MAX_JOINED_ROWS:
        if len(terms) > 3:
            raise Discard
        terms.append(lenient(pairs, lambda it: _join_term(left, right, it)))
    draft.chance.shuffle(terms)
    on = all_of(terms)

    how = f"ON {on.ours}"
    namesakes = [it for it in left.columns if it.name == second.name]
    if terms == [equal] and namesakes == [first] and draft.maybe(0.6):
        how = f"USING ({first.name})"
        # It comes first among the columns, as `*` would list them.
        pairs.columns.remove(first)
        is_bare = is_only and draft.maybe(0.5)
        pairs.columns.insert(0, replace(first, ours=str(first.name)) if is_bare else first)
    return replace(
        pairs,
        ours=f"{pairs.ours} {how}",
        theirs=draft.oracle.step(f"FROM {left.theirs} {kind} {right.theirs} ON {on.theirs}"),
        clauses=f"{left.clauses} {on.theirs}",
    )


def _join_term(left: Rows, right: Rows, pairs: Rows) -> Expr:
    """A term that reads one side alone is not a filter on that side, if the join is a left one."""
    draft, times = left.draft, left.usable(*TIMES)
    column = draft.pick(times if times and draft.maybe(0.5) else left.usable())
    if right.usable(column.type) and draft.maybe(0.6):
        form = f"{{0}} {draft.pick(['=', '=', '<', '<=', '>', '<>'])} {{1}}"
        return call("boolean", form, None, column, draft.pick(right.usable(column.type)))
    return condition(draft.pick([left, right, pairs]))
