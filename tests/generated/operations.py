"""What happens to a thread, as plain data."""

from dataclasses import dataclass
from typing import Literal

from tests.generated.plans import EXPIRES_IN

A_WHILE = 700  # seconds: one brings a timeout or a reminder, and two an escalation

Renaming = Literal["every node", "gate", "pay", "subgraph"]
KillPoint = Literal[
    "before commit",
    "after commit",
    "before paying",
    "after paying",
    "before undoing",
    "after undoing",
    "model call",
]


@dataclass(frozen=True)
class Message:
    supersede: bool = False
    defer: bool = False


@dataclass(frozen=True)
class Answer:
    """Answers an open request. With none, it recovers the thread or clicks on an old request."""

    yes: bool = True
    which: int = 0
    defer: bool = False
    as_manager: bool = False


@dataclass(frozen=True)
class Signal:
    """With no event, it sends one that the thread waits for, if there is any."""

    event: Literal["packed", "shipped"] | None = None
    has_key: bool = True
    defer: bool = False


@dataclass(frozen=True)
class Repeat:
    """The last message, answer or keyed signal once more, as after a lost reply."""


@dataclass(frozen=True)
class Recover:
    pass


@dataclass(frozen=True)
class Sweep:
    defer: bool = False


@dataclass(frozen=True)
class Kill:
    at: KillPoint
    nth: int = 1


@dataclass(frozen=True)
class Cancel:
    """Cancels the call's task, so the call is async."""

    after_commits: int


@dataclass(frozen=True)
class CloseStream:
    after_events: int


@dataclass(frozen=True)
class Drain:
    after_commits: int


@dataclass(frozen=True)
class Call:
    what: Message | Answer | Signal | Repeat | Recover | Sweep
    machine: int = 0
    is_async: bool = False
    fault: Kill | Cancel | CloseStream | Drain | None = None


@dataclass(frozen=True)
class Race:
    """Calls at the same moment."""

    calls: tuple[Call, ...]


@dataclass(frozen=True)
class RaceTimeout:
    """While a signal is being committed, time runs out for the waits and another machine sweeps."""

    signal: Call


@dataclass(frozen=True)
class Restart:
    machine: int = 0


@dataclass(frozen=True)
class PassTime:
    """By default, enough for every open request with an expiry to expire."""

    seconds: int = EXPIRES_IN + 1


@dataclass(frozen=True)
class ReadAndRollBack:
    """A release with renamed nodes reads the thread, and is withdrawn."""

    renaming: Renaming = "every node"


@dataclass(frozen=True)
class DriveAndRollBack:
    """A release that renamed every node, and does not say so, tries to drive the thread."""


@dataclass(frozen=True)
class Upgrade:
    """From now on all machines run a release with renamed nodes, which says so with `renamed=`."""

    renaming: Renaming = "every node"


@dataclass(frozen=True)
class Case:
    """A graph and its thread's story. Afterwards the thread is driven to its end."""

    steps: tuple
    operations: tuple = (Call(Message()),)
    call_limit: int = 3
    clock_offsets: tuple[float, float] = (0, 0)
