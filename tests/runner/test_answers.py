import pickle
from functools import partial
from threading import Event, Thread

import pytest
from langgraph.graph import END
from langgraph.types import Command, interrupt
from pydantic import BaseModel, field_validator

from agentkit import InvalidAnswerError, NotPendingError, Run, Runner, ThreadWaitingError
from tests.support.graphs import Bank, asking, at_once, chain, logged, refund_graph, side_by_side


class Amount(BaseModel):
    cents: int

    @field_validator("cents")
    @classmethod
    def is_round(cls, cents):
        if cents % 100:
            raise ValueError("must be whole dollars")
        return cents


def ask_amount(state):
    return {"log": [interrupt("how much?", response_schema=Amount).cents]}


def ask_twice(state):
    return {"log": [interrupt("first?"), interrupt("second?")]}


def test_of_eight_answers_at_once_one_counts_and_the_rest_are_told_which(saver):
    bank = Bank()
    runner = Runner(refund_graph(bank.refund).compile(checkpointer=saver))
    for amount in range(5):
        (pending,) = runner.start({"amount": amount}).pending
        clicks = [partial(runner.resume, pending.id, "approve", by=f"tab {n}") for n in range(8)]
        results = at_once(*clicks)
        (winner,) = [n for n, result in enumerate(results) if isinstance(result, Run)]
        del results[winner]
        assert {(lost.outcome, lost.by) for lost in results} == {("answered", f"tab {winner}")}
    assert bank.paid == [0, 1, 2, 3, 4]


def test_when_approve_races_reject_both_are_told_the_truth(saver):
    for _ in range(8):
        bank = Bank()
        runner = Runner(refund_graph(bank.refund).compile(checkpointer=saver))
        answer = partial(runner.resume, runner.start({"amount": 40}).pending[0].id)
        approved, rejected = at_once(partial(answer, "approve"), partial(answer, "reject"))
        if bank.paid:
            assert (approved.status, rejected.answer) == ("done", {"type": "approve"})
        else:
            assert (rejected.status, approved.answer) == ("done", {"type": "reject"})


def test_an_answer_delivered_twice_does_not_answer_the_next_request(saver, make_runner):
    runner = make_runner(chain(ask_twice).compile(checkpointer=saver))
    (first,) = runner.start({"log": []}).pending
    (second,) = runner.resume(first.id, "one", by="reviewer").pending
    with pytest.raises(NotPendingError, match="already answered by reviewer") as raised:
        runner.resume(first.id, "one")
    assert pickle.loads(pickle.dumps(raised.value)).answer == "one"
    assert logged(runner.resume(second.id, "two")) == ["one", "two"]


def test_recovery_does_not_give_the_first_answer_to_the_second_question(saver, make_runner):
    errors = [RuntimeError("between the questions")]

    def ask(state):
        first = interrupt("first?")
        if errors:
            raise errors.pop()
        return {"log": [first, interrupt("second?")]}

    runner = make_runner(chain(ask).compile(checkpointer=saver))
    with pytest.raises(RuntimeError):
        runner.resume(runner.start({"log": []}, thread_id="t").pending[0].id, "one")
    (second,) = runner.recover("t").pending
    assert second.value == "second?"
    assert logged(runner.resume(second.id, "two")) == ["one", "two"]


def test_a_loser_is_told_while_the_winner_still_runs(saver):
    entered, finish = Event(), Event()

    def slow(state):
        interrupt("go?")
        entered.set()
        finish.wait(30)

    runner = Runner(chain(slow).compile(checkpointer=saver))
    (pending,) = runner.start({"log": []}, thread_id="t").pending
    winner = Thread(target=runner.resume, args=(pending.id, "yes"))
    winner.start()
    entered.wait(30)
    with pytest.raises(NotPendingError):
        runner.resume(pending.id, "no")
    assert (runner.get("t").status, runner.inbox()) == ("running", [])
    finish.set()
    winner.join()


def test_input_during_a_pause_is_refused_unless_it_supersedes(saver, make_runner):
    bank = Bank()
    runner = make_runner(refund_graph(bank.refund).compile(checkpointer=saver))
    (small,) = runner.start({"amount": 10}, thread_id="t").pending
    with pytest.raises(ThreadWaitingError) as waiting:
        runner.start({"amount": 900}, thread_id="t")
    assert waiting.value.pending_ids == (small.id,)
    assert runner.get("t").values["amount"] == 10

    (large,) = runner.start({"amount": 900}, thread_id="t", supersede=True).pending
    with pytest.raises(NotPendingError, match="superseded"):
        runner.resume(small.id, "approve")
    assert (bank.paid, runner.inbox()) == ([], [large])


