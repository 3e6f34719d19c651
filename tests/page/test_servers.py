"""The views of data and of the cluster, and what the page does when servers fail or refuse."""

from harness import PageTest, Server, demo, folder, scratch, wait_for
from playwright.sync_api import expect


class Servers(PageTest):
    def test_up_and_a_merge_server_print_the_address_of_their_dashboard(self):
        store = f"--store={folder()}"
        shard = Server("shard-server", store, "--cache=cache", "--shard=0", "--shards=1")
        for server in scratch(), Server("merge-server", store, "--shard-servers", shard.grpc):
            self.assertEqual(server.printed(r"dashboard: (\S+)\n"), server.url)

    def test_data_shows_columns_statistics_and_named_expressions(self):
        page = self.open(demo(), "data")
        page.get_by_role("link", name="platform").click()
        rows = demo().query("SELECT platform, COUNT(*) FROM events GROUP BY 1 ORDER BY 2 DESC")
        expect(page.locator(".detail .bars th")).to_have_text([row[0] for row in rows["rows"]])
        expect(page.locator(".detail .now")).to_have_text([f"{row[1]:,}" for row in rows["rows"]])
        expect(page.get_by_role("row", name="platform text").get_by_role("cell")).to_have_text(
            ["platform", "text", "5", "–", "android", "web"]
        )
        expect(page.get_by_role("row", name="purchased event = 'purchase'")).to_be_visible()
        page.get_by_role("link", name="amount").click()
        expect(page.get_by_role("table", name="Histogram").locator(".bar")).to_have_count(16)

    def test_cluster_shows_shards_and_slow_queries(self):
        sql = 'SELECT MAX(url) AS "<b>last</b>" FROM events'
        demo().query(sql)
        page = self.open(demo(), "cluster")
        expect(page.locator(".facts")).to_contain_text("Healthy")
        expect(page.locator(".facts")).to_contain_text("60,000")
        expect(page.locator(".facts")).to_contain_text("1 ready replica each")
        expect(page.get_by_role("cell", name="Ready", exact=True)).to_have_count(4)
        page.get_by_role("link", name=sql).click()
        expect(page.get_by_label("SQL")).to_have_value(sql)

    def test_a_dead_shard_gives_an_error_a_stale_chart_or_a_partial_one(self):
        self.expect_failed_requests(503, "ERR_CONNECTION", "ERR_EMPTY_RESPONSE")
        store = f"--store={folder()}"
        shards = [
            Server("shard-server", store, "--cache=cache", f"--shard={i}", "--shards=2")
            for i in range(2)
        ]
        merge = Server("merge-server", store, "--shard-servers", ",".join(s.grpc for s in shards))
        wait_for(lambda: merge.call("status")["ready"])
        merge.load("t", ({"user": i} for i in range(100)), "--actor=user")
        board = self.open(merge, "board", {"refresh": 5, "chart": "table=t&measure=count"})
        expect(board.locator(".figure")).to_have_text("100")

        shards[1].kill()
        expect(board.locator(".notice")).to_contain_text("Stale")
        expect(board.locator(".notice")).to_contain_text("shard 1")
        expect(board.locator(".figure")).to_have_text("100")

        page = self.open(merge, "explore", {"measure": "count"})
        expect(page.get_by_role("alert")).to_contain_text("shard 1")
        expect(page.locator(".figure")).to_have_count(0)
        self.press("Show what the other shards have")
        expect(page.locator(".notice")).to_contain_text("Partial")
        expect(page.locator(".notice")).to_contain_text("shard 1", ignore_case=True)
        [[rest]] = merge.query("SELECT COUNT(*) FROM t SETTINGS allow_partial = true")["rows"]
        self.assertLess(rest, 100)
        expect(page.locator(".figure")).to_have_text(f"≥{rest}")
        page.get_by_role("link", name="Cluster").click()
        expect(page.locator(".facts")).to_contain_text("1 of 2 servers ready")
        expect(page.locator(".facts")).to_contain_text("0 to 1 ready replicas each")
        expect(page.locator(".facts")).to_contain_text(f"≥{rest}")

        shards[1].start()
        expect(board.locator(".notice")).to_have_count(0)
        expect(page.locator(".facts")).to_contain_text("Healthy")
        merge.kill()
        expect(board.locator(".notice")).to_contain_text("can't be reached")
        expect(page.locator(".notice").first).to_contain_text("Stale")

    def test_a_server_with_a_token_asks_for_it(self):
        self.expect_failed_requests(401)
        writer, reader = "writer-0123456789abcdef", "reader-0123456789abcdef"
        server = Server("up", "--shards=1", "--token", writer, "--read-token", reader, token=writer)
        page = self.open(server)
        urls = []
        page.on("request", lambda request: urls.append(request.url))

        page.get_by_label("Token", exact=True).fill("wrong")
        self.press("Continue")
        expect(page.get_by_role("alert")).to_have_text("The server refused that token.")
        page.get_by_label("Token", exact=True).fill(reader)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="No tables yet")).to_be_visible()

        server.load("t", [{"user": 1}, {"user": 2}], "--actor=user")
        page.reload()
        expect(page.locator(".figure")).to_have_text("2")
        self.assertFalse([url for url in [*urls, page.url] if reader in url])
        self.assertEqual(page.evaluate("localStorage.length"), 0)

        self.press("Forget token")
        self.press("Cancel")
        expect(page.get_by_role("alert")).to_contain_text("token")
        self.press("Enter token")
        expect(page.get_by_label("Token", exact=True)).to_be_visible()
