"""The functions that PostgreSQL lacks, and a DuckDB to ask. Python's urllib answers for URLs."""

from math import isnan
from urllib.parse import parse_qsl, urlsplit

import duckdb
from forms import ATOM, Form
from servers import FAILS, Answer
from values import COLUMNS, POSTGRES_TYPES, ROWS

TYPES = {"BIGINT": "integer", "DOUBLE": "float", "VARCHAR": "text", "BOOLEAN": "boolean"}
TYPES |= {"DATE": "date", "TIMESTAMP WITH TIME ZONE": "timestamp"}
# As servers.py has them.
CELLS = {"date": "({}) - DATE '1970-01-01'", "timestamp": "epoch_us({})"}
DUCKDB_FORMS = []


def function(sql, duck=None, rule=None):
    """DuckDB is asked something else only with a rule, as PostgreSQL is."""
    assert (duck is None) == (rule is None), sql
    DUCKDB_FORMS.append(Form(sql, ATOM, duck, rule))


def texts():
    function("len({text})")
    function("printf('%s é %d%%', {text}, {integer})")
    function("printf('%-6s|%6s|%05d|%-4d', {word}, {word}, {count}, {count})")
    function("printf('%f %.0f %08.2f', {half}, {half}, {half})")
    function("printf('%.1f', ({half}) * 1234.567 + 0.01)")
    function("printf('%,d %,.1f', {integer}, ({half}) * 12345.67 + 0.01)")
    function("format('{} {{ é }} {:,} {:05d}', {text}, {integer}, {count})")
    function("format('{} {:,.2f} {:.0f}', {half}, ({half}) * 12345.67, ({half}) + 0.1)")
    for ends in "2:", ":2", "2:3", "3:1":
        function(f"({{text}})[{ends}]")
    for number in 1, 2, 4:
        function(f"string_split({{url}}, '/')[{number}]")
        function(f"string_split({{word}}, 'ab')[{number}]")
    for pattern in "%d", "%s %s", "%":
        function(f"printf('{pattern}', 'a')")
    for name in "contains", "ends_with", "instr":
        function(f"{name}({{word}}, {{part}})")
        function(f"{name}({{text}}, {{text}})")
    for text, pattern in ("{word}", "{regex}"), ("{word}", "{grouped}"), ("{url}", "{grouped}"):
        function(f"regexp_extract({text}, {pattern})")
        function(f"regexp_extract({text}, {pattern}, 1, 'i')")
        function(f"CASE WHEN regexp_matches({text}, {pattern}) THEN 'y' ELSE 'n' END")
    for pattern in r"\w+", r"\W", r"\s", r"\bb", "a.b", "[[:alpha:]]+", r"b\z":
        function(f"regexp_extract({{text}}, '{pattern}')")
    for group in -1, 2, 9, 10:
        function(f"regexp_extract('ab', '(a)(b)', {group})")
    function("url_host({url})")
    function("url_path({url})")
    for _ in range(3):
        function("url_parameter({url}, {name})")


def json():
    function("json_valid({json})")
    function("try_cast({json} AS json)", "try_cast({0} AS json)::text", "JSON")
    for _ in range(3):
        function("json_extract_string({tidy_json}, {json_path})")
        function("({tidy_json} ->> {json_path})")
        function("json_extract({tidy_json}, {json_path})", "json_extract({0}, {1})::text", "JSON")


def numbers():
    function("(({integer}) // ({integer}))", "{0} // NULLIF({1}, 0)", "Division")
    function("(({half}) // ({count}))", "{0} // NULLIF({1}, 0)", "Division")
    function("isnan({float})")
    function("(1 + {count} // 2 * 3)")
    function("log2(abs({half}) + 0.5)")
    for type in "integer", "text", "date":
        function(f"ifnull({{{type}}}, {{{type}}})")
        function(f"if({{boolean}}, {{{type}}}, {{{type}}})")
    for source, type in [
        ("integer_text", "bigint"),
        ("integer_text", "double"),
        ("integer", "text"),
        ("word", "date"),
        ("word", "boolean"),
    ]:
        function(f"try_cast({{{source}}} AS {type})")
    function("try_cast(trunc({float}) AS bigint)")
    function(
        "try_cast({half} * 3 AS decimal(2, 1))",
        "try_cast({0} * 3 AS decimal(2, 1))::double",
        "Numbers",
    )
    function("try_cast(({integer}) + 1 AS double)")


