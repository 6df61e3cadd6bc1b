"""A Runner as a server, a worker or the command line drives it: on somebody else's behalf."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage

from agentkit.runner._runner import Runner
from agentkit.runner._transcript import as_entry, shown
from agentkit.runner._validation import check_edit, validated
from agentkit.runner._views import Run
from agentkit.store import EVERYONE, Ledger, Request, Scope


def hosted(
    runner: Runner, scope: Scope = EVERYONE, on_begin: Callable[[str, int], object] | None = None
) -> Runner:
    """The same Runner, which refuses a thread whose config or context it does not have.

    Args:
        scope: Any other thread is unknown to it. A thread that it starts gets this tenant.
        on_begin: With it, the thread's events are recorded from now on. It is called, in any
            thread, when the input or the answer is saved, with the thread's id and the number
            before the run's events.
    """
    host = copy(runner)
    host._settings = replace(runner._settings, is_hosted=True, scope=scope, on_begin=on_begin)
    return host


def as_it_would_be_saved(runner: Runner, request: Request, answer: Any) -> Any:
    """It refuses what `resume` or the gate would, apart from who may answer."""
    answer, schema = validated(request, answer), runner._settings.facts.edit_schema(request)
    if schema and answer["type"] == "edit":
        check_edit(schema, answer["edited_action"]["args"])
    return answer


def with_untold(ledger: Ledger, run: Run) -> Run:
    """Its `messages` go on with what a customer and a person have said since the last input,
    in the form in which the next input will add that to the state."""
    held = run.values.get("messages") if isinstance(run.values, Mapping) else None
    thread = ledger.thread(run.thread_id) if held and isinstance(held, list) else None
    if not (held and thread and thread.side_turn == thread.turn):
        return run
    beside = ledger.side_messages(thread.id)
    untold = shown(each for each in beside if each.turn == thread.turn and not each.is_aside)
    added = (as_entry(each, isinstance(held[-1], BaseMessage)) for each in untold)
    return replace(run, values={**run.values, "messages": [*held, *added]})


def ledger_behind(runner: Runner) -> Ledger:
    """It goes by the Runner's clock."""
    return runner._settings.ledger
