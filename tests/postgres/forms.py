"""The operators and casts of docs/sql.md, and how to ask PostgreSQL the same.

Most forms go to both as they are. One that doesn't names the row of the manual's table
"Differences from PostgreSQL" that says why, and its functions are those of oracle.sql.

A slot such as `{date}` takes an expression of that kind. `{date?}` may also take quoted text or a
bare NULL. The kinds are in values.py and constants.py. In PostgreSQL's version, `{0}` is the first
slot.
"""

from dataclasses import dataclass

from values import POSTGRES_TYPES

# PostgreSQL's levels of precedence.
OR, AND, NOT, IS, COMPARE, MATCH, CONCAT, ADD, MULTIPLY, POWER, SIGN, CAST, ATOM = range(13)

TYPES = list(POSTGRES_TYPES)
COMPARISONS = ["=", "<>", "!=", "<", "<=", ">", ">="]
DATE_FIELDS = ["quarter", "month", "week", "day", "dow", "isodow", "doy"]
WHOLE_DAYS = ["1 day", "-3 days", "2 weeks", "1 month", "-13mon", "1.5 years", "1 month -1 day"]
WHOLE_DAYS += ["24 hours", "1y 1w", "8000 years"]
PARTS_OF_DAYS = ["1 hour", "90 minutes", "5m", "500ms", "1us", "-1.5 hours", "1 day 2 hours", "25h"]
PARTS_OF_DAYS += ["1 month 1 day 1 second"]
TYPE_NAMES = {
    "integer": ["integer", "int", "bigint", "int8"],
    "float": ["float", "double precision", "float8"],
    "text": ["text", "varchar"],
    "boolean": ["boolean", "bool"],
    "date": ["date"],
    "timestamp": ["timestamp", "timestamptz"],
}


@dataclass
class Form:
    sql: str
    level: int
    postgres: str | None
    rule: str | None


# By the type of the result, and then by family, so that a family with many forms is no likelier.
FORMS = {type: {} for type in [*TYPES, "refused"]}


def add(result, family, sql, level=ATOM, postgres=None, rule=None):
    assert (postgres is None) == (rule is None), sql
    form = Form(sql, level, postgres, rule)
    FORMS[result].setdefault(family, []).append(form)
    return form


def comparisons():
    tests = [(f"$0 {sign} $1", COMPARE) for sign in COMPARISONS]
    for no in "", "NOT ":
        tests += [(f"$0 {no}BETWEEN $1 AND $2", MATCH), (f"$0 {no}IN ($1, $2)", MATCH)]
        tests += [(f"$0 IS {no}DISTINCT FROM $1", IS)]
    for test, level in tests:
        for type in TYPES:
            add("boolean", type, filled(test, f"{{{type}}}", f"{{{type}?}}"), level)
        for left, right in ("{integer}", "{float}"), ("{float}", "{integer}"):
            exactly = filled(test, "exact({0})", "exact({1})", "exact({2})")
            add("boolean", "numbers", filled(test, left, right), level, exactly, "Numbers")
        for left, right in ("{date}", "{timestamp}"), ("{timestamp}", "{date}"):
            instants = filled(test, "instant({0})", "instant({1})", "instant({2})")
            add("boolean", "times", filled(test, left, right), level, instants, "Dates")
        for zeros in "", "000", "000000", "000000000", ".0":
            numbers = "1706659200" + zeros, "1730608200" + zeros
            times = "instant({0})", "to_timestamp(1706659200)", "to_timestamp(1730608200)"
            for left in "{date}", "{timestamp}":
                ours, theirs = filled(test, left, *numbers), filled(test, *times)
                add("boolean", "epochs", ours, level, theirs, "Timestamps")


def filled(test, first, second, third=None):
    return test.replace("$0", first).replace("$1", second).replace("$2", third or second)


