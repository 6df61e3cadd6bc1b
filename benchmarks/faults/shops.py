"""One refund graph, as a careful user of stock LangGraph drives it and as agentkit does."""

import math
import operator
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from psycopg_pool import ConnectionPool

from agentkit import (
    ApprovalState,
    LeaseLostError,
    NotPendingError,
    Runner,
    make_action,
    make_approval,
    open_checkpointer,
)

LATENCY = 0.005


class State(ApprovalState, total=False):
    order: str
    amount: int
    log: Annotated[list[str], operator.add]


class Shop(ExitStack):
    """A message with an amount asks for a refund. The bank has no idempotency keys."""

    def __init__(self, url, bank, lease_seconds):
        super().__init__()
        self.url, self.bank, self.lease_seconds = url, Path(bank), lease_seconds
        self.asked_a_person = 0

    def refund(self, order, amount):
        time.sleep(LATENCY)
        slow = self.bank / f"{order}.slow"
        seconds = float(slow.read_text()) if slow.exists() and not self.payments(order) else 0
        with (self.bank / order).open("a") as calls:
            calls.write(f"{amount} {time.time() + seconds}\n")
        time.sleep(seconds + LATENCY)

    def slow_down(self, order, seconds):
        """The bank takes this long to book the order's first call, even if its caller dies."""
        (self.bank / f"{order}.slow").write_text(str(seconds))

    def payments(self, order, by=math.inf):
        """What the bank has booked by that time, or by default in the end."""
        path = self.bank / order
        calls = map(str.split, path.read_text().splitlines() if path.exists() else [])
        return [int(amount) for amount, booked_at in calls if float(booked_at) <= by]

    def compile(self, gate, pay, saver):
        builder = StateGraph(State).add_node("gate", gate).add_node("pay", pay)
        builder.add_node("read", lambda state: time.sleep(LATENCY)).add_edge(START, "read")
        builder.add_conditional_edges("read", lambda state: "gate" if state["amount"] else END)
        self.graph = builder.compile(checkpointer=saver)

    def state(self, order):
        return self.graph.get_state({"configurable": {"thread_id": order}})


class Stock(Shop):
    """Decides and pays in separate nodes, with sync durability, and resumes by interrupt id
    after checking that the interrupt is still there."""

    label = "Stock LangGraph"

    def __enter__(self):
        def gate(state):
            return Command(goto="pay" if interrupt(state["amount"]) == "approve" else END)

        if self.url.startswith("postgres"):
            pool = ConnectionPool(self.url, max_size=10, kwargs={"autocommit": True}, open=True)
            saver = PostgresSaver(self.enter_context(pool))
        else:
            connection = sqlite3.connect(self.url, timeout=30, check_same_thread=False)
            saver = SqliteSaver(self.enter_context(closing(connection)))
        saver.setup()
        self.compile(gate, lambda state: self.refund(state["order"], state["amount"]), saver)
        return self

    def invoke(self, order, input):
        config = {"configurable": {"thread_id": order}}
        return self.graph.invoke(input, config, durability="sync", version="v2")

    def send(self, order, text, amount=0):
        asked = self.invoke(order, {"order": order, "amount": amount, "log": [text]}).interrupts
        return asked[0].id if asked else None

    def answer(self, order, request, answer):
        if request not in [each.id for each in self.state(order).interrupts]:
            return False
        self.invoke(order, Command(resume={request: answer}))
        return True

    def take_over(self, order, request):
        if not self.answer(order, request, "approve"):
            self.invoke(order, None)

    def settle(self, order):
        """Stock LangGraph has no doubts to settle."""


class Agentkit(Shop):
    label = "agentkit"

    def __enter__(self):
        def propose(state):
            return {"name": "refund", "args": {"order": state["order"], "amount": state["amount"]}}

        saver = self.enter_context(open_checkpointer(self.url))
        self.compile(make_approval(propose, on_approve="pay"), self.action(), saver)
        self.runner = Runner(self.graph, lease_seconds=self.lease_seconds)
        return self

    def action(self):
        return make_action(self.refund)

    def send(self, order, text, amount=0):
        input = {"order": order, "amount": amount, "log": [text]}
        asked = self.runner.start(input, thread_id=order, supersede=True).pending
        return asked[0].id if asked else None

    def answer(self, order, request, answer):
        try:
            self.runner.resume(request, answer)
        except (NotPendingError, LeaseLostError):
            return False
        return True

    def take_over(self, order, request):
        if not self.answer(order, request, "approve"):
            self.runner.recover(order)

    def settle(self, order):
        """Play the person who looks at the bank statement when an outcome is unknown."""
        for pending in self.runner.get(order).pending:
            if pending.kind == "outcome_unknown":
                self.asked_a_person += 1
                self.runner.resume(pending.id, "done" if self.payments(order) else "retry")


class WithLookup(Agentkit):
    """Its delay outlasts both the longest freeze and the slowest booking."""

    label = "`lookup_delay=2`"
    lookup_delay = 2

    def action(self):
        def find_refund(order):
            time.sleep(LATENCY)
            return self.payments(order, by=time.time())

        return make_action(self.refund, lookup=find_refund, lookup_delay=self.lookup_delay)


class WithHastyLookup(WithLookup):
    """It believes the first "no", to show what the delay is for."""

    label = "`lookup_delay=0`"
    lookup_delay = 0
