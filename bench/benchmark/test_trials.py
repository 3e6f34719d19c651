"""A trial must tell an interval that misses from an answer that is wrong."""

import unittest

from .answers import WrongAnswer, from_rows
from .trials import Count, Funnels, coverage_cells, judge

TRUTH = from_rows([("web", 1000, 500, 40)], keys=1, exact=True)
VIEWED, CARTED, BOUGHT = Count(990, (900, 1100)), Count(450, (410, 499)), Count(40, None)


class Trials(unittest.TestCase):
    def test_only_estimates_hold_or_miss(self) -> None:
        self.assertEqual(judge({("web",): [VIEWED, CARTED, BOUGHT]}, TRUTH), [[True], [False], []])

    def test_wrong_answers_are_refused(self) -> None:
        wrong: list[Funnels] = [
            {("web",): [VIEWED, Count(991, (400, 1100)), BOUGHT]},
            {("web",): [VIEWED, CARTED, Count(41, None)]},
            {("ios",): [VIEWED, CARTED, BOUGHT]},
        ]
        for funnels in wrong:
            with self.subTest(funnels), self.assertRaises(WrongAnswer):
                judge(funnels, TRUTH)

    def test_the_standard_error_is_over_trials(self) -> None:
        self.assertEqual(coverage_cells([[True, True], [True, False], []]), ["2", "75.0%", "25.0%"])
        self.assertEqual(coverage_cells([[], []]), ["0", "", ""])
