"""Store a thread that has paid, and then waits.

For a release: `python -m tests.stored.paid.write VERSION`. Never rewrite the two files.
"""

import sys
from pathlib import Path

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import agentkit
from tests.stored.unfinished.write import write_sqlite
from tests.stored.write import write_postgres

HERE = Path(__file__).parent


def charge(order):
    return f"charge of {order}"


def flow(**options):
    gate = agentkit.make_approval(
        lambda state: {"name": "charge", "args": {"order": "A"}}, on_approve="pay"
    )
    builder = StateGraph(agentkit.ApprovalState).add_node("gate", gate).add_edge(START, "gate")
    builder.add_node("pay", agentkit.make_action(charge, **options)).add_edge("pay", "ask")
    return builder.add_node("ask", lambda state: interrupt("Is it packed?") and None)


def fill(url):
    with agentkit.open_checkpointer(url) as checkpointer:
        runner = agentkit.Runner(flow().compile(checkpointer), name="orders")
        runner.resume(runner.start({}, thread_id="paid").pending[0].id, "approve")


if __name__ == "__main__":
    write_sqlite(HERE / f"{sys.argv[1]}.db", fill)
    write_postgres(HERE / f"{sys.argv[1]}.sql.gz", fill)
