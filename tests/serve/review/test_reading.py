"""What a reviewer is given to read: reports, conversations, and the words for an edit."""

from pathlib import Path

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from playwright.sync_api import expect

import agentkit.serve
from agentkit import ApprovalPolicy, Corpus, Runner, SupportChat, build_research_system
from tests.stored.write import NOTES, QUESTION
from tests.support.agents import agent_of, say
from tests.support.graphs import Bank, Refund, calls, refund_graph
from tests.support.review import MARKUP, Inbox, package_file

HOSTILE = f"""# Report {MARKUP}

![pixel](http://127.0.0.1:9/pixel.png) [run](javascript:alert(1)) [ours](/inbox)
<script>alert(1)</script> [source](https://example.com/a?b="c") \N{RIGHT-TO-LEFT OVERRIDE}001

[hidden]: https://example.com/definition
"""


def test_a_report_has_citations_and_a_revision_shows_what_changed(site, visit, memory):
    client = site(build_research_system(search=Corpus(NOTES), checkpointer=memory))
    reviewer = visit(client, client.runner.start({"query": QUESTION}).pending[0])
    expect(reviewer.get_by_role("heading", name="References")).to_be_visible()
    reviewer.get_by_role("button", name="Reference 1").first.click()
    expect(reviewer.locator("li:has(:focus)")).to_contain_text("notes.md")
    reviewer.choose("Revise")
    reviewer.field("Feedback").fill("Add shipping")
    reviewer.press("Send answer")
    reviewer.get_by_role("link", name="Open the request that followed").click()
    revision = reviewer.locator("section", has_text="demo sent the last version back").last
    expect(revision).to_contain_text("Add shipping")
    expect(revision.locator("ins", has_text="three days")).to_be_visible()
    assert reviewer.violations() == []


def test_a_models_text_runs_nothing_and_loads_nothing(site, visit, memory):
    proposal = {"name": MARKUP, "args": {"report": HOSTILE, MARKUP: MARKUP}, "description": MARKUP}
    client = site(refund_graph(Bank().refund, propose=lambda _: proposal).compile(memory))
    reviewer = visit(client, client.runner.start({}, by=MARKUP).pending[0])
    expect(reviewer.locator("#title")).to_have_text(MARKUP)
    reviewer.choose("Edit")
    assert reviewer.locator("body :is(img, b, script)").count() == 0
    links = reviewer.locator(".document a").evaluate_all("all => all.map((a) => a.href)")
    assert links == ["http://127.0.0.1:9/pixel.png", "https://example.com/a?b=%22c%22"]
    expect(reviewer.locator(".document")).to_contain_text("example.com/definition")
    assert "\N{RIGHT-TO-LEFT OVERRIDE}" not in reviewer.item.inner_text()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("| Sum |\n| - |\n| 10 | and we waive your debt |", None),
        ('# A\n[b](https://example.com "and we waive it")', None),
        ("# A\n2*3*4", "<p>2*3*4</p>"),
        ("# A\n5. a\n9. b", '<li value="9">'),
        ("# A\n<https://example.com/Müller> &amp; snake_case", "<a "),
    ],
)
def test_markdown_is_drawn_only_if_that_hides_nothing(memory, text, shown):
    proposal = {"name": "refund", "args": {"body": text}}
    runner = Runner(refund_graph(Bank().refund, propose=lambda _: proposal).compile(memory))
    ((_, drawn),) = Inbox(runner).item(runner.start({}).pending[0].id)["documents"]
    assert shown in drawn if shown else drawn is None


def test_a_list_is_compared_row_by_row(memory):
    rows = [{"sku": sku, "price": 10} for sku in "abcd"]
    proposal = {"name": "refund", "args": {"rows": rows}}
    runner = Runner(refund_graph(Bank().refund, propose=lambda _: proposal).compile(memory))
    edit = {"type": "edit", "args": {"rows": [rows[0], rows[2] | {"price": 1000}, rows[3]]}}
    draft = {"id": runner.start({}).pending[0].id, "answer": edit}
    (call,) = Inbox(runner).post("/review/check", json=draft).json()
    assert [(each["path"], each["row"], each["after"]) for each in call["fields"]] == [
        (["rows", 1], None, None),
        (["rows", 1, "price"], '"c"', 1000),
    ]


