"""Services that keep their own records, and flows of actions over them."""

from itertools import pairwise

from langgraph.graph import START, StateGraph
from langgraph.types import Command

from agentkit import ApprovalState, make_action, make_undo
from tests.support.graphs import Log


class Order(ApprovalState, Log, total=False):
    order: str
    amount: int


class Killed(BaseException):
    """Ends a run as a kill would: nothing more is recorded."""


class Shop:
    """`before` and `after` hold, by call, the errors to raise before or after it takes effect."""

    def __init__(self, *, honours_keys=False):
        self.honours_keys = honours_keys
        self.before, self.after = {}, {}
        self.done, self.calls, self.by_key = [], [], {}

    def service(self, name):
        def call(idempotency_key, **args):
            self.calls.append((name, args, idempotency_key))
            if self.before.get(name):
                raise self.before[name].pop(0)
            if not (self.honours_keys and idempotency_key in self.by_key):
                self.done.append(name)
                self.by_key[idempotency_key] = {"receipt": len(self.done)}
            if self.after.get(name):
                raise self.after[name].pop(0)
            return self.by_key[idempotency_key]

        call.__name__ = name
        return call

    def lookup(self, idempotency_key):
        return self.by_key.get(idempotency_key)

    def action(self, name, **options):
        options.setdefault("args", lambda state: {"order": state["order"]})
        options.setdefault("undo", self.service(f"un{name}"))
        return make_action(self.service(name), **options)

    def keys(self, name):
        return [key for called, _, key in self.calls if called == name]


def to(node):
    return lambda state: Command(goto=node)


def saga(*, undo=None, ends_in_undo=True, **actions):
    """The nodes in a row. A failure leads to the undo, and so does the last unless told not to."""
    builder = StateGraph(Order).add_node("undo", undo or make_undo())
    for name, action in actions.items():
        builder.add_node(name, action, error_handler=to("undo"))
    for first, second in pairwise([START, *actions, *["undo"] * ends_in_undo]):
        builder.add_edge(first, second)
    return builder


def outcomes(run):
    return [(each["name"], each["outcome"]) for each in run.values["approvals"]]
