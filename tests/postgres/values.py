"""Awkward values of each type, and a table of them."""

import random
import re

ROWS = 48
ZONES = [
    "UTC",
    "America/Chicago",
    "Europe/Berlin",
    "America/Sao_Paulo",  # skips midnight
    "America/Havana",  # repeats midnight
    "Asia/Kathmandu",
]

INTEGERS = """0 0 1 1 -1 2 3 -3 5 7 -7 10 15 25 -25 31 150 365 1000 2147483647 -2147483648
    9007199254740992 9007199254740993 9223372036854775807 -9223372036854775808"""
FLOATS = """0.0 -0.0 1.0 -1.0 0.5 -0.5 1.5 2.5 -2.5 3.5 7.0 0.1 0.3 1.005 2.675 -0.285 1234.5 250.0
    0.49999999999999994 1e-7 1e15 4503599627370497.0 9007199254740992.0 9223372036854775808.0
    -9223372036854775808.0 1e-300 5e-324 1.7976931348623157e308 NaN Infinity -Infinity"""
DATES = """0001-01-01 1582-10-10 1900-02-28 1969-12-31 1970-01-01 2000-01-02 2000-02-29 2017-10-14
    2017-10-15 2018-02-17 2020-12-31 2021-01-03 2023-01-31 2024-01-31 2024-02-29 2024-03-10
    2024-03-31 2024-10-27 2024-11-02 2024-11-03 2024-12-30 9999-12-31"""
TIMESTAMPS = """0001-01-01T00:00:00Z 1850-06-01T12:00:00.5Z 1969-12-31T23:59:59.999999Z
    1970-01-01T00:00:00Z 2017-10-14T03:30:00Z 2017-10-15T02:59:59Z 2017-10-15T03:00:00Z
    2018-02-18T01:30:00Z 2018-02-18T02:30:00Z 2021-01-03T23:30:00.001Z 2024-01-31T00:00:00Z
    2024-01-31T18:15:00Z 2024-02-29T12:34:56.789012Z 2024-03-09T08:30:00Z 2024-03-10T07:59:59Z
    2024-03-10T08:00:00Z 2024-03-31T00:59:59.999999Z 2024-03-31T01:00:00Z 2024-10-26T00:30:00Z
    2024-10-27T00:30:00Z 2024-10-27T01:30:00Z 2024-11-03T04:00:00Z 2024-11-03T04:30:00Z
    2024-11-03T05:30:00Z 2024-11-03T06:30:00Z 2024-11-03T07:30:00Z 2024-12-31T23:59:59Z
    2600-07-01T10:00:00.000001Z 9999-12-31T23:59:59.999999Z"""
TEXTS = (
    "| |a|A|a |ab|aB|b|Z|it's|é|É|e\u0301|ß|İ|ΟΔΟΣ|οδος|日本|😀|\uffee|a%b|a_b|a\\b|a\nb|10|9|NULL"
)
PATTERNS = "|%|_|__|a%|%b|%B%|a_b|a\\_b|a\\%b|a\\\\b|a!%b|%\\|a!|_%_|É|e_|%σ|i|%'%|%%a%%"
INTEGER_TEXTS = "7|-7|+7| 12 |007|-0|1.0|2.5|1e3||x|1 2|9223372036854775807|9223372036854775808"
FLOAT_TEXTS = "1.5|.5|5.|-2E-3| 1 |+1e+2|nan|-inf|Infinity|1e400|1e-400|1e-310|1,5||.|1e|1f"
BOOLEAN_TEXTS = "true|FALSE|t|f|yes|No|y|n|on|off|of|o|tru|fal| 1 |0|2|01||truer"
TIME_TEXTS = (
    "2024-02-29|2023-02-29|20240131| 2024-01-31 |2024-03-10 02:30|2024-11-03 01:30:00"
    "|2024-11-03 00:30|2017-10-15|2024-11-03|2024-10-27T02:30|2024-01-31t23:59:59.999999z"
    "|2024-01-31 23:30-08|2024-01-31T01:00:00+05:45|2024-01-31 01:00+0100|2016-12-31 23:59:60"
    "|2024-01-31 24:00|2024-01-31 10:61|2024-01-31 10:00:00.1234567|2024-1-5|01/02/2024"
    "|Jan 5 2024|today|infinity|2024-01-31 10:00 UTC|0000-01-01|0001-01-01|9999-12-31 23:00|"
)
COUNTS = "-7 -2 -1 0 1 1 2 2 3 4 7 12"
HALVES = "-10.0 -2.5 -1.0 -0.5 0.0 0.25 0.5 1.0 1.5 2.0 3.0 5.0 8.0 10.0 100.0 1000.0"
SECONDS = "1706659200.0 1730608200.5 1709210096.789012 -0.0000005 253402300799.0 253402300800.0"
WORDS = "|a|b|ab|ba|aa|aaa|aab|abb|abab|abc|AB|aBc|a b|bab ab|é|aéb|cabbac|a\nb|a,b,,c|ab12|日本a"
PARTS = "|a|b|ab|aa|,|é| |\\1"
URLS = (
    "https://Shop.Example/a/b?q=1&q=2#top|http://ann:p@ss@host:8080|https://host/|//host/x?Q=1"
    "|https://[::1]:80/p?é=%C3%A9&a+b=c+d|/cart?q=a%20b%2Fc&empty=&x|cart|?q|#?q=1|/é/%C3%A9/../x"
    "|https://Bücher.example/?q=%FF%zz|mailto:ann@host?q=x=y|host.example/x|host:80/x|1a://b/c"
    "|file:///tmp/x|https://host?q=/a|https://host#/a|/a?=1&&q=%2B|/r?u=https://other/x|"
)
# DuckDB respells numbers, drops spaces and takes the first of a repeated key. These have none.
TIDY_JSON = (
    '{"a":1,"b":[true,null,"x"]}|{"a":{"b":"é"},"$os":"ios"}|{"a":null,"a.b":2.5,"é":""}|{}|[]'
    '|[1,[2,3],{"a":4}]|"a"|7|null|{"":0,"0":"zero"}|{"a":"line\\nbreak"}'
)
JSON = TIDY_JSON + (
    '| { "a" : [ 1 , 2 ] , "b" : { "a" : 1.50 } } |{"a":1,"a":2}|{"a":1e400,"q\\"":"\\u00e9"}'
    '|{"\\u0061":"\\ud83d\\ude00"}|{"a":123456789012345678901234567890}||{|{"a":1}x|a|[1,2|{a:1}|01'
)
WRITTEN_TIMES = (
    "2024-02-29|2023-02-29|2024-1-5|2024/01/05|2024-03-10 02:30:00|2024-11-03 01:30|2024-01|2024"
    "| 2024-01-31  23:59:59.5 |2024-01-31 10:00:00.000123|2024-01-31 24:00|2024-01-31 10:61|x|"
    "|2024-13-01|2024-01-32|1850-06-01|2024-01-x|2017-10-15"
)