def logic():
    add("boolean", "and", "{boolean} AND {boolean?}", AND)
    add("boolean", "or", "{boolean} OR {boolean?}", OR)
    add("boolean", "not", "NOT {boolean}", NOT)
    for test in "IS TRUE", "IS NOT TRUE", "IS FALSE", "IS NOT FALSE":
        add("boolean", "truth", f"{{boolean}} {test}", IS)
    for type in TYPES:
        for test in "IS NULL", "IS NOT NULL", "ISNULL", "NOTNULL":
            add("boolean", "null", f"{{{type}}} {test}", IS)


def choices():
    for type in TYPES:
        it, loose = f"{{{type}}}", f"{{{type}?}}"
        add(type, "case", f"CASE WHEN {{boolean}} THEN {it} END")
        add(type, "case", f"CASE WHEN {{boolean}} THEN {loose} WHEN {{boolean}} THEN {it} END")
        for subject in TYPES:
            add(type, "case", f"CASE {{{subject}}} WHEN {{{subject}?}} THEN {loose} ELSE {it} END")
        add(type, "choice", f"COALESCE({it}, {loose})")
        add(type, "choice", f"COALESCE({loose}, {loose}, {it})")
        add(type, "choice", f"NULLIF({it}, {loose})")
    add("float", "choice", "COALESCE({integer}, {float})")
    add("float", "case", "CASE WHEN {boolean} THEN {float} ELSE {integer} END")
    theirs = "CASE WHEN exact({0}) = exact({1}) THEN NULL ELSE {0} END"
    add("integer", "choice", "NULLIF({integer}, {float})", ATOM, theirs, "Numbers")
    theirs = "COALESCE(instant({0}), {1})"
    add("timestamp", "choice", "COALESCE({date}, {timestamp})", ATOM, theirs, "Dates")


def numbers():
    for type in "integer", "float":
        add(type, "sign", f"- {{{type}}}", SIGN)
        add(type, "sign", f"abs({{{type}}})")
        for sign in "+-":
            add(type, "add", f"{{{type}}} {sign} {{{type}?}}", ADD)
        digits = "shown({0})" if type == "float" else "{0}::numeric"
        theirs = f"round({digits}, {{1}}::int)::{POSTGRES_TYPES[type]}"
        add(type, "round", f"round({{{type}}}, {{places}})", ATOM, theirs, "Rounding")
    add("integer", "multiply", "{integer} * {integer?}", MULTIPLY)
    add(
        "integer",
        "remainder",
        "{integer} % {integer}",
        MULTIPLY,
        "{0} % NULLIF({1}, 0)",
        "Division",
    )
    add("float", "divide", "{integer} / {integer}", MULTIPLY, "divided({0}, {1})", "Division")
    for left, right in ("{float}", "{float}"), ("{integer}", "{float}"), ("{float}", "{integer}"):
        add("float", "add", f"{left} - {right}", ADD)
        add("float", "multiply", f"{left} * {right}", MULTIPLY, "times({0}, {1})", "Numbers")
        add("float", "divide", f"{left} / {right}", MULTIPLY, "divided({0}, {1})", "Division")
        theirs = "(exact({0}::float8) % NULLIF(exact({1}::float8), 0))::float8"
        add("float", "remainder", f"{left} % {right}", MULTIPLY, theirs, "Numbers")
    for function in "floor", "ceil", "ceiling":
        add("float", "whole", f"{function}({{float}})")
    for function in "floor", "ceil", "ceiling", "round":
        theirs = f"{function}({{0}}::numeric)::bigint"
        add("integer", "whole", f"{function}({{integer}})", ATOM, theirs, "Numbers")
    add("float", "round", "round({float})", ATOM, "round(exact({0}))::float8", "Rounding")


