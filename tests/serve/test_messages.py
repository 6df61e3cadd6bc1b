"""A thread as a chat over HTTP, and the other routes while a person has it."""

from fastapi import HTTPException

from agentkit import Chat
from agentkit.serve import Limits
from tests.support.agents import say
from tests.support.chats import REASON, call_a_person, desk, reply, said_by_people
from tests.support.host import text_of

PATH = "/threads/t/messages"


def send(client, text, key=None, **more):
    return client.post(PATH, json={"text": text, **more}, headers=key and {"Idempotency-Key": key})


def said(client):
    found = client.get(PATH).json()["messages"]
    return [(each["person"] or each["role"], each["text"]) for each in found]


def test_a_customer_talks_to_the_graph_then_to_a_person_and_to_the_graph_again(host, saver):
    client = host(desk(saver))
    kim, ana = client("customer-kim@north"), client("ana@north")
    assert send(kim, "abc").json()["reply"] == "cba"
    request = send(kim, "help").json()["takeover"]
    assert request == {"id": request["id"], "claimed_by": None, "is_silent": True}
    assert [send(kim, "Hello?", "k").json()["reply"] for _ in range(2)] == ["", ""]
    for _ in range(2):
        answered = ana.answer(request, reply("Hi"), headers={"Idempotency-Key": "r"}).json()
    assert (answered["takeover"]["claimed_by"], answered["takeover"]["value"]["reason"]) == (
        "ana",
        REASON,
    )
    for path in (PATH, "/threads/t/history", "/threads/t/events", "/threads/t/trace"):
        assert REASON not in kim.get(path).raise_for_status().text
    assert kim.answer(request, "hand_back").status_code == 403
    assert ana.answer(request, "hand_back").json()["takeover"] is None
    assert send(kim, "xy").json()["reply"] == "yx"
    assert said(kim)[3:] == [
        *[("assistant", "One moment."), ("user", "Hello?"), ("ana", "Hi")],
        *[("user", "xy"), ("assistant", "yx")],
    ]
    assert "details" not in kim.get(PATH).text


def test_a_message_is_answered_while_the_thread_waits_or_withdraws_the_request(host, memory):
    client = host(desk(memory))
    kim, other = client("customer-kim"), client("customer-max")
    (request,) = send(kim, "pay").json()["pending"]
    beside = send(kim, "abc").json()
    assert (beside["reply"], beside["pending"]) == ("cba", [request])
    for response in (other.get(PATH), send(other, "abc"), send(other, "x", withdraw=request["id"])):
        assert response.status_code == 404
    assert send(kim, "no", withdraw=request["id"]).json()["pending"] == []

    (request,) = send(kim, "pay").json()["pending"]
    client("ana").answer(request, "yes")
    late = send(kim, "no", withdraw=request["id"])
    assert (late.status_code, late.json()["outcome"], "ana" in late.text) == (
        409,
        "answered",
        False,
    )
    assert said(kim)[-1] == ("assistant", "They said yes.")


def test_the_hosts_to_input_sees_every_message_wherever_it_goes(host, memory):
    async def to_input(sent, caller):
        (message,) = sent["messages"]
        if "spam" in message["content"]:
            raise HTTPException(422, "No.")
        return {"messages": [message | {"content": message["content"].replace("4242", "#")}]}

    kim = host(runner := desk(memory), to_input=to_input)("customer-kim")
    for text in ("a4242", "pay", "b4242", "help", "c4242"):
        send(kim, text).raise_for_status()
        assert send(kim, "spam").status_code == 422
    written = [each.text for each in Chat(runner).history("t") if each.role == "user"]
    assert written == ["a#", "pay", "b#", "help", "c#"]


def test_bad_messages_and_too_many_are_refused(host, memory):
    client = host(desk(memory), limits=Limits(messages_per_minute=2))
    kim = client("customer-kim")
    refused = [
        send(kim, " "),
        send(kim, 5),
        send(kim, "a", role="tool"),
        send(kim, "a", tenant="x"),
    ]
    assert [each.status_code for each in refused] == [422, 422, 422, 403]
    assert kim.get(PATH).status_code == 404
    assert [send(kim, "a").status_code for _ in range(3)] == [200, 200, 429]
    assert kim.post("/threads/u%23aside/messages", json={"text": "a"}).status_code == 422
    message = {"id": "m", "role": "user", "content": "a"}
    run = {"threadId": "u#aside", "runId": "r", "messages": [message]}
    assert "cannot end in #aside" in kim.post("/ag-ui", json=run).text


def test_the_run_routes_show_no_old_reply_for_a_message_that_is_kept(host, memory):
    client = host(runner := desk(memory))
    kim, ana = client("customer-kim"), client("ana")
    request = kim.start(say("help")).json()["takeover"]
    kept = kim.start(say("Hello?")).json()
    assert (kept["status"], kept["values"]["messages"][-1]["content"]) == ("done", "Hello?")
    for who, path, body in [
        (kim, "/runs/stream", {"input": say("Anyone?"), "thread_id": "t"}),
        (kim, "/threads/t/events", None),
        (ana, f"/inbox/{request['id']}/stream", {"answer": reply("Hi")}),
    ]:
        with who.following(path, body) as events:
            assert [(e["type"], e["takeover"]["id"]) for e in events] == [("end", request["id"])]
    before = kim.get("/threads/t/history").json()["messages"]
    assert [each["content"] for each in before[2:]] == ["Hello?", "Anyone?", "ana, a colleague: Hi"]
    ana.answer(request, "hand_back")
    kim.start(say("abc"))
    assert kim.get("/threads/t/history").json()["messages"][:-2] == before
    with kim.following("/threads/t/events") as events:
        assert text_of(events) == "cba"
    assert said_by_people(runner) == [("ana", "Hi")]


def test_an_ag_ui_client_that_missed_the_snapshot_has_each_message_kept_once(host, memory):
    kim = host(runner := desk(memory))("kim")
    call_a_person(runner)
    messages = [{"id": text, "role": "user", "content": text} for text in ("one", "two")]
    for count in (1, 2, 2):
        kim.post("/ag-ui", json={"threadId": "t", "runId": "r", "messages": messages[:count]})
    assert said(kim)[2:] == [("user", "one"), ("user", "two")]
