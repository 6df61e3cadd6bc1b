"""The stock Postgres saver's set-up, made fit for a transaction."""

from langgraph.checkpoint.postgres import PostgresSaver
from psycopg import Connection
from psycopg.rows import DictRow


def set_up_in_transaction(connection: Connection[DictRow]) -> None:
    """Make or upgrade the tables. A transaction cannot build an index concurrently."""
    saver = PostgresSaver(connection)
    saver.MIGRATIONS = [each.replace(" CONCURRENTLY", "") for each in saver.MIGRATIONS]
    saver.setup()