# Each kind of operand: its type, its columns and its values.
KINDS = {
    "integer": ("integer", ["i", "j"], INTEGERS.split()),
    "float": ("float", ["x", "y"], FLOATS.split()),
    "text": ("text", ["a", "b"], TEXTS.split("|")),
    "boolean": ("boolean", ["p", "q"], ["true", "false", "true", "false"]),
    "date": ("date", ["d", "e"], DATES.split()),
    "timestamp": ("timestamp", ["ts", "seen"], TIMESTAMPS.split()),
    "places": ("integer", ["places"], [*map(str, range(-3, 5)), "16", "-18", "-19", "300", "-308"]),
    "pattern": ("text", ["pattern"], PATTERNS.split("|")),
    "integer_text": ("text", ["integer_text"], INTEGER_TEXTS.split("|")),
    "float_text": ("text", ["float_text"], FLOAT_TEXTS.split("|")),
    "boolean_text": ("text", ["boolean_text"], BOOLEAN_TEXTS.split("|")),
    # In every zone, these are within the years that all three databases write alike.
    "moment": ("timestamp", ["moment"], TIMESTAMPS.split()[1:-1]),
    "day": ("date", ["some_day"], DATES.split()[1:-1]),
    "count": ("integer", ["m", "n"], COUNTS.split()),
    "half": ("float", ["half", "low", "high"], HALVES.split()),
    "seconds": ("float", ["seconds"], SECONDS.split()),
    "word": ("text", ["word"], WORDS.split("|")),
    "part": ("text", ["part"], PARTS.split("|")),
    "url": ("text", ["url"], URLS.split("|")),
    "json": ("text", ["document"], JSON.split("|")),
    "tidy_json": ("text", ["tidy_document"], TIDY_JSON.split("|")),
    "written_time": ("text", ["written_time"], WRITTEN_TIMES.split("|")),
    "time_text": ("text", ["time_text"], TIME_TEXTS.split("|")),
}
COLUMNS = {"id": "integer", "mask": "integer"} | {
    column: type for type, columns, _ in KINDS.values() for column in columns
}
POSTGRES_TYPES = {
    "integer": "bigint",
    "float": "double precision",
    "text": "text",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp with time zone",
}


def table(seed):
    """Rows of text and NULLs. Each column has all of its values, in an order of its own."""
    chance = random.Random(seed)
    rows = [{"id": str(row), "mask": str(1 << row)} for row in range(ROWS)]
    for _, columns, values in KINDS.values():
        for column in columns:
            cells = [*values, None, None]
            cells += chance.choices(cells, k=ROWS - len(cells))
            chance.shuffle(cells)
            for row, cell in zip(rows, cells, strict=True):
                row[column] = cell
    chance.shuffle(rows)
    return rows


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def is_plain_number(text):
    return re.fullmatch(r"[-\d.e]+", text) is not None
