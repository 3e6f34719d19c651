from harness import PageTest, Server, demo, scratch, shown
from playwright.sync_api import expect


class Boards(PageTest):
    def test_the_demo_prints_the_address_of_its_board(self):
        view = demo().printed(rf"{demo().url}#(\S+)")
        page = self.open(demo(), view, viewport={"width": 360, "height": 740})
        expect(page.locator(".card .verdict")).to_have_count(8)
        result = demo().query(
            """SELECT COUNT(DISTINCT user_id), COUNT(*), purchasers, revenue::integer,
                      time_offset(COUNT(*), '1 week')
               FROM events WHERE ts >= '2026-01-24'"""
        )
        totals = list(map(shown, result["rows"][0], result["accuracy"][0]))
        expect(page.locator(".figure")).to_have_text(totals[:4])
        expect(page.locator(".plot")).to_have_count(2)

        for tab in ["Boards", "Explore", "Funnel", "Retention", "Paths", "Data", "Cluster"]:
            page.get_by_role("link", name=tab, exact=True).first.click()
            expect(page.locator("nav [aria-current]")).to_have_text(tab)
            self.settled()
            self.assertLessEqual(page.evaluate("document.documentElement.scrollWidth"), 360, tab)

    def test_cards_fill_their_rows_and_keep_the_focus_when_one_goes(self):
        charts = ["bucket=none", "bucket=none&measure=count", "bucket=none&split=country"]
        page = self.open(demo(), "board", {"chart": [f"table=events&{it}" for it in charts]})
        self.assertEqual(len(self.bars()), 10)
        expect(page.locator(".legend")).to_have_text("Only the first 10 are shown")
        left, right, below = (it.bounding_box() for it in page.locator(".card").all())
        self.assertEqual(left["y"], right["y"])
        self.assertAlmostEqual(right["x"] + right["width"], below["x"] + below["width"], delta=1)
        self.assertGreater(below["y"], left["y"] + left["height"])

        page.get_by_role("button", name="Remove from the board").first.press("Enter")
        expect(page.locator(".card")).to_have_count(2)
        expect(page.get_by_role("heading", level=1)).to_be_focused()

    def test_a_pinned_chart_refreshes_itself_and_travels_by_link(self):
        def load(day, users):
            rows = ({"user": user, "ts": f"2026-05-{day}T12:00:00Z"} for user in users)
            scratch().load("live", rows, "--actor=user", "--time=ts")

        load(10, range(3))
        params = {"table": "live", "range": "7d", "bucket": "none"}
        page = self.open(scratch(), "explore", params, now="2026-05-11T18:00:00Z")
        self.press("Pin to board")
        self.press("Pin")
        self.choose("Refresh", "Every 5 seconds")
        self.press("Save")
        expect(page.get_by_role("button", name="Delete")).to_be_visible()
        expect(page.get_by_role("heading", level=1)).to_be_focused()
        expect(page.locator(".figure")).to_have_text("3")
        load(11, range(2, 5))
        expect(page.locator(".figure")).to_have_text("5")
        # The range moves on with the clock.
        later = "2026-05-25T18:00:00Z"
        page.clock.set_fixed_time(later)
        expect(page.locator(".figure")).to_have_text("0")
        load(25, range(2))
        expect(page.locator(".figure")).to_have_text("2")

        other = self.open(scratch(), page.url.split("#")[1], now=later)
        expect(other.locator(".figure")).to_have_text("2")
        expect(other.get_by_label("Refresh", exact=True)).to_have_value("5")

        page.goto(scratch().url)
        page.get_by_role("link", name="Boards").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("My board")
        page.get_by_role("button", name="Remove from the board").click()
        expect(page.get_by_text("This board is empty.")).to_be_visible()
        page.go_back()
        expect(page.locator(".figure")).to_have_text("2")


class SharedBoards(PageTest):
    def serve(self, *flags, token=None):
        server = Server("up", "--shards=1", *flags, token=token)
        self.addCleanup(server.kill)
        rows = (
            {"user": i % 7, "ts": f"2026-05-{1 + i:02}T12:00:00Z", "plan": "ab"[i % 2]}
            for i in range(20)
        )
        server.load("t", rows, "--actor=user", "--time=ts")
        return server

    def pin(self, server):
        page = self.open(server, "explore", {"bucket": "none"})
        self.press("Pin to board")
        self.press("Pin")
        expect(page.get_by_role("heading", level=1)).to_have_text("My board")
        expect(page.locator(".figure")).to_have_text("7")
        return page

    def save(self):
        self.press("Save")
        expect(self.page.get_by_role("button", name="Rename")).to_be_visible()

    def test_an_edit_shows_in_another_browser_and_a_conflicting_one_overwrites_nothing(self):
        self.expect_failed_requests(409)
        server = self.serve()
        first = self.pin(server)
        address = first.url.split("#")[1]
        second = self.open(server, address)
        self.press("Edit")
        self.choose("Measure", "Events")
        expect(second.locator(".figure")).to_have_text("20")
        self.press("Done")
        self.save()

        self.page = first
        self.press("Refresh now")
        expect(first.locator(".figure")).to_have_text("20")
        self.press("Add filter")
        first.get_by_role("checkbox", name="a").check()
        self.press("Apply")
        expect(first.locator(".figure")).to_have_text("10")

        self.page = second
        self.choose("Time range", "Between dates")
        second.get_by_label("From", exact=True).fill("2026-05-17")
        expect(second.locator(".figure")).to_have_text("4")
        self.save()

        self.page = first
        self.press("Save")
        expect(first.get_by_role("dialog")).to_contain_text("Someone else has changed")
        self.press("Save as a copy")
        expect(first.get_by_role("heading", level=1)).to_have_text("My board (copy)")
        expect(first.locator(".figure")).to_have_text("10")

        # Their charts may still be loading.
        first.close()
        second.close()
        server.kill()
        server.start()
        expect(self.open(server, address).locator(".figure")).to_have_text("4")
        self.press("Delete")
        self.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(self.page.get_by_role("heading", level=1)).to_have_text("My board (copy)")

    def test_the_read_token_views_and_the_write_token_saves(self):
        self.expect_failed_requests(401, 403)
        writer, reader = "writer-0123456789abcdef", "reader-0123456789abcdef"
        server = self.serve("--token", writer, "--read-token", reader, token=writer)

        def enter(token):
            self.page.get_by_label("Token", exact=True).fill(token)
            self.press("Continue")

        page = self.open(server, "explore", {"bucket": "none"})
        enter(reader)
        self.press("Pin to board")
        self.press("Pin")
        expect(page.get_by_role("dialog")).to_contain_text("Saving needs the write token")
        enter(writer)
        expect(page.get_by_role("heading", level=1)).to_have_text("My board")
        viewer = self.open(server, page.url.split("#")[1])
        enter(reader)
        expect(viewer.locator(".figure")).to_have_text("7")

    def test_a_board_that_a_browser_holds_opens_and_moves_to_the_store(self):
        server = self.serve()
        page = self.open(server)
        kept = "name=Mine&refresh=60&chart=table%3Dt%26measure%3Dcount%26bucket%3Dnone"
        page.evaluate("kept => localStorage.setItem('quadrat.board.Mine', kept)", kept)
        page.get_by_role("link", name="Boards").click()
        expect(page.locator(".figure")).to_have_text("20")
        self.press("Save")
        page.get_by_label("Name").press("Enter")
        expect(page.get_by_role("button", name="Rename")).to_be_visible()
        self.assertEqual(page.evaluate("localStorage.length"), 0)
        expect(self.open(server, "board").locator(".figure")).to_have_text("20")
