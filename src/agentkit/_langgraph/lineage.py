"""Which of a thread's checkpoints rest on which, and copying them, in the stock savers' tables."""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from agentkit._langgraph.tables import Sql, drop_unused_values

_THESE = "thread_id = :thread_id AND checkpoint_id IN (EACH_OF(:ids))"


class Link(NamedTuple):
    """A checkpoint, without its values."""

    id: str
    parent: str | None
    namespace: str
    metadata: dict[str, Any]

    @property
    def root(self) -> str | None:
        """For a subgraph's checkpoint, that of the top graph whose step it belongs to."""
        root: str | None = self.metadata.get("parents", {}).get("")
        return root


def links(sql: Sql, thread_id: str) -> dict[str, Link]:
    """By id, oldest first."""
    rows = sql.execute(
        "SELECT checkpoint_id, parent_checkpoint_id, checkpoint_ns, CAST(metadata AS TEXT) AS about"
        " FROM checkpoints WHERE thread_id = :thread_id ORDER BY checkpoint_id",
        thread_id=thread_id,
    )
    found = (Link._make([*place, json.loads(about)]) for *place, about in map(dict.values, rows))
    return {link.id: link for link in found}


def ancestry(known: dict[str, Link], checkpoint_id: str | None) -> Iterator[Link]:
    """A checkpoint, then its parent, and so on."""
    while checkpoint_id in known:
        yield (link := known[checkpoint_id])
        checkpoint_id = link.parent


def copy(sql: Sql, source: str, target: str, checkpoint_id: str) -> bool:
    """Copy a checkpoint and all that came before it, but nothing that its own tasks wrote.

    It gives False if there is no such checkpoint.
    """
    known = links(sql, source)
    earlier = {link.id for link in ancestry(known, checkpoint_id)} - {checkpoint_id}
    # Pruning keeps a subgraph's memory, and may drop the step that wrote it.
    pruned = {link.root for link in known.values() if link.root and link.root < checkpoint_id}
    steps = earlier | (pruned - known.keys())
    earlier |= {link.id for link in known.values() if link.root in steps}
    for table, columns in sql.checkpoint_tables.items():
        ids = [*earlier, checkpoint_id] if table == "checkpoints" else [*earlier]
        rows = _THESE if "checkpoint_id" in columns else "thread_id = :thread_id"
        sql.execute(
            f"INSERT INTO {table} (thread_id, {columns})"
            f" SELECT :target, {columns} FROM {table} WHERE {rows}",
            target=target,
            thread_id=source,
            ids=json.dumps(ids),
        )
    drop_unused_values(sql, target)
    return checkpoint_id in known


def drop(sql: Sql, thread_id: str, ids: Collection[str]) -> None:
    for table in (name for name, its in sql.checkpoint_tables.items() if "checkpoint_id" in its):
        query = f"DELETE FROM {table} WHERE {_THESE}"
        sql.execute(query, thread_id=thread_id, ids=json.dumps([*ids]))
    drop_unused_values(sql, thread_id)
