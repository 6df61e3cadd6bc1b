"""In a browser: a day's work beside other reviewers, and a back end that is slow or fails."""

import threading
from pathlib import Path

from playwright.sync_api import expect

from agentkit import ApprovalPolicy, Runner, open_checkpointer
from benchmarks.speed.copies import multiply
from tests.support.graphs import Bank, refund_graph
from tests.support.review import Reviewer


def serve(site, saver, refund, gate=None, amounts=(40,), action=None, **options):
    client = site(refund_graph(refund, gate, **action or {}).compile(saver), **options)
    return client, *(client.runner.start({"amount": each}).pending[0] for each in amounts)


def test_a_slow_payment_is_followed_to_its_outcome_and_found_after_a_reload(site, visit, memory):
    may_pay = threading.Event()
    client, request = serve(site, memory, lambda amount: may_pay.wait(60) and "R-77")
    reviewer = visit(client, request)
    reviewer.field("Note (optional)").fill("Receipt seen")
    reviewer.choose("Approve")
    reviewer.get_by_role("button", name="Send answer").dblclick()
    expect(reviewer.standing).to_contain_text("Being carried out")
    expect(reviewer.standing).to_be_focused()
    reviewer.reload()
    may_pay.set()
    expect(reviewer.standing).to_contain_text("Carried out")
    expect(reviewer.item).to_contain_text("R-77")

    reviewer.goto(f"{client.url}/review")
    reviewer.get_by_role("link", name="Decided 1").click()
    reviewer.field("Search").fill("nothing like it")
    expect(reviewer.get_by_text("Nothing matches.")).to_be_visible()
    reviewer.field("Search").fill("receipt seen")
    expect(reviewer.rows).to_contain_text(["Approved by demo"])
    reviewer.get_by_text("Filters and export").click()
    with reviewer.expect_download() as download:
        reviewer.press("Export as CSV")
    assert '"Receipt seen"' in Path(download.value.path()).read_text(encoding="utf-8-sig")


def test_a_failed_payment_is_recovered_or_given_up(site, visit, memory):
    bank = Bank(*[ValueError("The account is closed")] * 3)
    client, first, second = serve(site, memory, bank.refund, None, (1, 2), {"idempotent": True})
    reviewer = visit(client, first)
    reviewer.answer("Approve")
    expect(reviewer.standing).to_contain_text("Call failed. ValueError: The account is closed")
    expect(reviewer.get_by_role("link", name="Needs attention 1")).to_be_visible()
    assert reviewer.violations() == []
    reviewer.get_by_text("Give the run up").click()
    reviewer.press("Cancel the run for good")
    expect(reviewer.field("What was done about it")).to_be_focused()
    reviewer.keyboard.type("Paid by cheque")
    reviewer.press("Cancel the run for good")
    expect(reviewer.standing).to_contain_text("demo marked it as handled: Paid by cheque")

    reviewer.press("Next request")
    expect(reviewer.page).to_have_url(f"{client.url}/review#{second.id}")
    reviewer.answer("Approve")
    reviewer.press("Try again")
    expect(reviewer.item).to_contain_text("has stopped again")
    reviewer.press("Try again")
    expect(reviewer.standing).to_contain_text("Carried out")
    expect(reviewer.get_by_role("link", name="Needs attention 0")).to_be_visible()


def test_a_doubt_is_reached_from_its_approval(site, visit, memory):
    client, request = serve(site, memory, (bank := Bank(TimeoutError())).refund)
    reviewer = visit(client, request)
    reviewer.answer("Approve")
    expect(reviewer.standing).to_contain_text("Outcome unknown")
    reviewer.get_by_role("link", name="Open the request that now waits").click()
    reviewer.answer("Done")
    expect(reviewer.standing).to_contain_text("recorded as done")
    assert bank.paid == [40]


