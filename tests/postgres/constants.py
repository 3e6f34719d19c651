"""Arguments that must be constants: patterns, keys, zones and arrays."""

from values import ZONES, quoted

TIME_WORDS = """YYYY YY IYYY Q MM Month MONTH month Mon MON mon IW WW W DDD DD dd Day DAY day Dy DY
    dy D ID HH24 hh24 HH12 HH AM pm MI SS MS US FF3 FF6 yyyy"""
PERCENTS = "Y y G m B b V U W j d A a w u H I p M S g f % -d -m -y -H -I -M -S -j"
# Of these, PostgreSQL, DuckDB and Quadrat share out a match among the groups in the same way.
GROUPED = r"""(a)(b)? ^(\w+)\W(\w*) (.)(.)$ ([^a]+) (é|日)(.*) ^(.*?)b(.*)$ (?:a|b)+(\d*) (x)?a
    ://([^/]+)/?([^?#]*) [?&]q=([^&]*)"""
CLASSES = r"""\w+ \W \d{2} \D \s \S+ [[:alpha:]]+ [[:upper:]] [^[:alnum:]] [[:digit:][:space:]] [\w-]+
    [a\-z] []a] [^]a] [a&&b] [~~] [a-] [\\%] \. \% a{ a.b \n ^$ \Aa (?i)É [é-日] 😀"""
MALFORMED = r"( ) [a * a** a{2,1} a{2 [b-a] [[:word] [\w-a] ^* a\ "


def regex(chance, depth=2):
    """Few letters, so that one text has many matches to choose from."""

    def piece():
        if chance.random() < 0.08:
            return chance.choice("^$")
        atom = chance.choice(["a", "a", "b", "b", "c", "é", ".", "[ab]", "[^a]", "B"])
        if depth and chance.random() < 0.3:
            atom = f"(?:{regex(chance, depth - 1)})"
        count = chance.choice(["", "", "", "*", "+", "?", "{2}", "{1,2}", "{0,}"])
        return atom + count + ("?" if count and chance.random() < 0.25 else "")

    branches = range(chance.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(piece() for _ in range(chance.randint(1, 3))) for _ in branches)


def time_words(chance):
    def word():
        return chance.choice(["", "", "FM"]) + chance.choice(TIME_WORDS.split())

    between = ["-", " ", ":", ", ", '"T"', '" week "', "é", "/1"]
    return word() + "".join(chance.choice(between) + word() for _ in range(chance.randint(0, 3)))


def percents(chance):
    fields = chance.choices(PERCENTS.split(), k=chance.randint(1, 4))
    return chance.choice(["", "-", " é ", "T"]).join(f"%{it}" for it in fields)


def one_of(choices):
    return lambda chance: chance.choice(choices)


CONSTANTS = {
    "regex": regex,
    "classes": one_of(CLASSES.split()),
    "malformed": one_of(MALFORMED.split()),
    "edges": one_of([r"\ya", r"b\y", r"\mb", r"a\M", r"a\Yb", r"b\Z"]),
    "grouped": one_of(GROUPED.split()),
    "time_words": time_words,
    "percents": percents,
    "zone": one_of([*ZONES, "utc", "Australia/Lord_Howe"]),
    "key": one_of(["a", "a", "b", "", "é", "$os", "0", "a.b", 'q"']),
    "json_path": one_of(["$", "$.a", "$.a.b", "$.b[1]", "$[0]", "$[-1]", '$."a.b"', "$.é", "a"]),
    "name": one_of(["q", "q", "a b", "é", "", "empty", "Q"]),
    "text_array": one_of(
        [
            *["{}", " { } ", "{a}", "{a,b}", "{ a , é }", '{"a ","",ab}', "{NULL,a}", '{"NULL"}'],
            *["{a\\\\b,a\\ }", "{it's,日本}", '{"a\\_b"}', "{nul\\l,null}"],
            *["a,b", "{a,}", "{,}", "{a", '{"a}', "{a}b", '{a"b}', ""],
        ]
    ),
    "integer_array": one_of(["{}", "{1,2,3}", "{-1, 7 ,NULL}", '{"10"}', "{1.5}", "{x}"]),
}


def constant(chance, kind):
    return quoted(CONSTANTS[kind](chance))
