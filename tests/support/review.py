"""The inbox as its page sees it, and as a reviewer does in a browser."""

import csv
import io
import sys
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from agentkit.serve import Limits, create_app

PACKAGES = Path(sys.prefix, "node_modules")
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def package_file(path):
    if not (PACKAGES / path).exists():
        pytest.skip(f"{path} is not installed. `make test` does that where npm is.")
    return PACKAGES / path


class Inbox(TestClient):
    def __init__(self, runner, name="lead", roles=""):
        app = create_app(runner, limits=Limits(requests_per_minute=100_000))
        super().__init__(app, headers={"X-Demo-Name": name, "X-Demo-Roles": roles})

    def read(self, route, **params):
        return self.get(f"/review/{route}", params=params).raise_for_status().json()

    def item(self, item_id):
        return self.read("item", id=item_id)

    def rows(self, view, **filters):
        page = self.read("list", view=view, **filters)
        assert page["has_next"] or page["counts"][view] == len(page["items"])
        return page["items"]

    def standings(self, view, **filters):
        return {row["thread_id"]: row["standing"]["label"] for row in self.rows(view, **filters)}

    def dismiss(self, item_id, note="Paid by hand"):
        return self.post("/review/dismiss", json={"id": item_id, "note": note})

    def exported(self, view="decided", delimiter=",", **filters):
        data = self.get("/review/export.csv", params={"view": view, **filters}).content
        return [*csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=delimiter)]


class Reviewer:
    """One browser tab. What it lacks, it takes from Playwright's page."""

    def __init__(self, page):
        self.page = page
        self.standing, self.rows = page.locator("#standing"), page.locator("#rows a")
        self.item, self.problem = page.get_by_role("article"), page.locator("#answer-problem")
        self.dialog = page.get_by_role("dialog")

    def __getattr__(self, name):
        return getattr(self.page, name)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def press(self, button):
        self.page.get_by_role("button", name=button).click()

    def choose(self, answer, part=0):
        self.page.get_by_role("radio", name=answer, exact=True).nth(part).check()

    def answer(self, answer):
        self.choose(answer)
        self.press("Send answer")

    def edit(self, **typed):
        self.choose("Edit")
        for label, text in typed.items():
            self.field(label).fill(text)
        self.press("Send answer")

    def call_me(self, name):
        self.field("You are").fill(name)
        with self.page.expect_response(lambda response: "review/list" in response.url):
            self.page.keyboard.press("Enter")

    def sign_in(self, token):
        self.field("Reviewer token").fill(token)
        self.page.keyboard.press("Enter")

    def look_again(self):
        """As on coming back to the tab, which spares a test the seconds between polls."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def expect_refusal(self, control, text):
        expect(self.problem).to_contain_text(text)
        expect(control).to_be_focused()

    def violations(self):
        self.page.evaluate(package_file("axe-core/axe.min.js").read_text(encoding="utf-8"))
        found = self.page.evaluate("axe.run()")["violations"]
        return [(each["id"], [node["html"] for node in each["nodes"]]) for each in found]
