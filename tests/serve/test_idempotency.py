import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import HTTPException

from agentkit import Runner
from tests.support.graphs import Bank, chain, logged, refund_graph
from tests.support.host import events_in

REFUND = {"message": "Please refund ORD-1002"}


def key(text="k"):
    return {"Idempotency-Key": text}


def test_a_repeat_gets_the_first_reply_from_any_server(host, saver):
    runner = Runner(refund_graph((bank := Bank()).refund).compile(checkpointer=saver))
    one, other = host(runner)("clerk"), host(runner)("clerk")
    first = one.start({"amount": 5}, None, headers=key()).json()
    assert other.start({"amount": 5}, None, headers=key('"k"')).json() == first
    assert other.start({"amount": 6}, None, headers=key()).status_code == 422
    lead = host(runner)("lead")
    answers = [lead.answer(first["pending"][0], headers=key()).json() for _ in range(2)]
    assert [each["status"] for each in answers] == ["done", "done"]
    assert one.start({"amount": 5}, None, headers=key()).json() == first
    assert (bank.paid, runner.inbox()) == ([5], [])


def test_a_key_is_its_callers_own(host, memory):
    client = host(Runner(refund_graph(print).compile(checkpointer=memory)))
    users = ("lead@north", "lead@south", "clerk@north")
    replies = [client(user).start({"amount": 5}, None, headers=key()).json() for user in users]
    assert len({each["thread_id"] for each in replies}) == 3


def test_a_repeat_of_what_still_runs_is_told_so_and_a_failure_is_recovered(host, memory):
    entered, go, errors = threading.Event(), threading.Event(), [OSError("down")]

    def work(state):
        entered.set()
        assert go.wait(60)
        if errors:
            raise errors.pop()
        return {"log": ["work"]}

    runner = Runner(chain(work).compile(checkpointer=memory))
    lead = host(runner)()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(lead.start, {"log": ["input"]}, headers=key())
        assert entered.wait(60)
        assert lead.start({"log": ["input"]}, headers=key()).status_code == 409
        go.set()
    assert first.result().status_code == 500
    assert lead.start({"log": ["input"]}, headers=key()).json()["status"] == "done"
    assert logged(runner.get("t")) == ["input", "work"]


def test_a_refused_call_leaves_its_key_unused_and_a_stream_is_replayed(host, memory):
    lead = host(Runner(refund_graph(print).compile(checkpointer=memory)))()
    assert lead.start({"amuont": 5}, path="/runs/stream", headers=key()).status_code == 422
    first, again = (
        [*events_in(lead.start({"amount": 5}, path="/runs/stream", headers=key()))] for _ in "12"
    )
    assert (first, first[-1]["status"]) == (again, "waiting")


@pytest.mark.parametrize("text", ['""', "k" * 256])
def test_a_bad_key_is_refused(site, text):
    assert site()().post("/chat", json=REFUND, headers=key(text)).status_code == 400


def test_a_guest_whose_first_reply_was_lost_asks_once(site, reviewers):
    client = site(reviewers=reviewers)
    first, again = (client().post("/chat", json=REFUND, headers=key()).json() for _ in "12")
    assert (first, len(client.runner.inbox())) == (again, 1)


def test_a_message_sent_while_waiting_is_not_sent_again_after_the_approval(site):
    web = site()()
    web.post("/chat", json=REFUND | {"thread_id": "t"})
    cancel = {"thread_id": "t", "message": "Cancel ORD-1001"}
    web.post("/chat", json=cancel, headers=key())
    web.post("/chat/resume", json={"thread_id": "t", "approved": True})
    web.post("/chat", json=cancel, headers=key())
    assert web.post("/chat", json=cancel | {"message": "hi"}, headers=key()).status_code == 422
    said = [each["content"] for each in web.get("/threads/t/history").json()["messages"]]
    assert said.count("Cancel ORD-1001") == 1


def test_a_nodes_own_404_does_not_free_the_key_for_another_body(host, memory):
    def look_up(state):
        raise HTTPException(404)

    lead = host(Runner(chain(look_up).compile(checkpointer=memory)))()
    assert [lead.start({"log": [n]}, headers=key()).status_code for n in "12"] == [500, 422]
