import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END
from langgraph.types import Command, interrupt

from agentkit import (
    Budget,
    ConfigurationError,
    Runner,
    make_action_tool,
    make_error_handler,
    make_escalation,
    make_supervisor,
)
from agentkit.testing import ScriptedModel, tool_call
from tests.blocks.teams import ASK, FINISH, THREAD, prompts, route, send, supervised, team, worker

BOTH = send("a", "Do A.", b="Do B.")


def idle(state):
    return {}


def lengthened(builder, start, *, back=True):
    """Two more steps after `start`."""
    builder.add_node("check", idle).add_node("file", lambda s: {"notes": "Filed."})
    builder.add_edge(start, "check").add_edge("check", "file")
    return builder.add_edge("file", "supervisor") if back else builder


def test_agents_run_side_by_side_and_the_supervisor_decides_once():
    together = threading.Barrier(2, timeout=10)
    a, b = (ScriptedModel([lambda _, n=n: (together.wait(), n)[1]]) for n in ("Ebb.", "Flood."))
    with ScriptedModel([BOTH, FINISH], tokens=(5, 5)) as boss:
        state = team(boss, {"a": worker(a), "b": worker(b)}).compile().invoke(ASK)
    assert ("Do B." in prompts(a)[0], "Do B." in prompts(b)[0]) == (False, True)
    assert [(d["next"], d["steps"], bool(d["usage"])) for d in state["decisions"]] == [
        ("a", 1, True),
        ("b", 2, False),
        (END, 2, True),
    ]
    assert state["decisions"][-1]["result"] == "Ebb.\n\nFlood."


def test_the_result_has_a_worker_that_came_back_before_another():
    builder = team(
        ScriptedModel([BOTH, FINISH]), {"a": worker(["Ebb."]), "b": idle}, max_parallel=2
    )
    builder.add_node("late", worker(["Flood."])).add_edge("b", "late")
    state = builder.add_edge("late", "supervisor").compile().invoke(ASK)
    assert state["decisions"][-1]["result"] == "Ebb.\n\nFlood."


def test_plain_workers_go_one_at_a_time_unless_that_is_asked_for():
    def sent(workers, **options):
        graph = team(ScriptedModel([BOTH, FINISH]), workers, **options).compile()
        return route(graph.invoke(ASK))[:-1]

    assert sent(dict.fromkeys("ab", lambda s: {"notes": "Mine."})) == ["a"]
    assert sent({"a": idle, "b": worker([]), "c": worker([])}) == ["a"]
    assert sent({"a": idle, "b": idle}, max_parallel=2) == ["a", "b"]
    assert sent({"a": worker(["A."]), "b": worker([])}, max_parallel=1) == ["a"]


def test_a_worker_named_twice_gets_both_objectives_and_null_means_no_others():
    boss = ScriptedModel([send("a", "One.", a="Two."), {**FINISH, "also": None}])
    state = team(boss, {"a": worker(["A."]), "b": worker([])}).compile().invoke(ASK)
    assert [each["brief"]["objective"] for each in state["handoffs"]] == ["One. Two."]
    assert state["decisions"][-1]["outcome"] == "done"


@pytest.mark.parametrize(
    ("options", "sent", "outcome"),
    [({"max_steps": 3}, "aba", "step_cap"), ({"max_steps": 9}, "abab", "no_progress")],
)
def test_limits_count_each_worker_that_is_sent(options, sent, outcome):
    rules = {("a", "b"): lambda s: True}
    state = team(None, {"a": idle, "b": idle}, rules=rules, **options).compile().invoke({})
    assert route(state) == [*sent, END]
    assert state["decisions"][-1]["outcome"] == outcome


@pytest.mark.parametrize("back", [True, False])
def test_the_supervisor_waits_for_a_longer_branch_whether_or_not_it_comes_back(back):
    with ScriptedModel([BOTH, FINISH]) as boss:
        builder = supervised(boss, "ab").add_node("a", worker(["A."])).add_node("b", worker(["B."]))
        lengthened(builder.add_edge("a", "supervisor"), "b", back=back).compile().invoke(ASK)
    assert "notes: Filed." in prompts(boss)[1]


