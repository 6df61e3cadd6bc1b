"""Take back a request that waits for approval.

The aside only says which request is meant. `SupportChat` voids it, and the conversation's own
thread then tells the customer, so that nobody is told of a withdrawal that came too late.
"""

from typing import Any

from agentkit.systems.support._facts import NOUN
from agentkit.systems.support._memory import PERSON, Memory, Wish, choices_for
from agentkit.systems.support._reading import Reading
from agentkit.systems.support.state import Turn


def handle(intent: str, turn: Turn, reading: Reading, memory: Memory) -> dict[str, Any]:
    if gone := turn.withdrawn:
        text = f"I have withdrawn the request for the {NOUN[str(gone.action)]} of order "
        text += f"{gone.order_id}. Nothing was changed."
        return memory.reply_and_remind("order_agent", text, is_on_order=True)
    held, asked = turn.held, memory.wish
    if not (held and held.request_id):
        text = "No request is waiting for approval, so there is none that I can withdraw."
        text = f"{held.notice} I cannot withdraw it any more." if held else text
        return memory.reply("order_agent", text, None, choices=[PERSON])
    is_confirmed = intent == "yes" and asked and asked.request_id == held.request_id
    is_said = reading.only_withdraws and reading.refuses in (None, held.action)
    if is_confirmed or (is_said and {*reading.order_ids} <= {held.order_id}):
        kept = memory.but(wish=asked if asked and asked.change else None)
        return {"withdraws": held.request_id, "memory": kept.model_dump(mode="json")}
    wish = Wish(action="withdraw", request_id=held.request_id).asking("confirm", offer="withdraw")
    text = f"{held.notice} Shall I withdraw that request?"
    return memory.reply("order_agent", text, wish, choices=choices_for(wish))
