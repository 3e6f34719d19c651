"""Ranges that end now, and tables with an outage, with no recent events or with strays."""

from datetime import UTC, datetime, timedelta

from harness import PageTest, demo, scratch
from playwright.sync_api import expect

NOW = datetime(2025, 6, 20, 10, 30, tzinfo=UTC)


def load(table, days_ago, extra=()):
    """Three users at this time of day, on each of those days."""
    times = [(NOW - timedelta(days=days)).isoformat() for days in days_ago]
    rows = [{"user": user, "ts": ts} for user in range(3) for ts in times]
    scratch().load(table, [*rows, *extra], "--actor=user", "--time=ts")


class Ranges(PageTest):
    def users(self):
        return [it["Unique user"][0] for it in self.readouts().values()]

    def test_an_outage_shows_as_zero_up_to_now(self):
        load("down", range(4, 40))
        params = {"table": "down", "range": "24h", "bucket": "none"}
        page = self.open(scratch(), "explore", params, now=NOW)
        expect(page.locator(".figure")).to_have_text("0")
        expect(page.locator(".subtitle")).to_have_text(
            "down · 19 Jun 11:00 – 20 Jun 2025 10:30, UTC"
        )
        expect(page.locator(".card footer")).to_contain_text(
            "The latest event is from 16 Jun 2025."
        )
        self.choose("Interval", "Hour")
        self.assertEqual(self.users(), ["0"] * 24)
        self.choose("Time range", "Last 7 days")
        self.choose("Interval", "Day")
        self.assertEqual(self.users(), ["3"] * 3 + ["0"] * 4)
        self.assertEqual(list(self.readouts())[-1], "Fri 20 Jun 2025 (incomplete)")

    def test_an_overview_shows_an_outage_however_old_its_table(self):
        for table, days, events in [("young", 9, 15), ("month", 40, 9), ("year", 200, 78)]:
            load(table, range(4, days))
            page = self.open(scratch(), "board", {"overview": table}, now=NOW)
            expect(page.locator(".figure")).to_have_text(["3", str(events)])
            expect(page.locator(".subtitle")).to_contain_text(["20 Jun 2025, UTC"] * 4)

    def test_dates_end_today(self):
        rows = ({"user": day, "day": f"2025-06-{day:02}"} for day in range(1, 17))
        scratch().load("daily", rows, "--actor=user", "--time=day")
        self.open(scratch(), "explore", {"table": "daily", "range": "7d"}, now=NOW)
        self.assertEqual(self.users(), ["1"] * 3 + ["0"] * 4)

    def test_a_table_without_recent_events_opens_on_its_dates(self):
        page = self.open(demo(), "board", {"overview": "events"})
        expect(page.locator(".subtitle").first).to_have_text("events · 24 Jan – 30 Jan 2026, UTC")
        page.get_by_role("button", name="Open with its SQL").first.click()
        expect(page.get_by_label("Time range")).to_have_value("dates")
        expect(page.get_by_label("From")).to_have_value("2026-01-24")
        self.choose("Time range", "Last 7 days")
        expect(page.locator(".figure")).to_have_text("0")

    def test_strays_do_not_stretch_a_default_chart_and_are_counted(self):
        dates = ["0001-01-01", "1970-01-01", "9999-12-31"]
        strays = [{"user": 10 + i, "ts": f"{date}T00:00:00Z"} for i, date in enumerate(dates)]
        load("stray", range(10), [*strays, {"user": 20, "ts": None}])
        page = self.open(scratch(), "explore", {"table": "stray"})
        self.assertEqual(self.users(), ["3"] * 10)
        footer = page.locator(".card footer")
        for bucket in "Day", "None: one total":
            self.choose("Interval", bucket)
            expect(page.locator(".subtitle")).to_have_text("stray · 11 Jun – 20 Jun 2025, UTC")
            expect(footer).to_contain_text("leaves out 2 events")
            expect(footer).to_contain_text("leaves out 1 event")
        # The user without a time is no stray.
        expect(page.locator(".figure")).to_have_text("4")

        page = self.open(scratch(), "board", {"overview": "stray"})
        expect(page.locator(".figure")).to_have_text(["4", "31"])
        expect(page.locator(".subtitle")).to_have_text(["stray · 11 Jun – 20 Jun 2025, UTC"] * 4)
