"""The tutorial's program, driven as its page says."""

from pathlib import Path

import pytest

from tests.test_docs import ROOT, SNIPPET

PROGRAM = SNIPPET.search((ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))[1]


@pytest.fixture
def claim(agentkit):
    Path("expense.py").write_text(PROGRAM)

    def start(name, euros, **options):
        input = f'{{"claim": "{name}", "euros": {euros}}}'
        return agentkit("start", input, "--graph", "expense:runner", "--by", "alice", **options)

    return start


def test_a_small_claim_is_paid_once_and_a_repeat_says_so(claim):
    first, again = claim("taxi-1", 40), claim("taxi-1", 40)
    assert "Paid $44.00 for taxi-1" in first.stdout
    assert '"handoffs"' not in first.stdout
    assert ("Paid" in again.stdout, "pay: not repeated" in again.stderr) == (False, True)


def test_a_large_claim_needs_two_other_people(agentkit, claim):
    claim("flight-1", 900)
    request = agentkit.json("inbox")[0]["id"]
    assert "made this request" in agentkit.error("approve", request, "--by", "alice")
    assert "Paid" not in agentkit("approve", request, "--by", "bob").stdout
    assert "Asked by alice.  Needs 2 to approve. So far: bob." in agentkit("inbox").stdout
    assert "Paid $990.00" in agentkit("approve", request, "--by", "carol").stdout


def test_an_edit_must_leave_an_amount_above_zero(agentkit, claim):
    claim("flight-1", 900)
    request = agentkit.json("inbox")[0]["id"]
    edit = '{"type": "edit", "args": {"claim": "flight-1", "dollars": %d}}'
    assert "dollars" in agentkit.error("answer", request, edit % -50, "--by", "bob")
    agentkit("answer", request, edit % 800, "--by", "bob")
    request = agentkit.json("inbox")[0]["id"]
    assert "Paid $800.00" in agentkit("approve", request, "--by", "carol").stdout


def test_a_failed_claim_is_named_listed_and_recovered(agentkit, claim):
    Path("expense.py").write_text(PROGRAM.replace("[True, False]", "[True]"))
    failure = claim("taxi-1", 40, status=1).stderr
    [thread] = agentkit.json("recover", "--failed")
    assert f"agentkit recover {thread}" in failure
    Path("expense.py").write_text(PROGRAM)
    assert "Paid $44.00" in agentkit("recover", thread).stdout


def test_a_budget_that_is_used_up_pays_nothing(claim):
    Path("expense.py").write_text(
        PROGRAM.replace("model.invoke(", "[model.invoke('') for _ in range(9)] and model.invoke(")
    )
    ended = claim("taxi-1", 40)
    assert "classify: stopped. The budget of 3 model calls is used up." in ended.stderr
    assert "Paid" not in ended.stdout
