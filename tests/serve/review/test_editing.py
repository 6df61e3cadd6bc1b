"""In a browser: what is paid is what the reviewer saw and meant."""

from decimal import Decimal
from typing import Literal

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import ToolException, tool
from playwright.sync_api import expect
from pydantic import BaseModel, Field, field_validator

from agentkit import ApprovalPolicy
from tests.support.agents import agent_of, say
from tests.support.graphs import asking, calls, chain, logged, refund_graph

ACCOUNT = 1234567890123456789


@pytest.fixture
def asked(site, memory):
    """Serves a gate that proposes these arguments. The client's `paid` has each call's."""

    def asked(args, description=None, **gate):
        paid = []
        proposal = {"name": "refund", "args": args, "description": description}
        graph = refund_graph(lambda **given: paid.append(given), gate, lambda _: proposal)
        client = site(graph.compile(memory))
        client.paid = paid
        return client, client.runner.start({}).pending[0]

    return asked


def test_the_second_approver_sees_the_edit_and_not_the_old_heading(asked, visit):
    client, request = asked({"amount": 101.0}, "Refund 101.0", policy=ApprovalPolicy(approvers=2))
    first, second = visit(client, request), visit(client, request)
    first.call_me("Zoë")
    second.call_me("bob")
    second.field("Note (optional)").fill("Looks right")
    first.edit(Amount="9101", **{"Note (optional)": "Two pallets"})
    expect(first.dialog).to_contain_text("from 101.0 to 9101.0")
    first.press("Confirm and send")
    expect(first.standing).to_contain_text("1 of 2 approvals")

    second.look_again()
    expect(second.problem).to_contain_text("Edited by Zoë in the meantime")
    second.get_by_role("link", name="Open the request that followed").click()
    expect(second.item).to_contain_text("Zoë edited it")
    for text in ("from 101.0 to 9101.0", "Two pallets", "90 times as much"):
        expect(second.item).to_contain_text(text)
    expect(second.locator("body")).not_to_contain_text("Refund 101.0")
    second.get_by_text("The description from before the edit").click()
    expect(second.item).to_contain_text("Refund 101.0")
    second.answer("Approve")
    expect(second.standing).to_contain_text("Carried out")
    assert client.paid == [{"amount": 9101.0}]
    first.look_again()
    expect(first.standing).to_contain_text("Carried out")
    expect(first.locator("#answer")).to_have_count(0)


def test_an_edit_is_never_dropped_and_the_rest_goes_back_exactly(asked, visit):
    rest = {
        "account": ACCOUNT,
        "rate": 1.0,
        "memo": "a\r\nb ",
        "none": None,
        "__proto__": {"1": [-0.0]},
    }
    client, request = asked({"amount": 660.0, **rest})
    reviewer = visit(client, request)
    expect(reviewer.item).to_contain_text(str(ACCOUNT))
    reviewer.edit()
    reviewer.expect_refusal(reviewer.field("Edit"), "Nothing is changed")
    reviewer.field("Amount").fill("300")
    reviewer.field("Note (optional)").fill("Half was used")
    reviewer.answer("Approve")
    reviewer.expect_refusal(reviewer.field("Approve"), "Choose Edit to use your changes")
    reviewer.reload()
    reviewer.choose("Edit")
    expect(reviewer.field("Note (optional)")).to_have_value("Half was used")
    reviewer.field("Amount").hover()
    reviewer.field("Amount").focus()
    reviewer.mouse.wheel(0, 120)
    reviewer.keyboard.press("Enter")
    expect(reviewer.dialog.locator("dd")).to_have_text(["from 660.0 to 300.0"])
    reviewer.keyboard.press("Enter")  # A second Enter confirms nothing.
    reviewer.press("Go back")
    assert client.paid == []
    reviewer.press("Send answer")
    reviewer.press("Confirm and send")
    expect(reviewer.standing).to_contain_text("Carried out")
    assert repr(client.paid) == repr([{"amount": 300.0, **rest}])


