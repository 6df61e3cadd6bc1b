"""What a generated graph does, as plain data.

No answer skips a later step: a rejection only ends its own refund. So the plan alone says which
work each message brings.
"""

from dataclasses import dataclass
from typing import Literal

# Seconds. No sum of a case's skips falls just short of one, so the real time that the case takes
# decides nothing. All are less than the clocks disagree.
REMIND_AFTER = TIMEOUT = 500
ESCALATE_AFTER = KEY_LIFETIME = 1100
EXPIRES_IN = 1800


@dataclass(frozen=True)
class Gate:
    asks: bool = True
    approvers: int = 1
    expires: bool = False
    reminds: bool = False
    escalates: bool = False  # from a clerk to a manager


@dataclass(frozen=True)
class Reversal:
    """An action's `undo`."""

    fails: Literal["never", "once", "until repaired", "before undoing", "after undoing"] = "never"
    takes_key: bool = True
    has_lookup: bool = False


@dataclass(frozen=True)
class Refund:
    """Each order passes the gates in turn, and one action pays those that passed them all.

    With no gates, the action has `args`. Only then can its arguments change, a handler go on
    without it, or a `Retried` be around it.
    """

    gates: tuple[Gate, ...] = (Gate(),)
    layout: Literal["inline", "sent", "subgraphs in a row", "subgraphs side by side"] = "inline"
    orders: int = 1
    before_last_gate: Literal["nothing", "a node", "a fork to an idle subgraph"] = "nothing"
    node_before_action: bool = False
    idempotent: bool = False
    bank_times_out: Literal["never", "before paying", "after paying"] = "never"
    is_declined_once: bool = False
    on_error: Literal["raises", "retries", "goes on", "a subgraph is retried"] = "raises"
    arguments_change: bool = False
    has_business_key: bool = False
    key_expires: bool = False
    lookup: Literal["none", "works", "is down"] = "none"
    undo: Reversal | None = None


@dataclass(frozen=True)
class Undo:
    """It leads on by `on_done` and `on_abort`, or else by an edge."""

    has_routes: bool = False


@dataclass(frozen=True)
class Wait:
    event: Literal["packed", "shipped"] | None = "packed"
    times_out: bool = False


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
class Retried:
    """A subgraph that fails so often after its last step. A handler starts it from the top."""

    steps: tuple
    by: Literal["a policy", "a bare handler", "a handler that records"] = "a bare handler"
    failures: int = 1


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


@dataclass(frozen=True)
class Visit:
    """One time that a message comes to a working step.

    Attributes:
        graphs: The calls of subgraphs that it is in, outermost first.
        way: At each level of the plan, its number, and whether the others there run beside it.
    """

    key: str
    step: object
    graphs: tuple
    way: tuple[tuple[int, bool], ...]

    def precedes(self, other):
        for (mine, is_beside), (theirs, _) in zip(self.way, other.way, strict=False):
            if mine != theirs:
                return mine < theirs and not is_beside
        return False

    def is_beside(self, other):
        return not (self == other or self.precedes(other) or other.precedes(self))


def visits(steps, message, path=(), rounds=(), graphs=(), way=(), ends_graph=True):
    for position, step in enumerate(steps):
        here, to_here = (*path, position), (*way, (position, False))
        within = (*graphs, to_here)
        match step:
            case Subgraph():
                yield from visits(step.steps, message, here, rounds, within, to_here)
            case Retried():
                yield from visits(step.steps, message, here, rounds, within, to_here, False)
                last = (*to_here, (len(step.steps), False))
                yield Visit(task_key(message, here, rounds), step, within, last)
            case Loop():
                for number in range(step.times):
                    on = (*to_here, (number, False))
                    yield from visits(
                        step.steps, message, here, (*rounds, number), graphs, on, False
                    )
            case Sends():
                for number in range(step.times):
                    on = (*to_here, (number, True))
                    yield from visits(
                        step.steps, message, here, (*rounds, number), (*graphs, on), on
                    )
            case Parallel():
                # Unless the graph's end joins the branches, they get a subgraph.
                around = graphs if ends_graph and position == len(steps) - 1 else within
                for number, branch in enumerate(step.branches):
                    on = (*to_here, (number, True))
                    yield from visits(branch, message, (*here, number), rounds, around, on)
            case _:
                yield Visit(task_key(message, here, rounds), step, graphs, to_here)


def work_in(steps):
    """The working steps, each as often as one message comes to it."""
    return [visit.step for visit in visits(steps, "")]


def gates_in(steps):
    return [gate for step in work_in(steps) if isinstance(step, Refund) for gate in step.gates]


def has_waits(steps):
    return any(isinstance(step, Wait) for step in work_in(steps))


def has_notices(steps):
    return any(gate.asks and (gate.reminds or gate.escalates) for gate in gates_in(steps))
