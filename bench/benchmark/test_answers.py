"""The check must fail on each kind of wrong answer."""

import unittest

from .answers import Answer, Number, WrongAnswer, from_rows, relative_errors

TRUTH = from_rows([("a", 1000), ("b", 500), ("c", 400)], keys=1, exact=True)


def with_first(number: Number) -> Answer:
    return [(("a",), [number]), *TRUTH[1:]]


class Check(unittest.TestCase):
    def test_an_estimate_gives_its_error(self) -> None:
        for margin in [20, None]:
            errors = relative_errors(with_first(Number(1030, margin)), TRUTH, None)
            self.assertEqual(errors, [0.03, 0, 0])

    def test_wrong_answers_are_refused(self) -> None:
        wrong: list[tuple[Answer, int | None]] = [
            (with_first(Number(1001, 0)), None),
            (with_first(Number(1100, 20)), None),
            (TRUTH[:2], None),
            ([*TRUTH[:2], (("d",), [Number(400, 0)])], None),
            (TRUTH[1:], 2),
        ]
        for answer, top in wrong:
            with self.subTest(answer), self.assertRaises(WrongAnswer):
                relative_errors(answer, TRUTH, top)
