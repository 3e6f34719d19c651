"""The checker passes a right history, and finds each way of spoiling one."""

import unittest

from history import Acknowledgement, Answer, Failure, History, violations
from oracle import AUDIT, MIX, Table

BOUND = {"kind": "lower_bound"}


def answer(query, batches, version):
    table = Table()
    for batch in batches:
        table.add(batch)
    rows = query.expected(table)
    reply = {
        "rows": rows,
        "accuracy": [[None] * len(row) for row in rows],
        "complete": True,
        "warnings": [],
        "stats": {"version": version},
    }
    return Answer(query, allow_partial=False, least_version=1, seconds=0, reply=reply)


class Checker(unittest.TestCase):
    def setUp(self):
        # The second commit is a compaction, and the third is shared.
        self.commits = [["a"], [], ["b", "c"]]
        self.partial = answer(MIX[0], "a", 3)
        self.partial.allow_partial = True
        self.partial.reply |= {"complete": False, "warnings": ["1"], "accuracy": [[BOUND] * 3]}
        self.history = History(
            [Acknowledgement("a", 0, 1, 1), *(Acknowledgement(name, 2, 3, 1) for name in "bc")],
            [answer(AUDIT, "abc", 3), answer(AUDIT, "a", 2), self.partial],
            [Failure("query", "unavailable", "")],
        )

    def assert_finds(self, flaw, calls_may_fail=True):
        self.assertIn(flaw, "\n".join(violations(self.history, self.commits, calls_may_fail)))

    def test_a_right_history_passes(self):
        self.assertEqual(violations(self.history, self.commits, True), [])

    def test_a_lost_batch(self):
        self.commits[2].remove("c")
        self.assert_finds("c was acknowledged, and is lost")

    def test_a_batch_committed_twice(self):
        self.commits.append(["b"])
        self.assert_finds("b was committed more often")

    def test_a_lost_load_of_the_load_test(self):
        self.commits.append(["loadtest-1"])
        self.history.loadtest_loads = 2
        self.assert_finds("loadtest was acknowledged, and is lost")

    def test_a_batch_acknowledged_before_its_commit(self):
        self.commits.append([self.commits[2].pop()])
        self.assert_finds("the log has version 4")

    def test_every_query_shows_a_lost_or_doubled_batch(self):
        for query in [*MIX, AUDIT]:
            for batches in ["ab", "abcc"]:
                self.history.answers = [answer(query, batches, 3)]
                self.assert_finds("is wrong")

    def test_a_right_answer_of_another_version(self):
        self.history.answers[0].reply["stats"]["version"] = 2
        self.assert_finds("is wrong")

    def test_a_stale_answer(self):
        self.history.answers[1].least_version = 3
        self.assert_finds("is stale")

    def test_an_answer_ahead_of_the_log(self):
        self.history.answers[0].reply["stats"]["version"] = 4
        self.assert_finds("that the log lacks")

    def test_a_partial_answer_marked_complete(self):
        self.partial.reply["complete"] = True
        self.assert_finds("is wrong")

    def test_a_partial_answer_unasked(self):
        self.partial.allow_partial = False
        self.assert_finds("unasked")

    def test_a_partial_answer_without_a_warning(self):
        self.partial.reply["warnings"] = []
        self.assert_finds("no warning")

    def test_a_partial_answer_marked_exact(self):
        self.partial.reply["accuracy"] = [[BOUND, None, BOUND]]
        self.assert_finds("marks a measure")

    def test_a_partial_answer_above_the_whole(self):
        self.partial.reply["rows"] = answer(MIX[0], "abcc", 3).reply["rows"]
        self.assert_finds("exceeds the whole")

    def test_a_failure_where_none_is_allowed(self):
        self.assert_finds("failed with unavailable", calls_may_fail=False)

    def test_a_failure_that_no_fault_excuses(self):
        self.history.failures.append(Failure("query", "data_loss", ""))
        self.assert_finds("failed with data_loss")