def test_a_pause_in_a_longer_branch_keeps_the_round_and_the_findings():
    with ScriptedModel([BOTH, FINISH]) as boss:
        builder = supervised(boss, "ab").add_node("a", worker(["A."])).add_node("b", worker(["B."]))
        builder.add_node("ask", lambda s: interrupt("Go?") and {}).add_edge("b", "ask")
        graph = lengthened(builder.add_edge("a", "supervisor"), "ask").compile(InMemorySaver())
        graph.invoke(ASK, THREAD)
        last = graph.invoke(Command(resume=True), THREAD)["decisions"][-1]
    assert (last["steps"], last["result"]) == (2, "A.\n\nB.")


def payer(amount, paid):
    def pay(amount: int) -> str:
        """Pay an amount."""
        paid.append(amount)
        return "Paid."

    return worker([tool_call("pay", amount=amount), f"Saw to {amount}."], make_action_tool(pay))


def test_two_workers_pause_and_each_gets_its_own_answer(memory, make_runner):
    paid = []
    with ScriptedModel([BOTH, FINISH]) as boss:
        runner = make_runner(team(boss, {"a": payer(1, paid), "b": payer(2, paid)}).compile(memory))
        ids = {each.value["args"]["amount"]: each.id for each in runner.start(ASK).pending}
        assert runner.resume(ids[2], "approve").status == "waiting"
        assert (paid, len(boss.prompts)) == ([2], 1)
        run = runner.resume(ids[1], "reject")
    assert (paid, run.values["decisions"][-1]["result"]) == ([2], "Saw to 1.\n\nSaw to 2.")


def failing(boss, b):
    handler = make_error_handler(on_retry="supervisor", on_escalate="escalate")
    builder = supervised(boss, "ab").add_node("b", b).add_edge("a", "supervisor")
    builder.add_node("a", worker([ValueError("bug")]), error_handler=handler)
    return builder.add_node("escalate", make_escalation(on_skip="supervisor"))


def test_one_fails_while_the_other_pauses_and_only_the_first_is_skipped(memory):
    paid = []
    with ScriptedModel([BOTH, FINISH]) as boss:
        runner = Runner(failing(boss, payer(2, paid)).add_edge("b", "supervisor").compile(memory))
        run = runner.start(ASK)
        for answer in ("approve", "skip"):
            run = runner.resume(run.pending[0].id, answer)
    assert (paid, len(run.values["errors"])) == ([2], 1)
    assert run.values["decisions"][-1]["skipped"] == ["a"]


def test_an_abort_holds_when_a_longer_branch_comes_back():
    with ScriptedModel([BOTH]) as boss:
        graph = lengthened(failing(boss, worker(["B."])), "b").compile(InMemorySaver())
        graph.invoke(ASK, THREAD)
        assert graph.invoke(Command(resume="abort"), THREAD)["notes"] == "Filed."


def test_guarded_agents_go_together_and_a_stop_is_reported_once(memory):
    stops, budget = [], Budget(calls=1)
    with ScriptedModel([BOTH]) as boss:
        builder = supervised(boss, "ab").add_node("partial", lambda s: stops.append(1))
        for name in "ab":
            node = budget.guard(worker(["Done."]), then="supervisor", on_exhausted="partial")
            builder.add_node(name, node)
        state = Runner(builder.compile(memory)).start(ASK).values
    assert (route(state), len(state["worker_findings"]), stops) == (["a", "b"], 1, [1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_parallel": 0}, "max_parallel"),
        ({"goal": "Explain."}, "goal must be a function"),
        ({"rules": {("a", END): idle}}, "rule of its own"),
        ({"rules": {(): idle}}, "name of a node"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ConfigurationError, match=message):
        make_supervisor(**{"rules": {"a": idle}, **options})
