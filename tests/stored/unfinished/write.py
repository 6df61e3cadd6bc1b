"""Store threads that stand between an approval and its effect, or have spent part of a budget.

For a release: `python -m tests.stored.unfinished.write VERSION`. Never rewrite the two files.
"""

import contextlib
import sqlite3
import sys
import tempfile
from pathlib import Path

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import Send

import agentkit
from agentkit.testing import ScriptedModel
from tests.stored.write import runner_of, write_postgres

HERE = Path(__file__).parent


class Order(agentkit.ApprovalState, total=False):
    order: str
    orders: list[str]


def refunds(checkpointer, refund, before_paying=lambda: None):
    """Each order needs a manager's approval, and then one of finance."""

    def gate(who, to):
        return agentkit.make_approval(
            lambda state: {"name": "refund", "args": {"order": state["order"]}, "description": who},
            on_approve=to,
            policy=agentkit.ApprovalPolicy(roles=[who]),
        )

    def to_manager(state):
        return [Send("manager", {"order": order}) for order in state["orders"]]

    def to_finance(state):
        return [Send("finance", approval["args"]) for approval in state["approvals"]]

    builder = StateGraph(Order).add_conditional_edges(START, to_manager)
    builder.add_node("manager", gate("manager", "collect")).add_node("collect", lambda _: {})
    builder.add_conditional_edges("collect", to_finance).add_node("finance", gate("finance", "log"))
    builder.add_node("log", lambda _: before_paying()).add_edge("log", "pay")
    builder.add_node("pay", agentkit.make_action(refund, name="refund"))
    return agentkit.Runner(builder.compile(checkpointer), name="refunds")


def thinking(checkpointer, model, error=None):
    """Each message takes three model calls, of the ten that a thread may make."""

    def think(state):
        for _ in range(3):
            model.invoke("Go on")
        if error:
            raise error

    guarded = agentkit.Budget(calls=10).guard(think, then=END, on_exhausted=END)
    builder = StateGraph(agentkit.BudgetState).add_node("think", guarded).add_edge(START, "think")
    return agentkit.Runner(builder.compile(checkpointer), name="thinking")


def answer(runner, request, decision="approve", **options):
    role = request.value["description"]
    return runner.resume(request.id, decision, by=role, roles=[role], **options)


def fill(url):
    def time_out(order):
        raise TimeoutError

    with agentkit.open_checkpointer(url) as checkpointer:
        stop = RunControl()
        stopping = refunds(checkpointer, time_out, stop.request_drain)
        runner = refunds(checkpointer, time_out)
        for thread_id, orders in {"half way": "A", "approved": "BC", "in doubt": "D"}.items():
            for request in runner.start({"orders": [*orders]}, thread_id=thread_id).pending:
                answer(runner, request)
        b, c = sorted(runner.inbox(thread_id="approved"), key=lambda r: r.value["args"]["order"])
        answer(runner, c, "reject")
        assert answer(stopping, b, control=stop).status == "stalled"
        assert answer(runner, runner.get("in doubt").pending[0]).status == "waiting"

        chat = agentkit.SupportChat(runner_of("support", checkpointer))
        chat.send("chat", "Please refund ORD-1002")
        chat.send("chat", "How do I track my order?")

        if hasattr(agentkit, "Budget"):
            model = ScriptedModel(["Done"] * 6)
            thinking(checkpointer, model).start({}, thread_id="spent")
            with contextlib.suppress(ValueError):
                thinking(checkpointer, model, ValueError()).start({}, thread_id="spent")


def write_sqlite(target, fill):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        fill("new.db")
        with contextlib.closing(sqlite3.connect("new.db", isolation_level=None)) as database:
            database.execute("VACUUM INTO ?", [str(target)])


if __name__ == "__main__":
    write_sqlite(HERE / f"{sys.argv[1]}.db", fill)
    write_postgres(HERE / f"{sys.argv[1]}.sql.gz", fill)
