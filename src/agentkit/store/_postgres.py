"""Postgres, through a pool. Nothing here relies on session state, so PgBouncer works."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg_pool import ConnectionPool
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from agentkit._common.secrets import safe_message
from agentkit._langgraph.postgres_saver import AnyValueSaver, is_set_up
from agentkit._langgraph.tables import POSTGRES_TABLES
from agentkit.errors import ConfigurationError, StoreError
from agentkit.store._database import WAIT_SECONDS, Database, Row, Session, T, UnconfirmedError


class _Connection(psycopg.Connection[DictRow]):
    @cached_property
    def session(self) -> "_Session":
        return _Session(self)


_DIALECT = {
    "DB_NOW": "date_part('epoch', clock_timestamp())",
    "SERIAL_KEY": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "EACH_OF": "SELECT json_array_elements_text",
    "LOCK_SCHEMA": "SELECT pg_advisory_xact_lock(hashtext('agentkit ledger'))",
}
# A frozen process must not hold its locks for long, nor others wait on them without end.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED;"
    " SET LOCAL idle_in_transaction_session_timeout = '5s';"
    f" SET LOCAL lock_timeout = '{WAIT_SECONDS:g}s';"
    " SET LOCAL application_name = 'agentkit:{lease}'"
)
_TRY_SETUP_LOCK = "SELECT pg_try_advisory_xact_lock(hashtext('agentkit setup')) AS locked"
_SETUP_SECONDS = 120
_RECONNECT_SECONDS = 5


@lru_cache(maxsize=256)
def _translate(sql: str) -> str:
    for ours, theirs in _DIALECT.items():
        sql = sql.replace(ours, theirs)
    return re.sub(r":(\w+)", r"%(\1)s", sql)


class _Session(Session):
    checkpoint_tables: ClassVar = POSTGRES_TABLES

    def __init__(self, connection: _Connection) -> None:
        self.connection = connection

    @cached_property
    def _saver(self) -> AnyValueSaver:
        # A saver a connection, because the stock one locks its whole pool for each call.
        return AnyValueSaver(self.connection)

    def execute(self, sql: str, /, **params: Any) -> list[Row]:
        cursor = self.connection.execute(_translate(sql), params)
        return cursor.fetchall() if cursor.description else []

    def has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE tablename = :name AND schemaname = current_schema()"
        return bool(self.execute(query, name=name))

    def saver(self, serde: SerializerProtocol) -> PostgresSaver:
        return self._saver.using(serde)


class _DisconnectedError(StoreError):
    """The connection dropped before anything was committed."""


class PostgresDatabase(Database):
    """A pool for all work, and one more connection for the heartbeat once there is one."""

    def __init__(self, url: str, pool_size: int) -> None:
        try:
            settings = {"connect_timeout": 10} | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            # The driver's message quotes the URL.
            raise ConfigurationError(
                "The Postgres URL is malformed. Write it as postgresql://USER@HOST:PORT/DATABASE, "
                "use only libpq's options, and percent-encode the password."
            ) from None
        self._settings: dict[str, Any] = settings | {
            "autocommit": True,
            "prepare_threshold": None,
            "row_factory": dict_row,
        }
        self.connections = pool_size
        self._make_checkpoint_tables()
        self._pool = self._open_pool(1, pool_size)
        self._heartbeat_pool = self._open_pool(0, 1)

    def _open_pool(self, least: int, most: int) -> ConnectionPool[_Connection]:
        return ConnectionPool(
            connection_class=_Connection,
            kwargs=self._settings,
            min_size=least,
            max_size=most,
            timeout=WAIT_SECONDS,
            # The pool's own waits double for five minutes, and would outlast the outage.
            reconnect_timeout=_RECONNECT_SECONDS,
            reconnect_failed=ConnectionPool.check,
            open=True,
        )

    def _make_checkpoint_tables(self) -> None:
        try:
            with _Connection.connect(**self._settings) as guard:
                if is_set_up(guard.session):
                    return None
                # Polled, because a blocking lock would deadlock with the concurrent index build.
                deadline = time.monotonic() + _SETUP_SECONDS
                while time.monotonic() < deadline:
                    with guard.transaction():
                        if guard.execute(_TRY_SETUP_LOCK).fetchall()[0]["locked"]:
                            with _Connection.connect(**self._settings) as connection:
                                return PostgresSaver(connection).setup()
                    time.sleep(0.05)
        except psycopg.Error as error:
            raise StoreError(f"Cannot open the Postgres database: {safe_message(error)}") from None
        raise StoreError(f"Another process has been making the tables for {_SETUP_SECONDS} s.")

    def read(self, work: Callable[[Session], T]) -> T:
        return self._run(self._pool, work)

    def save(self, work: Callable[[Session], T]) -> T:
        return self._run(self._pool, work)

    def beat(self, work: Callable[[Session], T]) -> T:
        return self._run(self._heartbeat_pool, work)

    def write(self, work: Callable[[Session], T], *, lease: str = "") -> T:
        def in_transaction(session: _Session) -> T:
            connection = session.connection
            connection.execute(_BEGIN.format(lease=lease))
            result = work(session)
            try:
                connection.commit()
            except psycopg.Error as error:
                # It may have committed, so it must not run again.
                raise UnconfirmedError(
                    f"Postgres did not confirm a write: {safe_message(error)}"
                ) from error
            return result

        return self._run(self._pool, in_transaction)

    def evict(self, lease: str) -> None:
        # The idle timeout misses a process that froze between the messages of one pipeline.
        self.read(
            lambda session: session.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE application_name = :name AND usename = current_user",
                name=f"agentkit:{lease}",
            )
        )

    def close(self) -> None:
        self._pool.close()
        self._heartbeat_pool.close()

    def _run(self, pool: ConnectionPool[_Connection], work: Callable[[_Session], T]) -> T:
        # Retrying costs nothing while all is well; checking each connection costs a round trip.
        with suppress(_DisconnectedError):
            return self._try(pool, work)
        retrying = Retrying(
            retry=retry_if_exception_type(_DisconnectedError),
            stop=stop_after_delay(WAIT_SECONDS),
            wait=wait_random_exponential(0.02, max=1),
            reraise=True,
        )
        return retrying(lambda: self._try(pool, work))

    def _try(self, pool: ConnectionPool[_Connection], work: Callable[[_Session], T]) -> T:
        connection = None
        try:
            with pool.connection() as connection:
                return work(connection.session)
        except psycopg.Error as error:
            if connection is None or not connection.closed:
                raise StoreError(f"Postgres failed: {safe_message(error)}") from error
            pool.check()
            raise _DisconnectedError(f"Postgres went away: {safe_message(error)}") from error
