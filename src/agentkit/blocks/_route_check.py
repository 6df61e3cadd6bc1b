"""Make a misspelt route of an error handler fail the run.

LangGraph does not read a handler's destinations at `compile()`, and at run time it drops a jump
to an unknown node. It does tell each channel when no node is left to run.
"""

from collections.abc import Sequence
from typing import Any

from langgraph.channels import UntrackedValue

from agentkit.errors import ConfigurationError


class RouteCheck(UntrackedValue[Any]):
    """Holds a handler's route for one step, unsaved, and raises if the run ends on it."""

    def update(self, values: Sequence[Any]) -> bool:
        # A node that returns its whole state writes the old route back.
        held = self.get() if self.is_available() else None
        if fresh := [value for value in values if value and value != held]:
            return super().update(fresh[-1:])
        self.value = UntrackedValue(Any).value
        return False

    def finish(self) -> bool:
        if self.is_available():
            route = self.get()
            raise ConfigurationError(
                f"The error handler of {route['node']!r} goes to {route['next']!r}, which is not "
                "a node of this graph. Correct the name; for a deferred node, pass "
                f"check_routes=False. The failure was {route['type']}: {route['message']}"
            )
        return False
