"""What the customer is told of money, against a shop that answers over HTTP in every way it may."""

import threading
from contextlib import contextmanager
from decimal import Decimal

import pytest
from fastapi import FastAPI, Header, HTTPException
from fastapi.responses import JSONResponse
from langgraph.types import Command

from agentkit import (
    ApprovalPolicy,
    CircuitBreaker,
    DemoShop,
    HttpOrderApi,
    Order,
    OrderRefusedError,
    Runner,
    SupportChat,
    build_support_system,
    open_checkpointer,
)
from tests.support.graphs import Clock, at_once
from tests.support.review import Inbox
from tests.support.servers import wait_until
from tests.support.web import serving
from tests.support.worker import PROCESSES

ASK = {"refund": "Please refund ORD-1", "cancel": "Please cancel ORD-1"}
DONE = {"refund": "is refunded: 100.00 USD", "cancel": "is now cancelled"}
both = pytest.mark.parametrize("action", ASK)


class Till:
    """One order. It checks nothing, so each request with a key that it does not know pays.

    Attributes:
        script: What to do with the next such requests: functions of the payment to the reply.
        replies: The stored reply by key, or None while the request is outstanding.
    """

    def __init__(self):
        self.reset()

    def reset(self):
        self.order = {"id": "ORD-1", "status": "delivered", "total": "100.00", "refunded": "0"}
        self.paid, self.keys, self.script, self.replies = [], [], [], {}
        self.is_down, self.may_finish = False, threading.Event()

    def get(self):
        return JSONResponse(self.order, 503 if self.is_down else 200)

    def post(self, action: str, body: dict, idempotency_key: str = Header()):
        self.keys.append(idempotency_key)
        if idempotency_key not in self.replies:
            self.replies[idempotency_key] = None
            step = self.script.pop(0) if self.script else lambda pay: pay()
            self.replies[idempotency_key] = step(lambda: self.pay(action, body.get("amount")))
        return self.replies[idempotency_key] or JSONResponse({}, 409)

    def pay(self, action, amount):
        self.paid.append(amount or action)
        if action == "cancel":
            return self.show("cancelled")
        total = sum(map(Decimal, self.paid))
        if "refunded" in self.order:
            self.order["refunded"] = str(total)
        return self.show("refunded" if total >= 100 else "delivered")

    def show(self, status, code=200):
        self.order["status"] = status
        return JSONResponse(self.order, code)

    def slowly(self, pay):
        self.may_finish.wait(60)
        return pay()

    def finish(self):
        self.may_finish.set()
        wait_until(lambda: all(self.replies.values()))

    def then_down(self, pay):
        pay()
        return self.down(pay)

    def down(self, pay):
        self.is_down = True
        return JSONResponse({}, 500)

    def days_later(self):
        self.is_down, self.replies = False, {}


@contextmanager
def served(till):
    app = FastAPI()
    app.get("/orders/ORD-1")(till.get)
    app.post("/orders/ORD-1/{action}")(till.post)
    with serving(app) as till.url:
        yield till


@pytest.fixture(scope="module")
def server():
    with served(Till()) as till:
        yield till


@pytest.fixture
def till(server):
    server.reset()
    yield server
    server.finish()


def chat_with(orders, saver, sleep=lambda seconds: None, **options):
    breaker = CircuitBreaker(failure_threshold=100)
    graph = build_support_system(
        orders=orders,
        checkpointer=saver,
        sleep=sleep,
        breaker=breaker,
        order_id_pattern=r"ORD-\d+",
        **options,
    )
    return SupportChat(Runner(graph))


@pytest.fixture
def orders(till):
    with HttpOrderApi(till.url) as orders:
        yield orders


@pytest.fixture
def chat(orders, memory):
    return chat_with(orders, memory)


@pytest.fixture
def ask(till):
    """Bring a thread to its approval."""

    def ask(chat, thread, action="refund", amount=None):
        if action == "cancel" and not till.keys:
            till.order["status"] = "processing"
        message = f"Refund {amount} dollars of ORD-1" if amount else ASK[action]
        assert chat.send(thread, message).approval

    return ask


@pytest.fixture
def approve(ask):
    def approve(chat, thread, *what):
        ask(chat, thread, *what)
        return chat.decide(thread, True)

    return approve


def answer(chat, word):
    (request,) = chat.runner.inbox()
    chat.runner.resume(request.id, word)
    return chat.get(request.thread_id)


