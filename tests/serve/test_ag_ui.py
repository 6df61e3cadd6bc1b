"""The AG-UI endpoint, driven by the official client from npm."""

import json
import os
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, MessagesState, StateGraph

from agentkit import Runner, make_action_tool
from tests.support.agents import (
    agent_of,
    refund_call,
    refund_tool,
    refunds,
    streaming_model,
    words,
)
from tests.support.chats import desk, reply
from tests.support.graphs import Bank, asking, chain, logged
from tests.support.host import hosting
from tests.support.review import PACKAGES, package_file
from tests.support.servers import wait_until


@pytest.fixture
def front_end(host):
    """Gives a function that makes one run with the client, and returns what it then holds."""
    package_file("@ag-ui/client")
    with ExitStack() as stack:

        def connect(runner, user="lead", **options):
            script = Path(__file__).with_name("ag_ui_client.cjs")
            node = subprocess.Popen(
                ["node", script, f"{host(runner, **options).url}/ag-ui", user],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"NODE_PATH": str(PACKAGES)},
            )
            stack.enter_context(node)
            stack.callback(node.kill)

            def run(**command):
                print(json.dumps(command), file=node.stdin, flush=True)
                result = json.loads(node.stdout.readline())
                assert result["error"] is None or "stopAt" in command
                return result

            return run

        yield connect


def refunding(model, bank, saver):
    return Runner(agent_of(model, [make_action_tool(refund_tool(bank))], saver=saver))


def resolving(result, *payloads):
    pairs = zip(result["interrupts"], payloads, strict=True)
    return [{"interruptId": i["id"], "status": "resolved", "payload": p} for i, p in pairs]


def cancelling(result):
    return [{"interruptId": each["id"], "status": "cancelled"} for each in result["interrupts"]]


def deltas(result):
    return [each["delta"] for each in result["events"] if each["type"] == "TEXT_MESSAGE_CONTENT"]


def roles(result):
    return [message["role"] for message in result["messages"]]


def test_it_streams_pauses_approves_and_rejects(front_end, memory):
    replies = refund_call(5), words("It ", "is paid."), refund_call(6), words("Not paid.")
    with streaming_model(*replies) as model:
        run = front_end(runner := refunding(model, bank := Bank(), memory))
        paused = run(say="Refund 5.")
        (interrupt,) = paused["interrupts"]
        assert (interrupt["reason"], interrupt["toolCallId"], bank.paid) == ("tool_call", "c5", [])
        assert interrupt["metadata"]["request"]["value"]["args"] == {"amount": 5}
        approved = run(resume=resolving(paused, {"approved": True}))
        assert (deltas(approved), approved["interrupts"]) == (["It ", "is paid."], [])
        rejected = run(resume=resolving(run(say="And 6."), {"type": "reject", "message": "No."}))
    assert (deltas(rejected), bank.paid) == (["Not paid."], [5])
    assert roles(rejected) == ["user", "assistant", "tool", "assistant"] * 2
    held = runner.get("t").values["messages"]
    assert [each["id"] for each in rejected["messages"]] == [each.id for each in held]


def test_stop_cancels_the_run_and_the_chat_goes_on(front_end, memory):
    with streaming_model(words(*["word "] * 3000), words("Yes."), seconds_a_chunk=0.02) as model:
        run = front_end(runner := refunding(model, Bank(), memory))
        run(say="Talk.", stopAt="TEXT_MESSAGE_CONTENT")
        wait_until(lambda: runner.get("t").status == "cancelled")
        assert deltas(run(say="Still there?")) == ["Yes."]
    assert [each.by for each in runner.audit("t") if each.event == "cancelled"] == ["lead"]


def test_hanging_up_after_an_answer_loses_no_approval(front_end, memory):
    go = threading.Event()

    def slow(prompt):
        assert go.wait(60)
        return "Paid."

    run = front_end(runner := refunding([refunds(5), slow], bank := Bank(), memory))
    run(resume=resolving(run(say="Refund."), "approve"), stopAt="TOOL_CALL_RESULT")
    go.set()
    wait_until(lambda: runner.get("t").status == "done")
    assert bank.paid == [5]


def test_several_interrupts_are_edited_and_dismissed_in_one_run(front_end, memory):
    run = front_end(refunding([refunds(5, 6), "Done."], bank := Bank(), memory))
    paused = run(say="Refund both.")
    assert {each["toolCallId"] for each in paused["interrupts"]} == {"c0", "c1"}
    edit = resolving(paused, *[{"approved": True, "editedArgs": {"amount": 1}}] * 2)[0]
    assert (deltas(run(resume=[edit, cancelling(paused)[1]])), bank.paid) == (["Done."], [1])


