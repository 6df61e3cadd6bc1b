"""What a generated graph does, as plain data.

No answer skips a later step: a rejection only ends its own refund. So the plan alone says which
work each message brings.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Gate:
    asks: bool = True
    approvers: int = 1
    expires: bool = False


@dataclass(frozen=True)
class Refund:
    """Each order passes the gates in turn, and one action pays those that passed them all."""

    gates: tuple[Gate, ...] = (Gate(),)
    layout: Literal["inline", "sent", "subgraphs in a row", "subgraphs side by side"] = "inline"
    orders: int = 1
    before_last_gate: Literal["nothing", "a node", "a fork to an idle subgraph"] = "nothing"
    node_before_action: bool = False
    idempotent: bool = False
    bank_times_out: Literal["never", "before paying", "after paying"] = "never"


@dataclass(frozen=True)
class Spend:
    """A guarded node that calls the model, and then fails on its first attempts."""

    calls: int = 1
    sends: int = 0
    failures: int = 0
    retried_by: Literal["nobody", "its node", "its subgraph"] = "nobody"


@dataclass(frozen=True)
class Fetch:
    """A node with an error handler. Its service fails so often, or until a person repairs it."""

    failures: int | Literal["until repaired"] = "until repaired"
    handler: Literal["retries", "escalates at once", "custom"] = "retries"


@dataclass(frozen=True)
class Note:
    """An ordinary node, with nothing to catch its first failures."""

    failures: int = 0


@dataclass(frozen=True)
class Subgraph:
    steps: tuple


@dataclass(frozen=True)
class Loop:
    steps: tuple
    times: int = 2


@dataclass(frozen=True)
class Sends:
    """A subgraph that is reached by several `Send`s at once."""

    steps: tuple
    times: int = 2


@dataclass(frozen=True)
class Parallel:
    branches: tuple[tuple, ...]


def task_key(message, path, rounds):
    """Names one visit to a step: for which message, where in the plan, and in which rounds."""
    return "/".join([message, ".".join(map(str, path)), *map(str, rounds)])


def item_key(key, number):
    """Names one order of a refund, or one `Send` of a guarded node."""
    return f"{key}#{number}"


def message_of(key):
    return key.partition("/")[0]


def tasks(steps, message, path=(), rounds=()):
    """Each visit that the message pays to a working step, as its key and the step."""
    for position, step in enumerate(steps):
        here = (*path, position)
        match step:
            case Subgraph():
                yield from tasks(step.steps, message, here, rounds)
            case Loop() | Sends():
                for number in range(step.times):
                    yield from tasks(step.steps, message, here, (*rounds, number))
            case Parallel():
                for number, branch in enumerate(step.branches):
                    yield from tasks(branch, message, (*here, number), rounds)
            case _:
                yield task_key(message, here, rounds), step
