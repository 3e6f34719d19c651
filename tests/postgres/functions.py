"""The functions of docs/functions.md that PostgreSQL has, as forms like those of forms.py."""

from forms import ADD, ATOM, CAST, COMPARE, CONCAT, POWER, TYPES, add

# Each of these is tried once on whole columns, besides its turns in the random expressions.
FUNCTION_FORMS = []
TIME_PATTERNS = ["YYYY-MM-DD", "YYYY-MM-DD HH24:MI:SS.US", 'YYYY-MM-DD"T"HH24:MI:SS.MS', "YYYYMMDD"]
TIME_PATTERNS += ["DD/MM/YY HH:MI AM", "Dy, DD Mon YYYY", "FMMonth FMDD, YYYY", "YYYY-MM"]
NUMBER_PATTERNS = ["999", "FM999,999,990.00", "9G999D99", "FM9.99", "FM$0999", "990.9%", "FM90.09"]


def function(result, family, sql, postgres=None, rule=None, level=ATOM):
    FUNCTION_FORMS.append(add(result, family, sql, level, postgres, rule))


def narrow(result, family, sql, postgres):
    """PostgreSQL's version takes or gives an integer of 32 bits."""
    function(result, family, sql, postgres, "Numbers")


def parts_of_text():
    for name in "length", "char_length", "character_length":
        narrow("integer", "length", f"{name}({{text}})", f"{name}({{0}})::bigint")
    for name in "left", "right":
        narrow("text", "ends", f"{name}({{text}}, {{integer}})", f"{name}({{0}}, narrow({{1}}))")
    for ours in "substring($ FROM #)", "substring($, #)", "substr($, #)", "substring($ FOR #)":
        theirs = ours.replace("$", "{0}").replace("#", "narrow({1})")
        narrow("text", "substring", ours.replace("$", "{text}").replace("#", "{integer}"), theirs)
    for ours in "substring({text} FROM {count} FOR {count})", "substr({text}, {count}, {count})":
        narrow("text", "substring", ours, "substr({0}, {1}::int, {2}::int)")
    for name in "trim", "btrim", "ltrim", "rtrim":
        function("text", "trim", f"{name}({{text}})")
        function("text", "trim", f"{name}({{word}}, {{text}})")
    for side in "", "BOTH", "LEADING", "TRAILING":
        function("text", "trim", f"trim({side} {{part}} FROM {{word}})")
        function("text", "trim", f"trim({side} FROM {{text}})")
    ours = "split_part({word}, {part}, {count})"
    narrow("text", "split", ours, "split_part({0}, {1}, {2}::int)")
    for number in 1, 2:
        function("text", "split", f"(string_to_array({{word}}, 'b'))[{number}]")
    for text, part in ("{word}", "{part}"), ("{text}", "{text}"):
        narrow("integer", "find", f"strpos({text}, {part})", "strpos({0}, {1})::bigint")
        narrow("integer", "find", f"position(({part}) IN ({text}))", "position({0} IN {1})::bigint")
        function("boolean", "find", f"starts_with({text}, {part})")
        function("text", "replace", f"replace({text}, {part}, {{text}})")


def longer_text():
    for name in "lpad", "rpad":
        narrow("text", "pad", f"{name}({{text}}, {{count}})", f"{name}({{0}}, {{1}}::int)")
        ours = f"{name}({{text}}, {{count}}, {{text}})"
        narrow("text", "pad", ours, f"{name}({{0}}, {{1}}::int, {{2}})")
    narrow("text", "pad", "repeat({text}, {count})", "repeat({0}, {1}::int)")
    function("text", "pad", "reverse({text})")
    function("text", "recase", "initcap({word})")
    function("text", "recase", "initcap({url})")
    function("text", "recase", "md5({text})")
    for start in "concat(", "concat_ws({part}, ":
        function("text", "join", start + "{text})")
        function("text", "join", start + "{text?}, {integer}, {boolean}, {text})")
    theirs = "concat(spelled({0}), spelled({1}), spelled({2}))"
    function("text", "join", "concat({float}, {date}, {timestamp})", theirs, "Casts")


def regular_expressions():
    for text, pattern in ("{word}", "{regex}"), ("{text}", "{classes}"), ("{word}", "{edges}"):
        for sign in "~", "!~":
            function("boolean", "regex", f"{text} {sign} {pattern}", level=CONCAT)
        function("boolean", "regex", f"regexp_like({text}, {pattern})")
        function("text", "regex", f"substring({text} FROM {pattern})")
        for flags in "", ", 'g'":
            function("text", "regex", f"regexp_replace({text}, {pattern}, '<\\&>'{flags})")
    for sign in "~*", "!~*":
        function("boolean", "regex", f"{{word}} {sign} {{regex}}", level=CONCAT)
    function("boolean", "regex", "regexp_like('a', {malformed})")
    function("boolean", "regex", "regexp_like({word}, {regex}, 'i')")
    function("text", "regex", "regexp_replace({word}, {regex}, {part}, 'gi')")
    for text in "{word}", "{url}":
        function("text", "regex", f"substring({text}, {{grouped}})")
        function(
            "text", "regex", f"regexp_replace({text}, {{grouped}}, '\\2|\\1\\9\\\\\\0\\', 'g')"
        )


