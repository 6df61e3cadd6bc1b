import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkit import DemoShop, Faq, Runner, SupportChat, build_support_system, open_checkpointer
from agentkit.testing import ScriptedModel

LAMP, PHONES = ("refund", "ORD-1002", "149.50"), ("cancel", "ORD-1001", "79.99")


def chat_on(saver, **options):
    graph = build_support_system(checkpointer=saver, sleep=lambda seconds: None, **options)
    return SupportChat(Runner(graph))


def talk(chat, dialogue):
    """Nothing may be filed or escalated before the last message."""
    *earlier, last = dialogue.split(" | ")
    for message in earlier:
        reply = chat.send("t", message)
        assert (message, reply.approval, reply.escalated) == (message, None, False)
    return chat.send("t", last)


def filed(reply):
    args = reply.approval and reply.approval.value["args"]
    return args and (args["action"], args["order_id"], args["amount"])


def part(amount):
    return ("refund", "ORD-1002", amount)


@pytest.mark.parametrize(
    ("dialogue", "request_"),
    [
        ("I want a refund | ORD-1002, thank you", LAMP),
        ("I want a refund | Hi, it is ORD-1002", LAMP),
        ("I want a refund | found it in the email at last, ord 1002 it says", LAMP),
        ("I want a refund | Do you ship internationally? | thanks | 1002", LAMP),
        ("I want a refund | ORD-1020 | sorry, typo: ORD-1002", LAMP),
        ("I want a refund | ORD-1001 | oops, I meant ORD-1002", LAMP),
        ("I want a refund | one second | ORD-1002", LAMP),
        ("I want a refund | Where is ORD-1002? | that one", LAMP),
        ("I want a refund | hi | hi | hi | hi | ORD-1002 | yes", LAMP),
        ("Bought in 2026, and I want a refund | it was in 2026 | 1002", LAMP),
        ("Where is ORD-1003? | Cancel my other order | ORD-1001", PHONES),
        (
            "Where are ORD-1001 and ORD-1003? | Where is ORD-1003? | cancel the other one | y",
            PHONES,
        ),
        ("Where is ORD-1001? | Where is ORD-1003? | cancel the headphones | yes", PHONES),
        ("Where is ORD-1003? | cancel my order | no | ORD-1001", PHONES),
        ("Where is ORD-1001? | How do I reset my password? | cancel it | yes please", PHONES),
        ("cancel ORD-1001, sorry I mean ORD-1003", ("cancel", "ORD-1003", "24.00")),
        ("Can I cancel an order? | ORD-1001 | go on then", PHONES),
        ("I need to get a refund on something I bought | ORD-1002", LAMP),
        ("Refund 20 dollars of ORD-1002", part("20.00")),
        ("please refund me $19.99 | ORD-1002", part("19.99")),
        ("refund half of ORD-1002 | yes", part("74.75")),
        ("refund half of ORD-1002 | yes but only $30", part("30.00")),
        ("a partial refund for ORD-1002 | 500 | 0 | 12,50", part("12.50")),
        ("refund twenty dollars of ORD-1002 | 20", part("20.00")),
        ("refund 20 euros of ORD-1002 | all of it", LAMP),
        ("refund the bulb in ORD-1002 | 5 dollars", part("5.00")),
        ("Refund ORD-1002, it came 20 days late and I paid 149.50 USD", LAMP),
        ("ORD-1002 says delivered but I never got it | yes", LAMP),
        ("Says delivered but I never got it | ORD-1002 | a refund please", LAMP),
        ("Where is ORD-1002? | arrived broken | Yes", LAMP),
    ],
)
def test_a_request_is_filed_once_it_is_clear_and_not_before(memory, dialogue, request_):
    assert filed(talk(chat_on(memory), dialogue)) == request_


@pytest.mark.parametrize(
    ("dialogue", "said"),
    [
        ("Where is ORD-1002? | refund the headphones", "Which order is it?"),
        ("Where is my order? I bought it in 2026", "Which order is it?"),
        ("Where is my order? My zip code is 90210 if that helps", "Which order is it?"),
        ("I want a refund | never mind | ORD-1002", "was delivered."),
        ("I want a refund | Where is my parcel? | ORD-1002", "Shall I ask for a refund"),
        ("Cancel ORD-1004 | and ORD-1001?", "Shall I ask for the cancellation"),
        ("Where is ORD-1002? | I forgot my password, it does not work", "reset my password"),
        ("If ORD-1001 doesn't ship today, cancel it", "Shall I ask"),
        ("Please don't go and cancel ORD-1001", "Shall I ask"),
        ("Cancel express shipping on ORD-1003", "Shall I ask"),
        ("I can't find the return slip for ORD-1002", "Shall I ask"),
        ("refund ORD-1002 for 50", "50.00 USD for order ORD-1002?"),
        ("Is a $20 refund possible on ORD-1002?", "20.00 USD for order ORD-1002?"),
        ("partial refund ORD-1002 | not the full amount", "How much"),
        ("I want a refund | no wait, I'll keep ORD-1002", "changed nothing"),
        ("cancel my order | not ORD-1001, the other one", "Which order is it?"),
        ("ORD-1002 arrived damaged | yes I'd like a replacement", "answer Yes or No"),
        ("I don't want to talk to a person, where is ORD-1001?", "being prepared"),
        ("Where is ORD-1004? | lovely, ta", "Glad to help"),
        ("ORD-1002 says delivered but I don't have it", "Shall I ask for a refund"),
        ("ORD-1002 says delivered but the porch is bare", "Shall I ask for a refund"),
        ("is ORD-1002 under warranty?", "have a warranty?"),
        ("Where is ORD-1004? | I'll think about it", "did not understand"),
        ("ORD-1004 never came", "pass this to a colleague"),
        ("ORD-1002 is the colour of mud and I hate it", "If something is wrong"),
        ("please withdraw my refund request for ORD-1002", "No request is waiting"),
    ],
)
def test_what_is_in_doubt_is_asked_about(memory, dialogue, said):
    reply = talk(chat_on(memory), dialogue)
    assert (reply.approval, reply.escalated) == (None, False)
    assert said in reply.reply


