"""Work out what the customer now wants, from their message and from what is still open."""

from agentkit.systems.support._memory import Memory, Wish
from agentkit.systems.support._reading import Reading

_SEVERAL = (",", " and ", " & ", "+")


def wish_after(intent: str, message: str, reading: Reading, memory: Memory) -> Wish:
    """The wish with the message's amount. Its order is for `orders_meant` to say."""
    wish = _continued(intent, reading, memory)
    if not wish:
        action = intent if intent in ("refund", "cancel", "problem") else "order_status"
        action = "problem" if action == "order_status" and reading.has_problem else action
        wish = Wish.model_validate({"action": action, "message": message, "item": reading.item})
        wish = wish.but(words=reading.words)
    if intent in ("refund", "cancel") and reading.is_request and not reading.is_plain:
        wish = wish.doubting("action")
    return with_money(wish, reading)


def with_money(wish: Wish, reading: Reading) -> Wish:
    if wish.action != "refund" or not (money := reading.money):
        return wish
    asked = {"amount": money.amount, "currency": money.currency, "share": money.share}
    is_plain = money.is_plain or money.is_all or money.is_part
    whole: dict[str, set[str]] = {"item": set(), "words": set()} if money.is_all else {}
    wish = wish.but(**asked, **whole, needs_amount=money.is_part)
    return wish.doubting("amount", not is_plain)


def _continued(intent: str, reading: Reading, memory: Memory) -> Wish | None:
    """The open wish, if the message goes on with it."""
    if not (wish := memory.wish):
        return None
    names_order = reading.order_ids or reading.guessed_ids or reading.points_at_another
    is_new = (names_order and reading.order_ids != [wish.order_id]) or reading.item
    offered = wish.offer if memory.is_asking else None
    if offered and intent in ("yes", offered) and not is_new:
        other_money = {} if offered == wish.action else {"amount": None, "share": None}
        return wish.but(action=offered, doubts=set(), item=set(), words=set(), **other_money)
    if intent == wish.action and wish.question == "order":
        return wish.but(item=reading.item or wish.item).doubting("action", False)
    if intent not in ("answer", "yes"):
        return None
    # An order that we did not ask for may be a new subject, unless it is given as a correction.
    was_asked_for = (wish.reminder and wish.question != "confirm") or "order" in wish.doubts
    is_unasked = names_order and not (was_asked_for or reading.is_correction)
    is_hedged = reading.is_negative and not reading.has_problem
    is_vague = wish.question == "retry" and not (reading.is_again or reading.is_yes or names_order)
    if is_unasked or is_hedged or is_vague:
        return wish.doubting("action")
    # Our question has named the change, so an answer to it agrees to that.
    names_refund = wish.offer == "refund" or wish.question == "amount"
    is_answer = wish.names_change or (names_refund and reading.money.is_plain)
    is_agreed = is_answer and memory.is_asking and wish.age == 0
    return wish.doubting("action", False) if is_agreed else wish


def orders_meant(wish: Wish, reading: Reading, memory: Memory) -> tuple[list[str], bool]:
    """The orders that the message is about, and whether it says so outright."""
    if reading.order_ids:
        # "ORD-1 was fine, but cancel my other order" names the one that is not meant.
        is_another = wish.change and not wish.question and reading.points_at_another
        return reading.order_ids, not (is_another and not reading.order_ids[1:])
    if reading.guessed_ids:
        return reading.guessed_ids, reading.is_short
    if wish.queued and not wish.order_id:
        return wish.queued[:1], False
    last = wish.order_id if wish.order_id and memory.is_asking else memory.order_id
    if reading.points_at_another and wish.order_id not in (None, last):
        return [str(wish.order_id)], False
    if reading.points_at_another:
        others = [each for each in memory.orders if each != last]
        return others if len(others) == 1 else [], False
    if wish.order_id:
        return [wish.order_id, *wish.more_ids], "order" not in wish.doubts
    words = reading.words if wish.question == "order" else wish.item
    if matching := [key for key, described in memory.described().items() if words & described]:
        return matching if len(matching) == 1 else [], False
    if (wish.item and not reading.points_at_it) or not last:
        return [], False
    return [last], reading.points_at_it and memory.is_on_order


def may_mean_a_part(wish: Wish, order_id: str, memory: Memory) -> bool:
    """Whether the customer has named an item, which need not be all of the order."""
    if wish.amount is not None:
        return False
    described = memory.described().get(order_id, set())
    is_list = any(mark in memory.orders.get(order_id, "") for mark in _SEVERAL)
    return not wish.item <= described or bool(is_list and wish.words & described)
