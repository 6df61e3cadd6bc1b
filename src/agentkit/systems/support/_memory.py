"""What a conversation remembers between messages: what was asked for, until it is settled."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, Self

from langgraph.types import Command
from pydantic import BaseModel, Field

from agentkit.search.text import keywords
from agentkit.systems.support.state import Change, Route, SupportState, replying

Action = Literal["order_status", "problem", "refund", "cancel", "withdraw", "human"]
Question = Literal["order", "amount", "confirm", "retry"]
Doubt = Literal["action", "order", "amount"]

YES, NO, AGAIN = "Yes", "No", "Try again"
PERSON, WITHDRAW, LEAVE = "Talk to a person", "Withdraw my request", "Back to the assistant"

_MOST_ORDERS = 10
_MOST_REMINDERS = 3
_SURE_FOR = timedelta(hours=1)


class Wish(BaseModel):
    """Something that the customer has asked for, and that is not settled.

    Attributes:
        message: Their own words, for the reviewer.
        doubts: What of it was only inferred, or said long ago. Any doubt is confirmed first.
        item: The stems with which they named what it is about.
        words: The stems of all that they said of it.
        queued: Further orders for the same change, which are offered one by one.
        share: A fraction of the total, in the place of an amount.
        needs_amount: They want a part of the money, and have not said how much.
        question: What we have asked them about it.
        offer: What a "yes" to that question asks for.
        reminder: The question again, for after a message on another subject.
        names_change: Whether the question for the order said what it is for.
        age: The number of such messages since the question.
        request_id: For a withdrawal, the approval that it is about.
        instead: The change that is to take that one's place.
    """

    action: Action
    message: str = ""
    order_id: str | None = None
    more_ids: list[str] = []
    doubts: set[Doubt] = set()
    item: set[str] = set()
    words: set[str] = set()
    queued: list[str] = []
    amount: Decimal | None = None
    currency: str | None = None
    share: Decimal | None = None
    needs_amount: bool = False
    question: Question | None = None
    offer: Action | None = None
    reminder: str = ""
    names_change: bool = False
    age: int = 0
    request_id: str | None = None
    instead: "Wish | None" = None

    @property
    def change(self) -> Change | None:
        return self.action if self.action in ("refund", "cancel") else None

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def doubting(self, doubt: Doubt, is_in_doubt: bool = True) -> Self:
        return self.but(doubts=self.doubts | {doubt} if is_in_doubt else self.doubts - {doubt})

    def asking(self, question: Question, reminder: str = "", offer: Action | None = None) -> Self:
        asked = {"question": question, "reminder": reminder, "offer": offer}
        return self.but(**asked, age=0, names_change=False)


class Memory(BaseModel):
    """The state's `memory`. It moves with the customer between a thread and its aside.

    Attributes:
        turns: The number of messages so far, which tells which thread has the later memory.
        orders: The description of each order that has come up, the latest last.
        order_id: The order that was last talked about.
        is_on_order: Whether the last reply was about that order, so that "it" means that one.
        is_asking: Whether the last reply put the wish's question, so that "yes" answers it.
        faq_choices: The ids of the entries that the last reply offered.
        was_lost: Whether the last message was not understood.
        contact: Whether a guest was `asked` how to be reached, or has `given` that.
    """

    turns: int = 0
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    orders: dict[str, str] = {}
    order_id: str | None = None
    wish: Wish | None = None
    is_on_order: bool = False
    is_asking: bool = False
    faq_choices: list[str] = []
    was_lost: bool = False
    contact: Literal["asked", "given"] | None = None

    @classmethod
    def of(cls, state: SupportState) -> Self:
        if memory := state.get("memory"):
            return cls.model_validate(memory)
        # A conversation that 0.2.0 began.
        order_id, asked, offered = (state.get(key) for key in ("order_id", "asked", "offered"))
        question = "confirm" if offered else "order"
        wish = {"action": offered or asked, "question": question, "offer": offered}
        wish |= {"order_id": order_id} if offered else {"reminder": "Which order is it?"}
        fields = {"order_id": order_id, "is_on_order": True, "is_asking": True}
        return cls.model_validate(fields | {"wish": wish if asked or offered else None})

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_message(self) -> Self:
        now, wish = datetime.now(UTC), self.wish
        if wish and now - self.at > _SURE_FOR:
            wish = wish.doubting("action").but(names_change=False)
        return self.but(turns=self.turns + 1, at=now, wish=wish)

    def described(self) -> dict[str, set[str]]:
        return {order_id: {*keywords(text)} for order_id, text in self.orders.items()}

    def about(self, order_id: str, description: str | None) -> Self:
        others = {key: text for key, text in self.orders.items() if key != order_id}
        orders = [*others.items(), (order_id, description or "")][-_MOST_ORDERS:]
        return self.but(orders=dict(orders), order_id=order_id)

    def reply(
        self, route: Route, text: str, wish: Wish | None, *, choices: Sequence[str] = (), **now: Any
    ) -> dict[str, Any]:
        """The update that answers the customer, and leaves this wish open.

        Args:
            now: What else the memory keeps of this reply.
        """
        fresh = {"is_on_order": False, "faq_choices": [], "was_lost": False}
        memory = self.but(**(fresh | {"wish": wish, "is_asking": wish is not None} | now))
        question = wish and wish.question
        return replying(
            route,
            text,
            choices=choices,
            memory=memory.model_dump(mode="json"),
            order_id=memory.order_id,
            asked=wish.action if wish and question == "order" else None,
            offered=wish.offer if wish and wish.offer in ("refund", "cancel") else None,
        )

    def ask(
        self, text: str, wish: Wish | None, choices: Sequence[str] = (), **now: Any
    ) -> Command[Any]:
        """The order agent's reply, which puts the wish's question."""
        now |= {"choices": [*choices_for(wish), *choices]}
        now |= {"is_on_order": bool(wish and wish.order_id)}
        return Command(update=self.reply("order_agent", text, wish, **now))

    def reply_and_remind(
        self, route: Route, text: str, *, may_remind: bool = True, **more: Any
    ) -> dict[str, Any]:
        """Answer a message on another subject, and come back to the open wish."""
        wish = self.wish if self.wish and self.wish.reminder else None
        if wish and (wish := wish.but(age=wish.age + 1)).age > _MOST_REMINDERS:
            wish, may_remind = wish.doubting("action"), False
        if not (wish and may_remind):
            return self.reply(route, text, wish, is_asking=False, **more)
        choices = [*choices_for(wish), *more.pop("choices", ())]
        return self.reply(route, f"{text}\n\n{wish.reminder}", wish, choices=choices, **more)


def choices_for(wish: Wish | None) -> list[str]:
    question = wish and wish.question
    return [YES, NO] if question == "confirm" else [AGAIN] if question == "retry" else []
