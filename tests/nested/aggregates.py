"""Random aggregates, for a group or a window."""

from dataclasses import replace
from typing import Literal

from draft import NUMBERS, TIES, Expr, Rows, call
from expressions import any_value, condition, value

MOVING = ["COUNT(*)", "COUNT", "SUM", "SUM", "AVG", "MIN", "MAX", "variance", "corr"]
ALL = [*MOVING, "COUNT(DISTINCT)", "quantile", "count_if", "bool_or", "bool_and", "any_value"]
ALL += ["min_by", "max_by", "arg_min", "arg_max", "percentile_cont", "percentile_disc"]
ALL += ["string_agg", "string_agg", "mode", "first", "last", "SUM(DISTINCT)"]
OPPOSITES = {"": " DESC", " DESC": "", " NULLS FIRST": " DESC NULLS LAST"}
OPPOSITES |= {" DESC NULLS LAST": " NULLS FIRST"}
OF_PAIRS = ["corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept", "regr_r2"]
VARIANCES = ["var_pop", "var_samp", "variance", "stddev_pop", "stddev_samp", "stddev"]


def aggregate(
    rows: Rows,
    functions: list[str] = ALL,
    *,
    over: Expr | None = None,
    is_outermost: bool = False,
    only: str | None = None,
) -> Expr:
    """`only` is a condition that their side alone adds to the FILTER."""
    made, needs = _call(rows, rows.draft.pick(functions), is_outermost)
    our_text, their_text = made.ours, made.theirs
    if rows.draft.maybe(0.2):
        kept = condition(rows)
        our_text += f" FILTER ({rows.draft.pick(['WHERE ', 'WHERE ', ''])}{kept.ours})"
        needs.append(kept.theirs)
    if only:
        needs.append(only)
    if needs:
        their_text += f" FILTER (WHERE {' AND '.join(needs)})"
    if over:
        our_text, their_text = (f"{our_text} OVER {over.ours}", f"{their_text} OVER {over.theirs}")
    if their_text.startswith(("corr(", "regr_")):
        # With a constant, PostgreSQL's is NULL and DuckDB's is NaN.
        their_text = f"nullif({their_text}, 'NaN')"
    if their_text.startswith(("covar_", "nullif(regr_")):
        # Where 0 is right, either side may give 1e-17, which would then break a tie.
        our_text, their_text = f"({our_text} + 100)", f"({their_text} + 100)"
    if their_text.startswith("list("):
        # DuckDB's `first` takes no FILTER in a window.
        their_text = f"({their_text})[1]"
    role = None if over else made.role
    return replace(made, ours=our_text, theirs=their_text, role=role, is_derived=True)