def texts():
    add("text", "concat", "{text} || {text?}", CONCAT)
    for type in "integer", "boolean":
        add("text", "concat", f"{{text}} || {{{type}}}", CONCAT)
        add("text", "concat", f"{{{type}}} || {{text}}", CONCAT)
    for type in "float", "date", "timestamp":
        add("text", "concat", f"{{text}} || {{{type}}}", CONCAT, "{0} || spelled({1})", "Casts")
    add("text", "concat", "{integer} || {integer}", CONCAT, "{0}::text || {1}", "More forms")
    for function in "lower", "upper":
        theirs = f"unicode_{function}({{0}})"
        add("text", function, f"{function}({{text}})", ATOM, theirs, "Text")
    for like in "LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE":
        for pattern in "{pattern}", "{pattern}", "{text}":
            add("boolean", "like", f"{{text}} {like} {pattern} ESCAPE ''", MATCH)
            for clause, escape in ("", "\\"), (" ESCAPE '!'", "!"):
                ours = f"{{text}} {like} {pattern}{clause}"
                theirs = f"{{0}} {like} whole_pattern({{1}}, '{escape}', {{0}}){clause}"
                add("boolean", "like", ours, MATCH, theirs, "Errors")


def casts():
    def cast(source, type, postgres=None, rule=None):
        for name in TYPE_NAMES[type]:
            theirs, why = postgres, rule
            # These names mean another type there.
            if theirs is None and name in ("integer", "int", "varchar", "timestamp"):
                theirs = f"{{0}}::{POSTGRES_TYPES[type]}"
                why = {"integer": "Numbers", "text": "Text", "timestamp": "Timestamps"}[type]
            add(type, f"from {source}", f"{{{source}}}::{name}", CAST, theirs, why)
            add(type, f"from {source}", f"CAST({{{source}}} AS {name})", ATOM, theirs, why)

    for type in TYPES:
        cast(type, type)
    for source in "integer", "boolean":
        cast(source, "text")
    for source in "float", "date", "timestamp":
        cast(source, "text", "spelled({0})", "Casts")
    cast("integer", "float")
    cast("float", "integer", "round(exact({0}))::bigint", "Rounding")
    cast("boolean", "integer", "{0}::int::bigint", "Numbers")
    cast("integer", "boolean", "{0} <> 0", "Numbers")
    cast("timestamp", "date")
    cast("date", "timestamp", "instant({0})", "Dates")
    cast("integer_text", "integer")
    cast("boolean_text", "boolean")
    cast("float_text", "float", "read_float({0})", "Numbers")
    cast("time_text", "date", "iso({0})::date", "Casts")
    cast("time_text", "timestamp", "in_years(iso({0})::timestamptz)", "Casts")
    for type, theirs in {
        "integer": "{0}::text::bigint",
        "float": "{0}::text::float8",
        "date": "in_years({0})",
        "timestamp": "in_years(before_10000({0}))",
    }.items():
        rule = "Years" if "in_years" in theirs else "Numbers"
        add(type, "through text", f"{{{type}}}::text::{type}", CAST, theirs, rule)


def steps():
    for span in WHOLE_DAYS + PARTS_OF_DAYS:
        spellings = [f"INTERVAL '{span}'", f"'{span}'::interval", f"- INTERVAL '{span}'"]
        for by in [*spellings, f"3 * INTERVAL '{span}'"][: 3 if "8000" in span else 4]:
            for step in f"$ + {by}", f"$ - {by}", f"{by} + $":
                ours, theirs = step.replace("$", "{timestamp}"), step.replace("$", "{0}")
                add("timestamp", "step", ours, ADD, f"in_years({theirs})", "Years")
                ours = step.replace("$", "{date}")
                if span in WHOLE_DAYS:
                    add("date", "step", ours, ADD, f"in_years(({theirs})::date)", "Dates")
                else:
                    theirs = step.replace("$", "instant({0})")
                    add("timestamp", "date step", ours, ADD, f"in_years({theirs})", "Dates")
    for by in "'1 day'", "INTERVAL '2' HOUR", "INTERVAL '1' MONTH":
        add("timestamp", "step", f"{{timestamp}} + {by}", ADD, f"in_years({{0}} + {by})", "Years")
    for by in "INTERVAL 2 WEEK", "INTERVAL '14' days":
        theirs = "in_years({0} + INTERVAL '2 weeks')"
        add("timestamp", "step", f"{{timestamp}} + {by}", ADD, theirs, "Intervals")
    for sign in "+-":
        theirs = f"days_later({{0}}, {sign}{{1}}::numeric)"
        add("date", "days", f"{{date}} {sign} {{integer}}", ADD, theirs, "Years")
    add("date", "days", "{integer} + {date}", ADD, "days_later({1}, {0})", "Years")
    add("integer", "days", "{date} - {date}", ADD, "({0} - {1})::bigint", "Numbers")


