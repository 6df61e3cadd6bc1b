"""The support chat as a customer uses it in a browser, and a shop that takes its time."""

import threading
import time

import jwt
from playwright.sync_api import expect

from agentkit import DemoShop
from tests.support.review import Reviewer

SECRET = "s" * 32


def link(url, customer, seconds=600):
    return f"{url}/#token={jwt.encode({'sub': customer, 'exp': time.time() + seconds}, SECRET)}"


class SlowShop(DemoShop):
    """A look-up waits while `answers` is clear, and a refund while `pays` is."""

    def __init__(self, checkpointer):
        super().__init__(checkpointer)
        self.answers, self.pays = threading.Event(), threading.Event()
        self.pays.set()
        self.answers.set()

    def get(self, order_id):
        self.answers.wait(30)
        return super().get(order_id)

    def refund(self, order_id, **details):
        self.pays.wait(30)
        return super().refund(order_id, **details)


class Customer:
    """One browser tab. What it lacks, it takes from Playwright's page."""

    look_again, violations = Reviewer.look_again, Reviewer.violations

    def __init__(self, page):
        self.page = page
        self.log, self.box = page.get_by_role("log"), page.get_by_label("Your message")
        self.said, self.replies = page.locator(".customer .bubble"), page.locator(".agent .bubble")
        self.waiting, self.activity = page.locator("#waiting"), page.locator("#activity")
        self.problem, self.dialog = page.get_by_role("alert"), page.get_by_role("dialog")

    def __getattr__(self, name):
        return getattr(self.page, name)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def say(self, message):
        self.box.fill(message)
        self.box.press("Enter")

    def ask(self, message, answer):
        self.say(message)
        expect(self.replies.last).to_contain_text(answer)
        expect(self.activity).to_be_empty()

    def new_tab(self, url):
        """It shares the browser's cookies and storage, but not this tab's."""
        with self.page.context.expect_page() as opened:
            self.page.evaluate("url => open(url, '_blank', 'noopener')", url)
        return Customer(opened.value)

    def fits(self):
        """Whether nothing scrolls sideways."""
        boxes = "[...document.querySelectorAll('html, #scroller, dialog')]"
        return self.page.evaluate(f"{boxes}.every(box => box.scrollWidth <= box.clientWidth)")
