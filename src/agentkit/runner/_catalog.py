"""The ledger across all graphs, for a caller that has not built any yet."""

from typing import Any

from agentkit.runner._validation import label
from agentkit.runner._views import AuditEntry, Pending, audit_entry_of, pending_of
from agentkit.store import Thread, ledger_of


class Catalog:
    def __init__(self, checkpointer: object) -> None:
        self._ledger = ledger_of(checkpointer)
        self.stalled, self.claim_to_send = self._ledger.stalled, self._ledger.claim_to_send

    def thread_of(self, any_id: str) -> Thread | None:
        """The thread with this id, or the one that the request with this id belongs to."""
        request = self._ledger.request(label("The id", any_id))
        return self._ledger.thread(request.thread_id if request else any_id)

    def remember(self, thread_id: str, graph: str, recipe: Any) -> None:
        """Store what rebuilds a thread's graph, before the thread's first run."""
        self._ledger.remember(label("thread_id", thread_id), graph, recipe)

    def inbox(self, graph: str | None, limit: int, after: str | None) -> list[Pending]:
        return [*map(pending_of, self._ledger.inbox(limit=limit, after=after, graph=graph))]

    def audit(self, thread_id: str) -> list[AuditEntry]:
        return [*map(audit_entry_of, self._ledger.audit(thread_id))]
