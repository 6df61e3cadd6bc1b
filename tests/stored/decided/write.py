"""Store decided requests and a half-voted edit.

For a release: `python -m tests.stored.decided.write VERSION`. Never rewrite the two files.
"""

import sys
from contextlib import suppress
from pathlib import Path

from langgraph.graph import START, StateGraph

import agentkit
from tests.stored.unfinished.write import write_sqlite
from tests.stored.write import write_postgres

HERE = Path(__file__).parent


class State(agentkit.ApprovalState):
    amount: int


def propose(state):
    amount = state["amount"]
    return {"name": "refund", "args": {"amount": amount}, "description": f"Refund {amount}"}


def refund(amount):
    if error := {13: ValueError("The account is closed"), 14: TimeoutError()}.get(amount):
        raise error
    return f"receipt for {amount}"


def runner_of(checkpointer):
    policy = agentkit.ApprovalPolicy(approvers=2)
    builder = StateGraph(State).add_edge(START, "gate")
    builder.add_node("gate", agentkit.make_approval(propose, on_approve="pay", policy=policy))
    builder.add_node("pay", agentkit.make_action(refund))
    return agentkit.Runner(builder.compile(checkpointer), name="refunds")


def fill(url):
    threads = {
        "paid": (12, "approve", "approve"),
        "failed": (13, "approve", "approve"),
        "unknown": (14, "approve", "approve"),
        "rejected": (15, {"type": "reject", "message": "Too late"}),
        "edited": (101, {"type": "edit", "args": {"amount": 9101}, "notes": "Two pallets"}),
    }
    with agentkit.open_checkpointer(url) as checkpointer:
        runner = runner_of(checkpointer)
        for thread_id, (amount, *answers) in threads.items():
            (request,) = runner.start({"amount": amount}, thread_id=thread_id).pending
            for by, answer in zip(("first", "second"), answers, strict=False):
                with suppress(ValueError):
                    runner.resume(request.id, answer, by=by)


if __name__ == "__main__":
    write_sqlite(HERE / f"{sys.argv[1]}.db", fill)
    write_postgres(HERE / f"{sys.argv[1]}.sql.gz", fill)