def test_a_number_is_read_as_meant_or_refused(asked, visit):
    reviewer = visit(*asked({"amount": 660.0, "seats": 2, "fee": "1.50", "code": "4100"}))
    for label, typed, read in [
        ("Amount", "450,50", "450.5"),
        ("Amount", "1.234,50", "1234.5"),
        ("Amount", " 1,234.50", "1234.5"),
        ("Amount", "1\N{NARROW NO-BREAK SPACE}000", "1000.0"),
        ("Amount", "0,125", "0.125"),
        ("Seats", str(ACCOUNT), str(ACCOUNT)),
        ("Code", "0420", "0420"),
        ("Fee", "2,25", "2.25"),
    ]:
        reviewer.edit(**{"Amount": "660.0", "Seats": "2", "Code": "4100", label: typed})
        expect(reviewer.dialog.locator("ins")).to_have_text([read])
        reviewer.keyboard.press("Escape")
    for label, typed, why in [
        ("Amount", "-50", "was not negative"),
        ("Amount", "1,234", "two ways"),
        ("Amount", "1.000", "two ways"),
        ("Amount", "1,23,4", "Write a number"),
        ("Amount", "1e3", "Write a number"),
        ("Amount", "", "must be filled in"),
        ("Amount", "1234567890123456.78", "more digits"),
        ("Seats", "2,5", "whole number"),
        ("Fee", "-1", "was not negative"),
        ("Fee", "45O.00", "Write a number"),
    ]:
        reviewer.edit(**{"Amount": "1", "Seats": "2", label: typed})
        reviewer.expect_refusal(reviewer.field(label), why)


def test_a_schema_and_its_validators_refuse_in_plain_words(asked, visit):
    class Line(BaseModel):
        sku: str = Field(pattern=r"^[A-Z]-\d+$")
        count: int = Field(le=9)

    class Invoice(BaseModel):
        total: Decimal
        lines: list[Line]
        currency: Literal["EUR", "USD"] = "EUR"

        @field_validator("total")
        @classmethod
        def is_small(cls, total):
            if total > 500:
                raise ValueError("finance must sign above 500")
            return total

    lines = [{"sku": "A-1", "count": 1}, {"sku": "B-2", "count": 2}]
    client, request = asked(
        {"total": "10.00", "lines": lines}, args_schema=Invoice, on_revise="approve"
    )
    reviewer = visit(client, request)
    reviewer.choose("Revise")
    reviewer.field("Feedback").fill("  ")
    reviewer.press("Send answer")
    reviewer.expect_refusal(reviewer.field("Feedback"), "Write what should change.")
    reviewer.choose("Edit")
    reviewer.press("Remove Lines 1")
    reviewer.press("Add to Lines")
    sku, count = reviewer.field("Sku").nth(1), reviewer.field("Count").nth(1)
    expect(sku).to_be_focused()
    sku.fill("c3")
    count.fill("3")
    reviewer.edit(Total="600,10")
    reviewer.expect_refusal(sku, "not written in the form that is needed")
    sku.fill("C-3")
    reviewer.field("Currency (optional)").select_option("USD")
    reviewer.press("Send answer")
    reviewer.expect_refusal(reviewer.field("Total"), "Finance must sign above 500.")
    reviewer.edit(Total="60,10")
    changed = ["Total", "Lines \u203a Former 1", "Lines \u203a 2", "Currency"]
    expect(reviewer.dialog.locator(".changes > dt")).to_have_text(changed)
    reviewer.press("Confirm and send")
    expect(reviewer.standing).to_contain_text("Carried out")
    lines = [lines[1], {"sku": "C-3", "count": 3}]
    assert client.paid == [{"total": "60.10", "lines": lines, "currency": "USD"}]


def test_an_object_can_change_its_kind_or_be_cleared(asked, visit):
    class Iban(BaseModel):
        iban: str

    class Card(BaseModel):
        last_digits: str

    class Payment(BaseModel):
        to: Iban | Card
        fallback: Card | None

    args = {"to": {"last_digits": "0042"}, "fallback": {"last_digits": "0077"}}
    client, request = asked(args, args_schema=Payment)
    (reviewer := visit(client, request)).choose("Edit")
    reviewer.field("To").select_option("Iban")
    reviewer.field("Fallback").select_option("None")
    reviewer.edit(Iban="DE02 1203")
    reviewer.press("Confirm and send")
    expect(reviewer.standing).to_contain_text("Carried out")
    assert client.paid == [{"to": {"iban": "DE02 1203"}, "fallback": None}]