def fields():
    for source in "date", "timestamp":
        for field in [*DATE_FIELDS, "hour", "minute", "second", "epoch"]:
            type = "float" if field in ("second", "epoch") else "integer"
            needs_clock = source == "date" and field in ("hour", "minute", "second")
            time, rule = ("{0}::timestamp", "More forms") if needs_clock else ("{0}", "Numbers")
            theirs = f"extract({field} FROM {time})::{POSTGRES_TYPES[type]}"
            add(type, f"of {source}", f"extract({field} FROM {{{source}}})", ATOM, theirs, rule)
        for field in "year", "isoyear":
            ours = f"extract({field} FROM {{{source}}})"
            theirs = f"through_zero(extract({field} FROM {{0}}))"
            add("integer", f"of {source}", ours, ATOM, theirs, "Years")


def buckets():
    def of_days(ours, first_day):
        add("date", "bucket", ours.replace("$", "{date}"), ATOM, first_day, "Dates")
        theirs = f"instant({first_day})"
        add("timestamp", "bucket", ours.replace("$", "{timestamp}"), ATOM, theirs, "Dates")

    for unit in "second", "minute", "hour":
        add("timestamp", "short bucket", f"date_trunc('{unit}', {{timestamp}})")
        theirs = f"date_trunc('{unit}', instant({{0}}))"
        add("timestamp", "short bucket", f"date_trunc('{unit}', {{date}})", ATOM, theirs, "Dates")
    for unit in "day", "week", "month", "quarter", "year":
        of_days(f"date_trunc('{unit}', $)", f"date_trunc('{unit}', {{0}}::timestamp)::date")
    for days in 1, 3, 14:
        of_days(f"time_bucket('{days} days', $)", f"days_bucket({{0}}::date, {days})")
    for months in 2, 6:
        of_days(f"time_bucket('{months} months', $)", f"months_bucket({{0}}::date, {months})")
    for seconds in 10, 300, 900:
        ours, theirs = (
            f"time_bucket('{seconds}s', {{timestamp}})",
            f"short_bucket({{0}}, {seconds})",
        )
        add("timestamp", "short bucket", ours, ATOM, theirs, "More forms")


def without_a_common_value():
    """The two clocks differ, and PostgreSQL doesn't have our hash."""
    add("boolean", "now", "now() = current_timestamp", COMPARE)
    add("boolean", "now", "current_date = now()::date", COMPARE)
    add("boolean", "now", "now() - INTERVAL '500 years' < {timestamp}", COMPARE)
    for type in TYPES:
        ours, theirs = f"hash_code({{{type}}}) BETWEEN 0 AND 65535", "{0} = {0}"
        add("boolean", "now", ours, MATCH, theirs, "More forms")


def wrong_types():
    for sql in [
        "{text}::text = {integer}",
        "{boolean} < {integer}",
        "{boolean} + {integer}",
        "{date} * {integer}",
        "{date} + {float}",
        "{date} + {date}",
        "{timestamp} + {integer}",
        "{timestamp} + {timestamp}",
        "{integer} AND {boolean}",
        "{integer} LIKE {text}",
        "{float}::boolean",
        "{date}::bigint",
        "{timestamp}::float",
        "{boolean}::date",
        "COALESCE({integer}, {boolean})",
        "CASE WHEN {integer} THEN 1 END",
        "lower({integer})",
        "abs({date})",
        "extract(year FROM {float})",
        "{timestamp} >= 20171201",
        "{date} >= 2017-12-01",
    ]:
        add("refused", "types", sql, CAST)


for family in comparisons, logic, choices, numbers, texts, casts, steps, fields, buckets:
    family()
without_a_common_value()
wrong_types()