def asked(chat):
    (request,) = chat.runner.inbox()
    return request


@both
def test_a_slow_change_whose_repeat_is_refused_is_waited_for(till, orders, memory, approve, action):
    def sleep(seconds):
        if len(till.keys) == 2:
            till.finish()

    till.script = [till.slowly]
    told = approve(chat_with(orders, memory, sleep, timeout=1), "t", action)
    assert DONE[action] in told.reply
    assert (len(till.paid), len(till.keys), len(set(till.keys))) == (1, 2, 1)


def test_a_refusal_after_a_doubt_is_never_believed(till, orders, memory, approve):
    till.script, chat = [till.slowly], chat_with(orders, memory, timeout=1)
    for told in (approve(chat, "t"), answer(chat, "retry")):
        assert (told.status, "has not confirmed" in told.reply) == ("waiting", True)
    till.finish()
    assert DONE["refund"] in answer(chat, "retry").reply
    assert till.paid == ["100.00"]


@both
def test_a_first_refusal_is_told_and_blocks_nothing(till, chat, approve, action):
    till.script = [lambda pay: JSONResponse({}, 422)]
    told = approve(chat, "t", action)
    assert (told.status, "can no longer be" in told.reply, till.paid) == ("done", True, [])
    assert DONE[action] in approve(chat, "t", action).reply


@both
@pytest.mark.parametrize("code", [200, 202])
def test_a_change_that_failed_blocks_no_real_one(till, chat, approve, action, code):
    till.script = [lambda pay: till.show(f"{action}_failed", code)]
    assert "it failed" in approve(chat, "t", action).reply
    assert Inbox(chat.runner).standings("attention") == {"t": "Refused"}
    assert DONE[action] in approve(chat, "u", action).reply
    assert (len(till.paid), len(set(till.keys))) == (1, 2)


@pytest.mark.parametrize("status", ["delivered", "refund_failed"])
def test_a_final_reply_with_an_unchanged_order_frees_the_key(till, chat, approve, status):
    till.order["status"], till.script = status, [lambda pay: till.show(status, 200)]
    told = approve(chat, "t")
    assert (told.status, "is refunded" in told.reply, till.paid) == ("done", False, [])
    assert DONE["refund"] in approve(chat, "t").reply
    assert (till.paid, len(set(till.keys))) == (["100.00"], 2)


@pytest.mark.parametrize("status", ["delivered", "refund_failed"])
def test_an_accepted_change_that_does_not_show_keeps_its_key(till, chat, approve, status):
    till.order["status"], till.script = status, [lambda pay: till.show(status, 202)]
    for thread in "tu":
        told = approve(chat, thread)
        assert (told.status, "has not confirmed" in told.reply) == ("waiting", True)
        assert ("was delivered" if status == "delivered" else "refund that failed") in told.reply
    assert till.paid == []
    till.days_later()
    assert DONE["refund"] in approve(chat, "v").reply
    assert (till.paid, len(till.keys), len(set(till.keys))) == (["100.00"], 3, 1)


@pytest.mark.parametrize(
    ("later", "words"), [("refunded", "is refunded"), ("refund_failed", "it failed")]
)
def test_a_retry_tells_what_came_of_an_unchanged_order(till, chat, approve, later, words):
    till.script = [lambda pay: till.show("delivered", 202)]
    approve(chat, "t")
    till.show(later)
    assert words in answer(chat, "retry").reply
    assert till.paid == []


def test_a_failed_refund_that_the_sum_counts_is_not_told_as_paid(till, chat, approve):
    till.script = [lambda pay: pay() and till.show("refund_failed")]
    assert "it failed" in approve(chat, "t").reply
    assert "has been refunded" not in chat.send("t", "Where is ORD-1?").reply


def test_a_refund_that_the_order_no_longer_shows_is_not_told_as_paid(till, chat, approve):
    approve(chat, "t")
    till.order |= {"status": "delivered", "refunded": "0"}
    assert "was sent first" in approve(chat, "t").reply
    assert till.paid == ["100.00"]


def test_a_later_failure_does_not_free_the_key_of_a_paid_refund(till, chat, ask, approve):
    ask(chat, "waits", "refund", "20")
    approve(chat, "t", "refund", "20")
    till.show("refund_failed")
    chat.decide("waits", True)
    assert Inbox(chat.runner).standings("decided") == {"t": "Carried out", "waits": "Already done"}
    assert till.paid == ["20.00"]


