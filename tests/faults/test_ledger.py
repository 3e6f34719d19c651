"""The ledger keeps the real log through trimming, and the oracle follows its columns."""

import json
import time
import unittest

from history import Acknowledgement, Answer, History, violations
from ledger import LOG, Ledger, entry_name
from oracle import LISTED_AMOUNT, LISTING, alteration, events_of


class Trimming(unittest.TestCase):
    def setUp(self):
        self.ledger, self.store = Ledger(), {}
        self.put(1, {"add_loads": [{"id": "a"}]})
        self.put(2, {"add_loads": [{"id": "b"}]})
        self.put(3, {"trim": 2}, {"forget_loads": ["a"]})
        del self.store[f"{LOG}/{entry_name(1)}"]

    def put(self, version, *changes, **fields):
        body = {"uuid": version, "parent": version - 1 or None, "changes": changes}
        body |= {"committed_micros": time.time() * 1e6} | fields
        path = f"{LOG}/{entry_name(version)}"
        self.store[path] = json.dumps({"body": body}).encode()
        self.ledger.note_put(path, self.store[path])

    def problems(self):
        return "\n".join(self.ledger.problems(self.store.get))

    def test_an_entry_created_again_below_the_floor_is_not_real(self):
        self.put(1, {"add_loads": [{"id": "stalled"}]})
        self.assertEqual((self.ledger.commits(), self.problems()), ([["a"], ["b"], []], ""))
        self.assertEqual(+self.ledger.counts, {"entries_created_again": 1, "ids_forgotten": 1})

    def test_an_entry_created_again_at_the_floor(self):
        self.put(2)
        self.assertIn("version 2 was created again", self.problems())

    def test_an_entry_deleted_at_the_floor(self):
        del self.store[f"{LOG}/{entry_name(2)}"]
        self.assertIn("the store's version 2", self.problems())

    def test_an_entry_with_another_parent(self):
        self.put(4, parent=1)
        self.assertIn("version 4 does not follow", self.problems())

    def test_a_commit_by_a_wrong_clock_is_counted(self):
        self.put(4, committed_micros=(time.time() - 86400) * 1e6)
        self.assertEqual(self.ledger.counts["commits_by_wrong_clocks"], 1)


FIRST = {"user_id": "integer", "id": "text", "note": "text"}
SCHEMAS = {
    1: FIRST,
    2: {"user_id": "integer", "id": "text", "note_2": "text"},
    3: {"user_id": "integer", "id": "text", "note_2": "text", "note": "text"},
    4: {"user_id": "text", "id": "text", "note_2": "text", "note": "text"},
    5: {"user_id": "text", "id": "text", "note_2": "text"},
    6: {"user_id": "text", "id": "text", "note_2": "text", "note": "text"},
}


class Altering(unittest.TestCase):
    def setUp(self):
        listed = ([e for e in events_of(str(n)) if e.amount == LISTED_AMOUNT] for n in range(99))
        self.old, self.new = sorted(
            [events[0] for events in listed if len(events) == 1][:2], key=lambda event: event.id
        )

    def problems(self, version, rows, columns=None):
        old, new = self.old.batch, self.new.batch
        columns = [{"name": n, "type": t} for n, t in (columns or SCHEMAS[version]).items()]
        reply = {"columns": columns, "rows": rows, "accuracy": [], "complete": True}
        answer = Answer(LISTING, False, 1, 0, reply | {"stats": {"version": version}})
        history = History([Acknowledgement(old, 0, 1, 1), Acknowledgement(new, 2, 3, 1)], [answer])
        return violations(history, [[old], [], [new], [], [], []], False, SCHEMAS)

    def test_each_kind_is_told_from_the_columns(self):
        kinds = [alteration(SCHEMAS[version], SCHEMAS[version + 1]) for version in range(1, 5)]
        self.assertEqual(kinds, ["alter-rename", None, "alter-actor-type", "alter-drop"])
        self.assertEqual(alteration(FIRST, FIRST | {"id": "float"}), "alter-type")

    def test_values_follow_a_rename_and_stay_gone_after_a_drop(self):
        old, new = self.old, self.new
        rows = [[str(old.user_id), old.id, old.note, None], [str(new.user_id), new.id, None]]
        self.assertFalse(self.problems(4, [rows[0], [*rows[1], new.note]]))
        self.assertFalse(self.problems(6, [rows[0], [*rows[1], None]]))
        self.assertTrue(self.problems(6, [rows[0], [*rows[1], new.note]]))

    def test_an_answer_with_the_names_of_another_version(self):
        rows = [[self.old.user_id, self.old.id, self.old.note]]
        self.assertFalse(self.problems(2, rows))
        self.assertTrue(self.problems(2, rows, FIRST))
