"""A worker for graphs with timers: with a fixed Runner, and with one built for each thread."""

from contextlib import nullcontext

from agentkit import ApprovalPolicy, Runner, Workers, open_checkpointer
from agentkit.runner import Catalog
from agentkit.worker import Served
from tests.support.graphs import refund_graph
from tests.support.parcels import parcel_graph
from tests.support.worker import append


def runners(checkpointer, kind):
    parcels = parcel_graph(undo=lambda amount: append("undone", f"{kind}-{amount}"))
    refunds = refund_graph(print, {"policy": ApprovalPolicy(remind_after=0.2, escalate_after=60)})

    def tell(pending):
        append("told", f"{pending.id}-{pending.notice}")

    return (
        Runner(parcels.compile(checkpointer), name=f"{kind}-parcels"),
        Runner(refunds.compile(checkpointer), name=f"{kind}-refunds", on_request=tell),
    )


if __name__ == "__main__":
    workers, checkpointer = Workers(sweep_seconds=0.1), open_checkpointer()
    for runner in runners(checkpointer, "fixed"):
        workers.add(runner)
    for runner in runners(checkpointer, "rebuilt"):  # as `agentkit worker` does with no --graph
        served = Served(Catalog(checkpointer), lambda _, runner=runner: nullcontext(runner))
        workers._serve(runner.name, served)
    workers.run()
