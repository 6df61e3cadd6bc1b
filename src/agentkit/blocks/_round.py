"""A supervisor's current round of work, read back from its decisions."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, Self

from langgraph.constants import END

from agentkit._langgraph.running import node_name

from ._progress import Place, failures_in, same_call, same_work


@dataclass(frozen=True)
class Round:
    """The delegations since the work came in, or came back.

    Attributes:
        number: Counts the rounds since the graph was last called from outside.
    """

    place: Place
    number: int
    delegations: list[dict[str, Any]]
    errors: list[dict[str, Any]]

    @classmethod
    def at(cls, place: Place, state: Any, decisions: list[dict[str, Any]]) -> Self:
        errors = failures_in(state)
        # A subgraph may have a supervisor of the same name.
        own = [each for each in decisions if each["position"]["scope"] == place["scope"]]
        if not own or not same_work(own[-1]["position"], place):
            return cls(place, 1, [], errors)
        last, position = own[-1], own[-1]["position"]
        if last["outcome"] == "delegated":
            return cls(place, position["round"], own[-last["steps"] :], errors)
        return cls(place, position["round"] + 1 if same_call(position, place) else 1, [], errors)

    @property
    def latest(self) -> list[dict[str, Any]]:
        """The delegations of the last decision, one for each worker that it sent."""
        return [each for each in self.delegations if _step(each) == _step(self.delegations[-1])]

    @property
    def latest_errors(self) -> list[dict[str, Any]]:
        """The failures since that decision."""
        return self.errors[self.delegations[-1]["position"]["errors"] :] if self.delegations else []

    @property
    def skipped(self) -> set[str]:
        """The workers whose failure a person chose to skip in this round."""
        if not self.errors:
            return set()
        batches = [[*batch] for _, batch in groupby(self.delegations, _step)]
        bounds = [*(batch[0]["position"]["errors"] for batch in batches), len(self.errors)]
        # The node that failed may lie behind the worker, which is to blame if it went alone.
        return {
            delegation["next"]
            for batch, (start, end) in zip(batches, pairwise(bounds), strict=True)
            for delegation in batch
            for error in self.errors[start:end]
            if error["resolution"] == "skip"
            and (len(batch) == 1 or error["node"] == delegation["next"])
        }

    def repeats(self, worker: str, mark: str) -> int:
        """How often the worker got this very state. Failures are left to the step cap."""
        return sum(
            each["next"] == worker
            and each["position"]["progress"] == mark
            and each["position"]["errors"] == len(self.errors)
            for each in self.delegations
        )

    def position(self, mark: str) -> dict[str, Any]:
        """What the next decision must know of this one."""
        return {**self.place, "round": self.number, "progress": mark, "errors": len(self.errors)}


def _step(decision: dict[str, Any]) -> int:
    return int(decision["position"]["step"])


def escalation_is_due(state: Any, place: Place) -> bool:
    """Whether a parallel failure goes to a person in this very step, whose answer then leads."""
    return any(
        error["escalated"]
        and not error["resolution"]
        and error["next"] not in (node_name(), END)
        and error["position"]["scope"] == place["scope"]
        and error["position"]["step"] == place["step"] - 1
        for error in failures_in(state)
    )
