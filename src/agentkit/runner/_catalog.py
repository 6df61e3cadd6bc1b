"""The ledger across all graphs, for a caller that has not built any yet."""

from typing import Any

from agentkit.runner._validation import label, optional_label
from agentkit.runner._views import AuditEntry, Pending, audit_entry_of, pending_of
from agentkit.store import Scope, Thread, ledger_of


class Catalog:
    def __init__(self, checkpointer: object) -> None:
        self._ledger = ledger_of(checkpointer)
        self.stalled, self.claim_to_send = self._ledger.stalled, self._ledger.claim_to_send

    def thread_of(self, any_id: str) -> Thread | None:
        """The thread with this id, or the one that the request with this id belongs to."""
        request = self._ledger.request(label("The id", any_id))
        return self._ledger.thread(request.thread_id if request else any_id)

    def remember(self, thread_id: str, graph: str, recipe: Any, tenant: str | None = None) -> None:
        """Store what rebuilds a thread's graph, before the thread's first run."""
        self._ledger.remember(
            label("thread_id", thread_id), graph, Scope(optional_label("tenant", tenant)), recipe
        )

    def inbox(
        self, graph: str | None, limit: int, after: str | None, tenant: str | None
    ) -> list[Pending]:
        found = self._ledger.inbox(limit=limit, after=after, graph=graph, tenant=tenant)
        return [*map(pending_of, found)]

    def audit(self, thread_id: str, tenant: str | None) -> list[AuditEntry]:
        return [*map(audit_entry_of, self._ledger.audit(thread_id, tenant))]
