"""From a URL or a path to a ready checkpointer."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from langgraph.checkpoint.serde.base import SerializerProtocol

from agentkit._common.extras import needs_extra
from agentkit._common.settings import check_count
from agentkit.errors import ConfigurationError
from agentkit.store._checkpointer import Checkpointer
from agentkit.store._database import Database
from agentkit.store._postgres_url import to_libpq
from agentkit.store._schema import migrate
from agentkit.store._sqlite import SqliteDatabase

_DEFAULT_PATH = Path(".agentkit/agentkit.db")
_MEMORY = {"memory", ":memory:", "memory:"}
_URL = re.compile(r"(?:jdbc:)?(?P<scheme>[a-z][a-z0-9]+)(?:\+\w+)?://(?P<rest>.*)", re.I | re.S)
_LIBPQ_KEYWORDS = re.compile(r"(?:^|\s)(?:host|dbname|user|password|service)=")


def open_checkpointer(
    url: str | os.PathLike[str] | None = None,
    *,
    pool_size: int = 10,
    serde: SerializerProtocol | None = None,
) -> Checkpointer:
    """Open a LangGraph saver for `invoke` and `ainvoke` alike, with its tables made.

    Args:
        url: `memory`, a file path, `sqlite:///path` or `postgresql://...`. With none:
            `DATABASE_URL`, else `.agentkit/agentkit.db` in the current folder.
        pool_size: The most Postgres connections, apart from one for a Runner's heartbeat.
        serde: A LangGraph serializer for the checkpoints, such as an encrypting one.

    Raises:
        ConfigurationError: The URL is not understood.
        StoreError: The database cannot be reached, lacks the schema that the URL names, or was
            changed by a later agentkit. Or SQLite is older than 3.35.
    """
    check_count("pool_size", pool_size)
    database = _connect(url or os.environ.get("DATABASE_URL") or _DEFAULT_PATH, pool_size)
    try:
        migrate(database)
    except BaseException:
        database.close()
        raise
    return Checkpointer(database, serde=serde)


def _connect(target: str | os.PathLike[str], pool_size: int) -> Database:
    if not isinstance(target, str):
        return _sqlite(os.fspath(target))
    target = target.strip().strip("\"'")
    if not (url := _URL.fullmatch(target)):
        if _LIBPQ_KEYWORDS.search(target):
            return _postgres(target, None, pool_size)
        if not re.search(r"://|:.*@|^postgres(ql)?:", target):
            return _sqlite(target.removeprefix("sqlite:"))
    match url and url["scheme"].lower():
        case "memory":
            return SqliteDatabase(None)
        case "sqlite" | "sqlite3" if url:
            return _sqlite(unquote(url["rest"].removeprefix("/").partition("?")[0]))
        case "postgres" | "postgresql" | "postgis" | "pgsql" if url:
            return _postgres(*to_libpq(url["rest"]), pool_size)
    raise ConfigurationError(
        "The database URL is not understood. "
        "Use 'memory', a file path, sqlite:///PATH or postgresql://USER@HOST/DATABASE."
    )


def _sqlite(path: str) -> Database:
    in_memory = not path or path.lower() in _MEMORY
    return SqliteDatabase(None if in_memory else Path(path).expanduser().absolute())


def _postgres(url: str, schema: str | None, pool_size: int) -> Database:
    with needs_extra("postgres", "Postgres"):
        from agentkit.store._postgres import PostgresDatabase
    return PostgresDatabase(url, schema, pool_size)
