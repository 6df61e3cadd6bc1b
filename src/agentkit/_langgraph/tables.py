"""SQL on the stock savers' tables."""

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
