"""Large ledgers in seconds: one thread is real, and the others are copies of its rows."""

import sqlite3
from contextlib import closing

import psycopg


def multiply(url, times, *tables):
    """A copy's ids are the original's with `-2`, `-3` and so on."""
    connect = psycopg.connect if url.startswith("postgres") else sqlite3.connect
    with closing(connect(url)) as database:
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
        database.commit()
