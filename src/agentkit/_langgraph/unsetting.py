"""Let a node take the value of a key without a reducer away, which LangGraph has no write for.

The write is JSON, so that a recovery replays it like any other. Once its step has ended, the
checkpoint simply lacks the key.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from langgraph.channels import LastValue

from agentkit._langgraph.assumptions import assuming

_MARK = "__agentkit_unset__"


def unset() -> dict[str, bool]:
    """The write. It means nothing before `allow_unsetting` is called."""
    return {_MARK: True}


@cache
def allow_unsetting() -> None:
    with assuming("a key without a reducer holds a sentinel until it is written"):
        nothing = LastValue(Any).value
    stock = LastValue.update

    def update(self: LastValue[Any], values: Sequence[Any]) -> bool:
        changed = stock(self, values)
        if changed and type(self.value) is dict and _MARK in self.value:
            self.value = nothing
        return changed

    LastValue.update = update  # type: ignore[method-assign]
