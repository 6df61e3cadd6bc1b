"""What a customer can do about a request that waits: take it back, replace it, or queue another.

The aside only says which request is taken back. `SupportChat` voids it, and the conversation's own
thread then tells the customer, so that nobody is told of a withdrawal that came too late.
"""

from typing import Any

from agentkit.systems.support._facts import NOUN
from agentkit.systems.support._memory import PERSON, Memory, Wish, choices_for
from agentkit.systems.support._reading import Reading
from agentkit.systems.support.state import Held, Turn


def withdraw(intent: str, turn: Turn, reading: Reading, memory: Memory) -> dict[str, Any]:
    held, asked = turn.held, memory.wish
    if not (held and held.request_id):
        text = "No request is waiting in this chat. One from another chat can be withdrawn there."
        text = f"{held.notice} I cannot withdraw it any more." if held else text
        return memory.reply("order_agent", text, None, choices=[PERSON])
    is_confirmed = intent == "yes" and asked and asked.request_id == held.request_id
    is_said = reading.only_withdraws and reading.refuses in (None, held.action)
    if not (is_confirmed or (is_said and {*reading.order_ids} <= {held.order_id})):
        return _ask(held, memory, "Shall I withdraw that request?")
    kept = asked if asked and asked.change else None
    if asked and asked.instead:
        kept = asked.instead.asking("retry") if is_confirmed else for_later(asked.instead)
    return {"withdraws": held.request_id, "memory": memory.but(wish=kept).model_dump(mode="json")}


def withdrawn(gone: Held) -> str:
    what = f"the {NOUN[str(gone.action)]} of order {gone.order_id}"
    return f"I have withdrawn the request for {what}. Nothing was changed."


def put_off(held: Held, wish: Wish, reading: Reading, memory: Memory) -> dict[str, Any]:
    """A further change waits its turn, unless it corrects the one that waits."""
    text = f"{held.notice} I can take another change once that is settled or withdrawn."
    is_same = wish.order_id == held.order_id and wish.action == held.action
    if not wish.order_id or (is_same and not reading.money):
        return memory.reply_and_remind("order_agent", text, may_remind=False, is_on_order=True)
    if held.request_id and (is_same or reading.is_correction):
        question = f"Shall I withdraw that request, and ask for {_in_words(wish)} instead?"
        return _ask(held, memory, question, wish.but(doubts=set()))
    text += " I will keep this one in mind."
    return memory.reply("order_agent", text, for_later(wish), is_asking=False)


def for_later(wish: Wish) -> Wish:
    return wish.asking("confirm", f"Do you still want {_in_words(wish)}?", wish.action)


def _ask(held: Held, memory: Memory, question: str, instead: Wish | None = None) -> dict[str, Any]:
    wish = Wish(action="withdraw", request_id=held.request_id, instead=instead)
    wish = wish.asking("confirm", offer="withdraw")
    return memory.reply("order_agent", f"{held.notice} {question}", wish, choices=choices_for(wish))


def _in_words(wish: Wish) -> str:
    """A "yes" files it, so this says how much."""
    share = wish.share and f"{wish.share:.0%}"
    amount = wish.amount or share or ("a part" if wish.needs_amount else "all")
    return f"the {NOUN[wish.action]} of {amount} of order {wish.order_id}"
