"""What a supervisor can tell of its workers: which are agents, and whether any is still out."""

from typing import Any

from agentkit._langgraph.loop import nodes_beside, runnable_name

from ._node import read
from ._round import Round

# The names of the nodes' runnables, which a budget's guard keeps.
SUPERVISOR = "supervisor"
AGENT_WORKER = "agent_worker"


def is_agent_worker(node: str) -> bool:
    """Those write only keys with a reducer, so any of them can run side by side."""
    return runnable_name(node) == AGENT_WORKER


def is_anyone_out(current: Round) -> bool:
    """Whether a branch of the workers that were sent together may still come back."""
    if len(current.latest) <= 1:
        return False
    # Two supervisors would wait for each other for ever.
    return any(runnable_name(node) != SUPERVISOR for node in nodes_beside())


def was_given_up(current: Round) -> bool:
    """Whether an escalation ended the work while a longer branch was still on its way."""
    ended = (error["resolution"] in ("abort", "handed_off") for error in current.latest_errors)
    return len(current.latest) > 1 and any(ended)


def was_stopped_by_budget(state: Any) -> bool:
    spending = read(state, "spending")
    records = spending if isinstance(spending, list) else []
    return any(isinstance(each, dict) and each.get("stopped") for each in records)