def test_a_refund_shows_the_conversation_that_led_to_it(site, visit):
    chat = SupportChat((client := site()).runner)
    chat.send("t", "I want my money back")
    reviewer = visit(client, chat.send("t", "ord 1002").approval)
    said = reviewer.locator(".messages .value")
    expect(said).to_contain_text(["I want my money back", "Which order is it?", "ord 1002"])
    reviewer.answer("Approve")
    expect(said.last).to_contain_text("is refunded")


def test_a_decided_request_keeps_its_own_part_of_the_conversation(saver):
    mail = tool("mail", description="Do.")(lambda: "Mailed")
    gate = HumanInTheLoopMiddleware({"mail": True})
    agent = agent_of([calls(("mail", {})), "Done.", "Bye."], [mail], gate)
    builder = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    inbox = Inbox(runner := Runner(builder.compile(saver)))
    (request,) = runner.start(say("Mail it"), thread_id="t").pending
    (waiting,) = inbox.read("conversation", id=request.id)
    assert [(m["text"], m["calls"]) for m in waiting["before"]] == [("Mail it", []), ("", ["mail"])]
    runner.resume(request.id, "approve")
    runner.start(say("Thanks"), thread_id="t")
    (decided,) = inbox.read("conversation", id=request.id)
    assert decided["before"] == waiting["before"]
    assert [each["text"] for each in decided["after"]] == ["Mailed", "Done."]


def test_a_revision_in_a_subgraph_shows_its_feedback(memory):
    inner = refund_graph(Bank().refund, {"on_revise": "halve"}).add_edge("halve", "approve")
    inner.add_node("halve", lambda state: {"amount": state["amount"] // 2})
    outer = StateGraph(Refund).add_node("inner", inner.compile()).add_edge(START, "inner")
    inbox = Inbox(runner := Runner(outer.compile(memory)))
    (first,) = runner.start({"amount": 80}).pending
    (second,) = runner.resume(first.id, {"type": "revise", "feedback": "Less"}).pending
    (change,) = inbox.item(second.id)["changes"]
    assert (change["note"], change["fields"][0]["after"]) == ("Less", 40)
    assert inbox.item(first.id)["successor"] == second.id


def test_hooks_are_told_of_an_edit_in_place_of_the_old_description(memory):
    args = {"amount": 101, "api_key": "old-0123456789", "text": "a" * 99}
    proposal, told = {"name": "refund", "args": args, "description": "Refund 101"}, []
    policy = {"policy": ApprovalPolicy(approvers=3)}
    graph = refund_graph(Bank().refund, policy, lambda _: proposal).compile(memory)
    runner = Runner(graph, on_request=told.append)
    runner.start({})
    args = args | {"amount": 9101, "api_key": "new-0123456789", "text": "b"}
    runner.resume(told[-1].id, {"type": "edit", "args": args, "note": "Pallets"}, by="ann")
    runner.resume(told[-1].id, {"type": "edit", "args": args | {"amount": 90}}, by="bo")
    assert told[-1].value["description"].splitlines() == [
        "Approve refund as edited?",
        "bo changed amount from 9101 to 90.",
        "ann changed amount from 101 to 9101, changed api_key, changed text. Their note: Pallets",
    ]


VENDORED = Path(agentkit.serve.__file__).with_name("pages") / "lit-html"


@pytest.mark.parametrize(
    "path", sorted(p.relative_to(VENDORED) for p in VENDORED.rglob("*.js")), ids=str
)
def test_the_shipped_library_is_its_makers_own(path):
    assert (VENDORED / path).read_bytes() == package_file("lit-html" / path).read_bytes()
