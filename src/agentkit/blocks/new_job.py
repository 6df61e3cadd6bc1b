"""Start each input on a thread with fresh state."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.types import Overwrite

from agentkit._common.drivers import Driver
from agentkit._langgraph import running
from agentkit._langgraph.resetting import Reset, input_writes
from agentkit._langgraph.unsetting import allow_unsetting
from agentkit.errors import ConfigurationError
from agentkit.store import SPENDING_KEY, RunHandle, is_ticket

from ._node import Node, check_functions, read
from ._progress import checked_update, values_of


def make_new_job(
    *, keep: Collection[str] = (), update: Callable[[Any], Any] | None = None
) -> Runnable[Any, Any]:
    """Make a node that leaves in the state only what the latest input set. Put it after `START`.

    Every other key is as on a new thread: unset, or empty if it has a reducer. No unused approval
    carries over, and a budget counts from zero.

    Args:
        keep: The keys that carry over from earlier inputs, such as `messages`.
        update: From the fresh state to the job's starting values. May be async.

    Raises:
        ConfigurationError: From the node, when it is not the first, or `keep` names no key.
    """
    is_list = isinstance(keep, Collection) and not isinstance(keep, str)
    if not (is_list and all(isinstance(key, str) for key in keep)):
        raise ConfigurationError(f"keep must be a list of keys, like ['messages'], not {keep!r}.")
    check_functions(update=update)
    allow_unsetting()
    kept = frozenset(keep)

    async def begin(io: Driver, state: Any) -> dict[str, Any]:
        reset = Reset(await input_writes(io), kept)
        if unknown := sorted(kept.difference(reset.keys)):
            raise ConfigurationError(
                f"keep names {unknown[0]!r}, which is no key of the state. "
                f"The keys are: {', '.join(sorted(reset.keys))}."
            )
        start = {}
        if update:
            values = reset.applied_to(values_of(state))
            fresh = values if isinstance(state, Mapping) else type(state)(**values)
            start = checked_update(await io.call(update, fresh))
        writes = reset.writes(start)
        if "approvals" in kept and (void := _voided(read(state, "approvals") or [])):
            writes["approvals"] = [*void, *writes.get("approvals", ())]
        # The ledger may have counted spending that the state does not show.
        if SPENDING_KEY not in reset.keys:
            if handle := RunHandle.current():
                await io.call(handle.spending.restart, running.graph_namespace())
        elif SPENDING_KEY not in kept and not running.takes_one_value_a_step(SPENDING_KEY):
            writes.setdefault(SPENDING_KEY, Overwrite([]))
        return writes

    return Node("new_job", begin)


def _voided(approvals: list[Any]) -> list[dict[str, Any]]:
    """Without the Runner, an action would carry out the unused ones."""
    records = (each for each in approvals if isinstance(each, Mapping))
    return [{**each, "status": "void"} for each in records if is_ticket(each)]
