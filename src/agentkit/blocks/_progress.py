"""Tell one stretch of work from the next, and whether it gets anywhere."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

from typing_extensions import TypedDict

from agentkit._langgraph import running
from agentkit.errors import ConfigurationError
from agentkit.store import RunHandle

from ._node import read

_BOOKKEEPING = {"decisions", "error_route", "errors", "escalations", "handoffs"}
_BOOKKEEPING |= {"remaining_steps", "spending"}


class Place(TypedDict):
    """Where in a thread something happened.

    Attributes:
        scope: The run of a subgraph, or empty at the top.
        call: The step at which the graph was last called from outside: with input, or to resume.
        step: LangGraph's step number.
        turn: Names the thread's latest input under the Runner, and is otherwise empty.
    """

    scope: str
    call: int
    step: int
    turn: str


def here(state: Any, schema: type, *, in_handler: bool = False) -> Place:
    """The place of the running node, or of the node whose failure is being handled."""
    step, scope = running.step_number(), running.graph_namespace(in_handler=in_handler)
    turn = handle.thread.turn if (handle := RunHandle.current()) else ""
    remaining_steps = read(state, "remaining_steps")
    if remaining_steps is None and running.is_sent():
        return {"scope": scope, "call": step, "step": step, "turn": turn}
    if remaining_steps is None:
        raise ConfigurationError(
            "The graph's state has no 'remaining_steps: RemainingSteps' key. "
            f"Make it inherit agentkit.{schema.__name__}."
        )
    return {"scope": scope, "call": running.first_step_of_call(), "step": step, "turn": turn}


def same_call(earlier: Place, now: Place) -> bool:
    """Whether the graph ran from one place to the other by itself."""
    return _follows(earlier, now) and earlier["call"] == now["call"]


def same_work(earlier: Place, now: Place) -> bool:
    """Whether no new input can lie between two places."""
    if earlier.get("turn") and now["turn"]:
        return earlier["turn"] == now["turn"] and _follows(earlier, now)
    # New input takes two steps to reach a node, so anything quicker was a resume.
    resumed = now["step"] - now["call"] in (0, 1)
    return same_call(earlier, now) or (resumed and _follows(earlier, now))


def _follows(earlier: Place, now: Place) -> bool:
    return earlier["scope"] == now["scope"] and earlier["step"] < now["step"]


def work_in(state: Any) -> dict[str, Any]:
    """The state without the blocks' own records."""
    values = state if isinstance(state, Mapping) else vars(state)
    return {key: values[key] for key in sorted(values) if key not in _BOOKKEEPING}


def fingerprint(state: Any, progress: Callable[[Any], object] | None) -> str:
    """Changes when the work has moved on."""
    return sha256(ascii((progress or work_in)(state)).encode()).hexdigest()[:16]


def failures_in(state: Any) -> list[dict[str, Any]]:
    """The error handler's records. A graph may keep others under the same key."""
    errors = read(state, "errors")
    records = errors if isinstance(errors, list) else []
    return [each for each in records if isinstance(each, dict) and "position" in each]


def check_names(**routes: object) -> None:
    for name, route in routes.items():
        if not isinstance(route, str) or not route:
            raise ConfigurationError(f"{name} must be the name of a node, or END. Got {route!r}.")
