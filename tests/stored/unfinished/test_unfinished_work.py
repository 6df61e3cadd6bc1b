"""Unused tickets and spending that an earlier ledger left to the graph's state still count."""

from datetime import timedelta

import pytest

from agentkit import NotAllowedError, SupportChat, prune
from agentkit.testing import ScriptedModel
from tests.stored.restore import restored
from tests.stored.unfinished.write import HERE, answer, refunds, thinking
from tests.stored.write import runner_of

VERSIONS = sorted(path.stem for path in HERE.glob("*.db"))


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def old(version, url):
    with restored(HERE, version, url) as checkpointer:
        yield checkpointer


def test_each_order_is_paid_as_its_reviewers_decided(old):
    paid = []
    runner = refunds(old, lambda order: paid.append(order))
    assert runner.check() == []

    assert (runner.recover("approved").status, paid) == ("done", ["B"])
    assert (answer(runner, runner.get("half way").pending[0]).status, paid) == ("done", ["B", "A"])

    [doubt] = runner.get("in doubt").pending
    with pytest.raises(NotAllowedError):
        runner.resume(doubt.id, "retry", by="clerk")
    assert runner.resume(doubt.id, "done", by="clerk").status == "done"
    assert paid == ["B", "A"]


@pytest.mark.parametrize("version", [each for each in VERSIONS if each != "0.1.0"])
def test_what_a_finished_and_a_failed_step_spent_still_counts(old):
    runner = thinking(old, model := ScriptedModel(["Done"] * 20))
    for _ in range(3):
        runner.start({}, thread_id="spent")
    assert len(model.prompts) == 10 - 6


def test_what_was_said_beside_a_waiting_chat_stays_as_long_as_the_chat(old):
    prune(old, older_than=timedelta(0))
    history = SupportChat(runner_of("support", old)).history("chat")
    assert "How do I track my order?" in [message.content for message in history]