def _call(rows: Rows, function: str, is_outermost: bool) -> tuple[Expr, list[str]]:
    """The call, and the conditions that their side needs in its FILTER."""
    draft = rows.draft
    rounded = [it for it in rows.columns if it.accuracy == "rounded"]
    if is_outermost and rounded and draft.maybe(0.4):
        operand = draft.pick(rounded)
        made = call(operand.type, draft.pick(["AVG({0})", "MIN({0})", "MAX({0})"]), None, operand)
        return replace(made, accuracy="rounded"), []
    match function:
        case "COUNT":
            return call("integer", "COUNT({0})", None, any_value(rows)), []
        case "COUNT(DISTINCT)":
            actors = rows.with_role("actor", "partner")
            is_of_actor = is_outermost and actors and draft.maybe(0.7)
            operand = draft.pick(actors) if is_of_actor else any_value(rows)
            return call("integer", "COUNT(DISTINCT {0})", None, operand), []
        case "SUM" | "AVG" | "quantile" if number := value(rows, *NUMBERS, "interval"):
            return _of_numbers(rows, function, number, is_outermost), []
        case "variance" if number := value(rows, *NUMBERS):
            made = call("float", f"{draft.pick(VARIANCES)}({{0}})", None, number)
            return replace(made, accuracy="rounded"), []
        case "corr" if (y := value(rows, *NUMBERS)) and (x := value(rows, *NUMBERS)):
            made = call("float", f"{draft.pick(OF_PAIRS)}({{0}}, {{1}})", None, y, x)
            return replace(made, accuracy="rounded"), []
        case "percentile_cont" if number := value(rows, *NUMBERS, "interval"):
            type = "interval" if number.type == "interval" else "float"
            return replace(_percentile(rows, "cont", type, number), accuracy="rounded"), []
        case "percentile_disc":
            operand = any_value(rows)
            return _percentile(rows, "disc", operand.type, operand), []
        case "MIN" | "MAX":
            operand = any_value(rows)
            made = call(operand.type, f"{function}({{0}})", None, operand)
            return replace(made, role="extreme" if operand.role == "time" else None), []
        case "any_value":
            operand = any_value(rows)
            return call(operand.type, "any_value({0})", "min({0})", operand), []
        case "bool_or" | "bool_and":
            return call("boolean", f"{function}({{0}})", None, condition(rows)), []
        case "count_if":
            counted = condition(rows)
            return call("integer", "count_if({0})", "count(*)", counted), [counted.theirs]
        case "min_by" | "max_by" | "arg_min" | "arg_max":
            operand, by = any_value(rows), any_value(rows)
            direction = "ASC" if "min" in function else "DESC"
            # DuckDB's `any_value` is the first that is not NULL.
            first = f"any_value({{0}} ORDER BY {{1}} {direction}, {TIES})"
            made = call(operand.type, f"{function}({{0}}, {{1}})", first, operand, by)
            return made, [f"{by.theirs} IS NOT NULL"]
        case "first" | "last":
            operand, by = any_value(rows), any_value(rows)
            direction, opposite = draft.pick(list(OPPOSITES.items()))
            # Both take the first of the rows that tie.
            first = (
                f"list({{0}} ORDER BY {{1}}{opposite if function == 'last' else direction}, {TIES})"
            )
            form = f"{function}({{0}} ORDER BY {{1}}{direction})"
            return call(operand.type, form, first, operand, by), []
        case "string_agg" if shown := value(rows, "text", "integer", "date"):
            return _string_agg(rows, shown), []
        case "mode":
            operand = any_value(rows)
            form = draft.pick(["mode({0})", "mode() WITHIN GROUP (ORDER BY {0})"])
            # DuckDB's is the first that it meets of the commonest.
            return call(operand.type, form, "mode({0} ORDER BY {0})", operand), []
        case "SUM(DISTINCT)" if number := value(rows, *NUMBERS):
            if draft.maybe(0.5):
                return call(number.type, "SUM(DISTINCT {0})", None, number), []
            return replace(call("float", "AVG(DISTINCT {0})", None, number), accuracy="rounded"), []
    return call("integer", draft.pick(["COUNT(*)", "COUNT(*)", "count()"]), None), []


def _string_agg(rows: Rows, operand: Expr) -> Expr:
    draft = rows.draft
    separator = draft.pick(["", ", '>'", ", ''", ", ' é '"])
    if draft.maybe(0.3):
        start, order = (f"string_agg(DISTINCT {{0}}{separator}", draft.pick(["", " DESC"]))
        form = f"{start} ORDER BY {{0}}{order})" if order or draft.maybe(0.5) else f"{start})"
        # With DISTINCT, DuckDB can order only by the text.
        text = operand if operand.type == "text" else call("text", "({0})::text", None, operand)
        return call("text", form, f"{start} ORDER BY {{0}}{order})", text)
    keys = [any_value(rows) for _ in range(draft.pick([0, 1, 1, 2]))]
    terms = [f"{{{at + 1}}}{draft.pick(list(OPPOSITES))}" for at in range(len(keys))]
    start = f"string_agg({{0}}{separator}"
    form = f"{start} ORDER BY {', '.join(terms)})" if terms else f"{start})"
    return call("text", form, f"{start} ORDER BY {', '.join([*terms, '{0}'])})", operand, *keys)


def _percentile(rows: Rows, kind: str, type: str, operand: Expr) -> Expr:
    share = rows.draft.pick([0.125, 0.5, 0.75, 1])
    plain = f"quantile_{kind}({{0}}, {share})"
    ordered = f"percentile_{kind}({share}) WITHIN GROUP (ORDER BY {{0}}"
    # DuckDB has no WITHIN GROUP in a window. Its negative shares count from the greatest value.
    forms = [
        (plain, plain),
        (f"{ordered})", plain),
        (f"{ordered} DESC)", f"quantile_{kind}({{0}}, -{share})"),
    ]
    if kind == "cont" or type in ("text", "boolean"):
        forms.append(("median({0})", "median({0})"))
    return call(type, *rows.draft.pick(forms), operand)


def _of_numbers(rows: Rows, function: str, operand: Expr, is_outermost: bool) -> Expr:
    if function == "SUM":
        return call(operand.type, "SUM({0})", None, operand)
    type = "interval" if operand.type == "interval" else "float"
    if function == "AVG":
        return replace(call(type, "AVG({0})", None, operand), accuracy="rounded")
    share = rows.draft.pick([0.25, 0.5, 0.5, 0.75, 1])
    made = call(type, f"quantile({{0}}, {share})", f"quantile_disc({{0}}, {share})", operand)
    accuracy: Literal["estimate", "exact"] = "estimate" if is_outermost else "exact"
    return replace(made, accuracy=accuracy)
