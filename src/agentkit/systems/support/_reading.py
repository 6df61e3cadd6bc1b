"""All that one message says: its intent, its order, its amount, and how it answers a question.

The words are only evidence. What they leave in doubt is confirmed before it is acted on.
"""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from agentkit.search.text import keywords
from agentkit.systems.support import _phrases as phrases
from agentkit.systems.support._amounts import NUMBER, Asked, amount_in, as_decimal, without_money
from agentkit.systems.support._intents import Wording
from agentkit.systems.support._leftover import (
    AGREEING,
    ENQUIRING,
    NEGATION,
    REGRETTING,
    has_condition,
    leftover,
)
from agentkit.systems.support._memory import Memory
from agentkit.systems.support._order_ids import OrderIds
from agentkit.systems.support.state import SupportState

_SHORT_MESSAGE_WORDS = 5
_MOST_WORDS_BESIDE_A_COURTESY = 3


class Reading:
    """One message, as the rules read it in the light of the conversation.

    Attributes:
        label: Its label by the rules.
        asks_about: A change that it only asks about.
        refuses: A change that it says it does not want.
        points_at_it: It says "it" or "that order".
        points_at_another: It says "my other order".
        item: The stems with which it describes an order, as in "refund the headphones".
        owned: Those of what it calls "my" or "your", unless that is an order.
        words: The stems of all its words.
        is_sentence: It has some of the small words of English, and so is no gibberish.
    """

    def __init__(self, message: str, ids: OrderIds, memory: Memory) -> None:
        self._message, self._ids, self._memory = message, ids, memory
        wording = Wording(message, ids)
        self._text, self._request = text, request = wording.text, wording.around_the_request()
        self.label, self.is_request = wording.label(), request is not None
        self.asks_about = wording.change_that_is("asked")
        self.refuses = wording.change_that_is("refused")

        self.points_at_it = self._has(phrases.IT)
        self.points_at_another = self._has(phrases.ANOTHER)
        self.item, self.owned = self._named(phrases.ITEM), self._named(phrases.OWNED)
        self.words = {*keywords(text)} - phrases.NO_ITEM

        self.asks_status = self._has(phrases.ASKS_STATUS)
        self.is_only_status = all(word.isdigit() for word in leftover(text, ENQUIRING))
        self.has_problem = self._has(phrases.PROBLEM) and not self._has(phrases.SUPPOSING)
        self.has_contact = self._has(phrases.CONTACT)

        beside_agreeing = leftover(text, AGREEING)
        self.is_yes = self._has(phrases.YES) and not beside_agreeing
        self.is_no, self.is_negative = bool(phrases.NO.fullmatch(text)), self._has(NEGATION)
        self.is_again, self.is_correction = self._has(phrases.AGAIN), self._has(phrases.CORRECTS)

        self.is_short, self.is_question = len(text.split()) <= _SHORT_MESSAGE_WORDS, "?" in text
        self.is_sentence = len(leftover(text)) < len(re.findall(r"\w+", text))
        is_brief = len(beside_agreeing) <= _MOST_WORDS_BESIDE_A_COURTESY
        self.is_courtesy = is_brief and self._has(phrases.COURTESY)

    @classmethod
    def of(cls, state: SupportState, ids: OrderIds, memory: Memory) -> Self:
        """The latest message, with what a model made of it."""
        reading = cls(state["turn"]["message"], ids, memory)
        if found := state.get("reading"):
            reading._take_in(found)
        return reading

    @cached_property
    def order_ids(self) -> list[str]:
        """The orders that it names. Of several, those that it corrects to or wants changed."""
        if self._memory.wish and self._ids.are_ruled_out(self._message):
            return []
        if len(named := self._ids.find(self._message)) < 2:
            return named
        *_, meant = re.split(r"\bI meant?\b", self._message, flags=re.I)
        parts = re.split(r"(?<=[.!?;])\s|,\s(?=(?:please|just|cancel|refund)\b)|\bbut\b", meant)
        asking = [p for p in parts if Wording(p, self._ids).around_the_request() is not None]
        return self._ids.find(" ".join(asking) or meant) or named

    @cached_property
    def guessed_ids(self) -> list[str]:
        """The orders that it may mean, as with a bare number."""
        if self.order_ids or (self.has_contact and self._memory.contact == "asked"):
            return []
        amount = f"ORD-{self.money.amount}"
        return [each for each in self._ids.guess(self._message) if each != amount]

    @cached_property
    def money(self) -> Asked:
        """Any number is an amount where we asked about one, and may be one beside "refund"."""
        wish, request = self._memory.wish if self._memory.is_asking else None, self._request or ""
        is_offered = wish and wish.offer == "refund" and not re.search(r"\d{4}", self._text)
        is_expected = bool(wish and (wish.question == "amount" or is_offered))
        money = amount_in(self._text, expected=is_expected)
        if money.amount is None and re.search(r"\d" if self.order_ids else r"\b\d{1,3}\b", request):
            return replace(amount_in(request, expected=True), is_plain=False) or money
        return money

    @property
    def is_plain(self) -> bool:
        """Nothing is left unread in its request, or in all of it if it makes none."""
        text = without_money(self._request or self._text)
        words = leftover(re.sub(r"\b(?:th(?:is|at)|other) one\b", "", text))
        is_read = (f"ORD-{w}" in self.guessed_ids or self.item & {*keywords(w)} for w in words)
        return all(is_read) and not has_condition(self._text)

    @property
    def withdraws(self) -> bool:
        """It speaks of taking a request back."""
        found = phrases.WITHDRAWS.search(self._text)
        return bool(found and not phrases.BEFORE_A_MERE_MENTION.search(self._text[: found.start()]))

    @property
    def regrets(self) -> bool:
        """It may mean to take one back."""
        return self._has(phrases.WITHDRAWS) or self._has(phrases.REGRETS)

    @property
    def only_withdraws(self) -> bool:
        """It takes a request back, and says nothing else."""
        is_unwanted = self.refuses and re.search(r"\b(?:dont|not)\b", self._text)
        return bool(self.withdraws or is_unwanted) and not leftover(self._text, REGRETTING)

    def _take_in(self, found: dict[str, Any]) -> None:
        """A model's findings. What the message does not show in so many words stays a guess."""
        order_id, amount = found.get("order_id"), Decimal(f"{found.get('amount') or 0:.2f}")
        self.has_problem |= bool(found.get("problem") and not self.is_only_status)
        self.is_request |= self.is_only_status  # A change read into an enquiry is then confirmed.
        if order_id and order_id in self.order_ids and found["label"] != "order_status":
            self.order_ids = [order_id]
        elif order_id and not (self.order_ids or self.points_at_it):
            self.guessed_ids = [order_id]
        if amount and not self.money.is_plain:
            is_written = amount in map(as_decimal, re.findall(NUMBER, self._message))
            self.money = Asked(amount=amount, is_plain=is_written and not self.money)

    def _has(self, phrase: re.Pattern[str]) -> bool:
        return bool(phrase.search(self._text))

    def _named(self, phrase: re.Pattern[str]) -> set[str]:
        """The phrase's noun, up to the first word that only joins, as in "the lamp because"."""
        found = phrase.search(self._text)
        joint = r"\b(?:i|we|you|it|and|but|as|so|because|since|that|which)\b"
        noun = re.split(joint, found[1])[0] if found else ""
        is_an_order = re.search(r"\b(?:orders?|purchase|package|parcel)\b", noun)
        return set() if is_an_order else {*keywords(noun)} - phrases.NO_ITEM
