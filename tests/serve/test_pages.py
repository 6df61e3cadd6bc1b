import shutil

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from playwright.sync_api import expect, sync_playwright
from pydantic import BaseModel

from agentkit import ApprovalPolicy, DemoShop
from agentkit.testing import ScriptedModel, tool_call
from tests.support.graphs import Bank, asking, chain, logged, refund_graph

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
        yield page
        assert problems == []


def send(page, message):
    expect(page.get_by_text("Working on it")).to_be_hidden()
    page.get_by_label("Your message").fill(message)
    page.keyboard.press("Enter")


def sign_in(page, token):
    page.get_by_label("Reviewer token").fill(token)
    page.keyboard.press("Enter")


def test_a_refund_by_chat_survives_a_reload(site, page, memory):
    page.goto(site().url)
    page.get_by_role("button", name="I want a refund for ORD-1002").click()
    expect(page.get_by_text("Waiting for approval")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Approve").dblclick()
    expect(page.get_by_role("log")).to_contain_text("ORD-1002 is refunded")
    expect(page.locator("#trace")).to_contain_text("wait (answered)")
    expect(page.get_by_label("Your message")).to_be_focused()
    assert list(DemoShop(memory).refunds()) == ["ORD-1002"]
    page.get_by_role("button", name="Run evaluation").click()
    expect(page.locator("#results")).to_contain_text("scenarios passed")
    page.get_by_role("button", name="New chat").click()
    expect(page.locator("#messages p")).to_have_count(0)


def test_on_a_phone_by_keyboard_and_text_stays_text(site, page):
    page.set_viewport_size({"width": 340, "height": 640})
    url = site().url
    page.goto(url)
    send(page, f"cancel ORD-1001 {MARKUP} {'w' * 200}")
    expect(page.get_by_text("Waiting for approval")).to_be_visible()
    for path in ("/review", "/"):
        page.goto(url + path)
        expect(page.get_by_text(MARKUP)).to_be_visible()
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.get_by_role("log").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("log")).to_contain_text("was not approved")


def test_a_customer_waits_while_a_reviewer_answers(site, page, reviewers):
    client = site(reviewers=reviewers)
    page.goto(client.url)
    send(page, "refund ORD-1002")
    expect(page.get_by_text("Waiting for approval")).to_be_visible()
    assert page.get_by_role("button", name="Approve").count() == 0
    client.runner.resume(client.runner.inbox()[0].id, "approve")
    expect(page.get_by_role("log")).to_contain_text("is refunded")


def test_two_reviewers_edit_and_approve_in_the_inbox(site, page, reviewers, memory):
    bank, policy = Bank(), ApprovalPolicy(approvers=2, expires_in=7200)
    graph = refund_graph(bank.refund, {"policy": policy}).compile(checkpointer=memory)
    client = site(graph, reviewers=reviewers)
    client.runner.start({"amount": 900})
    page.goto(client.url)
    sign_in(page, "wrong")
    expect(page.get_by_text("The token is not valid.")).to_be_visible()
    sign_in(page, "lead-token-0123456789")
    expect(page.get_by_text("Expires in 2 h")).to_be_visible()
    page.get_by_label("Edit").check()
    expect(page.get_by_label("Amount")).to_have_value("900")
    page.get_by_label("Amount").fill("450")
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("Approved by lead")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, "clerk-token-0123456789")
    page.get_by_text("Trace and audit").click()
    expect(page.get_by_text("Voted by lead")).to_be_visible()
    page.get_by_label("Approve").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
    assert bank.paid == [450]


def test_a_form_is_made_from_any_schema(site, page, memory):
    class Booking(BaseModel):
        seats: int
        window: bool
        meals: list[str]
        note: str | None = None

    def book(state):
        return {"log": [asking("Book?", Booking)(state)["log"][0][1].model_dump()]}

    client = site(chain(book, asking("Anything else?")).compile(checkpointer=memory))
    client.runner.start({"log": []}, thread_id="t")
    page.goto(client.url)
    page.get_by_label("Seats").fill("2")
    page.get_by_label("No", exact=True).check()
    page.get_by_label("Meals").fill("[3]")
    page.get_by_role("button", name="Send answer").click()
    expect(page.locator("article").get_by_role("alert")).to_contain_text("string")
    page.get_by_label("Meals").fill('["fish"]')
    page.get_by_role("button", name="Send answer").click()
    page.get_by_label("Answer (text or JSON)").fill("no more")
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
    assert logged(client.runner.get("t")) == [
        {"seats": 2, "window": False, "meals": ["fish"], "note": None},
        ("Anything else?", "no more"),
    ]


def test_langchains_own_middleware_is_answered_in_the_inbox(site, page, memory):
    sent = []

    @tool
    def mail(to: str):
        """Send a mail."""
        sent.append(to)

    model = ScriptedModel([tool_call("mail", to="a@example.com"), "Sent."])
    gate = HumanInTheLoopMiddleware({"mail": True})
    client = site(create_agent(model, [mail], middleware=[gate], checkpointer=memory))
    client.runner.start({"messages": ["Mail it"]})
    page.goto(client.url)
    page.get_by_label("Approve").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
    assert sent == ["a@example.com"]