@pytest.mark.parametrize("again", ["Try again", "and now?", "could you have another go"])
def test_a_request_outlasts_an_outage(memory, again):
    chat, shop = chat_on(memory), DemoShop(memory)
    shop.fault = "down"
    assert "Try again" in chat.send("t", "Refund 20 dollars of ORD-1002").choices
    shop.fault = "none"
    assert filed(chat.send("t", again)) == part("20.00")


@pytest.mark.parametrize(
    "messages",
    [
        ["Withdraw my request"],
        ["never mind, I don't want the refund"],
        ["please cancel my refund for ORD-1002"],
        ["I changed my mind", "yes"],
        ["cancel that", "Yes"],
    ],
)
def test_a_waiting_request_is_withdrawn(saver, messages):
    chat = chat_on(saver)
    assert chat.send("t", "Refund ORD-1002").choices == ["Withdraw my request"]
    *asked, reply = (chat.send("t", message) for message in messages)
    assert all(each.approval for each in asked)
    assert (reply.status, "have withdrawn" in reply.reply) == ("done", True)
    assert (chat.runner.inbox(), DemoShop(saver).refunds()) == ([], {})
    assert [each.content for each in chat.history("t")][-2:] == [messages[-1], reply.reply]
    assert filed(chat.send("t", "Refund ORD-1002")) == LAMP


@pytest.mark.parametrize(
    "message", ["no refund yet", "I don't want a refund to my old card", "please don't withdraw it"]
)
def test_a_request_is_not_withdrawn_on_a_guess(memory, message):
    chat = chat_on(memory)
    chat.send("t", "Refund ORD-1002")
    assert all(filed(chat.send("t", text)) == LAMP for text in (message, "no, keep it"))


@pytest.mark.parametrize(
    ("first", "correction", "request_"),
    [
        ("Cancel ORD-1003", "oops, I meant ORD-1001", PHONES),
        ("Refund ORD-1002", "actually I only want $20 back", part("20.00")),
    ],
)
def test_a_correction_replaces_the_waiting_request(memory, first, correction, request_):
    chat = chat_on(memory)
    chat.send("t", first)
    assert "instead?" in chat.send("t", correction).reply
    reply = chat.send("t", "yes")
    assert (filed(reply), "have withdrawn" in reply.reply) == (request_, True)
    assert chat.runner.inbox() == [reply.approval]


def test_a_correction_that_a_decision_overtook_is_not_paid_on_top(memory):
    chat = chat_on(memory)
    chat.send("t", "Refund $20 of ORD-1002")
    chat.send("t", "sorry, make that 25")
    chat.decide("t", True)
    assert [chat.send("t", text).approval for text in ("hello", "yes")] == [None, None]


def test_a_correction_is_offered_once_the_wrong_request_is_withdrawn(memory):
    chat = chat_on(memory)
    for message in ("Refund $20 of ORD-1002", "sorry, make that $30", "Withdraw my request"):
        chat.send("t", message)
    assert filed(chat.send("t", "yes")) == part("30.00")


def test_a_withdrawal_that_comes_too_late_is_not_claimed(memory):
    chat = chat_on(memory)
    chat.send("t", "Refund ORD-1002")
    chat.send("t", "I changed my mind")
    chat.decide("t", True)
    assert "No request is waiting" in chat.send("t", "yes").reply


def test_a_decision_during_the_withdrawal_is_reported(memory):
    def decided_meanwhile(prompt):
        chat.decide("t", True)
        return {"label": "withdraw", "confidence": 1}

    with ScriptedModel([{"label": "refund", "confidence": 1}, decided_meanwhile]) as model:
        chat = chat_on(memory, model=model)
        chat.send("t", "Refund ORD-1002")
        reply = chat.send("t", "Sorry, could you please withdraw that request").reply
    assert ("too late" in reply, "is refunded" in reply) == (True, True)