def test_an_answer_or_its_reply_is_lost(site, visit, memory):
    client, request = serve(site, memory, (bank := Bank()).refund)
    reviewer = visit(client, request)
    reviewer.field("Note (optional)").fill("Kept")
    reviewer.route("**/inbox/*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway"))
    reviewer.route("**/review/list*", lambda route: route.abort())
    reviewer.answer("Approve")
    expect(reviewer.problem).to_contain_text("Your answer is not confirmed")
    expect(reviewer.get_by_text("What you see may be out of date")).to_be_visible()
    expect(reviewer.field("Note (optional)")).to_have_value("Kept")
    reviewer.unroute_all()
    reviewer.route("**/inbox/*", lambda route: (route.fetch(), route.abort()))
    reviewer.press("Send answer")
    expect(reviewer.standing).to_contain_text("Carried out")
    expect(reviewer.locator("#answer, #banner p")).to_have_count(0)
    assert bank.paid == [40]


def test_a_reload_before_the_reply_still_knows_its_own_answer(site, visit, memory):
    client, request = serve(site, memory, Bank().refund)
    reviewer = visit(client, request)
    reviewer.route("**/inbox/*", lambda route: None)
    with reviewer.expect_request("**/inbox/*"):
        reviewer.answer("Reject")
    client.runner.resume(request.id, "reject", by="demo")
    reviewer.reload()
    expect(reviewer.standing).to_contain_text("Rejected by demo")
    expect(reviewer.locator("#answer")).to_have_count(0)


def test_an_earlier_vote_is_no_proof_that_a_rejection_arrived(site, visit, memory):
    client, request = serve(site, memory, Bank().refund, {"policy": ApprovalPolicy(approvers=2)})
    reviewer = visit(client, request)
    reviewer.answer("Approve")
    expect(reviewer.item).to_contain_text("demo has already approved")
    reviewer.route("**/inbox/*", lambda route: route.abort())
    reviewer.field("Note (optional)").fill("Fraud")
    for step in (lambda: reviewer.answer("Reject"), reviewer.look_again):
        with reviewer.expect_response("**/review/item*"):
            step()
    expect(reviewer.problem).to_contain_text("Your answer is not confirmed")
    client.runner.resume(request.id, "approve", by="bob")
    expect(reviewer.problem).to_contain_text("Nothing that you entered here was used")
    expect(reviewer.field("Reason (optional)")).to_have_value("Fraud")


def test_what_another_decides_or_expires_stays_in_its_place(site, visit, memory):
    client, first, _ = serve(site, memory, (bank := Bank()).refund, amounts=(1, 2))
    slow, quick = visit(client, first), visit(client, first)
    quick.call_me("quick")
    slow.field("Note (optional)").fill("I was about to")
    slow.edit(Amount="5")
    expect(slow.dialog).to_be_visible()
    places = [row.bounding_box() for row in slow.rows.all()]
    quick.answer("Reject")
    expect(slow.problem).to_contain_text("Rejected by quick in the meantime")
    expect(slow.dialog).to_be_hidden()
    expect(slow.problem).to_be_focused()
    expect(slow.field("Note (optional)")).to_be_disabled()
    expect(slow.field("Note (optional)")).to_have_value("I was about to")
    expect(slow.rows.first).to_contain_text("Rejected by quick")
    assert ([row.bounding_box() for row in slow.rows.all()], bank.paid) == (places, [])

    client, request = serve(site, memory, bank.refund, {"policy": ApprovalPolicy(expires_in=600)})
    slow = visit(client, request)
    slow.field("Note (optional)").fill("Too slow")
    Runner(client.runner.graph, clock=lambda: 4e9).sweep()
    slow.answer("Approve")
    expect(slow.problem).to_contain_text("Expired in the meantime")
    expect(slow.field("Note (optional)")).to_have_value("Too slow")


