"""Search, filters, counts, pages and the export."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agentkit import ApprovalPolicy, Runner, open_checkpointer, prune
from tests.support.graphs import Bank, asking, chain, refund_graph
from tests.support.review import Inbox

DAY = 86_400


def propose(state):
    return {"name": "refund", "args": {"amount": state["amount"]}, "description": state["order"]}


def runner_on(saver, gate=None, **options):
    return Runner(refund_graph(Bank().refund, gate, propose).compile(saver), **options)


def ask(runner, order="Lamp", amount=1, **options):
    return runner.start({"amount": amount, "order": order}, **options).pending[0].id


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pages_reach_each_request_once_while_others_are_decided(saver, order):
    # One time for all, so that only the id tells them apart.
    inbox = Inbox(runner := runner_on(saver, clock=lambda: 1e9 + 0.1))
    ids, pages, place = {ask(runner) for _ in range(11)}, [], {}
    while not pages or pages[-1]["has_next"]:
        pages.append(page := inbox.read("list", order=order, limit=4, **place))
        place = {"after": page["items"][-1]["cursor"]}
        runner.resume(page["items"][-1]["id"], "reject")
    seen = [row["id"] for page in pages for row in page["items"]]
    assert seen == sorted(ids, reverse=order == "newest")
    assert [page["counts"]["waiting"] for page in pages] == [11, 10, 9]
    assert [page["has_previous"] for page in pages] == [False, True, True]
    back = inbox.read("list", order=order, limit=4, before=page["items"][0]["cursor"], keep=seen[7])
    assert [row["id"] for row in back["items"]] == [seen[2], *seen[4:7]]
    assert [row["decision"]["label"] for row in back["kept"]] == ["Rejected"]


def test_search_and_filters_narrow_the_counts_too(saver):
    now = [datetime(2026, 3, 1, tzinfo=UTC).timestamp()]
    inbox = Inbox(runner := runner_on(saver, clock=lambda: now[0]))
    ask(runner, "Straße 100% Müller\0", 4711, thread_id="a", by="alice")
    now[0] += DAY
    ask(runner, "Desk 1000", thread_id="b")
    rejected = ask(runner, thread_id="c")
    runner.resume(rejected, {"type": "reject", "message": "Duplicate invoice"}, by="bob")
    for words in ("MÜLLER strasse", "100%", "4711", "4.711,00", "alice"):
        assert [*inbox.standings("waiting", q=words)] == ["a"], words
    for words in ("invoice BOB", rejected):
        counts = inbox.read("list", q=words)["counts"]
        assert counts == {"waiting": 0, "attention": 0, "decided": 1}
    assert inbox.rows("waiting", q="_") + inbox.rows("waiting", q="' OR 1=1 --\0") == []
    assert [*inbox.standings("waiting", since="2026-03-02T00:00:00Z")] == ["b"]
    assert [*inbox.standings("waiting", until="2026-03-02T01:00:00+01:00")] == ["a"]
    assert inbox.rows("decided", verdict="approved") + inbox.rows("waiting", name="other") == []
    assert inbox.read("filters") == {"names": ["refund"], "graphs": [runner.name]}


def test_another_graphs_requests_are_not_shown(memory):
    other = ask(runner_on(memory, name="other"))
    inbox = Inbox(runner_on(memory))
    assert inbox.rows("waiting", graph="other") == []
    assert inbox.get("/review/item", params={"id": other}).status_code == 404


@pytest.mark.parametrize("query", ["view=all", "after=x", "limit=0", "since=2026-03-01"])
def test_a_bad_query_is_refused(memory, query):
    response = Inbox(runner_on(memory)).get(f"/review/list?{query}")
    assert (response.status_code, query.partition("=")[0] in response.text) == (422, True)


def test_a_pruned_thread_leaves_no_words_behind(sqlite_url):
    with open_checkpointer(sqlite_url) as saver:
        runner = runner_on(saver)
        runner.resume(ask(runner, "Zanzibar"), "reject")
        prune(saver, older_than=timedelta(0), drop_audit=True)
        assert Inbox(runner).rows("decided") == []
    assert b"zanzibar" not in Path(sqlite_url.removeprefix("sqlite:///")).read_bytes()


def test_the_export_says_who_decided_what_and_what_ran(saver):
    inbox = Inbox(runner := runner_on(saver, {"policy": ApprovalPolicy(approvers=3)}))
    edit = {"type": "edit", "args": {"amount": 1234567890123456789}}
    run = runner.resume(ask(runner, "Refund 101", 101, by="alice"), edit, by="bob")
    runner.resume(run.pending[0].id, {"type": "approve", "notes": "Checked"}, by="carol")
    runner.resume(run.pending[0].id, {"type": "approve", "notes": "Fine"}, by="dave")
    header, paid, edited = inbox.exported()
    assert (
        dict(zip(header, paid, strict=True)).items()
        >= {
            "title": "refund (edited)",
            "arguments": "amount: 1234567890123456789",
            "requested_by": "alice",
            "decision": "Approved with changes",
            "decided_by": "bob, carol, dave",
            "note": "carol: Checked\nFine",
            "changes": "bob changed amount from 101 to 1234567890123456789",
            "outcome": "Carried out",
            "result": '{"receipt": 1}',
        }.items()
    )
    assert edited[header.index("outcome")] == "Passed on"


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_spreadsheet_reads_the_export_as_text(memory, delimiter):
    inbox = Inbox(runner := runner_on(memory))
    texts = ["=1+1", " +1", "-2+3", "@SUM(A1)", "a;=cmd|x", "a\t=1", "a\r\n=1", "0012", "12e45"]
    for text in texts:
        runner.resume(ask(runner, text), {"type": "reject", "message": text}, by=f"={len(text)}")
    cells = [cell.strip(' "') for row in inbox.exported(delimiter=delimiter) for cell in row]
    assert len(cells) > len(texts)
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert not {"0012", "12e45"} & {*cells}


@pytest.mark.parametrize(
    "value", ["Go on?", 7, [1, {"a": None}], {"name": "x", "args": 3}, {"args": {}}, {"reason": ""}]
)
def test_any_payload_and_any_answer_can_be_shown(memory, value):
    inbox = Inbox(runner := Runner(chain(asking(value)).compile(memory)))
    for answer in ({"type": ["x"]}, {"type": "edit", "args": {"args": 1}}, [{"type": 1}], False):
        (request,) = runner.start({}).pending
        assert inbox.item(request.id)["title"]
        runner.resume(request.id, answer)
        assert inbox.item(request.id)["standing"]["label"] == "Run finished"
    assert len(inbox.exported()) == 5