def test_a_second_change_is_offered_once_the_first_is_settled(memory):
    chat = chat_on(memory)
    chat.send("t", "Refund ORD-1002")
    chat.send("t", "Cancel ORD-1001")
    chat.decide("t", True)
    assert "Do you still want the cancellation" in chat.send("t", "ok").reply
    assert filed(chat.send("t", "yes")) == PHONES


@pytest.mark.parametrize("pick", ["2", "the second one", "Can I rent a tandem?"])
def test_an_unclear_question_gets_choices(memory, pick):
    faq = Faq(
        [
            {"question": "Can I rent a trailer?", "answer": "No trailers."},
            {"question": "Can I rent a tandem?", "answer": "Yes, by the day."},
            {"question": "Where do I park?", "answer": "Behind the shop."},
        ]
    )
    chat = chat_on(memory, faq=faq)
    offered = chat.send("t", "can I rent?")
    assert offered.choices == ["Can I rent a trailer?", "Can I rent a tandem?", "Talk to a person"]
    assert (chat.get("t").choices, offered.escalated) == (offered.choices, False)
    assert chat.send("t", pick).reply.startswith("Yes, by the day.")


def test_it_means_the_goods_where_no_order_has_come_up(memory):
    chat = chat_on(memory, faq=Faq([{"question": "Is it waterproof?", "answer": "To 10 m."}]))
    assert chat.send("t", "is it waterproof").reply.startswith("To 10 m.")


def test_a_guest_who_must_sign_in_is_told_so(memory):
    reply = chat_on(memory).send("t", "Where is ORD-1001?", customer_id="g", must_sign_in=True)
    assert ("sign in" in reply.reply, "check the number" in reply.reply) == (True, False)


def reading(label, **found):
    return {"label": label, "confidence": 0.9, **found}


def test_a_model_reads_the_order_the_amount_and_the_entry(memory):
    steps = [
        reading("faq", faq_id="password"),
        reading("order_status", order_id="ORD-1002"),
        reading("refund", order_id="ORD-7777"),
        reading("refund", order_id="ORD-1002", amount=20),
        reading("yes"),
    ]
    with ScriptedModel(steps) as model:
        chat = chat_on(memory, model=model)
        assert chat.send("t", "Olvidé mi contraseña").choices[0] == "How do I reset my password?"
        assert "Forgot password" in chat.send("t", "1").reply
        chat.send("t", "¿Dónde está ORD-1002?")
        asked = chat.send("t", "Devuélveme veinte por la lámpara")
        assert (asked.approval, "20.00 USD for order ORD-1002?" in asked.reply) == (None, True)
        assert filed(chat.send("t", "Sí, claro")) == part("20.00")


@pytest.mark.parametrize(
    ("message", "found", "said"),
    [
        ("Where is ORD-1001?", reading("faq", faq_id="tracking"), "being prepared"),
        ("Give me 20 dollars back on ORD-1002", reading("refund", amount=0.2), "(20.00 USD)"),
        ("can I pay by credit card from Mars", reading("faq", faq_id="payment"), "We accept"),
        ("Where is ORD-1001?", reading("cancel"), "Shall I ask"),
        ("What colour is the lamp?", reading("faq", faq_id="tracking"), "Do you mean"),
    ],
)
def test_a_models_reading_is_checked_against_the_words(memory, message, found, said):
    with ScriptedModel([found]) as model:
        assert said in chat_on(memory, model=model).send("t", message).reply


def test_a_models_guess_never_overrides_the_number_in_the_message(memory):
    steps = [reading("order_status"), reading("cancel", order_id="ORD-1003")]
    with ScriptedModel(steps) as model:
        chat = chat_on(memory, model=model)
        assert filed(talk(chat, "Wo ist ORD-1003? | Bitte ORD-1001 stornieren")) == PHONES


WORDS = "refund|cancel|it|ORD-1002|ORD-1001|1002|$20|half|0|yes|no|" + "9" * 40 + ".5 usd"
WORDS += "|other one|withdraw|broken|the lamp|where|Try again|2|?|200%|a@b.co|never mind"


@settings(max_examples=25, deadline=None)
@given(st.lists(st.lists(st.sampled_from(WORDS.split("|")), min_size=1, max_size=3), max_size=6))
def test_any_dialogue_gets_replies_and_files_only_what_the_order_allows(dialogue):
    with open_checkpointer("memory") as saver:
        chat = chat_on(saver)
        for words in dialogue:
            reply = chat.send("t", " ".join(words))
            assert reply.reply or reply.takeover
            if request := filed(reply):
                assert request[:2] in (LAMP[:2], PHONES[:2])
                assert 0 < Decimal(request[2]) <= Decimal("149.50")
            assert json.dumps(chat.runner.get("t").values)


@pytest.mark.parametrize(
    ("question", "message"),
    [({"asked": "refund"}, "1002"), ({"offered": "refund", "order_id": "ORD-1002"}, "yes")],
)
def test_a_question_in_the_state_keys_of_0_2_0_is_still_answered(memory, question, message):
    chat = chat_on(memory)
    chat.runner.graph.update_state({"configurable": {"thread_id": "t"}}, question, "notify")
    assert filed(chat.send("t", message)) == LAMP
