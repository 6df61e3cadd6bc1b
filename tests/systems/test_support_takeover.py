import threading

from agentkit import DemoShop, build_support_system
from tests.systems.test_support_conversation import chat_on

HUMAN = "I want to talk to a real person"


def test_a_person_takes_over_and_hands_back(saver):
    told = []
    chat = chat_on(saver, on_escalation=told.append)
    asked = chat.send("t", HUMAN)
    assert (asked.status, "email address" in asked.reply) == ("waiting", True)
    later = [chat.send("t", text) for text in ("kim@example.com", "Where is ORD-1001?", HUMAN)]
    assert {(each.reply, each.status) for each in later} == {("", "waiting")}
    (request,) = chat.runner.inbox()
    chat.runner.resume(request.id, {"type": "reply", "text": "Hello Kim"}, by="Ana")
    assert chat.send("t", "Back to the assistant").reply == ""
    chat.runner.resume(request.id, "hand_back", by="Ana")
    assert "being prepared" in chat.send("t", "Where is ORD-1001?").reply
    said = [(each.role, each.name, each.content) for each in chat.history("t")]
    assert (len(told), len(said), said[5]) == (1, 9, ("agent", "Ana", "Hello Kim"))


def test_a_known_customer_is_not_asked_how_to_be_reached_and_may_leave_the_queue(memory):
    chat = chat_on(memory)
    asked = chat.send("t", HUMAN, customer_id="cust-1")
    assert ("email" in asked.reply, asked.choices) == (False, ["Back to the assistant"])
    back = chat.send("t", "back to the assistant.")
    assert (back.status, bool(back.reply), chat.runner.inbox()) == ("done", True, [])


def test_after_a_message_that_was_not_understood_the_assistant_goes_on_until_a_claim(memory):
    told = []
    chat = chat_on(memory, on_escalation=told.append)
    assert all(chat.send("t", text).escalated for text in ("asdkfj", "qwrtz"))
    assert "Thank you" in chat.send("t", "call me on +1 555 0100 2233").reply
    assert chat.send("t", "Refund ORD-1002").approval
    takeover, approval = chat.runner.inbox()
    chat.runner.resume(takeover.id, "claim", by="Ana")
    assert (chat.send("t", "hello?").reply, len(told)) == ("", 1)
    assert "is refunded" in chat.decide("t", True, approval_id=approval.id).reply


def test_with_no_inbox_and_no_hook_nobody_is_promised():
    assert "could not reach" in build_support_system().invoke({"message": HUMAN})["reply"]


def test_a_decision_that_is_being_carried_out_is_not_done(memory):
    shop, began, may_end = DemoShop(memory), threading.Event(), threading.Event()
    refund = shop.refund

    def slowly(*args, **options):
        began.set()
        may_end.wait(10)
        return refund(*args, **options)

    shop.refund = slowly
    chat = chat_on(memory, orders=shop)
    chat.send("t", "Refund ORD-1002")
    (deciding := threading.Thread(target=chat.decide, args=("t", True))).start()
    began.wait(10)
    during = chat.get("t").status
    may_end.set()
    deciding.join()
    assert (during, chat.get("t").status) == ("running", "done")


def test_a_request_can_be_withdrawn_while_the_chat_waits_for_a_person(memory):
    chat = chat_on(memory)
    chat.send("t", "Refund ORD-1002")
    assert "Withdraw my request" in chat.send("t", HUMAN).choices
    reply = chat.send("t", "Withdraw my request")
    assert (reply.approval, chat.runner.inbox()) == (None, [reply.takeover])
