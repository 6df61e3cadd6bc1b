"""What the customer, and the person who follows up, are told of a change."""

from functools import partial
from typing import Any

from langgraph.errors import NodeError
from langgraph.types import Command

from agentkit import Approval, make_error_handler
from agentkit.systems.support._changing import UncheckableError, refusal
from agentkit.systems.support._evidence import Report, can_show, shown_by
from agentkit.systems.support._facts import NOUN, PAST, allows, standing
from agentkit.systems.support._shop import Shop
from agentkit.systems.support.state import OrderChange, SupportState, replying

# A retry keeps its idempotency key, for which a shop may have stored an error.
_WAY_OUT = (
    "If retries change nothing and the shop is not at work on it, make the change in the shop "
    "yourself, then retry to close this."
)


def after_decision(approval: Approval) -> dict[str, Any]:
    change = OrderChange(**approval["args"])
    if approval["status"] == "approved":
        # No message, but how the conversation stands if the call is cut short.
        return {"reply": _not_confirmed(change)}
    if approval["status"] == "expired":
        text = f"I'm sorry, the {_subject(change)} was not approved in time. Nothing was changed."
    else:
        text = f"I'm sorry, the {_subject(change)} was not approved. Nothing was changed."
        if reason := " ".join(approval["comment"].split()):
            text += f" My colleague wrote: “{reason}”"
    return replying("order_agent", text)


def after_change(shop: Shop, approval: Approval) -> dict[str, Any]:
    change, report = OrderChange(**approval["args"]), Report.read(approval["result"])
    if approval["outcome"] == "aborted":
        return {}
    if approval["outcome"] == "duplicate":
        text = _duplicate(shop, change, report)
    elif approval["outcome"] == "refused" and not (report and refusal(approval["result"])):
        text = _told(change, Report.on(change, "failed", None))  # It has failed since.
    else:
        text = _told(change, report or Report.on(change, "accepted", None))
    return replying("order_agent", text, escalated=False)


def after_failure(state: SupportState, error: NodeError) -> Command[str]:
    """The approval stays, and waits for a person's retry."""
    promise = partial(_promise_follow_up, getattr(error.error, "unchanged", ""))
    handler = make_error_handler(
        on_retry="carry_out", on_escalate="follow_up", max_failures=1, update=promise
    )
    return handler(state, error)


def unconfirmed(state: SupportState) -> str:
    what = (state["change"] or {})["description"]
    advice = "A retry is safe: it reads the order first."
    if not _can_be_checked(state["errors"]):
        advice = (
            "The order does not show partial refunds, so it may have been paid. Check in the shop "
            "before you retry."
        )
    return f"The order API has not confirmed an approved change: {what}. {advice} {_WAY_OUT}"


def after_giving_up(state: SupportState) -> dict[str, Any]:
    change = _change_in(state)
    return {
        "reply": f"I could not confirm the {_subject(change)}.",
        "trouble": f"An approved {NOUN[change.action]} of {change.order_id} was given up, and may "
        "or may not have happened.",
    }


def _told(change: OrderChange, report: Report) -> str:
    order, past, subject = f"order {change.order_id}", PAST[change.action], _subject(change)
    money = f"{change.amount} {change.currency}"
    what = f"refund of {money} for {order}" if change.action == "refund" else subject
    again = "You can ask me for it again." if report.can_ask_again else ""
    match report.status:
        case "made" if change.action == "cancel":
            said = [f"Order {change.order_id} is now cancelled."]
        case "made" if report.is_partial:
            said = [f"Order {change.order_id} is partly refunded: {money} is on its way."]
        case "made":
            said = [f"Order {change.order_id} is refunded: {money} is on its way."]
        case "pending":
            said = [f"The {what} is pending: our order system has it, and has not completed it."]
        case "accepted":
            said = [f"Our order system has accepted the {what}.", report.standing]
        case "failed":
            said = [f"I'm sorry, the {what} was approved, but it failed.", again]
        case "ignored":
            said = [f"I'm sorry, the {what} was approved, but our order system has not made it."]
            said += [report.standing, again]
        case "made_before" if report.is_partial:
            said = [f"Your {order} has had a refund since you asked, so I changed nothing."]
            said += [report.standing]
        case "made_before":
            said = [f"Order {change.order_id} was already {past}, so it can no longer be {past}."]
            said += ["I changed nothing."]
        case "pending_before":
            said = [f"A {subject} is already pending. I changed nothing."]
        case "overtaken" if report.can_ask_again:
            said = [f"Your {order} has changed since you asked, so I changed nothing."]
            said += [report.standing, f"If you still want a {NOUN[change.action]}, ask me again."]
        case "refused" if report.is_partial and report.can_ask_again:
            said = [f"I'm sorry, our order system refused the {what}. I changed nothing."]
        case _:
            said = [f"I'm sorry, {order} can no longer be {past}. I changed nothing."]
            said += [report.standing]
    return " ".join(filter(None, said))


def _duplicate(shop: Shop, change: OrderChange, first: Report | None) -> str:
    """The first report may be old, so the order has the last word."""
    order = shop.glance(change.order_id)
    shown = order and shown_by(order, change)
    if shown == "pending":
        return f"A {_subject(change)} is already pending, so I did not ask for another."
    is_same = not first or change.action == "cancel" or first.amount == change.amount
    is_denied = order and (shown == "failed" or (shown == "nothing" and can_show(order, change)))
    is_made = shown == "made" or (first and first.status == "made" and not is_denied)
    if is_same and is_made:
        how = "partly " if first and first.is_partial else ""
        past = PAST[change.action]
        return f"Order {change.order_id} was already {how}{past}, so I did not do it again."
    said = [f"Another {_subject(change)} was sent first, so I did not send this one."]
    if order:
        said.append(standing(order))
    # Until the order shows the first, a new request would be a duplicate as well.
    can_go_on = order and shown in ("made", "other") and allows(order, change.action)
    said.append(
        "If more is due, ask me again." if can_go_on else "Ask for a person if more is due."
    )
    return " ".join(said)


def _promise_follow_up(
    unchanged: str, state: SupportState, failure: dict[str, Any]
) -> dict[str, Any]:
    is_safe = _can_be_checked([*state.get("errors", ()), failure])
    promise = ", and it will not be done twice" if is_safe else ""
    seen = unchanged and f" Just after the request, it still said: {unchanged}"
    text = f"{_not_confirmed(_change_in(state))}{seen} A colleague will follow up{promise}."
    return replying("order_agent", text, escalated=True)


def _can_be_checked(failures: list[dict[str, Any]]) -> bool:
    """A shop that once could not show a change is not trusted to show it after the next failure."""
    return all(failure["type"] != UncheckableError.__name__ for failure in failures)


def _not_confirmed(change: OrderChange) -> str:
    return f"The {_subject(change)} is approved, but our order system has not confirmed it."


def _subject(change: OrderChange) -> str:
    return f"{NOUN[change.action]} of order {change.order_id}"


def _change_in(state: SupportState) -> OrderChange:
    return OrderChange(**(state["change"] or {})["args"])