def json():
    for step, theirs in ("{key}", "{1}"), ("{count}", "{1}::int"):
        # A NULL step gives NULL without reading the text, so the cast must not read it either.
        document = "(CASE WHEN {1} IS NOT NULL THEN {0} END)" if step == "{count}" else "{0}"
        for arrow in "->", "->>":
            for cast in ["", "::json", "::jsonb"] if step == "{key}" else [""]:
                ours, asked = f"{{json}}{cast} {arrow} {step}", f"{document}::json {arrow} {theirs}"
                function("text", "json", ours, f"({asked})::text", "JSON", CONCAT)
        ours = f"{{json}} -> 'b' ->> {step}"
        function("text", "json", ours, f"{{0}}::json -> 'b' ->> {theirs}", "JSON", CONCAT)
    function("text", "json", "{json}::json", "{0}::json::text", "JSON", CAST)


def numbers():
    for number in "{integer}", "{float}":
        for name in "sqrt", "ln", "log10", "log":
            function("float", "logarithm", f"{name}({number})")
        function("float", "logarithm", f"exp({number})", "exponential({0})", "Numbers")
        for other in "{count}", "{float}":
            for ours in f"power({number}, {other})", f"pow({number}, {other})":
                function("float", "power", ours, "raised({0}, {1})", "Numbers")
    function("float", "power", "{half} ^ {count}", level=POWER)
    function("float", "power", "(-abs({half}) ^ 2 ^ {count} * 3)")
    ours, theirs = "round(log({count}, {half}), 9)", "round(log({0}, exact({1})), 9)::float8"
    function("float", "logarithm", ours, theirs, "Numbers")
    function("float", "signs", "pi()")
    function("float", "signs", "sign({float})")
    function("float", "signs", "trunc({float})")
    narrow("integer", "signs", "sign({integer})", "sign({0})::bigint")
    narrow("integer", "signs", "trunc({integer}, {places})", "trunc({0}, {1}::int)::bigint")
    theirs = "trunc(shown({0}), {1}::int)::float8"
    function("float", "signs", "trunc({float}, {places})", theirs, "Rounding")
    function(
        "integer", "signs", "mod({integer}, {integer})", "mod({0}, NULLIF({1}, 0))", "Division"
    )
    ours = "width_bucket({half}, {half}, {half}, {count})"
    narrow("integer", "signs", ours, "width_bucket({0}, {1}, {2}, {3}::int)::bigint")
    for name in "greatest", "least":
        for type in TYPES:
            function(type, "extreme", f"{name}({{{type}}}, {{{type}?}}, {{{type}}})")
        function("float", "extreme", f"{name}({{integer}}, {{float}})")


def casts():
    for name in "numeric", "decimal":
        function("float", "sized", f"{{integer}}::{name}", "{0}::float8", "Numbers", CAST)
        for size in "(5, 2)", "(3)", "(18, 3)", "(2, -1)":
            theirs = f"shown({{0}})::numeric{size}::float8"
            function("float", "sized", f"{{float}}::{name}{size}", theirs, "Numbers", CAST)
    function("float", "sized", "{float}::real", "as_real({0})", "Numbers", CAST)
    for name in "smallint", "int4":
        function("integer", "sized", f"{{integer}}::{name}", "{0}", "Numbers", CAST)
    for source in "{text}", "{integer}":
        function("text", "sized", f"{source}::varchar(2)", "{0}::varchar(2)::text", "Text", CAST)


