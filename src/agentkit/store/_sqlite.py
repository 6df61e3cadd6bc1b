"""SQLite, in a file or in memory."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.sqlite import SqliteSaver
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_random

from agentkit._langgraph.tables import SQLITE_TABLES
from agentkit.errors import StoreError
from agentkit.store._database import WAIT_SECONDS, Database, Row, Session, T

_DIALECT = {
    "DB_NOW": "((julianday('now') - 2440587.5) * 86400)",
    "SERIAL_KEY": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "EACH_OF": "SELECT value FROM json_each",
    # A write transaction already locks the whole database.
    "LOCK_SCHEMA": "",
    "FOR UPDATE": "",
    "SKIP LOCKED": "",
    "FOR KEY SHARE": "",
}
# VACUUM blocks every writer, and this much takes a few seconds.
_MOST_BYTES_TO_REWRITE = 200_000_000


@lru_cache(maxsize=256)
def _translate(sql: str) -> str:
    for ours, theirs in _DIALECT.items():
        sql = sql.replace(ours, theirs)
    return sql


class _Connection(sqlite3.Connection):
    def commit(self) -> None:
        """Ignore the stock saver's commit: its write is one part of our transaction."""


class _Session(Session):
    checkpoint_tables: ClassVar = SQLITE_TABLES

    def __init__(self, target: str) -> None:
        self.lock = threading.Lock()
        self.connection = sqlite3.connect(
            target,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )
        self._stock = SqliteSaver(self.connection)
        self._stock.is_setup = True

    def execute(self, sql: str, /, **params: Any) -> list[Row]:
        cursor = self.connection.execute(_translate(sql), params)
        names = [column[0] for column in cursor.description or ()]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = :name", name=name))

    def saver(self, serde: SerializerProtocol) -> SqliteSaver:
        self._stock.serde = serde
        return self._stock


class SqliteDatabase(Database):
    """One connection that writes and, for a file, another that reads beside it."""

    connections = 2

    def __init__(self, path: Path | None) -> None:
        self._name = str(path or ":memory:")
        with self._explained():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = _Session(self._name)
            self._reader = _Session(self._name) if path else self._writer
            try:
                self._make_checkpoint_tables()
            except sqlite3.Error:
                self.close()
                raise

    # Switching to WAL does not wait for another process that is doing the same.
    @retry(
        retry=retry_if_exception_message(match="database is locked"),
        stop=stop_after_delay(WAIT_SECONDS),
        wait=wait_random(0.01, 0.1),
        reraise=True,
    )
    def _make_checkpoint_tables(self) -> None:
        SqliteSaver(self._writer.connection).setup()

    def read(self, work: Callable[[Session], T]) -> T:
        with self._reader.lock, self._explained():
            return work(self._reader)

    def write(self, work: Callable[[Session], T], *, lease: str = "") -> T:
        connection = self._writer.connection
        with self._writer.lock, self._explained():
            try:
                connection.execute("BEGIN IMMEDIATE")
                result = work(self._writer)
                connection.execute("COMMIT")
            finally:
                connection.rollback()
            return result

    def shrink(self) -> None:
        with self._writer.lock, self._explained():
            pages, free, size = (
                self._writer.connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            if (pages - free) * size <= _MOST_BYTES_TO_REWRITE:
                self._writer.execute("VACUUM")
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        for session in (self._reader, self._writer):
            with session.lock:
                session.connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot use the SQLite database {self._name}: {error}") from error