def test_a_reject_after_a_failed_action_is_refused(saver):
    bank = Bank(RuntimeError("the bank is down"))
    runner = Runner(refund_graph(bank.refund).compile(checkpointer=saver))
    (pending,) = runner.start({"amount": 40}).pending
    with pytest.raises(RuntimeError):
        runner.resume(pending.id, "approve")
    with pytest.raises(NotPendingError, match="answered with approve"):
        runner.resume(pending.id, "reject")
    assert bank.paid == [40]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (None, "empty"),
        ({}, "empty"),
        ({"cents": "many"}, "cents: 'many' is not of type 'integer'"),
        ({"cents": float("nan")}, "plain JSON"),
        ({"cents": 1, "blob": "x" * 1_000_001}, "longer than"),
        ({"cents": 150}, "must be whole dollars"),
    ],
)
def test_a_bad_answer_is_refused_and_the_request_stays_open(memory, make_runner, answer, reason):
    runner = make_runner(chain(ask_amount).compile(checkpointer=memory))
    (pending,) = runner.start({"log": []}, thread_id="t").pending
    with pytest.raises(InvalidAnswerError, match=reason):
        runner.resume(pending.id, answer)
    assert (runner.get("t").status, runner.inbox()) == ("waiting", [pending])
    assert logged(runner.resume(pending.id, Amount(cents=200))) == [200]


@pytest.mark.parametrize("answer", [{"cents": "many"}, {"cents": 150}])
@pytest.mark.parametrize("in_subgraph", [False, True])
def test_an_error_handler_cannot_swallow_a_bad_answer(saver, make_runner, answer, in_subgraph):
    builder = side_by_side(ask=chain(ask_amount).compile() if in_subgraph else ask_amount)
    builder.set_node_defaults(error_handler=lambda state: Command(goto=END))
    runner = make_runner(builder.compile(checkpointer=saver))
    (pending,) = runner.start({"log": []}).pending
    with pytest.raises(InvalidAnswerError):
        runner.resume(pending.id, answer)
    assert logged(runner.resume(pending.id, {"cents": 200})) == [200]


@pytest.mark.parametrize("answer", [False, 0, "", [], {"0" * 32: "looks like an interrupt id"}])
def test_falsy_and_odd_answers_arrive_as_given(memory, answer):
    runner = Runner(chain(asking("go?")).compile(checkpointer=memory))
    run = runner.resume(runner.start({"log": []}).pending[0].id, answer)
    assert logged(run) == [("go?", answer)]


def test_an_unknown_request_is_named(memory):
    runner = Runner(chain(asking("go?")).compile(checkpointer=memory))
    with pytest.raises(NotPendingError, match="no request 'nope'") as raised:
        runner.resume("nope", "yes")
    assert raised.value.outcome == "unknown"


def test_parallel_pauses_in_subgraphs_are_answered_at_once_each_by_its_own(saver):
    inner = side_by_side(b=asking("b"), c=asking("c")).compile()
    runner = Runner(side_by_side(a=asking("a"), inner=inner).compile(checkpointer=saver))
    pending = runner.start({"log": []}, thread_id="t").pending
    assert sorted(request.value for request in runner.inbox()) == ["a", "b", "c"]
    runs = at_once(*(partial(runner.resume, p.id, p.value.upper()) for p in pending))
    assert sorted(run.status for run in runs) == ["done", "waiting", "waiting"]
    assert sorted(logged(runner.get("t"))) == [("a", "A"), ("b", "B"), ("c", "C")]


def test_a_number_that_no_checkpoint_can_hold_is_refused(memory):
    runner = Runner(chain(asking("How many?")).compile(checkpointer=memory))
    (pending,) = runner.start({"log": []}).pending
    with pytest.raises(InvalidAnswerError, match="64 bits"):
        runner.resume(pending.id, {"count": 2**64})
    assert runner.resume(pending.id, 2**64 - 1).status == "done"


def nested(depth):
    answer = "yes"
    for _ in range(depth):
        answer = [answer]
    return answer


def doubled(times):
    answer = ["yes"]
    for _ in range(times):
        answer = [answer, answer]
    return answer


def test_an_answer_may_be_250_deep_and_neither_deeper_nor_huge_by_reference(saver):
    def keep(state):
        return {"log": [interrupt("what?")]}

    runner = Runner(chain(keep).compile(checkpointer=saver))
    (pending,) = runner.start({"log": []}, thread_id="t").pending
    refused = [(nested(251), "250 deep"), (nested(5000), "250 deep"), (doubled(60), "longer than")]
    for answer, reason in refused:
        with pytest.raises(InvalidAnswerError, match=reason):
            runner.resume(pending.id, answer)
    runner.resume(pending.id, nested(250))
    assert runner.get("t").values["log"] == [nested(250)]
