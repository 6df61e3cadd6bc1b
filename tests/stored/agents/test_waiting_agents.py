"""Tool calls that 0.2.0 left waiting, in doubt or done go on under their old names."""

import pytest

from agentkit import ActionMiddleware, InvalidAnswerError, Runner, make_action_tool
from tests.stored.agents.write import HERE, inbox, refunding, tool_node
from tests.stored.restore import restored
from tests.support.agents import agent_of, strict


@pytest.fixture
def old(url):
    with restored(HERE, "0.2.0", url) as checkpointer:
        yield checkpointer


@pytest.mark.parametrize("as_middleware", [False, True])
def test_an_agent_pays_only_what_it_had_not(old, as_middleware):
    paid = []
    tool = refunding(paid) if as_middleware else make_action_tool(refunding(paid))
    middleware = [ActionMiddleware({"refund": {}})] * as_middleware
    runner = Runner(agent_of([strict], [tool], *middleware, saver=old), name="agent")
    for request in runner.inbox():
        run = runner.resume(request.id, "approve" if request.kind == "approval" else "done")
    assert (run.status, paid) == ("done", [40])


def test_a_tool_node_does_not_repeat_the_call_that_was_answered(old):
    paid = []
    runner = tool_node(old, paid)
    (request,) = runner.inbox()
    assert runner.resume(request.id, "approve").status == "done"
    assert paid == [request.value["args"]["amount"]]


def test_a_request_that_had_no_schema_gets_one(old):
    (request,) = inbox(old).inbox()
    assert (request.name, request.choices) == ("end_lease", ["accept"])
    with pytest.raises(InvalidAnswerError):
        inbox(old).resume(request.id, "approve")
