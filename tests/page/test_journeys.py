"""Funnels, cohorts and paths, built by clicking. Expected values come from loops over the rows."""

import json
import random
import statistics
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import groupby

from harness import PageTest, scratch
from playwright.sync_api import expect

START = datetime(2025, 3, 3, tzinfo=UTC)
STEPS = ["view", "cart", "pay"]
WINDOW = timedelta(days=1)


def make_rows():
    dice = random.Random(19)
    rows = []
    for user in range(240):
        plan, first = dice.choice(["free", "paid"]), dice.randrange(31)
        for day in [first, *(first + dice.randrange(20) for _ in range(dice.randrange(4)))]:
            at = START + timedelta(days=day, hours=dice.randrange(24))
            for event in dice.choices([*STEPS, "help"], [5, 3, 2, 1], k=dice.randrange(1, 7)):
                # Half are ties.
                at += timedelta(hours=dice.choice([0, 0, 1, 9]))
                rows.append({"user": f"u{user}", "ts": at, "event": event, "plan": plan})
    dice.shuffle(rows)
    return [row for row in rows if row["ts"] < START + timedelta(days=31)]


ROWS = make_rows()
END = max(row["ts"] for row in ROWS)
BY_USER = defaultdict(list)
for row in sorted(ROWS, key=lambda it: (it["ts"], it["event"])):
    BY_USER[row["user"]].append(row)


def setUpModule():
    for part in range(3):
        rows = ({**row, "ts": row["ts"].isoformat()} for row in ROWS[part::3])
        scratch().load("shop", rows, "--actor=user", "--time=ts")


def attempts(rows):
    """For each view, the times of the steps that follow from it."""
    for start in (row["ts"] for row in rows if row["event"] == STEPS[0]):
        times = [start]
        for step in STEPS[1:]:
            later = [it["ts"] for it in rows if it["event"] == step]
            later = [at for at in later if times[-1] <= at <= start + WINDOW]
            if not later:
                break
            times.append(later[0])
        yield times


def outcomes(plan=None):
    """{user: (steps reached, whether the last attempt still has time)}"""
    found = {user: list(attempts(rows)) for user, rows in BY_USER.items()}
    return {
        user: (max(map(len, tries)), tries[-1][0] + WINDOW > END)
        for user, tries in found.items()
        if tries and plan in (None, BY_USER[user][0]["plan"])
    }


def reached(step, plan=None):
    return {user for user, (depth, _) in outcomes(plan).items() if depth >= step}


def week(row):
    return (row["ts"] - START).days // 7


