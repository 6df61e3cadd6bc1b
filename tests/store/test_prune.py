from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from agentkit import (
    ConfigurationError,
    InputError,
    Pruned,
    Runner,
    SupportChat,
    UnknownThreadError,
    build_support_system,
    history,
    open_checkpointer,
    prune,
)
from tests.runner.test_fork import counting
from tests.support.graphs import Bank, Log, asking, chain, logged, refund_graph

NOW = timedelta(0)


class Chat(TypedDict, total=False):
    said: Annotated[list[str], history(snapshot_every=5)]
    notes: Annotated[list[str], history(snapshot_every=3)]
    never: Annotated[list[str], history()]
    last: list[str]


def reply(state):
    return {"said": ["ok"], "last": state["said"][-1:]}


def chat(saver):
    return Runner(chain(reply, state=Chat).compile(checkpointer=saver))


def stored(saver):
    return len([*saver.list(None)])


def paid(runner, thread_id):
    runner.resume(runner.start({"amount": 40}, thread_id=thread_id).pending[0].id, "approve")


def test_only_old_finished_threads_go_and_their_audit_and_keys_stay(saver):
    bank = Bank(ValueError("no such card"))
    graph = refund_graph(bank.refund, idempotent=True, key=lambda args: "A-1")
    runner = Runner(graph.compile(checkpointer=saver))
    with pytest.raises(ValueError, match="card"):
        paid(runner, "failed")
    paid(runner, "done")
    runner.start({"amount": 40}, thread_id="waiting")
    runner.start({"amount": 40}, thread_id="running", defer=True)
    before = stored(saver)

    assert prune(saver, older_than=timedelta(days=1)) == Pruned()
    dry = prune(saver, older_than=NOW, dry_run=True)
    assert (dry.threads, stored(saver)) == (1, before)
    assert prune(saver, older_than=NOW) == dry
    assert stored(saver) == before - dry.checkpoints

    with pytest.raises(UnknownThreadError):
        runner.get("done")
    assert runner.audit("done")[-1].event == "effect_done"
    assert [runner.get(each).status for each in ("failed", "running")] == ["failed", "running"]
    run = runner.resume(runner.inbox()[0].id, "approve")
    assert run.values["approvals"][-1]["outcome"] == "duplicate"


def test_audit_and_effects_go_when_told_also_those_of_threads_dropped_earlier(saver):
    runner = Runner(refund_graph(Bank().refund).compile(checkpointer=saver))
    paid(runner, "first")
    prune(saver, older_than=NOW)
    paid(runner, "second")
    runner.start({"amount": 40}, thread_id="waiting")
    options = {"older_than": NOW, "drop_audit": True, "drop_effects": True}
    entries = len(runner.audit("first") + runner.audit("second"))
    dry = prune(saver, dry_run=True, **options)
    assert (prune(saver, **options), dry.audit_entries, dry.effects) == (dry, entries, 2)
    assert len(runner.audit("waiting")) == 2


def test_a_thread_that_a_direct_invoke_has_paused_since_is_not_dropped(saver):
    runner = Runner(chain(asking("Go?")).compile(checkpointer=saver))
    runner.resume(runner.start({"log": []}, thread_id="t").pending[0].id, "yes")
    config = {"configurable": {"thread_id": "t"}}
    runner.graph.invoke({"log": []}, config)
    assert prune(saver, older_than=NOW, keep_steps=1).threads == 0
    assert len(runner.graph.invoke(Command(resume="again"), config)["log"]) == 2


def test_a_waiting_conversation_keeps_what_was_said_meanwhile(memory):
    support = SupportChat(Runner(build_support_system(checkpointer=memory)))
    support.send("t", "Refund ORD-1002")
    support.send("t", "Hello")
    said = support.history("t")
    assert prune(memory, older_than=NOW, keep_steps=1).threads == 0
    assert support.history("t") == said
    assert support.decide("t", True).status == "done"
    assert prune(memory, older_than=NOW, thread_id="t").threads == 2


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4)), min_size=4, max_size=12), st.uuids())
def test_history_lists_stay_whole_whenever_they_are_pruned(saver, turns, thread):
    runner, said, notes = chat(saver), [], []
    saver.delete_thread(str(thread))
    for number, (has_note, keep) in enumerate(turns):
        input = {"said": [str(number)]} | ({"notes": [str(number)]} if has_note else {})
        said, notes = [*said, str(number), "ok"], notes + input.get("notes", [])
        runner.start(input, thread_id=thread)
        if keep:
            prune(saver, keep_steps=keep, thread_id=str(thread))
        values = runner.get(thread).values
        assert (values["said"], values["notes"], values["last"]) == (said, notes, [str(number)])
        for step in runner.history(thread):
            assert step.values["said"] == said[: len(step.values["said"])]


def test_a_long_thread_shrinks_and_forks_only_from_what_is_whole(saver):
    runner = chat(saver)
    for number in range(30):
        whole = runner.start({"said": [str(number)]}, thread_id="t").values
    assert prune(saver, keep_steps=2, dry_run=True).checkpoints > 75
    assert stored(saver) == 90
    prune(saver, keep_steps=2)
    assert stored(saver) < 15
    [step] = runner.history("t")
    fork = runner.fork("t", before=step.number)
    assert (fork.values, len(runner.history(fork.thread_id))) == (whole, 1)
    with pytest.raises(InputError, match="no step"):
        runner.fork("t", before=step.number - 3)


def test_a_thread_that_waits_in_a_subgraph_goes_on(saver):
    inner = chain(asking("Go?")).compile()
    builder = StateGraph(Log).add_node("inner", inner).add_edge(START, "inner")
    runner = Runner(builder.compile(checkpointer=saver))
    runner.resume(runner.start({"log": []}, thread_id="t").pending[0].id, "first")
    request = runner.start({"log": []}, thread_id="t").pending[0]
    assert prune(saver, keep_steps=1).checkpoints == 6
    assert logged(runner.resume(request.id, "second"))[-1] == ("Go?", "second")


def test_a_subgraph_keeps_its_memory(saver):
    runner = counting(saver)
    for _ in range(4):
        runner.start({"text": ""}, thread_id="t")
        prune(saver, keep_steps=1)
    assert stored(saver) == 4
    assert runner.start({"text": ""}, thread_id="t").values == {"text": "5"}


def test_a_fork_of_a_pruned_thread_has_the_subgraphs_memory(saver):
    runner = counting(saver)
    for _ in range(3):
        runner.start({"text": ""}, thread_id="t")
    prune(saver, keep_steps=3)
    assert runner.fork("t", before=runner.history("t")[-1].number).values == {"text": "3"}


def test_a_sqlite_file_gives_its_space_back():
    with open_checkpointer("big.db") as saver:
        chat(saver).start({"said": ["x" * 2_000_000]})
        prune(saver, older_than=NOW)
        assert sum(path.stat().st_size for path in Path().glob("big.db*")) < 500_000


@pytest.mark.parametrize(
    "options",
    [{}, {"keep_steps": 0}, {"older_than": 30}, {"keep_steps": 1, "drop_audit": True}],
)
def test_unclear_orders_are_refused(memory, options):
    with pytest.raises(ConfigurationError):
        prune(memory, **options)
