"""The ledger across all graphs, for a caller that has not built any yet."""

import time
from functools import partial
from typing import Any

from agentkit.runner._desk import label
from agentkit.runner._views import AuditEntry, Pending, audit_entry_of, pending_of
from agentkit.store import _audit, _requests, _threads
from agentkit.store._checkpointer import store_of
from agentkit.store._database import Session
from agentkit.store._threads import Thread


class Catalog:
    def __init__(self, checkpointer: object) -> None:
        self._database = store_of(checkpointer).database

    def thread_of(self, any_id: str) -> Thread | None:
        """The thread with this id, or the one that the request with this id belongs to."""

        def find(session: Session) -> Thread | None:
            request = _requests.find(session, label("The id", any_id))
            return _threads.find(session, request.thread_id if request else any_id)

        return self._database.read(find)

    def remember(self, thread_id: str, graph: str, recipe: Any) -> None:
        """Store what rebuilds a thread's graph, before the thread's first run."""
        thread_id, now = label("thread_id", thread_id), time.time()
        self._database.write(
            lambda session: _threads.create(session, thread_id, graph, now, recipe)
        )

    def inbox(self, graph: str | None, limit: int, after: str | None) -> list[Pending]:
        query = partial(_requests.inbox, now=time.time(), limit=limit, after=after, graph=graph)
        return [*map(pending_of, self._database.read(query))]

    def stalled(self, graph: str | None, limit: int, include_failed: bool) -> list[str]:
        return self._database.read(
            lambda session: _threads.stalled(session, graph, time.time(), limit, include_failed)
        )

    def claim_to_send(self, graph: str, gap: float, limit: int) -> list[str]:
        claim = partial(_threads.claim_to_send, graph=graph, now=time.time(), gap=gap, limit=limit)
        return self._database.write(claim)

    def audit(self, thread_id: str) -> list[AuditEntry]:
        rows = self._database.read(partial(_audit.entries, thread_id=thread_id))
        return [*map(audit_entry_of, rows)]