def test_a_bad_answer_is_an_error_and_one_given_elsewhere_is_news(front_end, memory):
    run = front_end(runner := refunding([refunds(5), "Refused."], bank := Bank(), memory))
    paused = run(say="Refund.")
    refused = run(resume=resolving(paused, {"approved": "no"}))["events"][-1]
    assert (refused["type"], refused["code"]) == ("RUN_ERROR", "422")
    runner.resume(paused["interrupts"][0]["id"], "reject")
    late = run(resume=resolving(paused, "approve"))
    assert [each["name"] for each in late["events"] if "name" in each] == ["agentkit.not_pending"]
    assert (late["messages"][-1]["content"], late["interrupts"], bank.paid) == ("Refused.", [], [])


def test_a_customer_waits_for_a_reviewer_and_a_reload_catches_up(front_end, memory):
    runner = refunding([refunds(5), "Paid."], Bank(), memory)
    run = front_end(runner, "customer-1")
    waiting = run(say="Refund.")
    assert (waiting["interrupts"], waiting["events"][-2]["name"]) == ([], "agentkit.waiting")
    assert "STATE_SNAPSHOT" not in [each["type"] for each in waiting["events"]]
    runner.resume(runner.inbox()[0].id, "approve", by="lead")
    assert roles(front_end(runner, "customer-1")()) == ["user", "assistant", "tool", "assistant"]


def test_langchains_own_approvals_are_interrupts_too(front_end, memory):
    def refund(amount: int):
        """Refund an amount."""
        return "paid"

    review = HumanInTheLoopMiddleware({"refund": True})
    run = front_end(Runner(agent_of([refunds(5), "Done."], [refund], review, saver=memory)))
    done = run(resume=resolving(run(say="Refund."), {"approved": True}))
    assert [each["content"] for each in done["messages"]][-2:] == ["paid", "Done."]


def test_a_graph_without_messages_asks_its_question(front_end, memory):
    runner = Runner(chain(asking("How many?", int)).compile(checkpointer=memory))
    run = front_end(runner, to_input=lambda sent, _: {"log": [sent["messages"][-1]["content"]]})
    asked = run(say="Count.")
    (interrupt,) = asked["interrupts"]
    assert (interrupt["message"], interrupt["responseSchema"]["type"]) == ("How many?", "integer")
    run(resume=resolving(asked, 3))
    assert logged(runner.get("t")) == ["Count.", ("How many?", 3)]
    assert run(resume=cancelling(run(say="Again.")))["events"][-1]["outcome"]["type"] == "cancelled"


def test_an_old_message_is_never_input_again_where_the_state_keeps_none(front_end, memory):
    calls = []

    def pay(state):
        calls.append(state["log"][-2])
        raise OSError("down")

    def to_input(sent, caller):
        return {"log": [each["content"] for each in sent["messages"]]}

    runner = Runner(chain(asking("Go?"), pay).compile(checkpointer=memory))
    run = front_end(runner, to_input=to_input)
    resume = resolving(run(say="A"), "yes")
    assert [run(resume=resume)["events"][-1]["code"] for _ in "12"] == ["failed", "failed"]
    assert calls == ["A"]


def test_an_agent_within_a_graph_keeps_its_messages_in_order(front_end, memory):
    agent = agent_of([refunds(5), "Done."], [make_action_tool(refund_tool(Bank()))])
    builder = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    runner = Runner(builder.compile(checkpointer=memory))
    paused = front_end(runner)(say="Refund.")
    assert roles(paused) == ["user", "assistant"]
    done = front_end(runner)(resume=resolving(paused, "approve"))
    assert roles(done) == ["user", "assistant", "tool", "assistant"]


def test_a_client_that_hangs_up_late_cancels_no_later_run(host, memory):
    def flood(state, runtime):
        for _ in range(1000):
            runtime.stream_writer("x" * 20_000)

    runner = Runner(chain(flood, asking("Go?")).compile(checkpointer=memory))
    body = {
        "threadId": "t",
        "runId": "r",
        "messages": [{"id": "m", "role": "user", "content": "A"}],
    }
    with (
        hosting(runner, to_input=lambda *_: {"log": []}) as client,
        client().following("/ag-ui", body),
    ):
        wait_until(lambda: runner.inbox() and runner.get("t").status == "waiting")
    assert runner.get("t").status == "waiting"


def test_a_person_takes_over_and_the_client_keeps_the_whole_conversation(front_end, memory):
    run = front_end(runner := desk(memory), "customer")
    run(say="help")
    kept = run(say="Hello?")
    (told,) = [each["value"] for each in kept["events"] if each.get("name") == "agentkit.takeover"]
    assert (deltas(kept), kept["interrupts"], told["claimed_by"]) == ([], [], None)
    runner.resume(told["id"], reply("Hi"), by="Ana")
    texts = ["help", "One moment.", "Hello?", "Ana, a colleague: Hi"]
    assert [each["content"] for each in run()["messages"]] == texts
    run(say="Thanks")
    runner.resume(told["id"], "hand_back", by="Ana")
    assert [m["content"] for m in run(say="abc")["messages"]] == [*texts, "Thanks", "abc", "cba"]
