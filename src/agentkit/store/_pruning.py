"""Make room: drop finished threads, and old checkpoints."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from agentkit._common.settings import check_count
from agentkit.errors import ConfigurationError, UnknownThreadError
from agentkit.store import _threads
from agentkit.store._checkpointer import Checkpointer, store_of
from agentkit.store._database import Row, Session
from agentkit.store._trimming import trim

_ASIDE = "#aside"  # A support conversation is two threads, which go together or not at all.


@dataclass(frozen=True, kw_only=True)
class Pruned:
    """What was dropped or, in a dry run, would be.

    Attributes:
        threads: Whole threads.
        checkpoints: Those of the dropped threads, and the old ones of others.
        audit_entries: Only with `drop_audit`.
        effects: Only with `drop_effects`.
    """

    threads: int = 0
    checkpoints: int = 0
    audit_entries: int = 0
    effects: int = 0


def prune(
    checkpointer: Checkpointer,
    *,
    older_than: timedelta | None = None,
    keep_steps: int | None = None,
    thread_id: str | None = None,
    drop_audit: bool = False,
    drop_effects: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Drop old threads that are done, old checkpoints, or both. Workers may go on meanwhile.

    Args:
        checkpointer: The database.
        older_than: Drop the threads that have been `done` for this long.
        keep_steps: In each thread that is not running, keep only so many checkpoints, and what
            their `history()` lists are rebuilt from.
        thread_id: Only this thread.
        drop_audit: With `older_than`, also drop the audit trail of threads that are gone.
        drop_effects: Likewise their effects, whose business keys can then take effect again.
        dry_run: Only count.
    """
    database = store_of(checkpointer).database
    _check(older_than, keep_steps, drop_audit or drop_effects)
    records = {"audit": drop_audit, "effects": drop_effects}
    cutoff = -1.0 if older_than is None else time.time() - older_than.total_seconds()
    job = _Pruning(checkpointer, cutoff, keep_steps, [name for name in records if records[name]])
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
    cutoff: float
    keep_steps: int | None
    records: list[str]

    def candidates(self, session: Session, thread_id: str | None) -> list[str]:
        if thread_id is not None:
            if not (_threads.find(session, thread_id) or _checkpoints(session, thread_id)):
                raise UnknownThreadError(f"There is no thread {thread_id!r} in this database.")
            return [thread_id, thread_id + _ASIDE]
        query = "SELECT id FROM agentkit_threads WHERE status = 'done' AND updated_at <= :cutoff"
        if self.keep_steps:
            query += (
                " UNION SELECT thread_id FROM checkpoints WHERE checkpoint_ns = ''"
                " GROUP BY thread_id HAVING count(*) > :keep + 1"
            )
        rows = session.execute(query, cutoff=self.cutoff, keep=self.keep_steps)
        return [row["id"] for row in rows]

    def prune(self, session: Session, thread_id: str) -> dict[str, int]:
        saver = session.saver(self.checkpointer.serde)
        main = thread_id.removesuffix(_ASIDE)
        rows = {each: _threads.lock(session, each) for each in (main, main + _ASIDE)}
        row, together = rows[thread_id], {key: each for key, each in rows.items() if each}
        if row and all(self._is_old(session, each) for each in together.values()):
            counts: Counter[str] = Counter()
            # The first of the two drops both, so that a dry run counts each once.
            for each in together if thread_id == next(iter(together)) else ():
                counts.update(threads=1, checkpoints=_checkpoints(session, each))
                _threads.delete(session, each)
                saver.delete_thread(each)
                counts.update(self.drop_records(session, each))
            return counts
        if self.keep_steps and not (row and (row["leased"] or row["status"] == "running")):
            return {"checkpoints": trim(session, saver, thread_id, self.keep_steps)}
        return {}

    def drop_records(self, session: Session, thread_id: str | None) -> dict[str, int]:
        """Those of threads that are gone. An effect with an unknown outcome stays."""
        kinds = {
            "audit": ("audit_entries", "created_at <= :cutoff"),
            "effects": ("effects", "updated_at <= :cutoff AND status = 'done'"),
        }
        counts = {}
        for table in self.records:
            name, is_old = kinds[table]
            dropped = session.execute(
                f"DELETE FROM agentkit_{table} WHERE {is_old}"
                + (" AND thread_id = :thread_id" if thread_id else "")
                + " AND NOT EXISTS (SELECT 1 FROM agentkit_threads t WHERE t.id = thread_id)"
                " RETURNING 1",
                cutoff=self.cutoff,
                thread_id=thread_id,
            )
            counts[name] = len(dropped)
        return counts

    def _is_old(self, session: Session, row: Row) -> bool:
        if row["status"] != "done" or row["leased"] or row["updated_at"] > self.cutoff:
            return False
        # A direct invoke may have moved the thread since, and the ledger would not know.
        query = "SELECT 1 FROM checkpoints WHERE thread_id = :id AND checkpoint_id > :head LIMIT 1"
        return not session.first(query, id=row["id"], head=row["checkpoint_id"] or "")


def _checkpoints(session: Session, thread_id: str) -> int:
    query = "SELECT count(*) AS n FROM checkpoints WHERE thread_id = :id"
    return int(session.execute(query, id=thread_id)[0]["n"])
