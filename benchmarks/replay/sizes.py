"""The bytes that each table of a database takes with its indexes, and the bytes that were saved."""

import sqlite3
from contextlib import closing

import psycopg

SQLITE = """
    SELECT coalesce(tbl_name, name), sum(pgsize)
    FROM dbstat LEFT JOIN sqlite_master USING (name) GROUP BY 1
"""
POSTGRES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
SQLITE_SAVED = """
    SELECT (SELECT sum(length(checkpoint) + length(metadata)) FROM checkpoints)
        + (SELECT sum(length(value)) FROM writes)
"""
POSTGRES_SAVED = """
    SELECT (SELECT sum(octet_length(checkpoint::text || metadata::text)) FROM checkpoints)
        + (SELECT sum(octet_length(blob)) FROM checkpoint_blobs)
        + (SELECT sum(octet_length(blob)) FROM checkpoint_writes)
"""


def saved_bytes(url):
    """The checkpoints and writes as LangGraph serialises them, with no keys, indexes or ledger."""
    is_postgres = url.startswith("postgres")
    with closing((psycopg if is_postgres else sqlite3).connect(url)) as connection:
        return (
            connection.execute(POSTGRES_SAVED if is_postgres else SQLITE_SAVED).fetchone()[0] or 0
        )


def bytes_by_table(url):
    if url.startswith("postgres"):
        with psycopg.connect(url) as connection:
            return dict(connection.execute(POSTGRES).fetchall())
    with closing(sqlite3.connect(url)) as connection:
        (pages,), (page_size,) = (
            connection.execute(f"PRAGMA {name}").fetchone() for name in ("page_count", "page_size")
        )
        try:
            tables = dict(connection.execute(SQLITE))
        except sqlite3.OperationalError:  # Not every build of SQLite has dbstat.
            return {"(all tables)": pages * page_size}
    return tables | {"(free pages)": pages * page_size - sum(tables.values())}
