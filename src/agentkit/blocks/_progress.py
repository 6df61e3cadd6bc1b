"""Tell one stretch of work from the next, and whether it gets anywhere."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from hashlib import sha256
from typing import Any, NotRequired

from typing_extensions import TypedDict

from agentkit._langgraph import running
from agentkit._langgraph.loop import input_mark
from agentkit.errors import ConfigurationError
from agentkit.store import RunHandle

from ._node import read

FINDINGS = "worker_findings"

_BOOKKEEPING = {"decisions", "error_route", "errors", "escalations", "handoffs"}
_BOOKKEEPING |= {"remaining_steps", "spending", FINDINGS}


class Place(TypedDict):
    """Where in a thread something happened.

    Attributes:
        scope: The run of a subgraph, or empty at the top.
        call: The step at which the graph was last called from outside: with input, or to resume.
        step: LangGraph's step number.
        turn: Names the thread's latest input under the Runner, and is otherwise empty.
        input: Names the latest input of this graph. Older records lack it.
    """

    scope: str
    call: int
    step: int
    turn: str
    input: NotRequired[str]


def here(state: Any, schema: type, *, in_handler: bool = False) -> Place:
    """The place of the running node, or of the node whose failure is being handled."""
    step, scope = running.step_number(), running.graph_namespace(in_handler=in_handler)
    turn = handle.thread.turn if (handle := RunHandle.current()) else ""
    remaining_steps = read(state, "remaining_steps")
    if remaining_steps is None and not running.is_sent():
        raise ConfigurationError(
            "The graph's state has no 'remaining_steps: RemainingSteps' key. "
            f"Make it inherit agentkit.{schema.__name__}."
        )
    call = step if remaining_steps is None else running.first_step_of_call()
    return {"scope": scope, "call": call, "step": step, "turn": turn, "input": input_mark()}


def same_call(earlier: Place, now: Place) -> bool:
    """Whether the graph ran from one place to the other by itself."""
    return _follows(earlier, now) and earlier["call"] == now["call"]


def same_work(earlier: Place, now: Place) -> bool:
    """Whether no new input can lie between two places."""
    if earlier.get("turn") and now["turn"]:
        return earlier["turn"] == now["turn"] and _follows(earlier, now)
    return same_input(earlier, now)


def same_input(earlier: Place, now: Place) -> bool:
    """As `same_work`, except that a fork goes on with the input of its original."""
    if "input" in earlier:
        return earlier["input"] == now["input"] and _follows(earlier, now)
    # New input takes two steps to reach a node, so anything quicker was a resume.
    resumed = now["step"] - now["call"] in (0, 1)
    return same_call(earlier, now) or (resumed and _follows(earlier, now))


def _follows(earlier: Place, now: Place) -> bool:
    return earlier["scope"] == now["scope"] and earlier["step"] < now["step"]


def values_of(state: Any) -> Mapping[str, Any]:
    """A `Send` may carry anything, such as a bare string."""
    return state if isinstance(state, Mapping) else getattr(state, "__dict__", {"": state})


def with_value(state: Any, key: str, value: Any) -> Any:
    """A copy of a state, be it a dict, a dataclass or a Pydantic model."""
    if isinstance(state, Mapping):
        return {**state, key: value}
    vars(changed := copy(state))[key] = value
    return changed


def work_in(state: Any) -> dict[str, Any]:
    """The state without the blocks' own records."""
    values = values_of(state)
    return {key: values[key] for key in sorted(values, key=str) if key not in _BOOKKEEPING}


def fingerprint(
    state: Any, progress: Callable[[Any], object] | None, *, without: Collection[str] = ()
) -> str:
    """Changes when the work has moved on. By default, the keys in `without` do not count."""
    work = progress(state) if progress else _progress_in(state, without)
    return sha256(ascii(work).encode()).hexdigest()[:16]


def _progress_in(state: Any, without: Collection[str]) -> dict[str, Any]:
    """A worker's same answer to the same objective is no news, though it is a new record."""
    work = {key: value for key, value in work_in(state).items() if key not in without}
    if findings := read(state, FINDINGS):
        work[FINDINGS] = sorted({(f["worker"], f["objective"], f["text"]) for f in findings})
        if isinstance(messages := work.get("messages"), list):
            ids = {each["id"] for each in findings}
            work["messages"] = [each for each in messages if read(each, "id") not in ids]
    return work


def checked_update(update: object) -> dict[str, Any]:
    """What a user's `update` function returned."""
    if not isinstance(update, Mapping | None):
        raise ConfigurationError(
            f"update must return a dict of state keys or None, not a {type(update).__name__}."
        )
    return dict(update or {})


def failures_in(state: Any) -> list[dict[str, Any]]:
    """The error handler's records. A graph may keep others under the same key."""
    errors = read(state, "errors")
    records = errors if isinstance(errors, list) else []
    return [each for each in records if isinstance(each, dict) and "position" in each]


def carried_out_by(failures: list[dict[str, Any]], now: Place) -> list[str]:
    """What failed nodes had done for the input of `now`, which no other part of the state shows."""
    notes = (
        f"{each['node']}: {each['carried_out']}"
        for each in failures
        # The failures of the very step of `now` count too.
        if each.get("carried_out")
        and same_input(each["position"], {**now, "step": now["step"] + 1})
    )
    return [*dict.fromkeys(notes)]


def check_routes(**routes: object) -> None:
    """As `check_names`, for routes that may be left out."""
    check_names(**{name: route for name, route in routes.items() if route is not None})


def check_names(**routes: object) -> None:
    for name, route in routes.items():
        if not isinstance(route, str) or not route:
            raise ConfigurationError(f"{name} must be the name of a node, or END. Got {route!r}.")
