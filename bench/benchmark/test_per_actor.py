"""The exact answers must follow the definitions, and each peer's SQL must give them."""

import itertools
import random
import tempfile
import unittest
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

import duckdb

from . import data
from .answers import relative_errors
from .engines import FORMS, IN_ORDER, QUADRAT, Form, Installation
from .measure import Timing
from .per_actor import PER_ACTOR, STEPS, attempts
from .queries import HISTORY, expand
from .report import Results, markdown

START = datetime(2026, 1, 5, tzinfo=UTC)


def depth_by_search(start: int, rows: list[tuple[int, str]]) -> int:
    """Tries every choice of rows for the later steps. Times are in hours."""
    hours = [[hour for hour, event in rows if event == step] for step in STEPS[1:]]
    return 1 + max(
        len(path)
        for length in range(len(STEPS))
        for path in itertools.product(*hours[:length])
        if all(a <= b for a, b in itertools.pairwise([start, *path, start + 24]))
    )


class Answers(unittest.TestCase):
    def test_attempts_equal_a_search_among_many_ties(self) -> None:
        dice = random.Random(1)
        users = [
            [(dice.randrange(5) * 12, dice.choice(STEPS)) for _ in range(8)] for _ in range(100)
        ]
        expected = [
            (user, depth_by_search(hour, rows))
            for user, rows in enumerate(users)
            for hour, event in rows
            if event == STEPS[0]
        ]
        values = ", ".join(
            f"({user}, TIMESTAMP '{START + timedelta(hours=hour):%F %T}', '{event}', 'web')"
            for user, rows in enumerate(users)
            for hour, event in rows
        )
        with duckdb.connect() as db:
            db.execute(f"CREATE TABLE journeys (user_id, ts, event, platform) AS VALUES {values}")
            found = db.execute(f"SELECT user_id, depth FROM ({attempts(STEPS)})").fetchall()
        self.assertCountEqual(found, expected)
        self.assertEqual({depth for _, depth in found}, {1, 2, 3, 4})

    def check_peer(self, name: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            days = data.parquet_file(Path(folder), "journeys", 20_000)
            (place := Path(folder) / name).mkdir()
            with closing(Installation(name, place, None).open()) as engine:
                engine.load("journeys", days / "*.parquet")
                forms = [form for form in FORMS if form.engine == name and not form.unique_function]
                for query, form in itertools.product(PER_ACTOR, forms):
                    with self.subTest(query.name, form=form.label):
                        answer = engine.answer(engine.run(query, form), query, form)
                        errors = relative_errors(answer, data.exact_answer(days, query), None)
                        self.assertEqual(set(errors), {0})

    def test_duckdb_gives_the_exact_answers(self) -> None:
        self.check_peer("duckdb")

    @unittest.skipUnless(find_spec("chdb"), "needs chdb: run it with bench/python")
    def test_clickhouse_gives_the_exact_answers(self) -> None:
        self.check_peer("clickhouse_by_user")


class Suite(unittest.TestCase):
    in_order = next(form for form in FORMS if form.settings == IN_ORDER)

    def test_its_name_stands_for_its_queries(self) -> None:
        names = [query.name for query in PER_ACTOR]
        self.assertEqual(expand(["plain", "per_actor", "funnel"]), ["plain", *names])

    def test_aggregation_in_order_competes_only_here(self) -> None:
        self.assertTrue(all(map(self.in_order.competes_on, PER_ACTOR)))
        self.assertFalse(any(map(self.in_order.competes_on, HISTORY)))

    def test_the_report_compares_with_the_fastest_peer(self) -> None:
        slower = Form("duckdb", "DuckDB exact")
        times = {QUADRAT: [10, 10], self.in_order: [40, 900], slower: [80, 160]}
        results = Results(1000, 1, "a machine")
        for form, pair in times.items():
            for query, ms in zip(PER_ACTOR, pair, strict=False):
                results.timings.append(Timing(query.name, form, ms, [ms], 0, 0, 0))
        self.assertIn("## Per-actor analysis", markdown(results))
        self.assertIn("Geometric mean of 2: **8.0×**. The least: 4.0×.", markdown(results))
