"""Random queries that read the results of others. Each means the same in DuckDB.

Every query has the same five columns, so any can stand inside any other: two of text, one small
whole number, and two measures. Whatever depends on an order has one without ties.
"""

from random import Random

COLUMNS = ["s", "t", "k", "m", "n"]
REGIONS = "(VALUES ('de', 'eu'), ('jp', NULL), (NULL, 'a'), ('us', 'na'))"
COMPARISONS = ["<", "<=", ">", ">=", "<>"]


class Generator:
    def __init__(self, seed: int, number: int) -> None:
        self.dice = Random(f"{seed} {number}")

    def pick(self, *choices: str) -> str:
        return self.dice.choice(choices)

    def maybe(self, share: float) -> bool:
        return self.dice.random() < share

    def query(self, depth: int) -> str:
        forms = [self.scan, self.plain, self.grouped, self.windowed, self.joined, self.united]
        forms += [self.fully_joined, self.rolled_up]
        sql = self.scan(0) if depth == 0 else self.dice.choice(forms)(depth - 1)
        if self.maybe(0.25):
            sql += f" ORDER BY {self.order(['1', '2', '3', '4', '5'])}"
            sql += f" LIMIT {self.dice.randint(2, 12)} OFFSET {self.dice.randint(0, 1)}"
        return sql

    def order(self, keys: list[str]) -> str:
        ways = ["", " DESC", " NULLS FIRST"]
        return ", ".join(key + self.pick(*ways) for key in self.dice.sample(keys, len(keys)))

    def scan(self, depth: int) -> str:
        source, texts, numbers = self.source(depth)
        keys = [self.pick(*texts), self.pick(*texts, "'all'"), self.pick(*numbers) + " % 3"]
        number = self.pick(*numbers)
        measures = ["COUNT(DISTINCT who)"] * 3 + ["COUNT(*)", "COUNT(DISTINCT e.item)"]
        measures += [f"SUM({number})", f"MAX({number})"]
        first, second = self.pick(*measures), self.pick(*measures)
        if self.maybe(0.25):
            second = self.window([keys[0], keys[2]], [keys[0], f"{keys[1]} || ''", keys[2]], first)
        sql = select([*keys, first, second]) + f" FROM {source}"
        if depth and self.maybe(0.6):
            sql += f" WHERE {self.test('e.country', 'amount', depth - 1)}"
        elif self.maybe(0.2):
            sql += f" WHERE {self.pick('e.item', 'who')} {self.pick('', 'NOT ')}IN "
            sql += f"(SELECT item FROM products WHERE price > 1{self.pick('', ' AND item > 3')})"
        # A window's order would then have ties.
        can_roll_up = "OVER" not in second and len(set(keys)) == 3 and "'all'" not in keys
        rolled_up = ["1, 2, 3"] * 4 + ["ROLLUP (s, t, k)", "s, CUBE (t, k)"] * can_roll_up
        sql += f" GROUP BY {self.pick(*rolled_up)}"
        return sql + (f" HAVING {first} > 4" if self.maybe(0.15) else "")

    def source(self, depth: int) -> tuple[str, list[str], list[str]]:
        """FROM, its texts and its numbers."""
        texts, numbers = ["platform", "e.country"], ["amount", "e.item"]
        per_actor = "(SELECT *, COUNT(*) OVER (PARTITION BY who) AS seen FROM events)"
        source = self.pick("events", "events", "public.events", per_actor) + " AS e"
        if self.maybe(0.1):
            source = f"products AS p JOIN {source} ON p.item = e.item"
            return source, [*texts, "category"], [*numbers, "price"]
        if self.maybe(0.35):
            more = self.pick("", "", " AND price > 2", " AND price < amount", " AND amount > 4")
            source += f" {self.pick('', 'LEFT ')}JOIN products AS p ON p.item = e.item{more}"
            texts, numbers = [*texts, "category", "category"], [*numbers, "price", "p.item"]
        if self.maybe(0.2):
            regions = self.pick("regions AS r", f"{REGIONS} AS r(country, region)")
            source += f" {self.pick('', 'LEFT ')}JOIN {regions} ON r.country = e.country"
            texts = [*texts, "region", "r.country"]
        if depth and self.maybe(0.6):
            unique = f"SELECT s AS a, MAX(m) AS b FROM ({self.query(depth - 1)}) GROUP BY s"
            unique += self.pick("", " ORDER BY b DESC, a LIMIT 3")
            source += f" {self.pick('', 'LEFT ')}JOIN ({unique}) AS u "
            source += f"ON u.a = {self.pick('platform', 'e.country')}"
            texts, numbers = [*texts, "u.a"], [*numbers, "u.b"]
        return source, texts, numbers

    def test(self, text: str, number: str, depth: int) -> str:
        inner = self.query(depth)
        return self.pick(
            f"{text} IN (SELECT s FROM ({inner}))",
            f"{text} NOT IN (SELECT t FROM ({inner}) WHERE t IS NOT NULL)",
            f"({number} IN (SELECT m FROM ({inner}))) IS NOT TRUE",
            f"{number} {self.pick(*COMPARISONS)} (SELECT MIN(m) FROM ({inner}))",
            f"{text} <> (SELECT s FROM ({inner}) ORDER BY m DESC, s LIMIT 1)",
        )

    def number(self) -> str:
        total = "(SELECT COUNT(DISTINCT who) FROM events)"
        computed = ["m + n", "m - k", "2 * n", "COALESCE(n, m)", f"{total} - m"]
        return self.pick("m", "m", "n", "CASE WHEN m > n THEN 1 ELSE k END", *computed)

    def rows(self, depth: int) -> str:
        sql = f" FROM ({self.query(depth)})"
        if self.maybe(0.15):
            return sql + f" WHERE {self.test('s', 'm', 0)}"
        if self.maybe(0.05):
            return sql + f" WHERE (s, k) IN (SELECT s, k FROM ({self.query(0)}) WHERE m > 3)"
        return sql + self.pick("", "", "", " WHERE m > 3", " WHERE k > 0", " WHERE s <> 'web'")

    def plain(self, depth: int) -> str:
        outputs = [self.pick("s", "t"), "t", "k", self.number(), self.number()]
        sql = select(outputs) + self.rows(depth)
        return sql.replace("SELECT", "SELECT DISTINCT", 1) if self.maybe(0.3) else sql

    def aggregate(self, value: str) -> str:
        calls = [f"SUM({value})", f"SUM({value})", f"MIN({value})", f"MAX({value})", "COUNT(*)"]
        return self.pick(*calls, f"COUNT({value})")

    def grouped(self, depth: int) -> str:
        filters = ["", "", " FILTER (WHERE k = 1)", " FILTER (WHERE m > 5)"]
        measures = [self.aggregate(self.number()) + self.pick(*filters) for _ in range(2)]
        if self.maybe(0.2):
            return select(["MIN(s)", "MAX(t)", "COUNT(DISTINCT k)", *measures]) + self.rows(depth)
        keys = [self.pick("s", "t"), "'all'", self.pick("k", "k", "m % 2")]
        sql = select([*keys, *measures]) + self.rows(depth)
        return sql + self.pick(
            " GROUP BY ALL", " GROUP BY 1, 3", " GROUP BY 1, 3 HAVING SUM(n) > 5"
        )

    def window(self, parts: list[str], keys: list[str], value: str) -> str:
        """`keys` tell any two rows apart that a window may treat differently."""
        partition = self.pick("", *(f"PARTITION BY {part}" for part in parts))
        order = self.order(keys)
        moving = self.pick("", " ROWS 1 PRECEDING", " ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING")
        return self.pick(
            f"{self.pick('rank', 'dense_rank')}() OVER ({partition} ORDER BY {value} DESC)",
            f"row_number() OVER ({partition} ORDER BY {order})",
            f"{self.pick('lag', 'lead', 'first_value')}({value}) OVER ({partition} ORDER BY {order})",
            f"lag({value}, 2, 0) OVER ({partition} ORDER BY {order})",
            f"{self.aggregate(value)} OVER ({partition})",
            f"{self.aggregate(value)} OVER ({partition} ORDER BY {order}{moving})",
        )

    def windowed(self, depth: int) -> str:
        keys = ["s", "t", "k", "m"]
        sql = select([*keys, self.window(["s", "k"], keys, "m")]) + self.rows(depth)
        ranked = " QUALIFY rank() OVER (PARTITION BY s ORDER BY m DESC) <= 2"
        return sql + (ranked if self.maybe(0.25) else "")

    def joined(self, depth: int) -> str:
        join, left = self.pick("JOIN", "LEFT JOIN", "RIGHT JOIN"), f"({self.query(depth)}) AS a"
        if self.maybe(0.25):
            outputs = select(["a.s", "region", "k", "m", "n"])
            return outputs + f" FROM {left} {join} regions ON country = {self.pick('a.s', 'a.t')}"
        on = self.pick("a.s = b.s", "a.s = b.t", "a.t = b.t") + " AND a.k = b.k"
        on += self.pick("", "", " AND a.m < b.m", " AND b.s <> 'de'")
        right = f"(SELECT * FROM ({self.query(depth)}) ORDER BY s, t, k, m, n LIMIT 20) AS b"
        outputs = select(["a.s", "b.t", "a.k", self.pick("a.m", "a.m + b.n"), "b.m"])
        return outputs + f" FROM {left} {join} {right} ON {on}"

    def fully_joined(self, depth: int) -> str:
        left = f"({self.query(depth)}) AS a"
        if self.maybe(0.25):
            outputs = select(["country", "region", "k", "m + 1", "n"])
            return outputs + f" FROM regions FULL JOIN {left} ON country = s"
        right = f"(SELECT * FROM ({self.query(0)}) ORDER BY s, t, k, m, n LIMIT 20) AS b"
        if self.maybe(0.5):
            outputs = select(["s", "b.s", "k", "a.m", "b.m"])
            return outputs + f" FROM {left} FULL JOIN {right} USING (s, k)"
        outputs = select(["a.s", "b.t", "a.k", "COALESCE(a.m, b.n)", "b.m"])
        on = "a.s = b.s AND a.k = b.k" + self.pick("", " AND a.m < b.m", " AND a.k > 0")
        where = self.pick("", " WHERE a.k IS NULL", " WHERE b.k > 0")
        return outputs + f" FROM {left} FULL JOIN {right} ON {on}{where}"

    def rolled_up(self, depth: int) -> str:
        outputs = ["s", "t || '!'", "GROUPING(s, t)", self.aggregate("m"), self.aggregate("n")]
        keys = self.pick("ROLLUP (s, t)", "CUBE (t, s)", "GROUPING SETS ((s), (t), (s), ())")
        return select(outputs) + self.rows(depth) + f" GROUP BY {keys}"

    def united(self, depth: int) -> str:
        parts = [f"({self.query(depth)})", f"({self.query(0)})"]
        if self.maybe(0.3):
            parts[1] = f"SELECT * REPLACE (CASE WHEN k > 0 THEN m END AS m) FROM {parts[0]}"
            return self.pick(" EXCEPT ", " INTERSECT ").join(parts)
        parts += ["SELECT 'x', NULL, 1, 2, NULL"] * self.maybe(0.3)
        return self.pick(" UNION ", " UNION ALL ").join(parts)


def select(outputs: list[str]) -> str:
    named = (f"{output} AS {name}" for output, name in zip(outputs, COLUMNS, strict=True))
    return f"SELECT {', '.join(named)}"
