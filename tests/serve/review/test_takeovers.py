"""A take-over in the inbox: its words, and two reviewers in their browsers."""

import pytest
from playwright.sync_api import expect

from agentkit import Chat
from tests.support.chats import NOTE, REASON, call_a_person, desk, reply, said_by_people
from tests.support.review import MARKUP, Inbox


def test_the_lists_the_history_and_the_export_say_what_happened(saver):
    inbox = Inbox(runner := desk(saver))
    first, second = call_a_person(runner, "a", "One", "Two"), call_a_person(runner, "b")

    def row():
        found = inbox.rows("waiting")[0]
        return found["standing"]["label"], found.get("unanswered"), found["gist"]

    assert row() == ("Waits for a person", 2, "Two")
    runner.resume(first.id, reply("Hi"), by="Ana")
    assert row() == ("With Ana", None, "")
    Chat(runner).send("a", "Three")
    assert row() == ("With Ana", 1, "Three")
    assert [each["id"] for each in inbox.rows("waiting", q="ana chargeback")] == [first.id]

    runner.resume(first.id, {"type": "hand_back", "note": "Sorted"}, by="Ana")
    Chat(runner).send("b", "Never mind", withdraw=second.id, by="kim")
    assert (inbox.rows("waiting"), inbox.rows("attention")) == ([], [])
    header, *rows = inbox.exported(order="oldest")
    columns = ("title", "decision", "decided_by", "note", "outcome")
    assert [[row[header.index(name)] for name in columns] for row in rows] == [
        [f"Take-over: {REASON}", "Handed back", "Ana", "Sorted", "Handed back"],
        [f"Take-over: {REASON}", "Withdrawn", "kim", "", "Withdrawn"],
    ]
    events = [[e["event"] for e in inbox.item(each.id)["history"]] for each in (first, second)]
    assert events[0][-3:] == ["person_called", "claimed", "handed_back"]
    assert "call_withdrawn" in events[1]


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("Write to kim.1234567@mail.example.", ["mailto:kim.1234567@mail.example"]),
        ("+44 (0)20 7946 0958, or (555) 010-4477.", ["tel:+442079460958", "tel:5550104477"]),
        ("ORD-10020030 of 2026-12-01 14:30, #12345678, 12345.50 USD, on 01.12.2026", []),
    ],
)
def test_contact_details_are_picked_out_of_the_customers_words(memory, text, links):
    request = call_a_person(runner := desk(memory), "t", text)
    runner.resume(request.id, reply("Ours is desk@shop.example"), by="Ana")
    (chat,) = Inbox(runner).read("conversation", id=request.id)
    assert [each["link"] for each in chat["contacts"]] == links


def test_only_a_reviewer_with_the_role_is_offered_it(memory):
    request = call_a_person(runner := desk(memory, roles=["support"]))
    assert "without the role support" in Inbox(runner).item(request.id)["objection"]
    assert Inbox(runner, "kim", "support").item(request.id)["objection"] is None


