"""A seed replays its schedule, and the proxy does the harm that it is asked to."""

import queue
import subprocess
import sys
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from clients import request
from proxy import HARMS, Proxy
from schedule import SERVER_FAULTS, schedule


class Schedules(unittest.TestCase):
    def test_another_process_makes_the_same_schedule_of_a_seed(self):
        code = "from schedule import schedule; print(schedule(7, 600))"
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
        self.assertEqual(printed.decode().strip(), str(schedule(7, 600)))
        self.assertEqual(schedule(7, 20), schedule(7, 600)[:20])
        self.assertNotEqual(schedule(7, 20), schedule(8, 20))

    def test_a_short_schedule_has_every_kind(self):
        kinds = {*SERVER_FAULTS, *HARMS}
        self.assertEqual({fault.kind for fault in schedule(1, len(kinds))}, kinds)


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
        self.proxy = Proxy(f"127.0.0.1:{self.store.server_port}")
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

    def test_a_reply_is_cut_until_the_fault_ends(self):
        with self.proxy.harming("cut-reply", "downloads"):
            self.assertIn(b"IncompleteRead", request(self.proxy.address, "GET", "/data/1")[1])
        self.assertEqual(request(self.proxy.address, "GET", "/data/1"), (200, b"reply"))
