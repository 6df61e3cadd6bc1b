"""Small graphs, and ways to drive them, that many tests share."""

import asyncio
import operator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Barrier
from typing import Annotated

from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict

from agentkit import ApprovalState, make_action, make_approval


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]


class Refund(ApprovalState, Log, total=False):
    amount: int
    order: str


def chain(*nodes, state=Log):
    builder = StateGraph(state)
    for node in nodes:
        builder.add_node(node)
    for first, second in pairwise([START, *(node.__name__ for node in nodes)]):
        builder.add_edge(first, second)
    return builder


def side_by_side(state=Log, **nodes):
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def asking(question, schema=None):
    def ask(state):
        return {"log": [(question, interrupt(question, response_schema=schema))]}

    return ask


def logged(run):
    return [tuple(entry) if isinstance(entry, list) else entry for entry in run.values["log"]]


def calls(*named_args):
    made = [
        {"name": name, "args": args, "id": f"c{n}"} for n, (name, args) in enumerate(named_args)
    ]
    return AIMessage("", tool_calls=made)


def tool_results(run):
    return [message.content for message in run.values["messages"] if message.type == "tool"]


def propose_refund(state):
    return {"name": "refund", "args": {"amount": state["amount"]}}


def refund_graph(refund, gate=None, propose=propose_refund, **action):
    builder = StateGraph(Refund)
    builder.add_node("approve", make_approval(propose, **{"on_approve": "pay", **(gate or {})}))
    builder.add_node("pay", make_action(refund, **{"name": "refund", **action}))
    return builder.add_edge(START, "approve")


class Bank:
    """Records each call, and raises the given errors first: after paying, as a timeout would."""

    def __init__(self, *errors):
        self.errors = list(errors)
        self.paid = []
        self.keys = []

    def refund(self, amount, idempotency_key):
        self.paid.append(amount)
        self.keys.append(idempotency_key)
        if self.errors:
            raise self.errors.pop(0)
        return {"receipt": len(self.paid)}


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


class ViaAsync:
    """A Runner whose methods go through their async twins."""

    def __init__(self, runner):
        self.runner = runner

    def __getattr__(self, name):
        twin = getattr(self.runner, f"a{name}")
        return lambda *args, **kwargs: asyncio.run(twin(*args, **kwargs))


def at_once(*calls):
    """Each call's result or error, from threads that start together."""
    barrier = Barrier(len(calls))

    def attempt(call):
        barrier.wait()
        try:
            return call()
        except Exception as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(attempt, calls))