def test_each_call_of_langchains_middleware_has_its_own_form(site, visit, memory):
    @tool
    def mail(to: str):
        """Send a mail."""
        return f"Sent to {to}"

    @tool
    def credit(amount: float, account: int):
        """Credit an account."""
        return f"Credited {amount} to {account}"

    step = calls(("mail", {"to": "a@example.com"}), ("credit", {"amount": 20, "account": ACCOUNT}))
    gate = HumanInTheLoopMiddleware({"mail": True, "credit": True})
    client = site(agent_of([step, "All done."], [mail, credit], gate, saver=memory))
    reviewer = visit(client, client.runner.start(say("Credit me, please")).pending[0])
    expect(reviewer.locator(".call h3")).to_have_text(["mail call 1 of 2", "credit call 2 of 2"])
    expect(reviewer.item).to_contain_text("Credit me, please")
    reviewer.answer("Reject")
    reviewer.expect_refusal(reviewer.field("Approve").nth(1), "Choose an answer.")
    reviewer.field("Reason (optional)").fill("Not now")
    reviewer.choose("Edit", part=1)
    reviewer.field("Amount").fill("7,5")
    assert reviewer.violations() == []
    reviewer.press("Send answer")
    reviewer.press("Confirm and send")
    expect(reviewer.standing).to_contain_text("Run finished")
    expect(reviewer.item).to_contain_text(f"Credited 7.5 to {ACCOUNT}")
    expect(reviewer.locator(".call").first).to_contain_text("Answer: reject. “Not now”")
    expect(reviewer.item).not_to_contain_text("Sent to")


def test_a_tool_that_fails_after_langchains_approval_says_so(site, visit, memory):
    @tool
    def wire(fee: float = 5.0):
        """Wire money."""
        raise ToolException("Insufficient funds")

    wire.handle_tool_error = True
    gate = HumanInTheLoopMiddleware({"wire": True})
    client = site(agent_of([calls(("wire", {"fee": 0.0})), "Sorry."], [wire], gate, saver=memory))
    reviewer = visit(client, client.runner.start(say()).pending[0])
    reviewer.edit(Fee="")
    reviewer.expect_refusal(reviewer.field("Fee"), "must be filled in")
    reviewer.choose("Approve")
    reviewer.press("Discard my changes")
    reviewer.field("Note (optional)").fill("Checked")
    reviewer.press("Send answer")
    expect(reviewer.standing).to_contain_text("Call failed")
    expect(reviewer.standing).to_contain_text("Checked")
    expect(reviewer.locator(".call")).to_contain_text("Insufficient funds")


def test_the_agent_inbox_format_is_edited_by_field(site, visit, memory):
    request = {
        "action_request": {"action": "book", "args": {"seats": 2}},
        "config": {"allow_accept": True, "allow_edit": True, "allow_respond": True},
    }
    client = site(chain(asking([request])).compile(memory))
    reviewer = visit(client, client.runner.start({}, thread_id="t").pending[0])
    reviewer.edit(Seats="3")
    reviewer.press("Confirm and send")
    expect(reviewer.standing).to_contain_text("Approved with changes")
    expect(reviewer.standing).to_contain_text("Run finished")
    edit = {"type": "edit", "args": {"action": "book", "args": {"seats": 3}}}
    assert logged(client.runner.get("t"))[0][1] == [edit]


def test_a_form_is_made_from_any_schema(site, visit, memory):
    class Booking(BaseModel):
        seats: int
        window: bool
        meals: list[str]
        note: str | None = None

    def book(state):
        return {"log": [asking("Book?", Booking)(state)["log"][0][1].model_dump()]}

    client = site(chain(book, asking("Anything else?")).compile(checkpointer=memory))
    reviewer = visit(client, client.runner.start({"log": []}, thread_id="t").pending[0])
    reviewer.field("Seats").fill("2")
    reviewer.press("Send answer")
    reviewer.expect_refusal(reviewer.field("Window"), "must be filled in")
    reviewer.field("Window").select_option("No")
    reviewer.press("Add to Meals")
    reviewer.keyboard.type("fish")
    reviewer.press("Send answer")
    reviewer.get_by_role("link", name="Open the request that now waits").click()
    (answer := reviewer.field("Answer (text or JSON)")).fill("1.200")
    reviewer.press("Send answer")
    reviewer.expect_refusal(answer, "Write 1200 or 1.20.")
    answer.fill("no more")
    reviewer.press("Send answer")
    expect(reviewer.standing).to_contain_text("Run finished")
    assert logged(client.runner.get("t")) == [
        {"seats": 2, "window": False, "meals": ["fish"], "note": None},
        ("Anything else?", "no more"),
    ]
