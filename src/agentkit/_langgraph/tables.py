"""SQL on the stock savers' tables."""

import json
from typing import Any, ClassVar, Protocol

SQLITE_TABLES = {
    "checkpoints": "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata",
    "writes": "checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value",
}
POSTGRES_TABLES = {
    "checkpoints": SQLITE_TABLES["checkpoints"],
    "checkpoint_writes": "checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type,"
    " blob",
    "checkpoint_blobs": "checkpoint_ns, channel, version, type, blob",
}


class Sql(Protocol):
    """A connection that takes the store's dialect of SQL."""

    checkpoint_tables: ClassVar[dict[str, str]]
    """The stock saver's tables, and their columns beside `thread_id`."""

    def execute(self, sql: str, /, **params: Any) -> list[dict[str, Any]]: ...

    def has_table(self, name: str) -> bool: ...


def drop_unused_values(sql: Sql, thread_id: str) -> None:
    """Delete the values that no checkpoint of the thread names, where they are kept apart."""
    if "checkpoint_blobs" in sql.checkpoint_tables:
        sql.execute(
            "DELETE FROM checkpoint_blobs WHERE thread_id = :id"
            " AND (checkpoint_ns, channel, version) IN ("
            "  SELECT checkpoint_ns, channel, version FROM checkpoint_blobs WHERE thread_id = :id"
            "  EXCEPT SELECT checkpoint_ns, key, value"
            "  FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions')"
            "  WHERE thread_id = :id)",
            id=thread_id,
        )


def thread_ids(sql: Sql, *, with_more_steps_than: int = 0) -> list[str]:
    rows = sql.execute(
        "SELECT thread_id FROM checkpoints WHERE checkpoint_ns = ''"
        " GROUP BY thread_id HAVING count(*) > :steps",
        steps=with_more_steps_than,
    )
    return [row["thread_id"] for row in rows]


def count(sql: Sql, thread_id: str) -> int:
    query = "SELECT count(*) AS n FROM checkpoints WHERE thread_id = :id"
    return int(sql.execute(query, id=thread_id)[0]["n"])


def newest_id(sql: Sql, thread_id: str) -> str | None:
    """That of the top graph's latest checkpoint."""
    (row,) = sql.execute(
        "SELECT max(checkpoint_id) AS id FROM checkpoints"
        " WHERE thread_id = :id AND checkpoint_ns = ''",
        id=thread_id,
    )
    newest: str | None = row["id"]
    return newest


def subgraphs_since(sql: Sql, thread_id: str, checkpoint_id: str) -> dict[str, str]:
    """The namespaces that have saved since a checkpoint of the top graph, and their latest ids."""
    rows = sql.execute(
        "SELECT checkpoint_ns, max(checkpoint_id) AS id FROM checkpoints WHERE thread_id = :id"
        " AND checkpoint_ns > '' AND checkpoint_id > :since GROUP BY checkpoint_ns",
        id=thread_id,
        since=checkpoint_id,
    )
    return {row["checkpoint_ns"]: row["id"] for row in rows}


def step_has_ended(sql: Sql, thread_id: str, checkpoint_id: str) -> bool:
    """Whether the graph itself went on from a checkpoint, and not new input or `update_state`."""
    rows = sql.execute(
        "SELECT CAST(metadata AS TEXT) AS about FROM checkpoints WHERE thread_id = :id"
        " AND checkpoint_ns = '' AND parent_checkpoint_id = :parent",
        id=thread_id,
        parent=checkpoint_id,
    )
    return any(json.loads(row["about"]).get("source") == "loop" for row in rows)
