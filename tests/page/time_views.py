"""Times each view's first chart, on the table `journeys` that `bench/run` has loaded."""

import argparse
import json
import os
import statistics
from contextlib import closing
from urllib.parse import urlencode

from harness import ROOT, Server, browser

STEPS = [("step", json.dumps([["event", "is", it]])) for it in ["view", "cart", "buy"]]
VIEWS = {
    "Explore": "explore",
    "Funnel": "funnel",
    "Funnel, three steps": f"funnel?{urlencode(STEPS)}",
    "Funnel, by platform": f"funnel?{urlencode([*STEPS, ('split', 'platform')])}",
    "Funnel, trend": f"funnel?{urlencode([*STEPS, ('bucket', 'week')])}",
    "Retention": "retention",
    "Paths": "paths",
    "Overview": "board?overview=journeys",
}
START_MS = 1500
DRAWN = """() => new Promise((done) => {
    const look = () => document.querySelector(".verdict, .notice.error")
        && !document.querySelector("[aria-busy]")
        && requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    new MutationObserver(look).observe(document, { subtree: true, childList: true, attributes: true });
    look();
})"""


def drawn_ms(address):
    """From the start of navigation with an empty cache, until every chart is painted."""
    with closing(browser().new_context()) as context:
        page = context.new_page()
        # A new profile keeps the cores busy at first, which a browser that is already open doesn't.
        page.wait_for_timeout(START_MS)
        page.goto(address, wait_until="commit")
        ms = page.evaluate(DRAWN)
        assert not (errors := page.locator(".notice.error").all_text_contents()), errors
        return ms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=ROOT / "target/bench/50000000/quadrat-journeys/data")
    parser.add_argument("--runs", type=int, default=5, help="of each view, after the first")
    options = parser.parse_args()
    server = Server("up", "--shards=4", f"--data={os.path.abspath(options.data)}")
    # This waits for the index.
    print(server.query("SELECT COUNT(*) FROM journeys")["rows"][0][0], "rows\n")
    print("| View | First, ms | Median, ms |\n|---|--:|--:|")
    for name, view in VIEWS.items():
        first, *later = (drawn_ms(f"{server.url}#{view}") for _ in range(options.runs + 1))
        print(f"| {name} | {first:.0f} | {statistics.median(later):.0f} |")


if __name__ == "__main__":
    main()
