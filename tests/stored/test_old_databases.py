"""What each release stored opens, whole, and its waiting threads can be finished."""

import json
import shutil
import subprocess
import sys

import pytest

from agentkit import DemoShop, Monitor, NotAllowedError, SupportChat, prune
from tests.stored.restore import restored
from tests.stored.write import HERE, NOTES, runner_of

VERSIONS = sorted(path.stem for path in HERE.glob("*.db"))
REPORTS = [
    (version, system)
    for version in VERSIONS
    for system in ("research", "web_research", "lab")
    if version != "0.1.0" or system == "research"
]


@pytest.fixture
def old(version, url):
    with restored(HERE, version, url) as checkpointer:
        yield checkpointer


@pytest.mark.parametrize(("version", "system"), REPORTS)
def test_a_waiting_report_is_revised_and_approved(old, system):
    runner = runner_of(system, old)
    [request] = runner.inbox(thread_id=system)
    assert "five working days" in request.value["args"]["report"]

    run = runner.resume(request.id, {"type": "revise", "feedback": "Add shipping"})
    run = runner.resume(run.pending[0].id, "approve", by="editor")

    assert (run.status, run.values["phase"]) == ("done", "complete")
    assert "five working days" in run.values["report"]
    assert [entry.event for entry in runner.audit(system)][:2] == ["started", "requested"]


@pytest.mark.parametrize(("version", "system"), REPORTS)
def test_an_old_thread_can_be_forked(old, system):
    fork = runner_of(system, old).fork(system, before="review")
    assert "five working days" in fork.pending[0].value["args"]["report"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_half_approved_refund_keeps_its_vote_and_its_conversation(old):
    prune(old, keep_steps=1)
    chat = SupportChat(runner_of("support", old))
    assert chat.get("support").approval.votes == ["first"]
    with pytest.raises(NotAllowedError):
        chat.decide("support", True, by="first")

    assert chat.decide("support", True, by="second").status == "done"

    assert DemoShop(old).refunds() == {"ORD-1002": 149.5}
    assert [message.role for message in chat.history("support")] == [
        *["customer", "agent"] * 2,
        "agent",
    ]
    assert Monitor(old).health().graphs["support"].waiting == 0


@pytest.mark.parametrize("version", VERSIONS)
def test_the_command_rebuilds_the_graph_of_an_old_thread(version):
    def command(*words):
        arguments = [sys.executable, "-m", "agentkit", *words, "--json", "--db", "old.db"]
        return json.loads(subprocess.run(arguments, check=True, capture_output=True).stdout)

    shutil.copy(HERE / f"{version}.db", "old.db")
    shutil.copy(NOTES, ".")
    [request] = [each for each in command("inbox") if each["requested_by"] == "asker"]
    assert "five working days" in command("approve", request["id"])["report"]