@pytest.mark.parametrize(
    ("later", "has_sum", "words"),
    [
        ("partially_refunded", False, "is partly refunded"),
        ("refund_failed", True, "it failed"),
        ("delivered", True, "it failed"),
        ("delivered", False, "has not confirmed"),
    ],
)
def test_a_pending_refund_is_watched_briefly(till, orders, memory, approve, later, has_sum, words):
    till.order["refunded"] = "0" if has_sum else None
    till.script = [lambda pay: till.show("refund_pending", 202)]
    chat = chat_with(orders, memory, lambda seconds: till.show(later))
    assert words in approve(chat, "t", "refund", "20").reply


def test_a_shop_that_answers_first_and_pays_after_is_waited_for(till, orders, memory, approve):
    till.script = [lambda pay: till.show("delivered", 202)]
    chat = chat_with(orders, memory, lambda seconds: till.pay("refund", "100.00"))
    assert DONE["refund"] in approve(chat, "t").reply


@pytest.mark.parametrize("later", ["refund_failed", "delivered"])
def test_a_pending_refund_holds_the_order_until_it_fails(till, chat, ask, approve, later):
    till.script = [lambda pay: till.show("refund_pending", 202)] * 2
    inbox = Inbox(chat.runner)
    for turn in range(2):
        ask(chat, "waits")
        assert "is pending" in approve(chat, "t").reply
        assert "Left pending" in [row["standing"]["label"] for row in inbox.rows("decided")]
        assert "already pending" in chat.decide("waits", True).reply
        again = chat.send("t", ASK["refund"])
        assert (again.approval, "pending" in again.reply, len(till.keys)) == (None, True, turn + 1)
        till.show(later)
    assert DONE["refund"] in approve(chat, "t").reply
    assert (till.paid, len(set(till.keys))) == (["100.00"], 3)
    labels = [row["standing"]["label"] for row in inbox.rows("decided")]
    assert sorted(labels) == ["Carried out", *["Replaced"] * 4]


def test_a_pending_refund_that_the_order_does_not_show_is_not_repeated(till, chat, approve):
    till.script = [lambda pay: JSONResponse(till.order | {"status": "refund_pending"}, 202)]
    assert "is pending" in approve(chat, "t").reply
    assert "was sent first" in approve(chat, "t").reply
    assert len(till.keys) == 1


def test_a_stored_reply_does_not_outrank_the_order(till, chat, approve):
    till.script = [till.down]
    approve(chat, "t")
    till.is_down, till.replies[till.keys[0]] = False, till.show("refund_pending", 202)
    till.show("refund_failed")
    assert "it failed" in answer(chat, "retry").reply


@both
@pytest.mark.parametrize("was_made", [True, False])
def test_a_retry_after_the_key_is_forgotten_acts_once(till, chat, approve, action, was_made):
    till.script = [till.then_down if was_made else till.down]
    assert "will not be done twice" in approve(chat, "t", action).reply
    assert "A retry is safe" in asked(chat).value["reason"]
    till.days_later()
    assert DONE[action] in answer(chat, "retry").reply
    assert len(till.paid) == 1


def test_a_repeat_within_a_run_reads_the_order_first(till, chat, approve):
    till.script = [lambda pay: pay() and JSONResponse({}, 500)]
    assert DONE["refund"] in approve(chat, "t").reply
    assert len(till.keys) == 1


def test_an_outage_before_the_request_leaves_no_doubt(till, chat, ask):
    ask(chat, "t")
    till.is_down, till.script = True, [lambda pay: JSONResponse({}, 409)]
    assert chat.decide("t", True).status == "waiting"
    till.is_down = False
    assert "can no longer be refunded" in answer(chat, "retry").reply


def test_a_cancellation_in_doubt_ends_when_the_order_ships(till, chat, approve):
    till.script = [till.down]
    approve(chat, "t", "cancel")
    till.days_later()
    till.show("shipped")
    assert "can no longer be cancelled" in answer(chat, "retry").reply


def approve_in_a_worker(shop_url, database):
    with open_checkpointer(database) as saver, HttpOrderApi(shop_url, timeout=60) as orders:
        graph = chat_with(orders, saver, timeout=60).runner.graph
        SupportChat(Runner(graph, lease_seconds=1)).decide("t", True)


