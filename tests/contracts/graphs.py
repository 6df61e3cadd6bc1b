"""Tiny graphs on LangGraph's own savers."""

import operator
from itertools import pairwise
from typing import Annotated

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict

from agentkit._langgraph.saved import Saved

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    text: str
    log: Annotated[list, operator.add]


def logging_to(channel):
    """A state whose `log` has this channel or reducer."""
    return TypedDict("Logged", {"log": Annotated[list, channel]}, total=False)


def extended(old, writes):
    return [*old, *(entry for write in writes for entry in write)]


def idle(state):
    return None


def ask(state):
    return {"log": [interrupt("Go?")]}


def fail(state):
    raise ValueError("Broken.")


def says(word):
    return lambda state: {"log": [word]}


def chain(state=State, /, **nodes):
    """A builder whose nodes run one after the other."""
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for start, end in pairwise([START, *nodes]):
        builder.add_edge(start, end)
    return builder


def beside(**nodes):
    """A builder whose nodes all run in the first step."""
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def handled(handler, node=fail):
    return StateGraph(State).add_node("a", node, error_handler=handler).add_edge(START, "a")


def ran(builder, saver=None, **options):
    """The compiled graph, after one call on `THREAD`."""
    graph = builder.compile(saver or InMemorySaver(), **options)
    graph.invoke({}, THREAD, durability="sync")
    return graph


def head(graph, namespace=""):
    return Saved.load(graph.checkpointer, "t", namespace)


def subgraph_namespaces(graph):
    saved = graph.checkpointer.list(THREAD)
    return sorted({Saved(each).namespace for each in saved} - {""})


class Probe(list):
    """A node that notes what a function gives each time that it runs."""

    def __init__(self, look):
        self.node = lambda state: self.append(look())
