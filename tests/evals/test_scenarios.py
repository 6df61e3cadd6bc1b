from pathlib import Path

import pytest

from agentkit import InputError, load_scenarios, run_scenarios


def test_the_shipped_scenarios_pass():
    evaluation = run_scenarios(load_scenarios())
    assert [result for result in evaluation.results if not result.passed] == []
    assert evaluation.total >= 40


def test_each_kind_of_miss_and_an_error_fail_their_scenario():
    Path("s.jsonl").write_text(
        '{"message": "hi", "expected_route": "order_agent"}\n'
        '{"message": "hi", "approval": true, "escalation": true, "reply_contains": "zebra"}\n'
        '{"turns": [{"approve": true, "approval": false}]}\n'
        '{"id": 4, "message": "Where is ORD-1001?", "route": "order_agent"}\n'
    )
    evaluation = run_scenarios(load_scenarios("s.jsonl"))
    assert [len(result.failures) for result in evaluation.results] == [1, 3, 1, 0]
    assert evaluation.confusion["order_agent"] == {"knowledge_agent": 1, "order_agent": 1}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"message": "hi"}', "expects nothing"),
        ('{"message": "hi", "rout": "x"}', "rout: Extra"),
        ('{"route": "x"}', "a message or approve"),
        ("", "no rows"),
    ],
)
def test_a_scenario_that_cannot_fail_is_refused(line, problem):
    Path("s.jsonl").write_text(line)
    with pytest.raises(InputError, match=problem):
        load_scenarios("s.jsonl")