def test_two_reviewers_race_for_a_conversation_and_one_takes_it_from_the_other(site, visit, memory):
    client = site(desk(memory).graph)
    request = call_a_person(runner := client.runner, "t", f"I am kim@mail.example {MARKUP}")
    ana, bob = visit(client, request), visit(client, request)
    for reviewer, name in ((ana, "Ana"), (bob, "Bob")):
        reviewer.call_me(name)
        reviewer.field("Your reply").fill(f"This is {name}")
    expect(ana.rows).to_contain_text(["1 unanswered Waits for a person"])
    expect(ana.get_by_role("link", name="kim@mail.example", exact=True)).to_be_visible()
    expect(ana.get_by_role("log")).to_contain_text(MARKUP)

    held = []  # So that Bob's page cannot learn of Ana before he sends.
    bob.route("**/inbox/*", lambda route: held.append(route))
    with bob.expect_request("**/inbox/*"):
        bob.press("Send")
    ana.get_by_role("button", name="Send").dblclick()
    expect(ana.standing).to_contain_text("With Ana")
    expect(ana.field("Your reply")).to_have_value("")
    expect(ana.locator("#rows [aria-current]")).not_to_contain_text("unanswered")
    held[0].continue_()
    bob.unroute_all()
    expect(bob.problem).to_have_text(
        "Ana has this conversation. What you typed was not sent, and is kept."
    )

    ana.field("Your reply").fill("Half a tho")
    Chat(runner).send("t", "Are you real?")
    ana.look_again()
    expect(ana.get_by_role("log").get_by_role("listitem").last).to_contain_text("Are you real?")
    expect(ana.field("Your reply")).to_have_value("Half a tho")
    assert ana.violations() == []

    bob.reload()
    bob.press("Take it from Ana")
    assert (bob.violations(), runner.request(request.id).value["claimed_by"]) == ([], "Ana")
    bob.dialog.get_by_role("button", name="Take it").click()
    expect(bob.field("Your reply")).to_be_focused()
    bob.keyboard.press("Control+Enter")
    expect(bob.get_by_role("log")).to_contain_text("This is Bob")
    expect(bob.get_by_role("button", name="Release")).not_to_have_attribute("aria-disabled", "true")
    bob.press("Release")
    expect(bob.standing).to_contain_text("Waits for a person")
    ana.reload()
    ana.press("Claim")
    expect(ana.field("Your reply")).to_be_focused()
    ana.press("Hand back")
    expect(ana.standing).to_contain_text("Handed back by Ana")
    expect(ana.problem).to_contain_text("was not sent")
    assert said_by_people(runner) == [("Ana", "This is Ana"), ("Bob", "This is Bob")]


def test_a_reply_arrives_once_when_its_response_is_lost(site, visit, memory):
    client = site(desk(memory).graph)
    reviewer = visit(client, call_a_person(client.runner))
    expect(reviewer.get_by_role("log")).to_be_visible()
    box, lose = reviewer.field("Your reply"), lambda route: (route.fetch(), route.abort())
    reviewer.route("**/inbox/*", lose)
    box.fill("One")
    reviewer.press("Send")
    expect(box).to_have_value("")  # The conversation has shown that it arrived.

    reviewer.route("**/review/conversation*", lambda route: route.abort())
    box.fill("Two")
    expect(reviewer.get_by_role("button", name="Send")).to_be_enabled()
    reviewer.press("Send")
    expect(reviewer.problem).to_contain_text("Your reply is not confirmed")
    reviewer.unroute("**/inbox/*")
    reviewer.reload()
    expect(box).to_have_value("Two")
    reviewer.press("Send")
    expect(box).to_have_value("")
    assert said_by_people(client.runner) == [("demo", "One"), ("demo", "Two")]


def test_an_approval_shows_what_was_said_while_it_waited(site, visit, memory):
    chat = Chat((client := site(desk(memory).graph)).runner)
    (request,) = chat.send("t", "pay").run.pending
    reviewer = visit(client, request)
    expect(reviewer.locator("#answer")).to_contain_text(NOTE)
    chat.send("t", "Never mind")
    takeover = call_a_person(client.runner)
    reviewer.look_again()
    expect(reviewer.locator("h4:text('While it waited') + ol")).to_contain_text("Never mind")
    assert Inbox(client.runner).item(request.id)["open_requests"] == 1
    reviewer.get_by_role("link", name="A person has been called").click()
    expect(reviewer.page).to_have_url(f"{client.url}/review#{takeover.id}")
    expect(reviewer.get_by_role("link", name="also has a request that waits")).to_be_visible()


def test_a_message_that_the_reviewer_has_not_seen_stops_the_hand_back(site, visit, memory):
    client = site(desk(memory).graph)
    request = call_a_person(runner := client.runner, "t", "Hello")
    ana = visit(client, request)
    expect(ana.get_by_role("log")).to_contain_text("Hello")
    held = []  # So that the page cannot learn of the message by itself.
    ana.route("**/review/conversation*", lambda route: held.append(route))
    Chat(runner).send("t", "And I was charged twice")
    with ana.expect_request("**/review/conversation*"):
        ana.press("Hand back")
    ana.unroute("**/review/conversation*")
    expect(ana.get_by_role("log")).to_contain_text("charged twice")
    expect(ana.get_by_role("alert").filter(has_text="new message")).to_be_visible()
    assert runner.get("t").takeover
    ana.press("Hand back")
    expect(ana.locator("#standing")).to_contain_text("Handed back")
