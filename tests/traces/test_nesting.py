"""Which spans a run has, what they say, and where the user's own go."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from langchain_core.tools import ToolException, tool
from langgraph.func import entrypoint, task
from langgraph.types import Command, RetryPolicy
from opentelemetry import trace
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler

from agentkit import ActionMiddleware, Runner, load_model, make_action_tool
from agentkit.testing import ScriptedModel, reply
from tests.support.agents import agent_of, approve_all, refund_tool, refunds, say
from tests.support.graphs import Bank, asking, calls, chain, refund_graph, side_by_side
from tests.support.providers import serve

RUN = "invoke_workflow g"


def driven(builder, saver, make_runner=Runner):
    return make_runner(builder.compile(checkpointer=saver), name="g")


def test_a_run_is_a_child_of_the_hosts_span(spans, memory, make_runner):
    def work(state):
        return spans.mark("query")

    with spans.opened("POST"):
        driven(chain(work), memory, make_runner).start({}, thread_id="t", tenant="acme")

    assert spans.paths("query") == [f"POST > {RUN} > node work > query"]
    assert len(spans.all()) == 4
    assert spans.named(RUN)[0]["attributes"] == {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.agent.name": "g",
        "gen_ai.conversation.id": "t",
        "agentkit.run.kind": "start",
        "agentkit.status": "done",
        "agentkit.tenant": "acme",
    }


@pytest.mark.parametrize("is_async", [False, True])
def test_a_node_is_current_again_after_its_subgraph_and_its_tool(spans, memory, is_async):
    @tool
    def look() -> str:
        """Look."""
        return str(spans.mark("in tool"))

    def first(state):
        return spans.mark("in first")

    def second(state):
        return spans.mark("in second")

    inner = chain(first, second).compile()

    def blocking(state):
        inner.invoke({})
        spans.mark("in between")
        with spans.opened("own"):
            look.invoke({})
        look.invoke({})
        return spans.mark("in the end")

    async def awaiting(state):
        await inner.ainvoke({})
        spans.mark("in between")
        with spans.opened("own"):
            await look.ainvoke({})
        await look.ainvoke({})
        return spans.mark("in the end")

    builder = side_by_side(outer=awaiting if is_async else blocking)
    runner = driven(builder.add_node("next", first).add_edge("outer", "next"), memory)
    asyncio.run(runner.astart({})) if is_async else runner.start({})

    assert spans.paths("in ") == [
        f"{RUN} > node outer > node outer/first > in first",
        f"{RUN} > node outer > node outer/second > in second",
        f"{RUN} > node outer > in between",
        f"{RUN} > node outer > own > execute_tool look > in tool",
        f"{RUN} > node outer > execute_tool look > in tool",
        f"{RUN} > node outer > in the end",
        f"{RUN} > node next > in first",
    ]


def test_parallel_nodes_keep_their_spans_apart(spans, memory, make_runner):
    both = Barrier(2, timeout=30)

    def marking(name):
        return lambda state: (both.wait(), spans.mark(f"in {name}"))[1]

    driven(side_by_side(a=marking("a"), b=marking("b")), memory, make_runner).start({})
    assert sorted(spans.paths("in ")) == [f"{RUN} > node a > in a", f"{RUN} > node b > in b"]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_entrypoint_is_the_node_around_its_tasks(spans, memory, is_async):
    @task
    def part():
        return spans.mark("in part")

    def blocking(input):
        return [each.result() for each in (part(), part())]

    async def awaiting(input):
        return await asyncio.gather(part(), part())

    runner = Runner(entrypoint(checkpointer=memory)(awaiting if is_async else blocking), name="g")
    asyncio.run(runner.astart({})) if is_async else runner.start({})

    whole = "awaiting" if is_async else "blocking"
    assert spans.paths("in part") == [f"{RUN} > node {whole} > in part"] * 2


def test_a_model_call_from_a_thread_of_the_nodes_own_stays_in_the_trace(spans, memory):
    def work(state, config):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ScriptedModel(["Hi."]).invoke, "Hello.", config).result()

    driven(chain(work), memory).start({})
    assert spans.paths("chat") == [f"{RUN} > chat scripted"]


@pytest.mark.parametrize("mode", ["updates", "messages"])
def test_a_stream_leaves_its_reader_in_the_readers_span(spans, memory, mode):
    def first(state):
        ScriptedModel(["Hi."]).invoke("Hello.")
        return spans.mark("in first")

    def second(state):
        return spans.mark("in second")

    runner, seen = driven(chain(first, second), memory), []

    async def read():
        async for _ in runner.astream({}, stream_mode=mode):
            seen.append(trace.get_current_span())

    with spans.opened("GET") as request:
        seen += [trace.get_current_span() for _ in runner.stream({}, stream_mode=mode)]
        asyncio.run(read())
        seen.append(trace.get_current_span())

    assert len(seen) >= 5
    assert all(span is request for span in seen)
    assert spans.paths("in second") == [f"GET > {RUN} > node second > in second"] * 2


def test_a_stream_may_be_read_from_any_thread_and_closed_early(spans, memory, caplog):
    nodes = [(name, lambda state: {}) for name in "abc"]
    builder = side_by_side(first=lambda state: {}).add_sequence(nodes).add_edge("first", "a")
    events = driven(builder, memory).stream({}, stream_mode="updates")
    for _ in range(2):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(next, events).result()
    events.close()

    assert spans.paths("node")[:2] == [f"{RUN} > node first", f"{RUN} > node a"]
    assert len(spans.traces()) == 1
    assert (spans.values(RUN), spans.errors(), caplog.text) == (["stalled"], [], "")


@pytest.mark.parametrize("is_async", [False, True])
def test_an_effect_is_the_execution_of_a_tool(spans, memory, make_runner, is_async):
    def refund(amount, idempotency_key):
        spans.mark(f"POST {idempotency_key}")

    async def arefund(amount, idempotency_key):
        refund(amount, idempotency_key)

    builder = refund_graph(arefund if is_async else refund, key=lambda args: "order 1")
    runner = driven(builder, memory, make_runner)
    for _ in range(2):
        approve_all(runner, runner.start({"amount": 5}))

    [key] = spans.values("execute_tool", "agentkit.effect.key")
    assert spans.paths("POST") == [f"{RUN} > {RUN} > node pay > execute_tool refund > POST {key}"]
    made, skipped = spans.named("node pay")
    assert made["events"] == []
    assert [(e["name"], e["attributes"]["agentkit.effect.key"]) for e in skipped["events"]] == [
        ("agentkit.not_repeated", key)
    ]


def test_each_attempt_at_an_effect_has_a_span(spans, memory):
    runner = driven(refund_graph(Bank(TimeoutError()).refund), memory)
    run = runner.resume(runner.start({"amount": 5}).pending[0].id, "approve")
    runner.resume(run.pending[0].id, "retry")

    assert spans.values("execute_tool", "agentkit.effect.attempt") == [1, 2]
    assert spans.errors() == [("execute_tool refund", "TimeoutError")]
    assert spans.values("wait", "agentkit.request.decision") == ["approve", "retry"]


@pytest.mark.parametrize("by_middleware", [False, True])
def test_an_agents_action_has_one_span_and_only_when_it_runs(
    spans, memory, make_runner, by_middleware
):
    refund = refund_tool(Bank())
    tools = [refund if by_middleware else make_action_tool(refund)]
    middleware = [ActionMiddleware({"refund": {}})] if by_middleware else []
    agent = agent_of([refunds(5, 6), "Done."], tools, *middleware, saver=memory)
    runner = make_runner(agent, name="a")
    by_amount = {each.value["args"]["amount"]: each.id for each in runner.start(say()).pending}
    runner.resume(by_amount[5], "reject")
    runner.resume(by_amount[6], "approve")

    assert spans.paths("execute_tool") == [
        "invoke_agent a > invoke_agent a > node tools > execute_tool refund"
    ]
    assert spans.values("execute_tool", "gen_ai.tool.call.id") == ["c1"]
    assert spans.values("execute_tool", "agentkit.effect.attempt") == [1]
    assert spans.errors() == []


def test_a_tool_that_tells_the_model_of_its_failure_has_failed(spans, memory):
    @tool
    def look() -> str:
        """Look."""
        raise ToolException("No such order.")

    look.handle_tool_error = True
    tools = [look, make_action_tool(refund_tool(Bank(ToolException("Too late."))))]
    steps = [calls(("look", {})), refunds(5), "Sorry."]
    runner = Runner(agent_of(steps, tools, saver=memory))
    approve_all(runner, runner.start(say()))

    assert spans.values("execute_tool") == ["failed", "refused"]
    assert [kind for _, kind in spans.errors()] == ["tool_error"] * 2


def test_a_model_call_reports_its_tokens_and_the_run_their_sum(spans, memory, make_runner):
    with serve() as server:
        server.say("One.", "Two.")
        model = load_model("openai:gpt-4o", base_url=server.base_url("openai"), api_key="k")

        def work(state):
            return {"log": [model.invoke("Count.").usage_metadata for _ in range(2)]}

        run = driven(chain(work), memory, make_runner).start({}, thread_id="t")

    tokens, (chat, _) = run.values["log"][0], spans.named("chat gpt-4o")
    assert spans.paths("chat") == [f"{RUN} > node work > chat gpt-4o"] * 2
    assert chat["kind"] == "SpanKind.CLIENT"
    assert chat["attributes"] == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.conversation.id": "t",
        "gen_ai.response.model": "gpt-4o",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": tokens["input_tokens"],
        "gen_ai.usage.output_tokens": tokens["output_tokens"],
    }
    assert spans.values(RUN, "gen_ai.usage.input_tokens") == [2 * tokens["input_tokens"]]
    assert spans.values(RUN, "agentkit.cost")[0] > 0


def test_a_pause_and_a_handover_are_no_errors(spans, memory, make_runner):
    def leave(state):
        return Command(graph=Command.PARENT, goto="last")

    builder = side_by_side(sub=chain(asking("Go?"), leave).compile())
    runner = driven(builder.add_node("last", lambda state: {}), memory, make_runner)
    runner.resume(runner.start({}).pending[0].id, "yes")

    assert spans.errors() == []
    assert spans.values("node sub") == ["paused", "paused", "done", "done", "done"]
    assert spans.values(RUN) == ["waiting", "done"]


def test_a_node_that_is_retried_fails_and_its_run_does_not(spans, memory, make_runner):
    model = ScriptedModel([ConnectionError(), reply("Hi.")])
    policy = RetryPolicy(initial_interval=0, jitter=False)
    builder = side_by_side(first=lambda state: {}).add_edge("first", "work")
    builder.add_node("work", lambda state: model.invoke("Hello.") and {}, retry_policy=policy)
    driven(builder, memory, make_runner).start({})

    assert spans.paths("node work") == [f"{RUN} > node work"] * 2
    assert spans.errors() == [(name, "ConnectionError") for name in ("chat scripted", "node work")]


def test_no_span_holds_what_was_said_asked_answered_or_raised(spans, memory, make_runner):
    @tool
    def send(to: str) -> str:
        """Send PRIVATE mail."""
        if to.endswith("2"):
            raise RuntimeError(f"No {to}")
        return to

    steps = [calls(("send", {"to": f"PRIVATE {n}"})) for n in (1, 2)]
    agent = agent_of(steps, [make_action_tool(send, key=lambda args: args["to"])], saver=memory)
    runner = make_runner(agent, name="a")
    run = runner.start(say("PRIVATE"), by="PRIVATE", config={"metadata": {"a": "PRIVATE"}})
    run = runner.resume(run.pending[0].id, {"type": "approve", "message": "PRIVATE"}, by="PRIVATE")
    with pytest.raises(RuntimeError, match="PRIVATE"):
        runner.resume(run.pending[0].id, "approve")
    runner = driven(chain(asking({"name": "PRIVATE"})), memory, make_runner)
    runner.resume(runner.start({}).pending[0].id, {"type": "PRIVATE"})

    assert "PRIVATE" not in spans.path.read_text()
    assert len(spans.named("wait")) == 3
    failed = ("execute_tool send", "node tools", "invoke_agent a")
    assert spans.errors() == [(name, "RuntimeError") for name in failed]


def test_a_sampler_that_raises_does_not_disturb_a_payment(start_tracing, memory, caplog):
    class Broken(StaticSampler):
        def should_sample(self, *args, **kwargs):
            raise KeyError("route")

    start_tracing(sampler=Broken(Decision.DROP))
    runner = driven(refund_graph((bank := Bank()).refund), memory)

    assert approve_all(runner, runner.start({"amount": 5})).status == "done"
    assert bank.paid == [5]
    assert "A span was lost" in caplog.text


def test_a_runner_within_a_node_has_each_span_once(spans, memory, make_runner):
    def inner(state):
        ScriptedModel(["Hi"]).invoke("Hello")

    def outer(state):
        Runner(chain(inner).compile(checkpointer=memory), name="other").start({})

    driven(chain(outer), memory, make_runner).start({})
    assert spans.paths("node inner") == [f"{RUN} > node outer > invoke_workflow other > node inner"]
    assert len(spans.named("chat")) == 1
