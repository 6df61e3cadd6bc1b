"""Random histories of one thread, checked against a model that fits on a page."""

from contextlib import suppress
from itertools import count
from uuid import uuid4

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agentkit import ApprovalPolicy, NotPendingError, Runner, ThreadWaitingError
from tests.support.graphs import Clock, refund_graph

LIFETIME = 60


class Crash(BaseException):
    """Not an Exception, so nothing records it. The thread is left as a kill leaves it."""


class Thread(RuleBasedStateMachine):
    def __init__(self, saver):
        super().__init__()
        self.id, self.clock, self.amounts = str(uuid4()), Clock(), count(1)
        self.bank, self.crash_in = {}, None
        gate = {"policy": ApprovalPolicy(expires_in=LIFETIME)}
        graph = refund_graph(self.refund, gate, self.propose, idempotent=True)
        self.runner = Runner(graph.compile(checkpointer=saver), name=self.id, clock=self.clock)
        # The model: at most one amount is outstanding, in one of four phases.
        self.messages, self.paid, self.closed, self.request = [], [], {}, None
        self.phase = None  # "proposing", "open", "overdue" or "paying"

    def propose(self, state):
        if self.crash_in == "proposing":
            raise Crash
        return {"name": "refund", "args": {"amount": state["amount"]}}

    def refund(self, amount, idempotency_key):
        self.bank[idempotency_key] = amount
        if self.crash_in == "paying":
            raise Crash

    def send(self, amount, **options):
        input = {"amount": amount, "log": [amount]}
        return self.runner.start(input, thread_id=self.id, idempotency_key=str(amount), **options)

    def catch_up(self):
        """What any recovery does to the model."""
        if self.phase == "overdue":
            self.closed[self.request] = "expired"
        self.phase = "open" if self.phase in ("proposing", "open") else None

    @rule(supersede=st.booleans(), crash=st.booleans())
    def start(self, supersede, crash):
        amount = next(self.amounts)
        if self.phase == "proposing":
            crash = False  # it would hit the earlier run, which is finished first
        elif self.phase == "open" and supersede:
            self.closed[self.request] = "superseded"
        self.catch_up()
        if self.phase == "open" and not supersede:
            with pytest.raises(ThreadWaitingError):
                self.send(amount)
            return
        self.crash_in = "proposing" if crash else None
        with suppress(Crash):
            self.send(amount, supersede=supersede)
        self.messages.append(amount)
        self.phase, self.crash_in = self.crash_in or "open", None

    @precondition(lambda self: self.messages)
    @rule(data=st.data())
    def repeat_a_start(self, data):
        amount = data.draw(st.sampled_from(self.messages))
        self.send(amount)
        if amount == self.messages[-1]:
            self.catch_up()

    @precondition(lambda self: self.phase == "open")
    @rule(answer=st.sampled_from(["approve", "reject"]), crash=st.booleans())
    def answer(self, answer, crash):
        self.crash_in = "paying" if crash and answer == "approve" else None
        with suppress(Crash):
            self.runner.resume(self.request, answer)
        self.closed[self.request] = "answered"
        self.paid += self.messages[-1:] if answer == "approve" else []
        self.phase, self.crash_in = self.crash_in, None

    @precondition(lambda self: self.closed or self.phase == "overdue")
    @rule(data=st.data())
    def answer_late(self, data):
        if self.phase == "overdue":
            self.catch_up()
            request = self.request
        else:
            request = [*self.closed][data.draw(st.integers(0, len(self.closed) - 1))]
        with pytest.raises(NotPendingError) as refused:
            self.runner.resume(request, "approve")
        assert refused.value.outcome == self.closed[request]

    @precondition(lambda self: self.phase == "open")
    @rule(sweep=st.booleans())
    def expire(self, sweep):
        self.clock.now += LIFETIME
        self.phase = "overdue"
        if sweep:
            self.runner.sweep()
            self.catch_up()

    @precondition(lambda self: self.messages)
    @rule()
    def recover(self):
        self.runner.recover(self.id)
        self.catch_up()

    @precondition(lambda self: self.messages)
    @invariant()
    def agrees_with_the_model(self):
        run = self.runner.get(self.id)
        status = {None: "done", "open": "waiting"}.get(self.phase, "stalled")
        assert (run.status, run.values["log"]) == (status, self.messages)
        assert list(self.bank.values()) == self.paid
        assert self.runner.inbox() == run.pending
        assert self.runner.stalled() == [self.id] * (status == "stalled")
        if self.phase == "open":
            (pending,) = run.pending
            assert pending.value["args"] == {"amount": self.messages[-1]}
            assert pending.id not in self.closed
            self.request = pending.id


def test_every_history_agrees_with_the_model(saver):
    quick = settings(max_examples=20, stateful_step_count=25)
    run_state_machine_as_test(lambda: Thread(saver), settings=quick)
