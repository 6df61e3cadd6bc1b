"""Make room: drop finished threads, and old checkpoints."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from agentkit._common.settings import check_count
from agentkit._langgraph import tables
from agentkit._langgraph.trimming import trim
from agentkit.errors import ConfigurationError, UnknownThreadError
from agentkit.store import _signals, _takeovers, _threads
from agentkit.store._checkpointer import Checkpointer, store_of
from agentkit.store._clock import DatabaseClock
from agentkit.store._database import Row, Session, dump
from agentkit.store._scope import NO_TENANT, Scope
from agentkit.store._threads import ENDED

_PAGING_SECONDS = 86_400  # How long the inbox can still be listed after a dropped request.

_DROPS = {
    "signals": [("events", "DELETE FROM agentkit_signals WHERE sent_at <= :cutoff")],
    "audit": [("audit_entries", "DELETE FROM agentkit_audit WHERE created_at <= :cutoff")],
    "effects": [
        ("effects", "DELETE FROM agentkit_effects WHERE updated_at <= :cutoff AND status = 'done'"),
        # The id of an undone effect stays, since the key of the next one is derived from it.
        (
            "effects",
            "UPDATE agentkit_effects SET action = '{}', result = NULL"
            " WHERE updated_at <= :cutoff AND status = 'undone' AND action <> '{}'",
        ),
    ],
}


@dataclass(frozen=True, kw_only=True)
class Pruned:
    """What was dropped or, in a dry run, would be.

    Attributes:
        threads: Whole threads.
        checkpoints: Those of the dropped threads, and the old ones of others.
        audit_entries: Only with `drop_audit`.
        effects: Only with `drop_effects`.
        events: Those that were signalled to threads which never began.
    """

    threads: int = 0
    checkpoints: int = 0
    audit_entries: int = 0
    effects: int = 0
    events: int = 0


def prune(
    checkpointer: Checkpointer,
    *,
    older_than: timedelta | None = None,
    keep_steps: int | None = None,
    thread_id: str | None = None,
    tenant: str | None = None,
    drop_audit: bool = False,
    drop_effects: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Drop old threads that are done, old checkpoints, or both. Workers may go on meanwhile.

    Args:
        checkpointer: The database.
        older_than: Drop the threads that have been `done` for this long.
        keep_steps: In each thread that is not running, keep only so many checkpoints, and what
            their long lists are rebuilt from.
        thread_id: Only this thread.
        tenant: Only this tenant's threads, audit trail and effects.
        drop_audit: With `older_than`, also drop the audit trail of threads that are gone.
        drop_effects: Likewise their effects, whose business keys can then take effect again.
        dry_run: Only count.
    """
    database = store_of(checkpointer).database
    _check(older_than, keep_steps, drop_audit or drop_effects)
    records = {"audit": drop_audit, "effects": drop_effects}
    clock = DatabaseClock()
    database.read(clock.keep_set)
    cutoff = -1.0 if older_than is None else clock() - older_than.total_seconds()
    scope = Scope(None if tenant is None else str(tenant))
    job = _Pruning(checkpointer, scope, cutoff, keep_steps, [n for n in records if records[n]])
    total: Counter[str] = Counter()

    def in_a_transaction(work: Callable[[Session], dict[str, int]]) -> None:
        def perhaps_undone(session: Session) -> dict[str, int]:
            counts = work(session)
            if dry_run:
                raise _UndoError(counts)
            return counts

        try:
            total.update(database.write(perhaps_undone))
        except _UndoError as undone:
            total.update(undone.args[0])

    in_a_transaction(partial(job.drop_records, thread_id=thread_id))
    for each in database.read(partial(job.candidates, thread_id=thread_id)):
        in_a_transaction(partial(job.prune, thread_id=each))
    if total.total() and not dry_run:
        database.shrink()
    return Pruned(**total)


class _UndoError(Exception):
    """Rolls a dry run's transaction back, and carries its counts."""


def _check(older_than: object, keep_steps: int | None, drops_records: bool) -> None:
    if older_than is None and (keep_steps is None or drops_records):
        raise ConfigurationError(
            "Say what to prune: threads that are older than some time, or all but a number of "
            "steps. Audit entries and effects go only with old threads."
        )
    if older_than is not None and not (isinstance(older_than, timedelta) and older_than.days >= 0):
        raise ConfigurationError(f"older_than must be like timedelta(days=30), not {older_than!r}.")
    if keep_steps is not None:
        check_count("keep_steps", keep_steps)


