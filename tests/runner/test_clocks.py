"""Machines whose clocks disagree share a thread."""

import pytest

from agentkit import ApprovalPolicy, Runner, open_checkpointer
from tests.generated.clocks import Clocks
from tests.support.graphs import Bank, chain, logged, refund_graph

SKEWS = [0.5, 3600, -3600]


@pytest.fixture
def machines(url, skew):
    """From a builder to a function that gives machine 0's Runner, which is off, or machine 1's."""
    clocks = Clocks((skew, 0))
    with clocks.installed(), open_checkpointer(url) as one, open_checkpointer(url) as other:

        def running(builder):
            def on(machine):
                clocks.switch_to(machine)
                return Runner(builder.compile((one, other)[machine]))

            return on

        yield running


@pytest.mark.parametrize("skew", SKEWS)
def test_a_worker_pays_once_what_a_server_deferred(machines):
    bank = Bank()
    on = machines(refund_graph(bank.refund, {"when": lambda state: False}))
    on(0).start({"amount": 5}, thread_id="t", defer=True)

    [run] = on(1).sweep()

    assert (run.status, on(0).recover("t").status, bank.paid) == ("done", "done", [5])


@pytest.mark.parametrize("skew", SKEWS)
def test_no_message_is_lost(machines):
    def listen(state):
        return {}

    on = machines(chain(listen))
    for number in range(6):
        on(number % 2).start({"log": [number]}, thread_id="t")
    assert logged(on(0).get("t")) == logged(on(1).get("t")) == [*range(6)]


@pytest.mark.parametrize("skew", SKEWS)
@pytest.mark.parametrize("asker", [0, 1])
def test_a_request_lives_as_long_as_its_policy_says(machines, asker):
    bank = Bank()
    on = machines(refund_graph(bank.refund, {"policy": ApprovalPolicy(expires_in=600)}))
    [request] = on(asker).start({"amount": 5}).pending

    assert (request.expires_at - request.created_at).total_seconds() == pytest.approx(600)
    assert (on(1 - asker).sweep(), on(1 - asker).inbox()) == ([], [request])
    assert (on(1 - asker).resume(request.id, "approve").status, bank.paid) == ("done", [5])
