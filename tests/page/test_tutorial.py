"""Follows docs/tutorial.md to its end."""

import re
import subprocess

from harness import ROOT, PageTest, Server
from playwright.sync_api import expect

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


class Tutorial(PageTest):
    def click(self, name, role="button"):
        self.assertIn(f"**{name}**", TUTORIAL)
        self.page.get_by_role(role, name=name, exact=True).click()

    def apply(self, *values):
        for value in values:
            self.page.get_by_role("checkbox", name=re.compile(rf"^{value} ")).click()
        self.click("Apply")

    def test_the_demo_a_funnel_a_board_and_psql(self):
        demo = Server("demo", "--rows=20000")
        self.addCleanup(demo.kill)
        page = self.open(demo, demo.printed(rf"{demo.url}#(\S+)"))
        self.click("Funnel", "link")
        self.click("event is search")
        self.apply("search", "add_to_cart")
        self.click("Add step")
        self.apply("purchase")
        expect(page.locator(".funnel h3")).to_have_text(
            ["1. view", "2. add_to_cart", "3. purchase"]
        )
        counts = [it.replace(",", "") for it in page.locator(".funnel .count").all_text_contents()]

        self.choose("Split by", "platform")
        page.locator(".funnel li").last.get_by_role("button", name="dropped off").first.click()
        expect(page.locator(".card h2")).to_contain_text("platform is web")
        page.locator(".actors a").first.click()
        expect(page.locator(".events")).to_contain_text("add_to_cart")
        self.click("Back")
        expect(page.locator(".actors")).to_be_visible()
        self.click("Back")

        self.click("Pin to board")
        page.get_by_label("Board", exact=True).fill("Shop")
        self.click("Pin")
        expect(page.get_by_role("heading", level=1)).to_have_text("Shop")
        self.click("Retention", "link")
        self.click("Pin to board")
        self.click("Pin")
        expect(page.locator(".board .card")).to_have_count(2)
        self.click("Add filter")
        self.choose("Column", "country")
        self.apply("US")
        self.click("Save")
        expect(page.get_by_role("button", name="Rename")).to_be_visible()
        other = self.open(demo, page.url.split("#")[1])
        expect(other.locator(".subtitle")).to_contain_text(["country is US"] * 2)
        expect(other.locator(".funnel, .retention")).to_have_count(2)

        psql = [*demo.printed(r"(psql .*)\n").split(), "-XAt", "--command"]
        funnel, buyers = (
            subprocess.check_output([*psql, sql], text=True).split()
            for sql in re.findall(r"```sql\n(.*?)```", TUTORIAL, re.DOTALL)
        )
        self.assertEqual(funnel, ["|".join(counts)])
        self.assertEqual(len(buyers), 7)
