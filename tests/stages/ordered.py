"""Forms that the random queries lack. Each gives DuckDB's rows in DuckDB's order."""

BY_ACTOR = "SELECT who, COUNT(*) AS n FROM events GROUP BY who ORDER BY n DESC, who"
BY_TIME = "SELECT who, item FROM events ORDER BY ts DESC, who, item"
DAYS = "generate_series(TIMESTAMP '2025-12-30', TIMESTAMP '2026-01-04', INTERVAL '36 hours')"
PAIRS = "(SELECT country, platform, COUNT(*) AS n FROM events GROUP BY ALL)"

ORDERED = [
    # A subquery's order lasts, wherever it runs.
    f"WITH users AS ({BY_ACTOR}) SELECT * FROM users LIMIT 3",
    f"SELECT n + 1 FROM (SELECT * FROM ({BY_ACTOR}) WHERE who > 5) LIMIT 9 OFFSET 2",
    f"SELECT (SELECT item FROM ({BY_TIME}) LIMIT 1)",
    f"SELECT item, row_number() OVER () FROM ({BY_TIME}) LIMIT 20",
    f"SELECT COUNT(*) FROM events WHERE who IN (SELECT who FROM ({BY_ACTOR}) LIMIT 3)",
    "SELECT COUNT(*) FROM (SELECT who FROM events LIMIT 3000000)",
    "SELECT COUNT(*) FROM (SELECT who FROM events ORDER BY ts LIMIT 9000000 OFFSET 7)",
    """SELECT COUNT(*) FROM (SELECT country, COUNT(DISTINCT who) AS n, MAX(platform) AS p,
       upper(p) FROM events GROUP BY 1 ORDER BY n DESC LIMIT 9 OFFSET 2)""",
    # Keys that lie far apart are found by their hashes.
    """SELECT category, COUNT(*) FROM events e JOIN products p ON e.item * 1000 = p.item * 1000
       GROUP BY ALL ORDER BY ALL""",
    # What fails is spared by a subquery's value, a window's, or another condition.
    "SELECT round(ln(coalesce((SELECT 5), 0)), 6)",
    "SELECT COUNT(*) FROM events WHERE ts::date = concat((SELECT '2026-01'), '-05')::date",
    """SELECT COUNT(*) FROM events, (SELECT MAX(price) AS most FROM products)
       WHERE amount > ln(coalesce(most, 0))""",
    """SELECT CASE WHEN rank() OVER (ORDER BY amount DESC) < 3 THEN round(ln(amount), 6) END
       FROM events WHERE amount IS NOT NULL ORDER BY ALL""",
    "SELECT coalesce(SUM(COUNT(*)) OVER (), platform::int) FROM events GROUP BY platform",
    """SELECT COUNT(*) FROM events e JOIN products p
       ON e.item = p.item AND price > 3 AND ln(price - 3) > 1""",
    # A list may meet many rows.
    f"SELECT * FROM regions JOIN {PAIRS} USING (country) ORDER BY ALL",
    "SELECT region, COUNT(who) FROM regions LEFT JOIN events USING (country) GROUP BY 1 ORDER BY 1",
    f"SELECT * FROM {PAIRS} RIGHT JOIN regions USING (country) ORDER BY 1 DESC, 2, 3, 4",
    """SELECT band, COUNT(*) FROM events JOIN (VALUES ('low', 0, 9), ('high', 5, 99))
       AS bands(band, least, most) ON amount BETWEEN least AND most GROUP BY ALL ORDER BY ALL""",
    """SELECT COUNT(a.who), COUNT(b.who), COUNT(who) FROM
       (SELECT DISTINCT who FROM events WHERE amount = 1) a FULL JOIN
       (SELECT DISTINCT who FROM events WHERE amount = 2) b USING (who)""",
    "SELECT COUNT(*) FROM events e ANTI JOIN products p ON e.item = p.item AND price > 2",
    f"SELECT * FROM regions SEMI JOIN {PAIRS} USING (country) ORDER BY ALL",
    f"SELECT * FROM {PAIRS} ANTI JOIN regions USING (country) ORDER BY ALL",
    f"""SELECT least, category, COUNT(*) FROM events JOIN ({BY_ACTOR}) USING (who)
       JOIN products USING (item) CROSS JOIN (VALUES (3), (9)) AS floors(least)
       WHERE n > least GROUP BY ALL ORDER BY ALL""",
    "SELECT (array_agg(amount ORDER BY ts, amount))[1] FROM events GROUP BY who ORDER BY who",
    # Rows from the query's own text.
    f"""SELECT day::date::text, COUNT(who) FROM {DAYS} AS days(day)
       LEFT JOIN events ON ts::date = day::date GROUP BY 1 ORDER BY 1""",
    "SELECT n FROM generate_series(10, (SELECT MIN(amount) FROM events), -4) AS numbers(n)",
    "SELECT COUNT(*), SUM(range) FROM range(5)",
    "SELECT COUNT(*) FROM generate_series(1, NULL::int)",
    "SELECT 2 * unnest(generate_series(1, 3))",
    "VALUES (1, 'a'), (NULL, NULL), (3, 'c')",
    # Shorter ways to write things.
    "FROM regions ORDER BY ALL DESC",
    "FROM regions SELECT * EXCLUDE (country) REPLACE (upper(region) AS region) ORDER BY ALL",
    """SELECT COUNT(*) FROM events WHERE (platform, amount) NOT IN (('web', 1), ('tv', 2))
       AND platform IS NOT NULL AND amount IS NOT NULL""",
    """SELECT COUNT(*) FROM events WHERE amount > 0
       AND (who, ts) IN (SELECT who, MAX(ts) FROM events GROUP BY who)""",
    "SELECT EXISTS (FROM regions), NOT EXISTS (SELECT 1 FROM events WHERE amount > 99)",
    """SELECT platform, COUNT(*) FROM events GROUP BY 1
       UNION ALL SELECT 'all', COUNT(*) FROM events ORDER BY COUNT(*), 1""",
    """SELECT coalesce(platform, 'all'), rank() OVER (ORDER BY COUNT(*)) FROM events e
       GROUP BY ROLLUP (e.platform) ORDER BY GROUPING(platform) DESC, e.platform""",
    "SELECT platform FROM events GROUP BY ROLLUP (platform) ORDER BY 1",
    # A key of ROLLUP is what is written, whatever it stands for.
    "SELECT 2026 AS y, 1 + COUNT(*) FROM events GROUP BY ROLLUP (y) ORDER BY ALL",
    """SELECT coalesce(k, 'all'), k || 'x', COUNT(*) FROM (SELECT 'web' AS k FROM events)
       GROUP BY ROLLUP (k) HAVING k IS NULL""",
    """SELECT upper(j), k, GROUPING(k), COUNT(*)
       FROM (SELECT upper(platform) AS k, platform AS j FROM events)
       GROUP BY ROLLUP (j, k) ORDER BY ALL""",
    """SELECT e.country, r.country, COUNT(*) FROM events e JOIN regions r ON r.country = e.country
       GROUP BY CUBE (e.country, r.country) ORDER BY ALL""",
]