def times():
    for field in "month", "dow", "hours":
        theirs = f"date_part('{field}', {{0}})::bigint"
        narrow("integer", "part", f"date_part('{field}', {{timestamp}})", theirs)
    ours = "extract(day FROM seen - ({timestamp}))"
    narrow("integer", "part", ours, "extract(day FROM seen - {0})::bigint")
    function("date", "made", "date({timestamp})")
    ours = "make_timestamp(2024, 3, 10 + {count}, {count}, {count}, {half})"
    theirs = "make_timestamptz(2024, 3, 10 + {0}::int, {1}::int, {2}::int, {3})"
    narrow("timestamp", "made", ours, theirs)
    for name, sign in ("date_add", "+"), ("date_sub", "-"), ("date_subtract", "-"):
        ours = f"{name}({{moment}}, INTERVAL '1 month 2 hours')"
        function("timestamp", "made", ours, f"({{0}} {sign} INTERVAL '1 month 2 hours')", "Dates")
    theirs = "make_date(2000 + {0}::int, {1}::int, 25 + {2}::int)"
    narrow("date", "made", "make_date(2000 + ({count}), {count}, 25 + ({count}))", theirs)
    for _ in range(4):
        function("text", "to_char", "to_char({moment}, {time_words})")
    for pattern in NUMBER_PATTERNS:
        for number in "{integer}", "{half}", "({half}) * 1999.9", "({half}) / 250":
            ours = f"to_char({number}, '{pattern}')"
            theirs = f"to_char(({number.replace('half', '0').replace('integer', '0')})::numeric, '{pattern}')"
            function("text", "to_char", ours, theirs, "Rounding")
    for field in "year", "month", "day":
        ours = f"extract({field} FROM age({{moment}}, {{moment}}))"
        narrow("integer", "age", ours, f"extract({field} FROM age({{0}}, {{1}}))::bigint")
    theirs = "to_char(instant({0}), {1})"
    function("text", "to_char", "to_char({date}, {time_words})", theirs, "Dates")
    for number in "{integer}", "{float}", "{seconds}":
        theirs = "in_years(to_timestamp({0}))"
        function("timestamp", "made", f"to_timestamp({number})", theirs, "Years")
    for pattern in TIME_PATTERNS:
        written = f"to_char({{moment}}, '{pattern}'), '{pattern}'"
        function("timestamp", "read", f"to_timestamp({written})")
        function("date", "read", f"to_date({written})")
    for pattern in "YYYY-MM-DD", "YYYY-MM-DD HH24:MI:SS.US":
        for type in "timestamp", "date":
            theirs = f"in_years(to_{type}({{0}}, '{pattern}'))"
            function(type, "read", f"to_{type}({{written_time}}, '{pattern}')", theirs, "Years")


def zones():
    def zoned(ours, theirs):
        function("timestamp", "zone", f"({ours})", f"in_years(({theirs})::timestamptz)", "Zones")

    zoned("({timestamp})::timestamptz AT TIME ZONE {zone}", "{0} AT TIME ZONE {1}")
    zoned("{moment} AT TIME ZONE {zone}", "{0} AT TIME ZONE {1}")
    zoned("({date})::date AT TIME ZONE {zone}", "instant({0}) AT TIME ZONE {1}")
    zoned("{moment}::timestamp AT TIME ZONE {zone}", "{0}::timestamp AT TIME ZONE {1}")
    constant = "TIMESTAMP '2024-07-01 02:30' AT TIME ZONE "
    zoned(constant + "{zone}", constant + "{0}")
    zoned(
        "date_trunc('month', {moment} AT TIME ZONE {zone}) AT TIME ZONE {zone}",
        "date_trunc('month', {0} AT TIME ZONE {1}) AT TIME ZONE {2}",
    )


def steps():
    # None leads into the next few years, on which two releases of the zone database may differ.
    for span, counts in {
        "1 day": ["{count}"],
        "1 month": ["{count}", "{half}"],
        "5 minutes": ["{count}", "{half}", "{integer}"],
        "1 month -2 days 3 hours": ["{count}", "{half}"],
    }.items():
        for count in counts:
            for step in f"+ ({count}) * INTERVAL '{span}'", f"- INTERVAL '{span}' * ({count})":
                theirs = f"stepped({{0}}, {step[0]}1 * INTERVAL '{span}', {{1}})"
                function("timestamp", "steps", f"{{timestamp}} {step}", theirs, "Years", ADD)
    theirs = "in_years(({0} + {1} * INTERVAL '1 month')::date)"
    for step in "({count}) * INTERVAL '1 month'", "INTERVAL ({count}) MONTH":
        function("date", "steps", f"{{date}} + {step}", theirs, "Dates", ADD)
    function("timestamp", "steps", "({moment} - (({count}) || ' days')::interval)")
    ours = "extract(epoch FROM ({half}) * INTERVAL '90 minutes')"
    function(
        "float", "steps", ours, "extract(epoch FROM {0} * INTERVAL '90 minutes')::float8", "Numbers"
    )


def arrays():
    for test in "= ANY", "= SOME", "<> ALL":
        for subject, array in [
            ("({text})::text", "{text_array}"),
            ("{text}", "{text_array}::text[]"),
            ("{integer}", "{integer_array}"),
            ("{integer}", "{integer_array}::bigint[]"),
            ("{integer}", "NULL"),
            ("{integer}", "ARRAY[]::bigint[]"),
            ("{count}", "ARRAY[{count}, 2, NULL]"),
            ("{word}", "ARRAY['a', 'ab', {word}]"),
        ]:
            function("boolean", "any", f"{subject} {test}({array})", level=COMPARE)


for family in parts_of_text, longer_text, regular_expressions, json, numbers, casts:
    family()
for family in times, zones, steps, arrays:
    family()
