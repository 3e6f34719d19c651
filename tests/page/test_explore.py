import csv
import re
import subprocess
from datetime import datetime

from harness import BINARY, PageTest, Server, demo, folder, scratch, shown
from playwright.sync_api import expect

BY_PLATFORM = """
    SELECT ts::date, platform, COUNT(DISTINCT user_id), time_offset(COUNT(DISTINCT user_id), '7 days')
    FROM events WHERE ts >= '2026-01-24' AND ts < '2026-01-31'
    GROUP BY 1, 2 ORDER BY 1, 2 SETTINGS fill_gaps = true"""

DEMO_END = "2026-01-30T23:59:30Z"


class Explore(PageTest):
    def test_clicks_build_users_by_platform_by_day_against_last_week(self):
        page = self.open(demo(), now=DEMO_END)
        self.choose("Measure", "Unique")
        self.choose("Of", "user_id")
        self.choose("Split by", "platform")
        self.choose("Time range", "Last 7 days")
        self.choose("Interval", "Day")
        self.choose("Compare with", "1 week before")

        result = demo().query(BY_PLATFORM)
        expected = {}
        for (day, platform, *users), (_, _, *accuracy) in zip(
            result["rows"], result["accuracy"], strict=True
        ):
            bucket = datetime.fromisoformat(day).strftime("%a %d %b %Y")
            expected.setdefault(bucket, {})[platform] = list(map(shown, users, accuracy))
        self.assertEqual([len(day) for day in expected.values()], [5] * 7)
        self.assertEqual(self.readouts(), expected)
        expect(page.locator(".verdict")).to_contain_text(re.compile(r"^Sampled.*Took [\d.]+ m?s"))

        # The marks stand at those numbers, going by the axis's own labels.
        ticks = page.locator(".plot text.value")
        zero, top = (float(tick.get_attribute("y")) for tick in (ticks.first, ticks.last))
        most = float(ticks.last.text_content().replace("K", "e3"))

        def heights(mark):
            points = page.locator(f"[data-series=web] .{mark}").get_attribute("points").split()
            return [round((zero - float(it.split(",")[1])) / (zero - top) * most) for it in points]

        web = [i for i, row in enumerate(result["rows"]) if row[1] == "web"]
        self.assertEqual(heights("line"), [result["rows"][i][2] for i in web])
        self.assertEqual(heights("earlier"), [result["rows"][i][3] for i in web])
        highs, lows = ([result["accuracy"][i][2][end] for i in web] for end in ("high", "low"))
        self.assertEqual(heights("band"), highs + lows[::-1])
        expect(page.locator("[data-series=web] .earlier")).not_to_have_css(
            "stroke-dasharray", "none"
        )
        expect(page.locator("[data-series=watch] .band")).to_have_count(0)

        page.get_by_label("Bars").check()
        expect(page.locator(".plot .bar")).to_have_count(5)
        self.assertEqual(self.readouts(), expected)
        page.get_by_role("radio", name="Table").check()
        expect(page.locator(".card tbody tr")).to_have_count(35)

    def test_a_link_shows_another_browser_the_same_and_back_undoes(self):
        page = self.open(demo(), now=DEMO_END)
        whole = self.readouts()
        self.assertEqual(len(whole), 30)
        self.choose("Time range", "Last 7 days")
        self.choose("Time zone", "Asia/Tokyo")
        self.choose("Split by", "country")
        self.press("Add filter")
        self.choose("Column", "platform")
        page.get_by_role("checkbox", name="ios").check()
        page.get_by_role("checkbox", name="web").check()
        self.press("Apply")
        expect(page.locator(".subtitle")).to_contain_text("platform is ios or web")
        self.press("US")
        expect(page.locator("[data-series=US]")).to_have_count(0)
        narrowed, sql = self.readouts(), page.get_by_label("SQL").input_value()
        self.assertIn("""'ios', 'web'""", sql)

        self.open(demo(), page.url.split("#")[1], now=DEMO_END)
        self.assertEqual(self.readouts(), narrowed)
        expect(self.page.get_by_label("SQL")).to_have_value(sql)
        expect(self.page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")

        self.page = page
        for _ in range(5):
            page.go_back()
        expect(page.locator(".subtitle")).to_have_text("events · 1 Jan – 30 Jan 2026, UTC")
        expect(page.get_by_label("Split by")).to_have_value("")
        self.assertEqual(self.readouts(), whole)

    def test_fast_mode_says_that_it_sampled(self):
        scratch().load("crowd", ({"user": i} for i in range(250_000)), "--actor=user")
        page = self.open(scratch(), "explore", {"table": "crowd", "measure": "count"})
        expect(page.locator(".figure")).to_have_text("250,000")
        expect(page.locator(".verdict")).to_contain_text("Exact, not sampled.")
        page.get_by_role("radio", name="Fast").check()
        expect(page.locator(".verdict")).to_contain_text("Sampled: read 6.3% of the actors.")
        result = scratch().query("SELECT COUNT(*) FROM crowd SETTINGS mode = 'fast'")
        expect(page.locator(".figure")).to_have_text(f"≈{result['rows'][0][0]:,}")

    def test_a_wrong_query_shows_its_cause_and_can_be_mended(self):
        self.expect_failed_requests(400)
        page = self.open(demo())
        self.settled()
        page.get_by_label("SQL").fill("SELECT COUNT(DISTINCT usr_id) FROM events")
        self.press("Run")
        expect(page.get_by_role("alert")).to_contain_text("did you mean `user_id`?")
        expect(page.locator(".plot")).to_have_count(0)
        expect(page.get_by_role("button", name="Download CSV")).to_be_disabled()

        page.get_by_label("SQL").fill("SELECT COUNT(*) FROM events")
        page.get_by_label("SQL").press("Control+Enter")
        expect(page.locator(".figure")).to_have_text("60,000")
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(
            page.get_by_role("radiogroup", name="Show as").locator("label:visible")
        ).to_have_text(["Number", "Table"])
        self.press("Back to the controls")
        expect(page.locator(".plot")).to_be_visible()
        expect(page.get_by_role("combobox", name="Table")).to_be_focused()

    def test_a_filter_that_matches_nothing_says_so(self):
        page = self.open(demo(), "explore", {"filter": '["country","is","nowhere"]'})
        expect(page.locator(".card .empty")).to_contain_text("zero or missing")
        self.choose("Split by", "platform")
        expect(page.locator(".card .empty")).to_contain_text("No events match")

    def test_all_others_does_not_flatten_the_bars(self):
        page = self.open(demo(), "explore", {"bucket": "none", "split": "url"})
        self.assertEqual(self.bars()[-1][0], "All others")
        expect(page.locator(".legend")).to_contain_text("off the scale")
        first, track = (page.locator(it).first.bounding_box() for it in (".bar", ".track div"))
        self.assertGreater(first["width"], track["width"] / 2)

    def test_the_keyboard_is_enough(self):
        page = self.open(demo())
        self.settled()

        def tab_to(target):
            for _ in range(40):
                if target.evaluate("it => it === document.activeElement"):
                    return
                page.keyboard.press("Tab")
            self.fail(f"Tab never reached {target}")

        tab_to(page.get_by_label("Measure", exact=True))
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("heading", name="Daily events")).to_be_visible()
        expect(page.get_by_label("Measure", exact=True)).to_be_focused()
        tab_to(page.get_by_role("button", name="Add filter"))
        page.keyboard.press("Enter")
        tab_to(page.get_by_label("Value", exact=True))
        page.keyboard.type("refund\n")
        expect(page.locator(".subtitle")).to_contain_text("event is refund")
        expect(page.get_by_role("button", name="Add filter")).to_be_focused()
        self.settled()
        tab_to(page.locator(".plot"))
        page.keyboard.press("ArrowLeft")
        sql = "SELECT COUNT(*) FROM events WHERE event = 'refund' AND ts::date = '2026-01-29'"
        expect(page.locator(".readout strong")).to_have_text("Thu 29 Jan 2026")
        expect(page.locator(".readout .now")).to_have_text(str(demo().query(sql)["rows"][0][0]))

    def test_named_expressions_are_offered_and_the_download_has_intervals(self):
        page = self.open(demo(), "explore", {"bucket": "none"})
        self.choose("Measure", "purchasers")
        self.choose("Split by", "purchased")
        result = demo().query("SELECT purchased, purchasers FROM events GROUP BY 1 ORDER BY 1")
        value, accuracy = result["rows"][1][1], result["accuracy"][1][1]
        self.assertEqual(self.bars(), [("true", f"≈{value:,}"), ("false", "0")])
        with page.expect_download() as download:
            self.press("Download CSV")
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file))
        interval = [str(accuracy["low"]), str(accuracy["high"])]
        self.assertEqual(
            rows[1:], [["true", str(value), "estimate", *interval], ["false", "0", "exact", "", ""]]
        )

    def test_a_named_measure_keeps_its_own_top_values_and_a_timestamp_splits_by_date(self):
        self.open(demo(), "explore", {"bucket": "none"})
        self.choose("Measure", "revenue")
        for split, key in ("country", "country"), ("joined", "joined::date"):
            self.choose("Split by", split)
            rows = demo().query(
                f"SELECT {key}, revenue FROM events GROUP BY 1 ORDER BY 2 DESC NULLS LAST LIMIT 20"
            )["rows"]
            named = [label for label, _ in self.bars() if label != "All others"]
            self.assertEqual(named, [row[0] for row in rows])

    def test_a_total_is_not_compared_with_a_period_that_the_table_has_part_of(self):
        page = self.open(demo(), "explore", {"bucket": "none"}, now=DEMO_END)
        self.choose("Time range", "All time")
        self.choose("Compare with", "1 week before")
        expect(page.locator(".card footer")).to_contain_text("There is no comparison")
        expect(page.locator(".change")).to_have_count(0)
        self.choose("Time range", "Last 7 days")
        expect(page.locator(".change")).to_contain_text("%")


