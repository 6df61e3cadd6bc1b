"""One graph's figures, from wherever its runs are recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil, fsum
from typing import NamedTuple


@dataclass(frozen=True, kw_only=True)
class Times:
    """Durations, in seconds. The percentiles are by nearest rank."""

    count: int
    mean: float
    p50: float
    p95: float


@dataclass(frozen=True, kw_only=True)
class Waits:
    """The waits that are under way at one `make_wait` node.

    Attributes:
        event: What they wait for, if that is one event for all.
        until: The earliest of their timeouts, if any has one.
    """

    node: str
    event: str | None
    count: int
    until: datetime | None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A graph's runs that ended in the window, and its threads now.

    Attributes:
        runs: Stretches of work: a start, the work after an answer, a recovery.
        errors: Those that failed or were killed. A pause is no error.
        error_rate: Their share.
        working_time: Of the runs that were not killed. Waiting for a person is not in it.
        tokens: As the models reported them.
        cost: US dollars at list price.
        unknown: `tokens` or `cost`, if some calls gave none, so that the figure is a floor.
        cap_used: The largest share of a supervisor's `max_steps`, or of the recursion limit.
        review_wait: From a request to its answer. Take-overs are left out.
        waiting: The open requests. A take-over counts only while nobody has claimed it.
        longest_wait: The age of the oldest, in seconds.
        unfinished: Threads that are running, deferred or stalled, as by a wait's due timeout.
        longest_idle: The longest that one of them has gone without ending a node, in seconds.
        waits: The waits for events and times, by node. They are in none of the other figures.
    """

    runs: int
    errors: int
    error_rate: float
    working_time: Times | None
    tokens: int
    cost: float
    unknown: list[str]
    cap_used: float
    review_wait: Times | None
    waiting: int
    longest_wait: float
    unfinished: int
    longest_idle: float
    waits: list[Waits] = field(default_factory=list)


class Ended(NamedTuple):
    """A run. `unknown` names the figures that are floors."""

    failed: bool
    seconds: float | None
    tokens: int
    cost: float
    unknown: Sequence[str]
    cap_used: float = 0.0


@dataclass
class Records:
    """What a source knows of one graph. All but `runs` and `waits` are seconds."""

    runs: list[Ended] = field(default_factory=list)
    answered: list[float] = field(default_factory=list)
    open: list[float] = field(default_factory=list)
    idle: list[float] = field(default_factory=list)
    waits: list[Waits] = field(default_factory=list)

    def summary(self) -> Summary:
        runs, errors = self.runs, sum(run.failed for run in self.runs)
        return Summary(
            runs=len(runs),
            errors=errors,
            error_rate=errors / max(len(runs), 1),
            working_time=_times([run.seconds for run in runs if run.seconds is not None]),
            tokens=sum(run.tokens for run in runs),
            cost=fsum(run.cost for run in runs),
            unknown=sorted({name for run in runs for name in run.unknown}),
            cap_used=max((run.cap_used for run in runs), default=0.0),
            review_wait=_times(self.answered),
            waiting=len(self.open),
            longest_wait=max(self.open, default=0.0),
            unfinished=len(self.idle),
            longest_idle=max(self.idle, default=0.0),
            waits=self.waits,
        )


def _times(seconds: list[float]) -> Times | None:
    if not (count := len(seconds)):
        return None
    ranked = sorted(seconds)
    p50, p95 = (ranked[ceil(count * percent / 100) - 1] for percent in (50, 95))
    return Times(count=count, mean=fsum(ranked) / count, p50=p50, p95=p95)
