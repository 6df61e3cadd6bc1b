"""Requests in the Agent Inbox's format, and batches from LangChain's middleware."""

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool

from agentkit import InvalidAnswerError, Runner
from tests.support.agents import agent_of, say
from tests.support.graphs import asking, calls, chain

LEASE = {
    "action_request": {"action": "end_lease", "args": {"flat": 3}},
    "config": {
        "allow_accept": True,
        "allow_edit": True,
        "allow_respond": True,
        "allow_ignore": False,
    },
}
EDIT = {"type": "edit", "args": {"action": "end_lease", "args": {"flat": 4}}}


@pytest.mark.parametrize("value", [[LEASE], LEASE])
def test_the_agent_inbox_format_refuses_a_wrong_answer(memory, value):
    runner = Runner(chain(asking(value)).compile(checkpointer=memory))
    runner.start({})
    (pending,) = runner.inbox(name="end_lease")
    assert (pending.name, pending.choices) == ("end_lease", ["accept", "edit", "response"])
    for wrong in ["approve", "ignore", "response", [], [EDIT, EDIT], [{"type": "edit", "args": 4}]]:
        with pytest.raises(InvalidAnswerError):
            runner.resume(pending.id, wrong)
    assert runner.resume(pending.id, [EDIT]).values["log"][0][1] == [EDIT]


def test_a_bare_word_becomes_the_list_that_the_graph_expects(memory):
    runner = Runner(chain(asking([LEASE])).compile(checkpointer=memory))
    run = runner.resume(runner.start({}).pending[0].id, "accept")
    assert run.values["log"][0][1] == [{"type": "accept", "args": None}]


@pytest.mark.parametrize("value", [[], [LEASE, 3], {"action_requests": 3, "review_configs": None}])
def test_a_payload_that_only_looks_alike_takes_any_answer(memory, value):
    runner = Runner(chain(asking(value)).compile(checkpointer=memory))
    (pending,) = runner.start({}).pending
    assert (pending.name, pending.schema, runner.resume(pending.id, "yes").status) == (
        None,
        None,
        "done",
    )


def test_a_batch_names_its_tools_and_offers_what_fits_them_all(memory):
    tools = [tool(name, description="Do.")(lambda: "done") for name in ("mail", "wipe")]
    review = HumanInTheLoopMiddleware(
        {"mail": True, "wipe": {"allowed_decisions": ["approve", "edit"]}}
    )
    runner = Runner(agent_of([calls(("mail", {}), ("wipe", {}))], tools, review, saver=memory))
    (pending,) = runner.start(say()).pending
    assert (pending.name, pending.choices) == ("mail, wipe", ["approve", "edit"])
    for wrong in ("reject", {"type": "edit", "args": {}}):
        with pytest.raises(InvalidAnswerError):
            runner.resume(pending.id, wrong)