def times():
    names = """year quarter month week weekofyear day dayofmonth dayofweek weekday isodow dayofyear
        hour minute second dayname monthname last_day"""
    for time in "{moment}", "{day}":
        for name in names.split():
            function(f"{name}({time})")
        function(f"floor(epoch({time}) * 2)")
        function(f"epoch_us({time})")
        function(f"epoch_ms({time})")
        function(f"datepart('dayofweek', {time})")
        for unit in "day", "month", "year":
            function(f"datediff('{unit}', {time}, {time})")
            function(f"date_diff('{unit}', {time}, {time})")
        for _ in range(3):
            function(f"strftime({time}, {{percents}})")
    function("epoch_ms(epoch_ms({count} * 123456789012))")
    function("epoch_ms(INTERVAL '2 days 1.5007 seconds')")
    function("strftime({percents}, {day})")
    function("datetrunc('month', {day})", "datetrunc('month', {0})::date", "Dates")
    function("(today() = current_date)")
    for pattern in "%Y-%m-%d", "%d/%m/%y %I:%M %p", "%a %-d %B %Y", "%Y%m%dT%H%M%S.%f":
        # As text, since DuckDB takes another instant than PostgreSQL where the clocks repeat.
        read = f"strptime(strftime({{moment}}, '{pattern}'), '{pattern}')"
        function(f"strftime({read}, '%Y-%m-%d %M:%S.%f %p')")
    function("strptime({written_time}, '%Y-%m-%d')::date")


def url_parameter(url, name):
    if url is None:
        return None
    pairs = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    return next((value for known, value in pairs if known == name), None)


class DuckDb:
    name = "DuckDB"

    def __init__(self):
        self.connection = duckdb.connect(config={"threads": 1})
        for name, compute, arguments in [
            ("url_host", lambda url: url and urlsplit(url).hostname or None, 1),
            ("url_path", lambda url: url and urlsplit(url).path, 1),
            ("url_parameter", url_parameter, 2),
        ]:
            types = ["VARCHAR"] * arguments
            self.connection.create_function(
                name, compute, types, "VARCHAR", null_handling="special"
            )

    def load(self, rows):
        columns = ", ".join(f"{name} {POSTGRES_TYPES[type]}" for name, type in COLUMNS.items())
        self.connection.execute(f"CREATE TABLE t ({columns})")
        insert = f"INSERT INTO t VALUES ({', '.join('?' * len(COLUMNS))})"
        self.connection.executemany(insert, [[row[name] for name in COLUMNS] for row in rows])

    def answers(self, expressions, zone):
        self.connection.execute(f"SET timezone = '{zone}'")
        return [self.answer(expression) for expression in expressions]

    def answer(self, expression):
        try:
            type = TYPES[str(self.connection.sql(f"SELECT {expression} FROM t").types[0])]
        except duckdb.Error:
            return Answer(None, [FAILS] * ROWS)
        cell = CELLS.get(type, "{}").format(expression)
        cells = self.cells(cell, "TRUE")
        if cells == [FAILS]:
            cells = [self.cells(cell, f"id = {row}")[0] for row in range(ROWS)]
        return Answer(type, cells)

    def cells(self, cell, condition):
        try:
            rows = self.connection.sql(f"SELECT {cell} FROM t WHERE {condition} ORDER BY id")
            return ["NaN" if type(it) is float and isnan(it) else it for (it,) in rows.fetchall()]
        except duckdb.Error:
            return [FAILS]


for family in texts, json, numbers, times:
    family()
