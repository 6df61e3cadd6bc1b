"""Make a checkpoint sort after its parent, whatever this machine's clock says.

The latest checkpoint is the one with the highest id, and an id begins with the time. LangGraph
never hands out a time below the last one that it used, so moving that mark forward turns its ids
into a logical clock.
"""

from langgraph.checkpoint.base import id as ids

from agentkit._langgraph.assumptions import assuming, broken

_ASSUMPTION = "checkpoint ids are version 6 UUIDs that never go back within a process"


def sort_after(checkpoint_id: str) -> None:
    """Make every later id of this process higher than this one."""
    try:
        seen = ids.UUID(checkpoint_id)
    except ValueError:
        return  # Anybody may save a checkpoint under an id of their own.
    if seen.version == 6:
        time = seen.time
        with assuming(_ASSUMPTION):
            # No call lies between the test and the assignment, so no other thread runs there.
            if time > (ids._last_v6_timestamp or 0):
                ids._last_v6_timestamp = time  # type: ignore[assignment]


def check_order(parent_id: str | None, checkpoint_id: str) -> None:
    if parent_id and checkpoint_id <= parent_id:
        raise broken(_ASSUMPTION)
