"""A seed replays its schedule, and the proxy does the harm that it is asked to."""

import queue
import subprocess
import sys
import threading
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from clients import request
from proxy import HARMS, Proxy
from random_faults import LONG_RUN_FAULTS, untested
from schedule import ALTERS, JUMPS, SERVER_FAULTS, STALLS, schedule


class Schedules(unittest.TestCase):
    def test_another_process_makes_the_same_schedule_of_a_seed(self):
        code = "from schedule import schedule; print(schedule(7, 600))"
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
        self.assertEqual(printed.decode().strip(), str(schedule(7, 600)))
        self.assertEqual(schedule(7, 20), schedule(7, 600)[:20])
        self.assertNotEqual(schedule(7, 20), schedule(8, 20))

    def test_a_short_schedule_has_every_quick_kind_and_no_stall(self):
        kinds = {fault.kind for fault in schedule(1, 30)}
        self.assertEqual(kinds, {*SERVER_FAULTS, *HARMS, *JUMPS, *ALTERS[:2]})

    def test_a_long_schedule_has_every_kind(self):
        kinds = {fault.kind for fault in schedule(1, 300)}
        self.assertEqual(kinds, {*SERVER_FAULTS, *HARMS, *JUMPS, *ALTERS, *STALLS})

    def test_the_rate_changes_only_the_timing(self):
        slow, fast = schedule(1, 2000), schedule(1, 2000, rate=2)
        self.assertEqual(*([(f.kind, f.targets) for f in each] for each in (slow, fast)))
        self.assertAlmostEqual(sum(fault.gap_seconds for fault in fast), 1000, delta=100)

    def test_a_long_run_fails_for_what_never_happened(self):
        planned = schedule(1, LONG_RUN_FAULTS)
        faults = Counter(fault.kind for fault in planned)
        self.assertFalse(list(untested(planned, faults, {"entries_trimmed": 1})))
        self.assertTrue(list(untested(planned, faults, {"entries_trimmed": 0})))
        for missed in (STALLS, ALTERS, ["clock-back"]):
            rest = Counter(fault.kind for fault in planned if fault.kind not in missed)
            self.assertTrue(list(untested(planned, rest, {})))


class Store(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.puts.put(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nreply")


class Harms(unittest.TestCase):
    def setUp(self):
        self.store = HTTPServer(("127.0.0.1", 0), Store)
        self.store.puts = queue.Queue()
        threading.Thread(target=self.store.serve_forever).start()
        self.accepted = []
        self.proxy = Proxy(
            f"127.0.0.1:{self.store.server_port}", lambda _, body: self.accepted.append(body)
        )
        for clean_up in (self.store.server_close, self.store.shutdown, self.proxy.close):
            self.addCleanup(clean_up)

    def put(self, harm, path="/log/1"):
        with self.proxy.harming(harm, "commits"):
            return request(self.proxy.address, "PUT", path, harm.encode())[0]

    def test_a_put_may_land_whatever_its_sender_is_told(self):
        for harm, status in [("lost-reply", 0), ("false-error", 500), ("late-put", 0)]:
            self.assertEqual(self.put(harm), status)
            self.assertEqual(self.store.puts.get(timeout=60), harm.encode())

    def test_an_error_stops_only_the_requests_that_it_is_for(self):
        self.assertEqual(self.put("store-error"), 503)
        self.assertTrue(self.store.puts.empty())
        self.assertEqual(self.put("store-error", "/data/1"), 200)
        self.assertEqual(self.proxy.harmed, {"store-error": 1})

    def commit(self, sender):
        headers = {"Authorization": f"AWS4-HMAC-SHA256 Credential={sender}/20260101"}
        return request(self.proxy.address, "PUT", "/log/7.json", sender.encode(), headers)[0]

    def test_a_held_commit_lands_before_or_after_the_others(self):
        for landed, order in [(False, [b"b", b"a"]), (True, [b"a", b"b"])]:
            self.accepted.clear()
            with ThreadPoolExecutor() as pool, self.proxy.holding("a", landed) as hold:
                held = pool.submit(self.commit, "a")
                self.assertTrue(hold.caught.wait(60))
                self.assertEqual((hold.version, self.commit("b"), held.done()), (7, 200, False))
            self.assertEqual((held.result(), self.accepted), (200, order))

    def test_requests_are_counted_by_sender_and_kind(self):
        self.commit("a")
        request(self.proxy.address, "GET", "/bucket?list-type=2")
        self.assertEqual(self.proxy.requests(), {("a", "PUT"): 1, ("", "LIST"): 1})

    def test_a_reply_is_cut_until_the_fault_ends(self):
        with self.proxy.harming("cut-reply", "downloads"):
            self.assertIn(b"IncompleteRead", request(self.proxy.address, "GET", "/data/1")[1])
        self.assertEqual(request(self.proxy.address, "GET", "/data/1"), (200, b"reply"))
