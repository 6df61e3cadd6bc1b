"""Large ledgers in seconds: one thread is real, and the others are copies of its rows."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import psycopg

from agentkit import open_checkpointer
from tests.support.servers import running_postgres


def at_two_sizes(sizes, fill):
    """For each store: its name, and what `fill(saver, url, size)` makes of a database a size."""
    with ExitStack() as stack:
        server = stack.enter_context(running_postgres())
        stores = {
            "SQLite": [f"{size}.db" for size in sizes],
            "Postgres": [stack.enter_context(server.database()) for _ in sizes],
        }
        for store, urls in stores.items():
            savers = [stack.enter_context(open_checkpointer(url)) for url in urls]
            yield store, [*map(fill, savers, urls, sizes)]


@contextmanager
def connected(url):
    connect = psycopg.connect if url.startswith("postgres") else sqlite3.connect
    with closing(connect(url)) as database:
        yield database
        database.commit()


def multiply(url, times, *tables):
    """A copy's ids are the original's with `-2`, `-3` and so on."""
    with connected(url) as database:
        for table in tables:
            found = database.execute(f"SELECT * FROM {table}").description
            columns = [column[0] for column in found if column[0] != "seq"]
            values = (f"{c} || '-' || n" if c in ("id", "thread_id") else c for c in columns)
            database.execute(
                "WITH RECURSIVE numbers(n) AS"
                f" (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {times})"
                f" INSERT INTO {table} ({', '.join(columns)})"
                f" SELECT {', '.join(values)} FROM {table}, numbers"
            )
