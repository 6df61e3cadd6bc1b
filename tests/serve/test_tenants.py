"""A caller of one tenant can never see or answer another's."""

import json

import pytest
from fastapi.testclient import TestClient

from agentkit import Runner, build_support_system, make_action_tool
from agentkit.serve import Limits, Reviewer, create_app, load_reviewers
from tests.support.agents import agent_of, refund_tool, refunds, say
from tests.support.graphs import Bank
from tests.support.host import host_app

SECRET = "only-north-may-read-this"
AMOUNT = 987_654


def bodies(request_id):
    """For each POST route, all that a stranger could try."""
    message = {"id": "m", "role": "user", "content": "hi"}
    run = {"threadId": "t", "runId": "r", "messages": []}
    resumes = [
        [{"interruptId": request_id, "status": status, "payload": "approve"}]
        for status in ("resolved", "cancelled")
    ]
    start = {"input": say(), "thread_id": "t"}
    starts = [start, start | {"supersede": True}, start | {"supersede": True, "tenant": "north"}]
    return {
        "/runs": starts,
        "/runs/stream": starts,
        "/inbox/{request_id}": [{"answer": "approve"}],
        "/inbox/{request_id}/stream": [{"answer": "approve"}],
        "/review/check": [{"id": request_id, "answer": {"type": "edit", "args": {"amount": 1}}}],
        "/review/dismiss": [{"id": each, "note": "x"} for each in (request_id, "thread:t")],
        "/threads/{thread_id}/signal": [{"event": "packed"}],
        "/threads/{thread_id}/messages": [
            {"text": "hi"},
            {"text": "hi", "withdraw": request_id},
            {"text": "hi", "tenant": "north"},
        ],
        "/threads/{thread_id}/cancel": [{}],
        "/threads/{thread_id}/recover": [{}],
        "/ag-ui": [
            run,
            run | {"messages": [message]},
            *(run | {"resume": each} for each in resumes),
            *(run | {"threadId": "own", "resume": each} for each in resumes),
        ],
        "/chat": [{"thread_id": "t", "message": "hi"}],
        "/chat/resume": [{"thread_id": "t", "approved": True, "approval_id": request_id}],
    }


def try_every_route(web, app, prefix, request_id):
    """A route that is added later is tried too, and a new POST fails here until it has bodies."""
    of_the_page = {f"/review/{name}": ["get"] for name in ("filters", "item", "conversation")}
    for path, methods in (
        app.openapi()["paths"] | of_the_page | {"/review/check": ["post"]}
    ).items():
        path = path.removeprefix(prefix)
        url = prefix + path.format(request_id=request_id, thread_id="t")
        for body in bodies(request_id)[path] if "post" in methods else ():
            yield path, web.post(url, json=body)
        if "get" in methods and path != "/eval/run":
            of_items = ({"id": each, "keep": each} for each in (request_id, "thread:t"))
            for query in ({}, {"thread_id": "t", "tenant": "north"}, {"after": 0}, *of_items):
                yield path, web.get(url, params=query)


@pytest.mark.parametrize("stranger", ["lead@south", "lead", "customer-1@south"])
def test_no_route_of_the_api_reaches_another_tenant(saver, stranger):
    tool = make_action_tool(refund_tool(bank := Bank()))
    runner = Runner(
        agent_of([refunds(AMOUNT), "Own.", "Paid."], [tool], saver=saver), name="billing"
    )
    app = host_app(runner)
    with TestClient(app, headers={"X-User": "customer-1@north"}) as web:
        started = web.post("/a/gent/runs", json={"input": say(SECRET), "thread_id": "t"})
        (request,) = started.json()["pending"]
        web.headers["X-User"] = stranger
        web.post("/a/gent/runs", json={"input": say(), "thread_id": "own"})
        before = runner.audit("t")
        for path, response in try_every_route(web, app, "/a/gent", request["id"]):
            assert not [each for each in (SECRET, str(AMOUNT), '"north"') if each in response.text]
            if "{" in path or path.startswith("/runs"):
                assert response.status_code in (403, 404, 409), path
            if path == "/metrics":
                assert 'open_requests{graph="billing"} 1' not in response.text
        assert (runner.audit("t"), bank.paid) == (before, [])

        web.headers["X-User"] = "lead@north"
        assert 'open_requests{graph="billing"} 1' in web.get("/a/gent/metrics").text
        assert SECRET in web.get("/a/gent/threads/t/history").text
        web.headers["X-User"] = "operator"
        assert [each["tenant"] for each in web.get("/a/gent/inbox").json()] == ["north"]
        web.post(f"/a/gent/inbox/{request['id']}", json={"answer": "approve"})
    assert bank.paid == [AMOUNT]