def test_a_worker_killed_in_mid_call_leaves_a_doubt(till, orders, ask, tmp_path):
    database, till.script = f"sqlite:///{tmp_path}/runs.db", [till.slowly]
    with open_checkpointer(database) as saver:
        chat = chat_with(orders, saver, lambda seconds: till.finish())
        ask(chat, "t")
        worker = PROCESSES.Process(target=approve_in_a_worker, args=(till.url, database))
        worker.start()
        wait_until(lambda: till.keys)
        worker.kill()
        worker.join()
        assert "has not confirmed" in chat.get("t").reply
        wait_until(lambda: chat.runner.get("t").status == "stalled")
        chat.runner.recover("t")
        assert DONE["refund"] in chat.get("t").reply
    assert (till.paid, len(till.keys)) == (["100.00"], 2)


@pytest.mark.parametrize(
    ("action", "meanwhile", "words"),
    [
        ("refund", {"status": "refunded"}, "was already refunded"),
        ("refund", {"status": "refund_pending"}, "already pending"),
        ("refund", {"refunded": "30.00"}, "30.00 of 100.00 USD has been refunded"),
        ("refund", {"total": "60.00"}, "has changed since you asked"),
        ("refund", {"can_refund": False}, "can no longer be refunded"),
        ("cancel", {"status": "shipped"}, "can no longer be cancelled"),
    ],
)
def test_an_order_that_changed_during_the_wait_is_left_alone(
    till, chat, ask, action, meanwhile, words
):
    ask(chat, "t", action)
    till.order |= meanwhile
    told = chat.decide("t", True)
    assert words in told.reply
    assert ("I changed nothing" in told.reply, told.status, till.keys) == (True, "done", [])


def test_of_two_threads_the_second_pays_if_the_first_fails(till, orders, saver, ask):
    chat, till.script = chat_with(orders, saver), [lambda pay: till.show("refund_failed")]
    for thread in "abc":
        ask(chat, thread)
    replies = at_once(*(lambda thread=thread: chat.decide(thread, True) for thread in "abc"))
    for words in ("it failed", DONE["refund"], "already refunded"):
        assert sum(words in each.reply for each in replies) == 1
    assert till.paid == ["100.00"]


def test_partial_refunds_add_up_to_the_total_and_no_more(till, chat, ask, approve):
    ask(chat, "whole")
    assert "partly refunded: 20.00 USD" in approve(chat, "t", "refund", "20").reply
    late = chat.decide("whole", True).reply
    assert ("already refunded" in late, "20.00 of 100.00 USD" in late) == (False, True)
    standing = next(
        row["standing"] for row in Inbox(chat.runner).rows("decided") if row["thread_id"] == "whole"
    )
    assert standing["label"] == "Another call counted"
    assert "other arguments: amount: 20.00" in standing["text"]
    approve(chat, "t", "refund", "20")
    assert "is refunded: 60.00 USD" in approve(chat, "t").reply
    assert chat.send("t", ASK["refund"]).approval is None
    assert till.paid == ["20.00", "20.00", "60.00"]


def test_a_partial_refund_in_doubt_is_found_in_the_sum(till, chat, approve):
    till.script = [till.then_down]
    approve(chat, "t", "refund", "20")
    till.days_later()
    assert "partly refunded: 20.00 USD" in answer(chat, "retry").reply
    assert till.paid == ["20.00"]


@pytest.mark.parametrize(
    ("verdict", "words", "paid"),
    [("done", "has accepted", 1), ("retry", "has accepted", 2), ("abort", "could not confirm", 1)],
)
def test_a_person_checks_what_the_order_cannot_show(till, chat, approve, verdict, words, paid):
    del till.order["refunded"]
    till.script = [till.then_down]
    assert "twice" not in approve(chat, "t", "refund", "20").reply
    assert "Check in the shop" in asked(chat).value["reason"]
    till.days_later()
    answer(chat, "retry")
    assert (asked(chat).kind, len(till.keys)) == ("outcome_unknown", 1)
    assert words in answer(chat, verdict).reply
    assert len(till.paid) == paid


def test_a_refund_that_the_order_cannot_show_is_sent_once(till, chat, approve):
    def pay_and_forget(pay):
        pay()
        till.replies = {}
        raise HTTPException(500)

    del till.order["refunded"]
    till.script = [pay_and_forget] * 3
    assert "has not confirmed" in approve(chat, "t", "refund", "20").reply
    assert till.paid == ["20.00"]


