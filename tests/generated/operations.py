"""What happens to a thread, as plain data."""

from dataclasses import dataclass
from typing import Literal

Renaming = Literal["every node", "gate", "pay", "subgraph"]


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


@dataclass(frozen=True)
class Repeat:
    """The last message or answer once more, as after a double click or a lost reply."""


@dataclass(frozen=True)
class Recover:
    pass


@dataclass(frozen=True)
class Sweep:
    pass


@dataclass(frozen=True)
class Kill:
    at: Literal["before commit", "after commit", "before paying", "after paying", "model call"]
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
    what: Message | Answer | Repeat | Recover | Sweep
    machine: int = 0
    is_async: bool = False
    fault: Kill | Cancel | CloseStream | Drain | None = None


@dataclass(frozen=True)
class Race:
    """Calls that answer at the same moment."""

    calls: tuple[Call, ...]


@dataclass(frozen=True)
class Restart:
    machine: int = 0


@dataclass(frozen=True)
class PassDeadlines:
    """Enough time goes by for every open request with an expiry to expire."""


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