def test_no_route_of_the_whole_app_reaches_another_tenant(memory, tmp_path):
    file = tmp_path / "reviewers.csv"
    file.write_text(
        f"name,token,Tenant\nlead,{'n' * 16},north\nlead,{'s' * 16},south\nx,{'x' * 16},"
    )
    runner = Runner(build_support_system(checkpointer=memory))
    app = create_app(runner, reviewers=load_reviewers(file))
    with TestClient(app, headers={"Authorization": f"Bearer {'n' * 16}"}) as web:
        asked = web.post("/chat", json={"thread_id": "t", "message": "Please refund ORD-1002"})
        before = runner.audit("t")
        for token in (f"Bearer {'s' * 16}", f"Bearer {'x' * 16}", ""):
            web.headers["Authorization"] = token
            for _, response in try_every_route(web, app, "", asked.json()["approval"]["id"]):
                assert "ORD-1002" not in response.text
    assert (runner.audit("t"), runner.get("t").tenant) == (before, "north")


def test_where_no_reviewer_has_a_tenant_each_sees_all(memory):
    runner = Runner(build_support_system(checkpointer=memory))
    runner.start({"message": "Please refund ORD-1002"}, tenant="north")
    app = create_app(runner, reviewers=[Reviewer(name="lead", token="t" * 16)])
    shown = TestClient(app).get("/inbox", headers={"Authorization": f"Bearer {'t' * 16}"})
    assert [each["tenant"] for each in json.loads(shown.text)] == ["north"]


def test_a_thread_named_after_anothers_request_streams_only_itself(host, memory):
    tool = make_action_tool(refund_tool(Bank()))
    client = host(Runner(agent_of([refunds(AMOUNT), "Own."], [tool], saver=memory)))
    (request,) = client("lead@north").start(say()).json()["pending"]
    streamed = client("customer@south").start(say(), request["id"], "/runs/stream").text
    assert ("Own." in streamed, str(AMOUNT) in streamed) == (True, False)


def test_a_kept_reply_opens_no_thread_that_has_gone_to_another_tenant(host, memory):
    tool = make_action_tool(refund_tool(Bank()))
    client = host(Runner(agent_of([refunds(1), "Paid.", refunds(2), SECRET], [tool], saver=memory)))
    south, north = client("lead@south"), client("lead@north")
    (request,) = client("clerk@south").start(say()).json()["pending"]
    answer = {"json": {"answer": "approve"}, "headers": {"Idempotency-Key": "k"}}
    assert "Paid." in south.post(f"/inbox/{request['id']}/stream", **answer).text
    memory.delete_thread("t")
    north.answer(client("clerk@north").start(say()).json()["pending"][0])
    assert SECRET not in south.post(f"/inbox/{request['id']}/stream", **answer).text


def test_a_stranger_cannot_use_up_a_threads_messages(host, memory):
    client = host(
        Runner(agent_of(["1", "2"], [], saver=memory)), limits=Limits(messages_per_minute=2)
    )
    users = ("customer-1", "customer-2", "customer-2", "customer-1")
    assert [client(user).start(say()).status_code for user in users] == [200, 404, 404, 200]
