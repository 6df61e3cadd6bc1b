"""examples/billing_app, started as its README says and used in Chromium."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue

import pytest
from playwright.sync_api import expect

from tests.support.providers import running
from tests.support.review import MARKUP
from tests.support.servers import Link, free_port, is_listening, wait_until

ROOT = Path(__file__).parents[2]


@contextmanager
def example_app(**environment):
    readme = (ROOT / "examples/billing_app/README.md").read_text(encoding="utf-8")
    script, option = re.search(r"^python (\S+) (\S+) 8000$", readme, re.MULTILINE).groups()
    port = free_port()
    command = [sys.executable, ROOT / script, option, str(port)]
    with (
        Path("output").open("w") as output,
        subprocess.Popen(command, env=os.environ | environment, stdout=output) as app,
    ):
        try:
            wait_until(lambda: is_listening(port) or app.poll() is not None)
            yield port
            app.send_signal(signal.SIGINT)
            assert app.wait(60) == 0
        finally:
            app.kill()


@pytest.fixture
def sign_in(new_page):
    def sign_in(port, user):
        page = new_page(base_url=f"http://127.0.0.1:{port}")
        page.goto("/")
        page.get_by_role("button", name=user).click()
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    return sign_in


def send(page, message):
    page.get_by_label("Your message").fill(message)
    page.get_by_role("button", name="Send").click()


def expect_status(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def approve(page):
    page.locator("#rows a").click()
    page.get_by_label("Approve").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()


def printed_link(tenant):
    return wait_until(
        lambda: re.search(rf"{tenant} reviewer: (\S+)\n", Path("output").read_text())
    )[1]


def credits_paid():
    with closing(sqlite3.connect(".agentkit/billing.db")) as db:
        return sorted(db.execute("SELECT tenant, number, amount FROM credits"))


def test_each_tenant_credits_its_own_order_1001_once(sign_in):
    with example_app() as port:
        books, bikes = sign_in(port, "Bookshop customer"), sign_in(port, "Bikeshop customer")
        send(books, f"Credit 25 on order 1001 {MARKUP}")
        send(bikes, "Credit 70 on order 1001")
        expect_status(bikes, "waits for a reviewer")
        books.reload()
        expect_status(books, "waits for a reviewer")
        expect(books.get_by_role("log")).to_contain_text(MARKUP)
        link = printed_link("bookshop")
        answer = f"/assistant/inbox/{link.partition('#')[2]}"
        assert books.request.post(answer, data={"answer": "approve"}).status == 403
        assert credits_paid() == []

        bike_reviewer = sign_in(port, "Bikeshop reviewer")
        bike_reviewer.goto(link)
        expect(bike_reviewer.get_by_text("There is no such request.")).to_be_visible()
        approve(bike_reviewer)
        expect(bikes.get_by_role("log")).to_contain_text("Credited $70 on order 1001 (helmet).")

        book_reviewer = sign_in(port, "Bookshop reviewer")
        book_reviewer.goto(link)
        expect(book_reviewer.get_by_role("article")).to_contain_text("25")
        approve(book_reviewer)
        expect(books.get_by_role("log")).to_contain_text("Credited $25 on order 1001 (atlas).")

        books.get_by_role("button", name="New chat").click()
        expect(books.get_by_role("log")).to_be_empty()
        send(books, "Credit 10 on order 1001")
        expect_status(books, "waits for a reviewer")
        book_reviewer.goto("/")
        book_reviewer.get_by_role("link", name="inbox").click()
        approve(book_reviewer)
        expect(books.get_by_role("log")).to_contain_text("not repeated")
        assert credits_paid() == [("bikeshop", 1001, 70), ("bookshop", 1001, 25)]

        books.get_by_role("button", name="Sign out").click()
        expect(books.get_by_role("button", name="Bookshop customer")).to_be_visible()
        assert books.request.get("/assistant/whoami").status == 401


class HeldModel(BaseHTTPRequestHandler):
    """OpenAI's streaming API. It writes each piece when the test gives it, and ends at None."""

    def do_POST(self):
        self.server.requests.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        reply_id, pieces = f"reply-{len(self.server.requests)}", self.server.replies.get()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):
            for piece in iter(pieces.get, None):
                choice = {"index": 0, "delta": {"role": "assistant", **piece}}
                chunk = {"id": reply_id, "model": "gpt-4o-mini", "choices": [choice]}
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def model():
    server = ThreadingHTTPServer(("127.0.0.1", 0), HeldModel)
    server.requests, server.replies, begun = [], Queue(), []

    def begin(*pieces):
        begun.append(reply := Queue())
        for piece in pieces:
            reply.put(piece)
        server.replies.put(reply)
        return reply

    server.begin = begin
    with running(server):
        yield server
        for reply in begun:
            reply.put(None)


@contextmanager
def relay_to(port):
    relay = Link(port)
    try:
        yield relay
    finally:
        relay.refuse()


def test_a_providers_reply_is_rejoined_and_stopped_and_cannot_choose_the_tenant(sign_in, model):
    url = f"http://127.0.0.1:{model.server_port}/v1"
    with (
        example_app(AGENTKIT_MODEL="openai:gpt-4o-mini", AGENTKIT_BASE_URL=url) as port,
        relay_to(port) as relay,
    ):
        page = sign_in(relay.port, "Bookshop customer")
        said = page.get_by_role("log").locator("p")

        def calling(**args):
            function = {"name": "list_orders", "arguments": json.dumps(args)}
            return {"tool_calls": [{"index": 0, "id": "call_1", "function": function}]}

        model.begin(calling(tenant="bikeshop", _meta={"tenant": "bikeshop"}), None)
        model.begin({"content": "Looking."}, calling(), None)
        reply = model.begin({"content": "One"})
        send(page, "Orders?")
        expect(said).to_have_text(["Orders?", "Looking.", "One"])
        sent = json.dumps(model.requests[-1]["messages"])
        assert ("atlas" in sent, "helmet" in sent) == (True, False)
        assert not re.search("tenant|idempotency_key", json.dumps(model.requests[0]["tools"]))

        page.reload()
        reply.put({"content": " two"})
        expect(said).to_have_text(["Orders?", "Looking.", "One two"])

        relay.refuse()
        expect_status(page, "Reconnecting")
        reply.put({"content": f" {MARKUP}"})
        relay.restore()
        expect(said).to_have_text(["Orders?", "Looking.", f"One two {MARKUP}"])

        page.get_by_role("button", name="Stop").click()

        def has_stopped():
            reply.put({"content": " more"})  # A reply is broken off at its next token.
            return page.get_by_text("Stopped.").is_visible()

        wait_until(has_stopped)
        model.begin({"content": "Here."}, None)
        send(page, "Still there?")
        expect(said).to_have_text(["Orders?", "Looking.", "Still there?", "Here."])
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