@dataclass(frozen=True)
class _Pruning:
    checkpointer: Checkpointer
    scope: Scope
    cutoff: float
    keep_steps: int | None
    records: list[str]

    def candidates(self, session: Session, thread_id: str | None) -> list[str]:
        if thread_id is not None:
            row = _threads.find(session, thread_id)
            is_ours = self.scope.admits(row.tenant if row else NO_TENANT, None)
            if not (is_ours and (row or tables.count(session, thread_id))):
                raise UnknownThreadError(f"There is no thread {thread_id!r} in this database.")
            return _with_companions(session, thread_id)
        query = f"SELECT id FROM agentkit_threads WHERE status IN {ENDED} AND updated_at <= :cutoff"
        query += f" AND {self.scope.condition}"
        found = [
            r["id"] for r in session.execute(query, cutoff=self.cutoff, tenant=self.scope.tenant)
        ]
        if self.keep_steps:
            found += tables.thread_ids(session, with_more_steps_than=self.keep_steps + 1)
        return [*dict.fromkeys(found)]

    def prune(self, session: Session, thread_id: str) -> dict[str, int]:
        saver = session.saver(self.checkpointer.serde)
        rows = {each: _threads.lock(session, each) for each in _family(session, thread_id)}
        row, together = rows[thread_id], {key: each for key, each in rows.items() if each}
        if not self.scope.admits(row["tenant"] if row else NO_TENANT, None):
            return {}
        if row and all(self._is_old(session, each) for each in together.values()):
            counts: Counter[str] = Counter()
            # The first of a family drops all, so that a dry run counts each once.
            for each in together if thread_id == next(iter(together)) else ():
                counts.update(threads=1, checkpoints=tables.count(session, each))
                _threads.delete(session, each)
                saver.delete_thread(each)
                counts.update(self.drop_records(session, each))
            return counts
        if self.keep_steps and not (row and (row["leased"] or row["status"] == "running")):
            dropped, oldest_step = trim(session, saver, thread_id, self.keep_steps)
            if dropped:
                _threads.set_oldest_step(session, thread_id, oldest_step)
                session.execute(
                    "DELETE FROM agentkit_spending"
                    " WHERE thread_id = :id AND checkpoint_id IN (EACH_OF(:ids))",
                    id=thread_id,
                    ids=dump([*dropped]),
                )
            return {"checkpoints": len(dropped)}
        return {}

    def drop_records(self, session: Session, thread_id: str | None) -> dict[str, int]:
        """Those of threads that are gone. An effect with an unknown outcome stays."""
        counts: Counter[str] = Counter()
        if thread_id is None:
            query = "DELETE FROM agentkit_dropped_requests WHERE dropped_at < DB_NOW - :seconds"
            session.execute(query, seconds=_PAGING_SECONDS)
        for name, change in (
            pair for table in ("signals", *self.records) for pair in _DROPS[table]
        ):
            dropped = session.execute(
                f"{change} AND {self.scope.condition}"
                + (" AND thread_id = :thread_id" if thread_id else "")
                + " AND NOT EXISTS (SELECT 1 FROM agentkit_threads t WHERE t.id = thread_id)"
                " RETURNING 1",
                cutoff=self.cutoff,
                tenant=self.scope.tenant,
                thread_id=thread_id,
            )
            counts[name] += len(dropped)
        return counts

    def _is_old(self, session: Session, row: Row) -> bool:
        if row["status"] not in ENDED or row["leased"] or row["updated_at"] > self.cutoff:
            return False
        if _signals.has_untaken_since(session, row["id"], self.cutoff):
            return False  # The thread's next input may take it.
        if _takeovers.open_of(session, row["id"]):
            return False
        # A direct invoke may have moved the thread since, and the ledger would not know.
        head = row["checkpoint_id"] or ""
        is_at_head = (tables.newest_id(session, row["id"]) or "") <= head
        return is_at_head and not tables.subgraphs_since(session, row["id"], head)


def _family(session: Session, thread_id: str) -> list[str]:
    """A main thread and its companions, which are dropped together or not at all."""
    row = session.first("SELECT companion_of FROM agentkit_threads WHERE id = :id", id=thread_id)
    return _with_companions(session, (row and row["companion_of"]) or thread_id)


def _with_companions(session: Session, thread_id: str) -> list[str]:
    query = "SELECT id FROM agentkit_threads WHERE companion_of = :id ORDER BY id"
    return [thread_id, *(row["id"] for row in session.execute(query, id=thread_id))]
