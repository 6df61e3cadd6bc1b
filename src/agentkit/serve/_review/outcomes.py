"""How an item stands, in words that claim no more than the ledger has confirmed."""

from typing import Literal, NamedTuple

from agentkit._common.text import clip
from agentkit.runner import calls_in, edits_in
from agentkit.store import Effect, Item, Request

Tone = Literal["open", "busy", "good", "neutral", "bad"]


class Standing(NamedTuple):
    """`label` fits a list, and `text` says the rest."""

    tone: Tone
    label: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.label}. {self.text}".strip()


_LONGEST_ERROR = 600
_ASKS = {"outcome_unknown": "Outcome unknown", "undo_failed": "Undo failed"}
_ENDS = {"done": "Run finished", "cancelled": "Run cancelled"}


def standing_of(item: Item, now: float) -> Standing:
    if not (request := item.request):
        return _of_thread(item)
    if request.kind == "takeover":
        return _of_takeover(request)
    if request.is_overdue(now) or request.status == "expired":
        return Standing("neutral", "Expired", "Nobody decided in time, so it counts as rejected.")
    if request.status == "open":
        return _of_open(request)
    if request.verdict == "withdrawn":
        why = "New input or a cancel withdrew it before it was decided."
        return Standing("neutral", "Withdrawn", why)
    if request.status == "superseded":
        return Standing("neutral", "Passed on", "The edit went on for further approval.")
    if request.outcome:
        return _of_approval(item, request)
    if item.effect and item.effect.status in ("done", "undone") and not _is_abort(request):
        return Standing("good", "Settled", "The call is recorded as done.")
    run = of_run(item) if item.is_of_this_turn else Standing("neutral", "")
    names_calls = bool(calls_in(request.value))
    if request.verdict == "rejected" and names_calls and run.tone == "neutral":
        return Standing("neutral", "Not carried out")
    if run.label == _ENDS["done"] and request.kind == "interrupt" and names_calls:
        return run._replace(text="That does not say whether each call succeeded.")
    return run


def of_run(item: Item) -> Standing:
    thread = item.thread
    if item.is_at_work:
        return Standing("busy", "Running")
    if thread.status == "failed":
        return Standing("bad", "Run failed", _sentence(thread.error))
    if thread.status in ("running", "stalled"):
        why = "No worker has taken the run up." if thread.queued else "The run stopped half way."
        return Standing("bad", "Stalled", why)
    return Standing("neutral", _ENDS.get(thread.status, "The run now waits"))


def _of_thread(item: Item) -> Standing:
    run = of_run(item)
    if item.doubts and item.needs_attention:
        names = ", ".join(dict.fromkeys(effect.action["name"] for effect in item.doubts))
        return Standing("bad", "Outcome unknown", f"Nobody knows what became of {names}. {run}")
    if item.needs_attention and run.tone == "neutral":
        return Standing("bad", "Stalled", "Its time to wait is up, and no sweep has run it on.")
    return run


def _of_takeover(request: Request) -> Standing:
    if request.status == "answered":
        return Standing("neutral", "Handed back", "That let the agent answer again.")
    if request.status != "open":
        return Standing("neutral", "Withdrawn", "The customer stopped waiting for a person.")
    if holder := request.value["claimed_by"]:
        return Standing("neutral", f"With {holder}", "The agent is silent until it is handed back.")
    agent = "is silent" if request.value["is_silent"] else "goes on answering"
    return Standing("open", "Waits for a person", f"The agent {agent} meanwhile.")


def _of_open(request: Request) -> Standing:
    if request.is_about_failure:
        return Standing("bad", _ASKS.get(request.kind, "Step failed"))
    needed, given = request.policy.get("approvers", 1), len(request.votes)
    if request.escalated_to and not given:
        return Standing(
            "open", "Escalated", f"The role {' or '.join(request.escalated_to)} may answer too."
        )
    if not given:
        return Standing("open", "Waiting", f"It needs {needed} approvals." * (needed > 1))
    held = {role for vote in request.votes for role in vote["roles"]}
    roles = " and ".join(role for role in request.policy["roles"] if role not in held)
    more = f"{count} more approval{'s' * (count > 1)}" if (count := needed - given) > 0 else "more"
    voters = ", ".join(vote["by"] for vote in request.votes)
    text = f"Approved by {voters}. Nothing is carried out until it has {more}"
    label = f"{given} of {max(needed, given + 1)} approvals"
    return Standing("open", label, text + (f", with the role {roles}." if roles else "."))


