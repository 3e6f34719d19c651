"""Users' text stays text, and their numbers keep their digits."""

import csv
import json
import urllib.error
import urllib.request

from harness import PageTest, scratch
from playwright.sync_api import expect

IMAGE = "<img src=x onerror=alert(1)>"
COLUMN = f'{IMAGE} "quoted" \\'
# The commonest first.
VALUES = [IMAGE, "it's' OR 'a'='a", '=HYPERLINK("x")', "100%_\\", "</svg>&amp;%{y}", "two''quotes"]


def setUpModule():
    rows = [
        {"user": 10 * i + n, "ts": f"2026-03-0{day}T12:00:00Z", COLUMN: value}
        for i, value in enumerate(VALUES)
        for n in range(len(VALUES) - i)
        for day in (1, 2)
    ]
    scratch().load("marked", rows, "--actor=user", "--time=ts")


class Text(PageTest):
    def tearDown(self):
        self.assertEqual(self.page.locator("main img, dialog img").count(), 0)
        super().tearDown()

    def test_markup_is_text_in_legends_readouts_bars_tables_and_boards(self):
        page = self.open(scratch(), "explore", {"table": "marked", "bucket": "day"})
        self.choose("Split by", COLUMN)
        counts = [(value, str(len(VALUES) - i)) for i, value in enumerate(VALUES)]
        self.assertEqual(page.locator(".legend button").all_text_contents(), VALUES)
        for day in self.readouts().values():
            self.assertEqual(day, {value: [count] for value, count in counts})
        self.choose("Interval", "None: one total")
        self.assertEqual(self.bars(), counts)
        page.get_by_role("radio", name="Table").check()
        expect(page.locator(".card td:first-child")).to_have_text(VALUES)

        with page.expect_download() as download:
            self.press("Download CSV")
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            firsts = [row[0] for row in csv.reader(file)]
        self.assertEqual(firsts, [COLUMN, *VALUES[:2], "'" + VALUES[2], *VALUES[3:]])

        self.press("Pin to board")
        page.get_by_label("Title").fill(IMAGE)
        page.get_by_label("Board", exact=True).fill(IMAGE)
        self.press("Pin")
        expect(page.get_by_role("heading")).to_have_text([IMAGE, IMAGE])
        page.get_by_role("link", name="Data").click()
        self.choose("Table", "marked")
        page.get_by_role("link", name=COLUMN).click()
        expect(page.locator(".detail .bars th")).to_have_text(VALUES)

    def test_a_filter_matches_its_value_and_no_other(self):
        page = self.open(scratch(), "explore", {"table": "marked", "bucket": "none"})
        for i, value in enumerate(VALUES):
            self.press("Add filter")
            page.get_by_role("checkbox", name=value).check()
            self.press("Apply")
            expect(page.locator(".subtitle")).to_contain_text(value)
            expect(page.locator(".figure")).to_have_text(str(len(VALUES) - i))
            self.press(f"Remove filter: {COLUMN} is {value}")
            expect(page.locator(".figure")).to_have_text("21")
        self.press("Add filter")
        self.choose("Condition", "contains")
        page.get_by_label("Value", exact=True).fill("%_")
        self.press("Apply")
        expect(page.locator(".figure")).to_have_text("3")

    def test_null_and_the_rest_stay_apart_from_text_that_looks_like_them(self):
        kinds = ["All others"] * 5 + [None] * 4 + [""] * 3 + [f"k{i}" for i in range(19)]
        rows = ({"user": i, "kind": kind} for i, kind in enumerate(kinds))
        scratch().load("kinds", rows, "--actor=user")
        self.open(scratch(), "explore", {"table": "kinds", "split": "kind"})
        self.assertEqual(
            sorted(bar for bar in self.bars() if bar[1] != "1"),
            [("(empty text)", "3"), ("(no value)", "4"), ("All others", "2"), ("All others", "5")],
        )
        params = {"table": "kinds", "filter": json.dumps(["kind", "not", "All others"])}
        expect(self.open(scratch(), "explore", params).locator(".figure")).to_have_text("26")

    def test_large_integers_keep_their_digits(self):
        scratch().load("large", ({"user": i, "n": 2**53 + i} for i in range(3)), "--actor=user")
        only = json.dumps(["n", "is", str(2**53 + 1)])
        params = {"table": "large", "measure": "sum", "of": "n", "filter": only}
        page = self.open(scratch(), "explore", params)
        expect(page.locator(".figure")).to_have_text("9,007,199,254,740,993")
        self.choose("Split by", "n")
        self.assertEqual(self.bars(), [("9007199254740993", "9,007,199,254,740,993")])

    def test_a_bad_link_is_refused_in_words(self):
        self.expect_failed_requests(400, 404)
        page = self.open(scratch())
        for address, words in [
            (f"explore?table=marked&sql=SELECT `{IMAGE}x` FROM marked", IMAGE),
            ("explore?table=absent", "`absent`"),
            (f"explore?table=marked&zone={IMAGE}", f"zone={IMAGE}"),
            ("explore?table=marked&compare=1 day') --", "compare=1 day') --"),
            ("explore?measure=constructor", "measure=constructor"),
            ('explore?filter=["user","is"]', 'filter=["user","is"]'),
            ("explore?filter={", "filter={"),
            ("explore?range=dates&from=2026-02-31", "from=2026-02-31"),
            ("explore?table=marked&range=dates&from=1990-01-01&bucket=minute", "at most 2500"),
            ("board?refresh=0.001", "refresh=0.001"),
            ("board?" + "chart=&" * 49, "at most 48"),
            ("__proto__", "no view `__proto__`"),
        ]:
            page.goto(f"{scratch().url}#{address}")
            expect(page.get_by_role("alert")).to_contain_text(words)

    def test_files_have_a_strict_policy_and_are_revalidated(self):
        self.open(scratch())
        for path in ["", "static/main.js"]:
            with urllib.request.urlopen(scratch().url + path) as reply:
                policy, etag = reply.headers["content-security-policy"], reply.headers["etag"]
            self.assertIn("default-src 'none'; script-src 'self';", policy)
            self.assertNotIn("unsafe", policy)
            again = urllib.request.Request(scratch().url + path, headers={"if-none-match": etag})
            with self.assertRaisesRegex(urllib.error.HTTPError, "304"):
                urllib.request.urlopen(again)