class Journeys(PageTest):
    def tab(self, name):
        page = self.open(scratch(), "explore", {"table": "shop"})
        self.settled()
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("nav [aria-current]")).to_have_text(name)
        self.settled()
        expect(page.get_by_role("combobox", name="Table")).to_have_value("shop")
        return page

    def tick(self, value):
        self.page.get_by_role("checkbox", name=value).check()
        self.press("Apply")
        self.settled()

    def api_rows(self):
        return scratch().query(self.page.get_by_label("SQL").input_value())["rows"]

    def assert_lists(self, users):
        self.assertTrue(users)
        expect(self.page.locator(".actors .total")).to_have_text(str(len(users)))
        self.assertEqual(set(self.page.locator(".actors a").all_text_contents()), set(users))

    def back(self):
        self.page.go_back()
        expect(self.page.locator(".actors")).to_have_count(0)
        self.settled()

    def test_a_funnel_tells_the_lost_from_those_with_time_and_leads_to_a_timeline(self):
        page = self.tab("Funnel")
        self.press("Add step")
        self.tick("pay")
        expect(page.locator(".funnel h3")).to_have_text(["1. view", "2. cart", "3. pay"])
        counts = [len(reached(step)) for step in (1, 2, 3)]
        expect(page.locator(".funnel .count")).to_have_text(list(map(str, counts)))
        [answer] = self.api_rows()
        self.assertEqual([answer[0], answer[1], answer[4]], counts)
        expect(page.locator(".conversion")).to_have_text(f"{100 * counts[2] / counts[0]:.1f}%")
        firsts = (
            next((it for it in attempts(rows) if len(it) == 3), None) for rows in BY_USER.values()
        )
        hours = statistics.median_low((it[2] - it[0]) / timedelta(hours=1) for it in firsts if it)
        expect(page.locator(".took")).to_contain_text(f"{hours:.0f} h")

        for kind, is_open in ("lost", False), ("open", True):
            users = {user for user, it in outcomes().items() if it == (1, is_open)}
            number = page.locator(f".details .{kind}").first
            expect(number).to_contain_text(f"{len(users)} ")
            number.click()
            self.assert_lists(users)
            self.back()

        self.choose("Split by", "plan")
        plans = sorted(["free", "paid"], key=lambda it: -len(reached(1, it)))
        counts = [str(len(reached(step, plan))) for step in (1, 2, 3) for plan in plans]
        expect(page.locator(".funnel .count")).to_have_text(counts)
        page.locator(".funnel .count").last.click()
        self.assert_lists(reached(3, plans[1]))

        user = page.locator(".actors a").first.text_content()
        page.locator(".actors a").first.click()
        times = [row["ts"].strftime("%H:%M:%S") for row in reversed(BY_USER[user])]
        expect(page.locator(".events time")).to_have_text(times)
        events = Counter(page.locator(".event span:first-child").all_text_contents())
        self.assertEqual(events, Counter(f"event {row['event']}" for row in BY_USER[user]))

    def test_a_funnels_trend_leaves_out_the_days_that_are_not_settled(self):
        steps = [json.dumps([["event", "is", it]]) for it in STEPS]
        self.open(scratch(), "funnel", {"table": "shop", "step": steps})
        entered, converted = defaultdict(set), defaultdict(set)
        for user, rows in BY_USER.items():
            for times in attempts(rows):
                entered[times[0].date()].add(user)
                if len(times) == 3:
                    converted[times[0].date()].add(user)
        days = sorted(day for day in entered if day < (END - WINDOW).date())
        weeks = [list(it) for _, it in groupby(days, lambda day: day.isocalendar().week)]
        self.assertEqual(len(weeks[-1]), 1)
        for trend, points in ("day", [[day] for day in days]), ("week", weeks):
            self.choose("Trend", f"By {trend} of entry")
            shown = [float(it["Conversion, %"][0]) for it in self.readouts().values()]
            for found, point in zip(shown, points, strict=True):
                some, every = ({u for day in point for u in it[day]} for it in (converted, entered))
                self.assertAlmostEqual(found, 100 * len(some) / len(every), delta=0.01)
        self.choose("Within", "30 days")
        expect(self.page.locator(".empty")).to_contain_text("Nobody entered early enough")

    def test_a_cohort_table_leaves_empty_the_weeks_that_are_not_over(self):
        page = self.tab("Retention")
        self.choose("Period", "Week")
        back = page.get_by_role("group", name="Came back with")
        back.get_by_role("button", name="Add condition").click()
        self.tick("cart")
        expect(page.locator(".card h2")).to_have_text("Weekly retention: any event, then cart")

        def members(cohort, later):
            return {
                user
                for user, rows in BY_USER.items()
                if week(rows[0]) == cohort
                and (
                    not later
                    or any(it["event"] == "cart" and week(it) == cohort + later for it in rows)
                )
            }

        # The fifth week has only three days.
        for cohort in range(5):
            size = len(members(cohort, 0))
            rates = [100 * len(members(cohort, later)) / size for later in range(1, 4 - cohort)]
            cells = [f"{rate:.1f}%" for rate in rates] + [""] * (3 - len(rates))
            line = page.locator(".cohorts tbody tr").nth(cohort)
            expect(line.locator("td")).to_have_text([str(size), *cells])
        self.assertIn(["2025-03-10T00:00:00+00:00", 1, len(members(1, 1))], self.api_rows())
        page.locator(".cohorts tbody tr").nth(1).locator(".heat button").first.click()
        self.assert_lists(members(1, 1))

    def test_paths_go_forwards_and_backwards(self):
        page = self.tab("Paths")
        self.choose("Event", "cart")
        for direction, sign, nothing in ("After", 1, "more"), ("Before", -1, "before"):
            page.get_by_role("radio", name=direction).check()
            expect(page.locator(".card h2")).to_contain_text(direction.lower())
            paths = [
                (user, *[it["event"] for it in rows[i::sign][1:3]], None, None)[:3]
                for user, rows in BY_USER.items()
                for i, row in enumerate(rows)
                if row["event"] == "cart"
            ]
            self.assertEqual(
                {tuple(steps): times for *steps, times in self.api_rows()},
                Counter(path[1:] for path in paths),
            )
            for step in 1, 2:
                counts = Counter(path[step] for path in paths if path[step - 1])
                stops = page.locator(f".stop[data-step='{step}']").all_text_contents()
                self.assertCountEqual(
                    [it.split(" · ")[0] for it in stops],
                    [f"{event or f'Nothing {nothing}'} {n}" for event, n in counts.items()],
                )
        page.locator(".stop[data-step='1']", has_text="help").click()
        self.assert_lists({path[0] for path in paths if path[1] == "help"})

    def test_a_point_lists_its_actors_and_a_drag_zooms(self):
        page = self.open(scratch(), "explore", {"table": "shop"})
        self.assertEqual(len(self.readouts()), 31)
        box = page.locator(".plot").bounding_box()
        points = page.locator(".plot .line").get_attribute("points").split()
        places = [(box["x"] + float(it.split(",")[0]), box["y"] + 100) for it in points]
        page.mouse.click(*places[9])
        self.assert_lists({row["user"] for row in ROWS if (row["ts"] - START).days == 9})
        self.back()
        page.mouse.move(*places[7])
        page.mouse.down()
        page.mouse.move(*places[13], steps=4)
        page.mouse.up()
        expect(page.locator(".subtitle")).to_have_text("shop · 10 Mar – 16 Mar 2025, UTC")

    def test_ratios_rolling_measures_and_filters_on_actors(self):
        page = self.open(scratch(), "explore", {"table": "shop", "bucket": "none"})
        self.press("Add measure")
        expect(page.locator(".figure")).to_have_text([str(len(BY_USER)), f"{len(ROWS):,}"])
        self.choose("Show measures", "First ÷ second")
        expect(page.locator(".figure")).to_have_text(f"{len(BY_USER) / len(ROWS):.3g}")
        self.press("Remove measure 2")

        for scope, keeps in [
            ("Actors with any event where", lambda events: "pay" in events),
            ("Actors with no event where", lambda events: "pay" not in events),
        ]:
            self.press("Add filter")
            self.choose("Keep", scope)
            self.tick("pay")
            users = [rows for rows in BY_USER.values() if keeps({it["event"] for it in rows})]
            expect(page.locator(".figure")).to_have_text(str(len(users)))
            page.locator(".figure").click()
            self.assert_lists({rows[0]["user"] for rows in users})
            self.back()
            page.get_by_role("button", name="Remove filter").click()

        self.choose("Interval", "Day")
        self.choose("Rolling", "Over 7 days")
        last = {row["user"] for row in ROWS if (row["ts"] - START).days >= 24}
        self.assertEqual([*[*self.readouts().values()][-1].values()], [[str(len(last))]])
        page.keyboard.press("Enter")
        self.assert_lists(last)

    def test_estimates_are_marked_until_exact_is_chosen(self):
        # Fast mode reads everything unless each count is large: the lost, and those with time.
        rows = (
            {"user": i, "ts": f"2025-01-0{1 + 4 * (i % 2)}", "event": event}
            for i in range(510_000)
            for event in STEPS[: 1 + (i % 3 == 0)]
        )
        scratch().load("throng", rows, "--actor=user", "--time=ts")
        steps = [json.dumps([["event", "is", it]]) for it in STEPS[:2]]
        page = self.open(scratch(), "funnel", {"table": "throng", "step": steps, "mode": "fast"})
        expect(page.locator(".funnel .count").first).to_contain_text("≈")
        page.get_by_role("radio", name="Exact").check()
        expect(page.locator(".verdict")).to_contain_text("Exact")
        expect(page.locator(".funnel .count")).to_have_text(["510,000", "170,000"])