def _of_approval(item: Item, request: Request) -> Standing:
    effect = item.effect
    # Another thread with the same business key may have found out what became of this one's call.
    made_by = effect.ticket_id if effect and effect.was_made else None
    if request.outcome == "done" or made_by == request.ticket:
        return _of_done(effect)
    if request.outcome == "duplicate" or made_by:
        return _of_duplicate(request, effect)
    if request.outcome == "replaced":
        return Standing("neutral", "Replaced", "A later decision in the run took its place.")
    if request.outcome == "given_up":
        return Standing("neutral", "Given up", "Its outcome was unknown, and a person gave it up.")
    if item.dismissal:
        text = f"{item.dismissal['by']} marked it as handled: {item.dismissal['note']}"
        return Standing("neutral", "Marked as handled", f"{text}\n{_of_failed(effect)}")
    if item.is_of_this_turn and item.is_at_work and not (effect and effect.status == "refused"):
        return Standing("busy", "Being carried out", "It is not confirmed yet.")
    if effect:
        return _of_failed(effect)
    if not item.needs_attention:
        return Standing("open", "Not carried out yet", "The run waits for something else first.")
    why = str(of_run(item)) if item.is_of_this_turn else "The thread has taken new input since."
    return Standing("bad", "Not carried out", f"No call is recorded. {why}")


def _of_done(effect: Effect | None) -> Standing:
    if effect and effect.status == "undone":
        return Standing("neutral", "Undone", "It was carried out, and later undone.")
    if effect and effect.status == "undoing":
        return Standing("bad", "Undo not confirmed", "It was carried out, and its undo has begun.")
    if effect and _was_left_pending(effect):
        why = "The service had not completed it when the call ended. Only it knows the outcome."
        return Standing("open", "Left pending", why)
    return Standing("good", "Carried out")


def _of_duplicate(request: Request, effect: Effect | None) -> Standing:
    label = "Already done"
    text = "Another approval had the same business key and was carried out, so this was not."
    if not effect:
        return Standing("neutral", label, text)
    if others := _other_arguments(request, effect):
        label = "Another call counted"
        text += f" That call had other arguments: {others}."
    if effect.status == "undone":
        text += " That one was undone later."
    elif _was_left_pending(effect):
        label, text = "Another call counted", f"{text} That one was left pending."
    return Standing("neutral", label, text)


def _other_arguments(request: Request, effect: Effect) -> str:
    """Those of the call that was made which differ from the approved ones."""
    calls, made = calls_in(request.value), effect.action["args"]
    own = edits_in(request.answer).get(0, calls[0].args) if len(calls) == 1 else None
    if not isinstance(own, dict):
        return ""
    names = (name for name in made | own if made.get(name) != own.get(name))
    return clip(", ".join(f"{name}: {made.get(name)}" for name in names), _LONGEST_ERROR)


def _was_left_pending(effect: Effect) -> bool:
    return isinstance(effect.result, dict) and effect.result.get("status") == "pending"


def _of_failed(effect: Effect | None) -> Standing:
    if not effect:
        return Standing("bad", "Not carried out", "No call is recorded.")
    error = _sentence(effect.error) + f" That was attempt {effect.attempt}." * (effect.attempt > 1)
    if effect.status == "refused":
        return Standing("bad", "Refused", error)
    if effect.has_plainly_failed:
        return Standing("bad", "Call failed", error)
    return Standing(
        "bad", "Outcome unknown", f"It may or may not have taken effect. {error}".strip()
    )


def _is_abort(doubt: Request) -> bool:
    return bool(doubt.answer["type"] == "abort")


def _sentence(error: str | None) -> str:
    return clip(error.rstrip("."), _LONGEST_ERROR) + "." if error else ""