def test_a_partial_refund_of_unknown_amount_settles_no_earlier_doubt(till, chat, approve):
    del till.order["refunded"]
    till.script = [till.down]
    approve(chat, "t", "refund", "20")
    till.days_later()
    till.show("partially_refunded")
    assert "has not confirmed" in answer(chat, "retry").reply
    assert asked(chat).kind == "outcome_unknown"


def test_a_further_refund_says_what_was_paid_before(till, chat):
    till.order["refunded"] = "20.00"
    told = chat.send("t", "Refund 20 dollars of ORD-1")
    for text in (told.reply, told.approval.value["description"]):
        assert "20.00 of 100.00 USD has already been refunded" in text


def test_a_person_is_shown_the_other_amount_that_a_retry_sends(till, chat, approve):
    till.script = [till.down]
    approve(chat, "t", "refund", "20")
    answer(chat, "abort")
    till.days_later()
    approve(chat, "u", "refund", "30")
    (doubt,) = chat.runner.inbox(thread_id="u")
    shown = Inbox(chat.runner).item(doubt.id)
    assert shown["calls"][0]["args"]["amount"] == "20.00"
    assert shown["details"]["retry_sends"]["amount"] == "30.00"
    assert '"amount": "30.00"' in shown["description"]
    chat.runner.resume(doubt.id, "retry")
    assert till.paid == ["30.00"]


def test_the_way_out_of_a_stored_error_is_told_and_works(till, chat, approve):
    till.script = [lambda pay: JSONResponse({}, 500)]
    approve(chat, "t")
    assert answer(chat, "retry").status == "waiting"
    assert "make the change in the shop" in asked(chat).value["reason"]
    till.pay("refund", "100.00")
    assert DONE["refund"] in answer(chat, "retry").reply
    assert till.paid == ["100.00"]


def test_an_order_without_a_sum_gets_one_refund(till, chat, approve):
    del till.order["refunded"]
    approve(chat, "t", "refund", "20")
    assert "was sent first" in approve(chat, "t").reply
    assert till.paid == ["20.00"]


class OwnShop:
    """Its order never changes, and a refund gives whatever it was told to."""

    def __init__(self, reply):
        self.reply, self.calls = reply, 0

    def get(self, order_id):
        return {"id": order_id, "status": "delivered", "total": "100.00"}

    def refund(self, order_id, *, amount, idempotency_key):
        self.calls += 1
        if isinstance(self.reply, Exception):
            raise self.reply
        return self.reply

    cancel = refund


@pytest.mark.parametrize(
    ("reply", "words", "calls"),
    [
        (None, "has accepted the refund of 100.00 USD", 1),
        ({"id": "re_1", "status": "succeeded"}, "has accepted", 1),
        (Order(id="ORD-1", status="returned", total=100), "has the status “returned”", 1),
        ({"status": "refunded"}, "is refunded", 1),
        ({"id": "ORD-1", "status": "refunded", "total": 100}, "is refunded", 1),
        ({"status": "refund_failed"}, "it failed", 2),
        (OrderRefusedError(), "can no longer be refunded", 2),
    ],
)
def test_a_shops_own_class_may_answer_with_anything(memory, approve, reply, words, calls):
    chat = chat_with(shop := OwnShop(reply), memory)
    assert words in approve(chat, "t").reply
    approve(chat, "u")
    assert shop.calls == calls


def test_without_the_runner_a_failure_is_told_too(till, chat):
    graph, config = chat.runner.graph, {"configurable": {"thread_id": "t"}}
    till.script = [lambda pay: till.show("refund_failed")]
    graph.invoke({"message": ASK["refund"]}, config)
    assert "it failed" in graph.invoke(Command(resume="approve"), config)["reply"]


def test_a_reviewers_reason_is_quoted_and_an_expiry_has_none(memory):
    clock, policy = Clock(), ApprovalPolicy(expires_in=60)
    graph = build_support_system(orders=DemoShop(), checkpointer=memory, policy=policy)
    chat = SupportChat(Runner(graph, clock=clock))
    rejected = chat.send("a", "Please refund ORD-1002").approval.id
    chat.runner.resume(rejected, {"type": "reject", "message": "It is past\n30 days."})
    assert chat.get("a").reply.endswith("My colleague wrote: “It is past 30 days.”")
    for thread in "bc":
        chat.send(thread, "Please refund ORD-1002")
    chat.decide("b", False)
    clock.now += 61
    chat.runner.sweep()
    assert all(chat.get(thread).reply.endswith("Nothing was changed.") for thread in "bc")
