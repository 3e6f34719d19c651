"""Real servers, and Debian's Chromium to look at them. QUADRAT_FIREFOX names a Firefox instead."""

import atexit
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("QUADRAT_BINARY", ROOT / "target/debug/quadrat")
PATIENCE_SECONDS = 90

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


def folder():
    path = Path(tempfile.mkdtemp(prefix="quadrat-page-"))
    atexit.register(shutil.rmtree, path)
    return path


def wait_for(probe):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


class Server:
    def __init__(self, *args, token=None):
        self.args, self.token, self.folder = args, token, folder()
        self.grpc = self.http = "127.0.0.1:0"
        self.start()
        atexit.register(self.kill)

    def start(self):
        """Starts it, on its old ports if it has run before."""
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [BINARY, *self.args, "--listen", self.grpc, "--http", self.http],
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env={"TMPDIR": str(self.folder)},
            )

        def addresses():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"listening: grpc=(\S+) http=(\S+)\n", log.read_text())

        self.grpc, self.http = wait_for(addresses).groups()
        self.url = f"http://{self.http}/"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def printed(self, pattern):
        return wait_for(lambda: re.search(pattern, (self.folder / "log").read_text()))[1]

    def run(self, *args):
        env = {"QUADRAT_SERVER": self.grpc} | ({"QUADRAT_TOKEN": self.token} if self.token else {})
        done = subprocess.run([BINARY, *args], env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def load(self, table, rows, *flags):
        path = self.folder / "rows.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.run("load", table, path, *flags)

    def call(self, path, body=None):
        data = body and json.dumps(body).encode()
        with urllib.request.urlopen(f"{self.url}v1/{path}", data) as reply:
            return json.load(reply)

    def query(self, sql):
        return self.call("query", {"sql": sql})


@functools.cache
def demo():
    """The demo, with a limit so low that its larger groups are sampled."""
    return Server("demo", "--rows=60000", "--unique-limit=32", "--slow-query=0s")


@functools.cache
def scratch():
    """A server for tests' own tables."""
    return Server("up", "--shards=2")


@functools.cache
def browser():
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    if firefox := os.environ.get("QUADRAT_FIREFOX"):
        return playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
    chromium = shutil.which("chromium")
    assert chromium, "install Debian's chromium"
    return playwright.chromium.launch(executable_path=chromium)


class PageTest(unittest.TestCase):
    """Fails on any console error, script dialog, or request to another host."""

    def setUp(self):
        self.problems, self.failures_expected = [], []

    def tearDown(self):
        self.assertEqual([it for it in self.problems if not self.is_expected(it)], [])

    def expect_failed_requests(self, *causes):
        """Chromium itself logs each reply that is an HTTP error. No page can stop that."""
        self.failures_expected += causes

    def is_expected(self, problem):
        return problem.startswith("Failed to load resource") and any(
            str(cause) in problem for cause in self.failures_expected
        )

    def open(self, server, view="", params=(), now=None, **options):
        """Opens a view in a new browser profile, whose zone is far from any that a test asks for.

        With `now`, the browser's clock stands at that time.
        """
        context = browser().new_context(timezone_id="Pacific/Auckland", **options)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.addCleanup(context.close)
        page = self.page = context.new_page()
        if now:
            page.clock.set_fixed_time(now)
        note = self.problems.append
        page.on("console", lambda message: note(message.text))
        page.on("pageerror", lambda error: note(f"uncaught: {error.stack}"))
        page.on("dialog", lambda dialog: (note(f"dialog: {dialog.message}"), dialog.dismiss()))
        own = (server.url, f"blob:{server.url}")
        context.on("request", lambda it: it.url.startswith(own) or note(f"request: {it.url}"))
        query = f"?{urlencode(params, doseq=True)}" if params else ""
        page.goto(server.url + (view and f"#{view}{query}"))
        return page

    def settled(self):
        expect(self.page.locator("main > *").first).to_be_visible()
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(label=option)
        self.settled()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def readouts(self):
        """Walks the chart by keyboard: {bucket: {series: [value, earlier value]}}, as shown."""
        self.settled()
        expect(self.page.locator(".plot .zero")).to_be_attached()
        self.page.locator(".plot").press("Home")
        found = {}
        while True:
            bucket, rows = self.page.locator(".readout").evaluate(
                """readout => [
                    readout.querySelector("strong").textContent,
                    [...readout.querySelectorAll("tbody tr")].map(row =>
                        [...row.querySelectorAll("th, .now, .then")].map(it => it.textContent)),
                ]"""
            )
            if bucket in found:
                return found
            found[bucket] = {label: values for label, *values in rows}
            self.page.keyboard.press("ArrowRight")

    def bars(self):
        self.settled()
        labels = self.page.locator(".card .bars th").all_text_contents()
        values = self.page.locator(".card .bars .now").all_text_contents()
        return list(zip(labels, values, strict=True))


def shown(value, accuracy):
    return ("≈" if accuracy else "") + f"{value:,}"
