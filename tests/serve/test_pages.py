import pytest
from playwright.sync_api import expect

from agentkit import DemoShop
from tests.support.review import MARKUP


@pytest.fixture
def page(site, new_page):
    return new_page()


def send(page, message):
    expect(page.get_by_text("Working on it")).to_be_hidden()
    page.get_by_label("Your message").fill(message)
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
        if path == "/review":
            page.get_by_role("link", name="Cancel order").click()
        expect(page.get_by_text(MARKUP).first).to_be_visible()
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