def test_all_of_513_are_reached_and_the_place_is_kept(site, visit, sqlite_url):
    with open_checkpointer(sqlite_url) as saver:
        client, _ = serve(site, saver, Bank().refund)
        multiply(
            sqlite_url.removeprefix("sqlite:///"), 511, "agentkit_threads", "agentkit_requests"
        )
        last = [client.runner.start({"amount": each}).pending[0].id for each in (7, 8)]
        reviewer, seen = visit(client), set()
        expect(reviewer.page).to_have_title("(513) Approval inbox")
        for count in [50] * 10 + [13]:
            expect(reviewer.rows).to_have_count(count)
            seen |= {*reviewer.rows.evaluate_all("rows => rows.map((row) => row.dataset.id)")}
            if count == 50:
                reviewer.get_by_role("link", name="Next page").click()
        assert len(seen) == 513
        expect(reviewer.get_by_text("513 in all")).to_be_focused()
        reviewer.rows.nth(11).click()
        place = reviewer.rows.nth(11).bounding_box()
        reviewer.answer("Approve")
        expect(reviewer.page).to_have_title("(512) Approval inbox")
        assert reviewer.rows.nth(11).bounding_box() == place
        reviewer.press("Next request")
        reviewer.reload()
        expect(reviewer.locator("#rows [aria-current]")).to_have_attribute("data-id", last[1])
        expect(reviewer.locator("#rows [aria-current]")).to_be_in_viewport()
        reviewer.close()


def test_a_revoked_token_leads_to_the_sign_in_form_and_loses_nothing(
    site, visit, memory, reviewers
):
    policy = {"policy": ApprovalPolicy(roles="finance")}
    client, request = serve(site, memory, (bank := Bank()).refund, policy, reviewers=reviewers)
    reviewer = visit(client, request)
    reviewer.sign_in("wrong")
    expect(reviewer.get_by_text("The token is not valid.")).to_be_visible()
    assert reviewer.violations() == []
    reviewer.sign_in("clerk-token-0123456789")
    reviewer.answer("Approve")
    expect(reviewer.problem).to_contain_text("without the role finance")
    reviewer.press("Sign out")
    reviewer.sign_in("lead-token-0123456789")
    reviewer.field("Note (optional)").fill("Half written")
    reviewer.evaluate("sessionStorage.setItem('agentkit-reviewer', 'revoked-0123456789')")
    reviewer.look_again()
    expect(reviewer.field("Reviewer token")).to_be_focused()
    expect(reviewer.locator("article, #rows")).to_have_count(0)
    reviewer.sign_in("lead-token-0123456789")
    expect(reviewer.field("Note (optional)")).to_have_value("Half written")
    reviewer.answer("Approve")
    expect(reviewer.standing).to_contain_text("Approved by lead")
    expect(reviewer.standing).to_contain_text("Carried out")
    assert bank.paid == [40]


def test_by_keyboard_on_a_phone_with_large_text(site, new_page, memory):
    client, *_ = serve(site, memory, (bank := Bank()).refund, amounts=(1, 10**18, 3))
    reviewer = Reviewer(new_page(viewport={"width": 320, "height": 640}, color_scheme="dark"))
    reviewer.goto(f"{client.url}/review")
    reviewer.evaluate("document.documentElement.style.fontSize = '200%'")

    def reach(control):
        expect(control).to_be_visible()
        assert reviewer.evaluate("document.documentElement.scrollWidth") <= 320
        for _ in range(20):
            if control.evaluate("(control) => control === document.activeElement"):
                return
            reviewer.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {control}")

    reach(reviewer.rows.first)
    assert reviewer.violations() == []
    for key in ("ArrowDown", "Enter"):
        reviewer.keyboard.press(key)
    reach(reviewer.field("Approve"))
    reviewer.keyboard.press("ArrowRight")
    reach(reviewer.field("Amount"))
    assert reviewer.violations() == []
    reviewer.keyboard.type("25\n")
    reach(reviewer.get_by_role("button", name="Confirm and send"))
    assert reviewer.violations() == []
    reviewer.keyboard.press("Enter")
    expect(reviewer.standing).to_contain_text("Carried out")
    expect(reviewer.standing).to_be_focused()
    reviewer.go_back()
    expect(reviewer.rows.nth(1)).to_be_focused()
    assert bank.paid == [25]
