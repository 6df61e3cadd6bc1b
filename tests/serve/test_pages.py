"""The chat page, in a browser."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from playwright.sync_api import expect

from agentkit import DemoShop, SupportChat, build_support_system
from agentkit.serve import Limits
from tests.support.chat import SECRET, Customer, SlowShop, link
from tests.support.review import MARKUP, Reviewer

REFUND, WHERE, HOURS = "Refund ORD-1002", "Where is ORD-1001?", "What are your opening hours?"


@pytest.fixture
def page(site, new_page):
    return new_page()


@pytest.fixture
def visit(site, new_page):
    """Opens the page in a browser of its own. It closes before the server stops."""

    def visit(url, **options):
        tab = Customer(new_page(**options))
        tab.goto(url)
        return tab

    return visit


@pytest.fixture
def shop(memory):
    return SlowShop(memory)


@pytest.fixture
def store(site, memory, shop, reviewers):
    """Serves the chat as a shop would, with reviewers."""
    graph = build_support_system(
        checkpointer=memory, orders=shop, timeout=60, sleep=lambda seconds: None
    )
    return lambda **options: site(graph, reviewers=reviewers, **options)


def approve(client):
    (request,) = [each for each in client.runner.inbox() if each.kind == "approval"]
    client.runner.resume(request.id, "approve")


def test_the_demo_refunds_across_a_reload_and_shows_how(site, visit, memory):
    tab = visit((client := site()).url)
    tab.button("I want a refund for ORD-1002").click()
    expect(tab.waiting).to_contain_text("Waiting for approval")
    tab.ask(HOURS, "FAQ")
    tab.reload()
    tab.button("Approve").dblclick()
    expect(tab.log).to_contain_text("ORD-1002 is refunded")
    assert list(DemoShop(memory).refunds()) == ["ORD-1002"]

    expect(tab.locator("#trace")).to_contain_text("wait (answered)")
    expect(tab.locator("#path")).to_contain_text("order_agent → human_approval → carry_out → end")
    path = tab.locator("#path").inner_text().removeprefix("Latest turn: ").split(" → ")
    graph = client.runner.graph.get_graph()
    assert "knowledge_agent" not in path
    assert sorted(tab.locator(".node.taken text").all_text_contents()) == sorted(path)
    assert tab.locator(".edge.taken").count() == len(path) - 1
    assert tab.locator(".edge").count() == len(graph.edges)
    tab.button("Run evaluation").click()
    expect(tab.get_by_text("scenarios passed")).to_be_visible()
    assert tab.violations() == []
    tab.button("New chat").click()
    expect(tab.said).to_have_count(0)
    expect(tab.locator(".taken")).to_have_count(0)


def test_only_a_reviewer_sees_the_trace_and_the_diagram(store, visit, reviewers):
    tab = visit(url := store().url)
    tab.ask(REFUND, "approve")
    expect(tab.waiting).to_contain_text("Waiting for approval")
    assert (tab.locator("aside").count(), tab.button("Approve").count()) == (0, 0)
    assert "Order agent" not in tab.log.inner_text()
    tab.goto(f"{url}/review")
    Reviewer(tab.page).sign_in(reviewers[0].token.get_secret_value())
    tab.get_by_role("link", name="Chat", exact=True).click()
    tab.ask(HOURS, "FAQ")
    expect(tab.said).to_have_text([HOURS])
    expect(tab.locator("#path")).to_contain_text("knowledge_agent → end")


def test_on_a_phone_by_keyboard_and_text_stays_text(site, visit):
    tab = visit(site().url, viewport={"width": 320, "height": 568}, color_scheme="dark")
    expect(tab.box).to_be_focused()
    tab.keyboard.insert_text("Cancel ORD-1001")
    tab.keyboard.press("Enter")
    expect(tab.waiting).to_contain_text("Waiting for approval")
    tab.keyboard.insert_text(MARKUP)
    tab.keyboard.press("Shift+Enter")
    tab.keyboard.insert_text("w" * 200)
    tab.keyboard.press("Enter")
    expect(tab.replies).to_have_count(3)
    assert tab.said.last.inner_text() == f"{MARKUP}\n{'w' * 200}"
    expect(tab.box).to_be_in_viewport(ratio=1)
    assert (tab.locator("img, b").count(), tab.fits(), tab.violations()) == (0, True, [])
    tab.locator("#scroller").focus()
    for key in ("Tab", "Tab", "Enter"):
        tab.keyboard.press(key)
    expect(tab.log).to_contain_text("was not approved")
    expect(tab.box).to_be_focused()


def test_the_outcome_appears_when_the_shop_takes_seconds_to_pay(store, visit, shop):
    tab = visit((client := store()).url)
    tab.ask(REFUND, "approve")
    shop.pays.clear()
    with ThreadPoolExecutor() as elsewhere:
        elsewhere.submit(approve, client)
        expect(tab.activity).to_contain_text("Working on it")
        expect(tab.waiting).to_have_text("")
        # The shop takes as long as two of the page's polls.
        tab.wait_for_event("response")
        shop.pays.set()
        expect(tab.replies.last).to_contain_text("ORD-1002 is refunded")
    expect(tab.activity).to_be_empty()


def test_after_an_outage_of_the_shop_one_click_tries_again(store, visit, shop):
    tab = visit(store().url)
    shop.fault = "down"
    tab.ask(REFUND, "can't reach")
    shop.fault = "none"
    tab.button("Try again").dblclick()
    expect(tab.waiting).to_contain_text("Refund 149.50 USD")
    tab.button("Withdraw my request").click()
    expect(tab.waiting).to_have_text("")
    expect(tab.said).to_have_text([REFUND, "Try again", "Withdraw my request"])


def test_a_person_takes_over_and_hands_back(store, visit):
    client = store(customer_secret=SECRET)
    tab = visit(link(client.url, "cust-1"), viewport={"width": 320, "height": 568})
    tab.ask("I want to talk to a person", "colleague")
    expect(tab.waiting).to_contain_text("Waiting for a colleague")
    expect(tab.button("Back to the assistant")).to_be_visible()
    (takeover,) = client.runner.inbox()
    as_ana = partial(client.runner.resume, takeover.id, by="Ana <b>")
    as_ana({"type": "claim"})
    expect(tab.waiting).to_have_text("You are chatting with Ana <b>")
    tab.say(WHERE)
    expect(tab.activity).to_be_empty()
    expect(tab.replies).to_have_count(2)

    # A long reply is shown from its start. Whoever has scrolled up is left there, and told.
    as_ana({"type": "reply", "text": "Let me look.\n" * 30})
    tab.look_again()
    expect(tab.locator(".speaker")).to_be_in_viewport()
    tab.locator("#scroller").evaluate("box => box.scrollTo(0, 0)")
    as_ana({"type": "reply", "text": MARKUP})
    tab.look_again()
    expect(tab.page).to_have_title("(1) Support chat")
    expect(tab.replies.first).to_be_in_viewport()
    tab.button("Show new messages").click()
    expect(tab.get_by_text(MARKUP)).to_be_in_viewport()
    expect(tab.locator(".speaker")).to_have_text(["Ana <b>"] * 2)
    assert (tab.locator("img, b").count(), tab.fits(), tab.violations()) == (0, True, [])

    as_ana({"type": "hand_back"})
    tab.look_again()
    expect(tab.waiting).to_have_text("")
    tab.ask(WHERE, "ORD-1001")


def test_enter_works_during_a_slow_look_up_and_across_a_reload(store, visit, shop):
    tab = visit(store().url)
    shop.answers.clear()
    tab.say(WHERE)
    tab.say(HOURS)
    tab.say(HOURS)
    tab.box.fill("half a thought")
    for _ in range(2):
        expect(tab.said).to_have_text([WHERE, HOURS, HOURS])
        expect(tab.activity).to_contain_text(re.compile("working on it", re.I))
        expect(tab.box).to_have_value("half a thought")
        tab.reload()
    shop.answers.set()
    expect(tab.replies).to_contain_text(["Hello", "ORD-1001", "FAQ", "FAQ"])
    expect(tab.activity).to_be_empty()
    expect(tab.said).to_have_text([WHERE, HOURS, HOURS])


def test_a_message_whose_reply_is_lost_arrives_once(store, visit):
    tab, threads = visit((client := store()).url), []

    def lose_the_reply(route):
        threads.append(route.fetch().json()["thread_id"])
        route.abort()

    tab.route("**/chat", lose_the_reply, times=1)
    tab.ask(WHERE, "ORD-1001")
    expect(tab.said).to_have_text([WHERE])
    assert len(SupportChat(client.runner).history(*threads)) == 2


def test_while_the_server_is_away_a_message_waits_and_then_goes(store, visit):
    tab = visit(store().url)
    tab.ask(HOURS, "FAQ")
    tab.route("**/*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    tab.say(WHERE)
    expect(tab.problem).to_contain_text("may not have arrived")
    assert tab.violations() == []
    tab.unroute("**/*")
    tab.look_again()
    expect(tab.replies.last).to_contain_text("ORD-1001")
    expect(tab.said).to_have_text([HOURS, WHERE])
    expect(tab.problem).to_have_text("")


def test_a_message_that_cannot_be_sent_is_kept_for_editing(store, visit):
    tab = visit(store(limits=Limits(body_bytes=500, messages_per_minute=1)).url)
    tab.say("a" * 2001)
    expect(tab.problem).to_contain_text("too long")
    expect(tab.box).to_have_value("a" * 2001)
    tab.say("b" * 600)
    expect(tab.problem).to_contain_text("was not sent")
    tab.button("Edit it").click()
    expect(tab.box).to_have_value("b" * 600)
    tab.ask(HOURS, "FAQ")
    for _ in range(2):  # The limit's window may turn over once.
        tab.say(WHERE)
    expect(tab.activity).to_contain_text("will be sent shortly")
    expect(tab.said).to_have_text([HOURS, WHERE, WHERE])


def test_each_link_and_each_tab_keeps_to_its_own_customer(store, visit, shop):
    url = store(customer_secret=SECRET).url
    tab = visit(link(url, "cust-1"))
    tab.ask(WHERE, "ORD-1001")
    assert tab.url == f"{url}/"

    guest = tab.new_tab(url)
    expect(guest.get_by_text("You are a guest")).to_be_visible()
    guest.ask(HOURS, "FAQ")
    expect(guest.said).to_have_text([HOURS])
    tab.reload()
    expect(tab.said).to_have_text([WHERE])

    shop.answers.clear()
    tab.say("Where is ORD-1002?")
    tab.box.fill("a draft")
    tab.goto(link(url, "cust-2"))
    expect(tab.said).to_have_count(0)
    expect(tab.box).to_have_value("")
    shop.answers.set()
    tab.ask("Where is ORD-1004?", "ORD-1004")
    assert not re.search("ORD-100[12]|Earlier chats", tab.locator("body").inner_text())

    tab.goto(link(url, "cust-1"))
    expect(tab.replies).to_contain_text(["Hello", "ORD-1001", "delivered"])
    expect(tab.said).to_have_text([WHERE, "Where is ORD-1002?"])
    tab.goto(f"{url}/#token=")
    expect(tab.said).to_have_text([HOURS])


@pytest.mark.parametrize("token", ["expired", "caf%C3%A9%E2%80%A6"])
def test_a_bad_link_leads_on(store, visit, token):
    url = store(customer_secret=SECRET, sign_in_url="/account/chat").url
    tab = visit(link(url, "cust-1", -100) if token == "expired" else f"{url}/#token={token}")
    expect(tab.get_by_role("link", name="Sign in again")).to_have_attribute("href", "/account/chat")
    assert tab.violations() == []
    tab.button("Carry on as a guest").click()
    tab.ask(WHERE, "sign in")
    expect(tab.get_by_role("link", name="sign in")).to_have_attribute("href", "/account/chat")


def test_a_link_that_expires_while_waiting_says_so_and_a_fresh_one_resumes(store, visit):
    client = store(customer_secret=SECRET)
    tab = visit(link(client.url, "cust-1"))
    tab.ask(REFUND, "approve")
    # From now on the server gets a token whose time has passed.
    stale = {"Authorization": f"Bearer {link('', 'cust-1', -100).partition('=')[2]}"}
    tab.route("**/*", lambda route: route.continue_(headers=route.request.headers | stale))
    tab.say(HOURS)
    expect(tab.get_by_role("group", name="has expired")).to_be_focused()
    expect(tab.waiting).to_be_empty()
    approve(client)
    tab.unroute("**/*")
    tab.goto(link(client.url, "cust-1"))
    expect(tab.replies).to_contain_text(["Hello", "approve", "is refunded", "FAQ"])
    expect(tab.said).to_have_text([REFUND, HOURS])
    expect(tab.new_tab(link(client.url, "cust-1")).said).to_have_text([REFUND, HOURS])


def test_new_chat_in_another_tab_leaves_this_one_alone(store, visit):
    tab = visit(url := store().url)
    tab.ask(HOURS, "FAQ")
    other = tab.new_tab(url)
    expect(other.said).to_have_text([HOURS])
    other.button("New chat").click()
    other.ask("Where is ORD-1002?", "delivered")
    tab.ask(WHERE, "ORD-1001")
    expect(tab.said).to_have_text([HOURS, WHERE])
    other.reload()
    expect(other.said).to_have_text(["Where is ORD-1002?"])


def test_new_chat_warns_of_a_waiting_refund_and_keeps_the_way_back(store, visit):
    tab = visit((client := store()).url, viewport={"width": 320, "height": 568})
    tab.ask(REFUND, "approve")
    tab.button("New chat").click()
    expect(tab.dialog).to_contain_text("still waiting for approval: Refund 149.50 USD")
    assert (tab.fits(), tab.violations()) == (True, [])
    tab.keyboard.press("Enter")
    expect(tab.button("New chat")).to_be_focused()
    expect(tab.said).to_have_text([REFUND])

    tab.button("New chat").click()
    tab.button("Start a new chat").click()
    expect(tab.box).to_be_focused()
    tab.ask(HOURS, "FAQ")
    approve(client)
    tab.reload()
    tab.button("Go back to it").click()
    expect(tab.log).to_contain_text("is refunded")
    tab.button("Earlier chats").click()
    expect(tab.dialog).to_contain_text(HOURS)
    assert (tab.fits(), tab.violations()) == (True, [])
    tab.dialog.get_by_text(HOURS).click()
    expect(tab.said).to_have_text([HOURS])
    expect(tab.button("Go back to it")).to_have_count(0)


def test_the_chat_that_an_older_page_kept_is_only_its_owners(store, visit):
    client = store(customer_secret=SECRET)
    SupportChat(client.runner).send("old", WHERE, customer_id="cust-1")
    tab = visit(f"{client.url}/health")
    tab.evaluate("localStorage.setItem('agentkit-thread', 'old')")
    with tab.expect_response("**/threads/old/history"):
        tab.goto(link(client.url, "cust-2"))
    expect(tab.activity).to_be_empty()
    tab.ask(HOURS, "FAQ")
    tab.goto(link(client.url, "cust-1"))
    expect(tab.said).to_have_text([WHERE])


def test_the_page_works_where_the_browser_keeps_nothing(store, page):
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, name, { get() { throw new DOMException("Denied"); } });""")
    page.goto(link(store(customer_secret=SECRET).url, "cust-1"))
    tab = Customer(page)
    tab.ask(WHERE, "ORD-1001")
    tab.ask(HOURS, "FAQ")
    expect(tab.said).to_have_text([WHERE, HOURS])
