"""Postgres, through a pool. Nothing here relies on session state, so PgBouncer works."""

import re
import time
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from typing import Any, ClassVar

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal

from agentkit._common.secrets import safe_message
from agentkit._langgraph.postgres_saver import AnyValueSaver, is_set_up
from agentkit._langgraph.postgres_setup import set_up_in_transaction
from agentkit._langgraph.tables import POSTGRES_TABLES
from agentkit.errors import ConfigurationError, StoreError
from agentkit.store._database import WAIT_SECONDS, Database, Row, Session, T, UnconfirmedError
from agentkit.store._postgres_connection import Connection
from agentkit.store._postgres_pool import Pool

# The system's own limits notice a lost route, as after a failover, only after many minutes.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
_DIALECT = {
    "DB_NOW": "date_part('epoch', clock_timestamp())",
    "SERIAL_KEY": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "NUMBER_KEY": "BIGINT PRIMARY KEY",
    "EACH_OF": "SELECT json_array_elements_text",
    "LOCK_SCHEMA": "SELECT pg_advisory_xact_lock(hashtext('agentkit ledger'))",
}
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED;"
# A frozen process must not hold its locks for long, nor others wait on them without end.
_WRITE_SETTINGS = (
    " SET LOCAL idle_in_transaction_session_timeout = '5s';"
    f" SET LOCAL lock_timeout = '{WAIT_SECONDS:g}s';"
    " SET LOCAL application_name = 'agentkit:{lease}'"
)
_TRY_SETUP_LOCK = "SELECT pg_try_advisory_xact_lock(hashtext('agentkit setup')) AS locked"
_SETUP_SECONDS = 120


@lru_cache(maxsize=256)
def _translate(sql: str) -> str:
    for ours, theirs in _DIALECT.items():
        sql = sql.replace(ours, theirs)
    return re.sub(r":(\w+)", r"%(\1)s", sql)


class _Session(Session):
    checkpoint_tables: ClassVar = POSTGRES_TABLES

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def execute(self, sql: str, /, **params: Any) -> list[Row]:
        cursor = self.connection.execute(_translate(sql), params)
        return cursor.fetchall() if cursor.description else []

    def has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM pg_tables WHERE tablename = :name AND schemaname = current_schema()"
        return bool(self.execute(query, name=name))

    def saver(self, serde: SerializerProtocol) -> PostgresSaver:
        # Not one saver for the pool, because the stock one takes a lock for each call.
        return AnyValueSaver(self.connection).using(serde)


class PostgresDatabase(Database):
    """A pool for all work, and one more connection for the heartbeat once there is one."""

    def __init__(self, url: str, schema: str | None, pool_size: int) -> None:
        try:
            settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
            self._begin = _BEGIN
            if schema:
                # In each transaction, since a pooler would pass a lasting setting to other clients.
                path = Literal(schema).as_string()
                self._begin += f" SELECT set_config('search_path', {path}, true);"
        except (psycopg.Error, UnicodeError):
            # The driver's message quotes the URL.
            raise ConfigurationError(
                "The Postgres URL is malformed. Write it as postgresql://USER@HOST:PORT/DATABASE, "
                "use only libpq's options, and percent-encode the password."
            ) from None
        self._schema = schema
        self.connections = pool_size
        self._pool = Pool(settings, pool_size)
        self._heartbeat_pool = Pool(settings, 1)
        try:
            with closing(self._pool.connect(WAIT_SECONDS)) as connection:
                self._make_checkpoint_tables(connection)
        except psycopg.Error as error:
            raise StoreError(f"Cannot open the Postgres database: {safe_message(error)}") from None

    def _make_checkpoint_tables(self, connection: Connection) -> None:
        session, deadline = _Session(connection), time.monotonic() + _SETUP_SECONDS
        while time.monotonic() < deadline:
            connection.execute(self._begin)
            if is_set_up(session):
                return connection.commit()
            self._check_schema(session)
            # Polled, so that those who wait hold none of a pooler's connections.
            if session.execute(_TRY_SETUP_LOCK)[0]["locked"]:
                set_up_in_transaction(connection)
                return connection.commit()
            connection.rollback()
            time.sleep(0.05)
        raise StoreError(f"Another process has been making the tables for {_SETUP_SECONDS} s.")

    def _check_schema(self, session: Session) -> None:
        [row] = session.execute("SELECT current_schema() AS s, current_setting('search_path') AS p")
        if row["s"] is None:
            raise StoreError(
                f"The Postgres schema {row['p']} does not exist, or this user may not use it. "
                "Make it with CREATE SCHEMA, or grant USAGE and CREATE on it. In the URL, a name "
                "with capitals needs double quotes (%22)."
            )

    def read(self, work: Callable[[Session], T]) -> T:
        return self._run_repeatable(self._pool, work, "")

    def save(self, work: Callable[[Session], T]) -> T:
        return self._run_repeatable(self._pool, work, _WRITE_SETTINGS.format(lease=""))

    def beat(self, work: Callable[[Session], T]) -> T:
        return self._run_repeatable(self._heartbeat_pool, work, _WRITE_SETTINGS.format(lease=""))

    def write(self, work: Callable[[Session], T], *, lease: str = "") -> T:
        def in_transaction(connection: Connection) -> T:
            connection.execute(self._begin + _WRITE_SETTINGS.format(lease=lease))
            result = work(_Session(connection))
            try:
                connection.commit()
            except psycopg.Error as error:
                # It may have committed, so it must not run again.
                raise UnconfirmedError(
                    f"Postgres did not confirm a write: {safe_message(error)}"
                ) from error
            return result

        return self._pool.run(in_transaction)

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

    def _run_repeatable(self, pool: Pool, work: Callable[[Session], T], settings: str) -> T:
        """Only a schema calls for a transaction, which then has these `settings`."""

        def in_schema(connection: Connection) -> T:
            connection.execute(self._begin + settings)
            result = work(_Session(connection))
            connection.commit()
            return result

        return pool.run(in_schema if self._schema else lambda each: work(_Session(each)))
