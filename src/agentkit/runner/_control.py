"""A way to stop one call, and no other."""

from langgraph.runtime import RunControl

from agentkit.store import RunHandle


class ServerControl(RunControl):
    """A run that it drains is left queued, for the next server's sweep."""


class CallControl(RunControl):
    """It drains when it is asked to, or when the caller's control does, which others may share.

    Attributes:
        held: The thread that the call holds. A cancel of it drains the call too.
    """

    def __init__(self, shared: RunControl | None) -> None:
        super().__init__()
        self._shared = shared or RunControl()
        self.is_a_servers = isinstance(shared, ServerControl)
        self.held: RunHandle | None = None

    @property
    def drain_requested(self) -> bool:
        return self.drain_reason is not None

    @property
    def drain_reason(self) -> str | None:
        if self.held and self.held.is_cancelled:
            return "cancelled"
        own = super().drain_reason
        return self._shared.drain_reason if own is None else own