class Times(PageTest):
    def test_a_file_that_is_loaded_and_served_opens_as_a_chart(self):
        data = folder()
        visits = data / "visits.csv"
        visits.write_text(
            "ts,user_id\n2026-01-05T00:00:00Z,1\n2026-01-05T09:30:00Z,2\n2026-01-12T23:00:00Z,1\n"
        )
        flags = [f"--data={data / 'my-data'}", "--actor=user_id", "--time=ts"]
        subprocess.run([BINARY, "load", "visits", visits, *flags], capture_output=True, check=True)
        page = self.open(Server("up", flags[0]))
        days = [day["Unique user_id"] for day in self.readouts().values()]
        self.assertEqual(days, [["2"], *[["0"]] * 6, ["1"]])
        # Too narrow to draw in, as in a pane that is being closed.
        page.set_viewport_size({"width": 40, "height": 400})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def test_buckets_follow_the_chosen_zone_through_a_clock_change(self):
        times = ["2024-11-03T06:30:00Z", "2024-11-03T07:30:00Z", "2024-11-03T07:45:00Z"]
        times += ["2024-11-04T05:30:00Z"]
        rows = ({"user": i, "ts": ts} for i, ts in enumerate(times))
        scratch().load("autumn", rows, "--actor=user", "--time=ts")
        params = {"table": "autumn", "zone": "America/Chicago"}
        self.open(scratch(), "explore", params, now=times[-1])
        self.choose("Interval", "Day")
        self.assertEqual(self.readouts(), {"Sun 3 Nov 2024": {"Unique user": ["4"]}})
        self.choose("Time range", "Last 24 hours")
        self.choose("Interval", "Hour")
        hours = {hour: it["Unique user"] for hour, it in self.readouts().items()}
        self.assertEqual(len(hours), 24)
        self.assertEqual(hours["Sun 3 Nov 2024, 01:00 UTC-05:00"], ["1"])
        self.assertEqual(hours["Sun 3 Nov 2024, 01:00 UTC-06:00"], ["2"])
        self.assertEqual(hours["Sun 3 Nov 2024, 23:00 UTC-06:00 (incomplete)"], ["1"])

    def test_dates_have_no_zone_and_both_ends_of_a_range_count(self):
        rows = ({"user": day, "day": f"1997-03-{day:02}"} for day in range(1, 21))
        scratch().load("dated", rows, "--actor=user", "--time=day")
        params = {"table": "dated", "bucket": "none"}
        page = self.open(scratch(), "explore", params, now="1997-03-20T18:00:00Z")
        expect(page.locator(".figure")).to_have_text("20")
        expect(page.get_by_label("Time zone")).to_be_hidden()
        self.choose("Time range", "Last 7 days")
        expect(page.locator(".figure")).to_have_text("7")
        self.choose("Time range", "Between dates")
        page.get_by_label("From").fill("1997-03-03")
        expect(page.locator(".figure")).to_have_text("18")
        page.get_by_label("To", exact=True).fill("1997-03-05")
        expect(page.locator(".figure")).to_have_text("3")

    def test_an_event_in_the_future_does_not_move_the_range(self):
        today = datetime.now().astimezone().isoformat()
        rows = [{"user": 1, "ts": today}, {"user": 2, "ts": today}]
        rows += [{"user": 3, "ts": "2199-01-01T00:00:00Z"}]
        scratch().load("ahead", rows, "--actor=user", "--time=ts")
        params = {"table": "ahead", "bucket": "none", "range": "7d"}
        expect(self.open(scratch(), "explore", params).locator(".figure")).to_have_text("2")
