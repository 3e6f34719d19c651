"""Half a year of visits, as a product gets them: a file a day, with late rows, in no order.

There is a person for every 20 rows. People join on any day, and come back less and less. A visit
has 1 to 15 events at whole seconds, so some tie. One visit in 50 arrives up to three days late.
"""

from pathlib import Path

import duckdb

from .dice import define_uniform

DAYS = 182
FIRST_DAY = "2026-01-05"

JOURNEYS = """
WITH visitors AS (
    SELECT visit, floor(uniform(visit, 0) ** 2 * ({rows} // 20))::BIGINT AS person
    FROM range({rows} // 8) AS numbers(visit)
), members AS (
    SELECT *, floor(uniform(person, 1) * {seconds}) AS joined FROM visitors
), steps AS (
    SELECT visit, person,
           joined + floor(uniform(visit, 2) ** 3 * ({seconds} - 600 - joined)) AS began,
           unnest(range(floor(uniform(visit, 3) * 15)::INTEGER + 1)) AS step
    FROM members
), dice AS (
    SELECT *, visit * 16 + step AS n, uniform(n, 4) AS action, uniform(n, 5) AS choice,
           (began + step * 20 + floor(uniform(n, 6) * 30))::BIGINT AS elapsed
    FROM steps
)
SELECT TIMESTAMP '{first_day}' + to_seconds(elapsed) AS ts,
       'u' || (1000003 + person * 7919) AS user_id,
       CASE WHEN step = 0 THEN 'open'
            WHEN action >= 0.98 THEN 'share'
            WHEN action >= 0.95 THEN 'buy'
            WHEN action >= 0.90 THEN 'checkout'
            WHEN action >= 0.80 THEN 'cart'
            WHEN action >= 0.62 THEN 'scroll'
            WHEN action >= 0.45 THEN 'search'
            ELSE 'view' END AS event,
       -- A person has a usual platform, and a second one for a fifth of their visits.
       list_value('web', 'ios', 'android', 'tv')[
           floor(uniform(person, if(visit % 5 = 0, 7, 8)) ** 2 * 4)::INTEGER + 1] AS platform,
       'c' || floor(200 ** uniform(person, 9))::INTEGER AS country,
       floor(1e6 ** choice)::BIGINT AS item_id,
       if(event = 'buy', round(5 + choice ** 2 * 200, 2), NULL) AS amount,
       elapsed // 86400 + if(uniform(visit, 10) < 0.02, visit % 3 + 1, 0) AS arrival,
       hash(n) AS place
FROM dice
"""


def daily_files(folder: Path, rows: int) -> Path:
    """A folder with a Parquet file for each day's arrivals, unless an earlier run left it."""
    path = folder / "journeys"
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        with duckdb.connect(config={"temp_directory": str(folder / "spill")}) as db:
            define_uniform(db)
            journeys = JOURNEYS.format(rows=rows, seconds=DAYS * 86400, first_day=FIRST_DAY)
            db.execute(f"CREATE TABLE journeys AS {journeys} ORDER BY arrival")
            for (day,) in db.execute("SELECT DISTINCT arrival FROM journeys").fetchall():
                arrivals = f"FROM journeys WHERE arrival = {day} ORDER BY place"
                file = partial / f"day-{day:03}.parquet"
                db.sql(f"SELECT * EXCLUDE (arrival, place) {arrivals}").write_parquet(str(file))
        partial.rename(path)
    return path
