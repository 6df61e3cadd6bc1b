"""All that one message says: its intent, its order, its amount, and how it answers a question.

The words are only evidence. What they leave in doubt is marked so, and is confirmed before it is
acted on. The patterns read the normal form of `Wording`.
"""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

from agentkit.search.text import keywords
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
from agentkit.systems.support.state import Change, SupportState

_SHORT_MESSAGE_WORDS = 5

_VERB = r"(?:refund\w*|reimburse\w*|cancel\w*|return\w*|back|send|where is|track|status of)"
_IT = re.compile(
    rf"\b(?:{_VERB}|want|need)(?: for| on| of| me)* (?:it|(?:this|that)(?: one| order)?)"
    r"(?=\W*$|\W+(?:please|then|now|back|instead|anyway|thanks?|for me|any ?more|"
    r"refund|cancel)|[.,!;])"
    r"|^\W*(?:(?:yes|yeah|for|its|it is)\W+)*(?:the same|same|that|this)(?: one| order)\W*$"
)
_ITEM = re.compile(
    rf"\b{_VERB}(?: for| on| of| me| just| only| one)*"
    r" (?:my|the|our|those|these|that|this|an?) ((?:[^\W\d]+ ?){1,3})"
)
_OWNED = re.compile(r"\b(?:my|your) ([^\W\d]+)")
_ANOTHER = re.compile(
    r"\b(?:(?:other|another|different|previous|earlier|older|newer|first|second|third|wrong)"
    r" (?:\w+ )?(?:orders?|ones?|package|parcel|purchase)|the other|both|"
    r"not (?:that|this) (?:one|order))\b"
)
# They name an order, or go on after its name, without saying which.
_NO_ITEM = keywords(
    """order orders orderid package parcel delivery shipment purchase item items stuff thing one
    refund cancellation money amount payment full whole entire partial please now today asap back
    thanks instead anymore immediately status update number rest difference"""
).keys()
_ASKS_STATUS = re.compile(
    r"\b(?:where|when|status|track\w*|updates?|news|eta|arriv\w+|ship(?:ped|s)|delivered|check|"
    r"happen\w*|look(?:ing)? up)\b"
)
_PROBLEM = re.compile(
    r"(?:\b(?:never|not|nothing|nobody|no \w+)|nt) (?:\w+ ){0,2}?(?:got|get|gotten|receiv\w+|"
    r"arriv\w+|came|come|here|there|work\w*|fit\w*|show\w*|turn\w*)\b"
    r"|\b(?:delivered|arrived|came),? but\b"
    r"|(?<!nothing )(?<!not )\b(?:broken?|damaged|cracked|smashed|shattered|faulty|defective|"
    r"dented|scratched|torn|leak\w+|missing|stolen|empty|stopped working|"
    r"wrong (?!order|one|number|address))"
)
_SUPPOSING = re.compile(r"\b(?:if|in case|policy|warranty|guarantee)\b")
_YES = re.compile(
    r"\b(?:y|ya|yes+|yeah?|yep|yup|sure|ok|okay|please|do (?:it|that)|fine|alright|right|correct|"
    r"exactly|absolutely|definitely|certainly|confirm\w*|go|proceed|course|why not|good|great|"
    r"appreciate|thats (?:it|the one))\b"
)
_COURTESY = re.compile(
    r"\b(?:thanks?|thx|ta|cheers|k|ok|okay|great|lovely|perfect|brilliant|hi|hey|hello|bye|"
    r"good (?:morning|afternoon|evening))\b"
)
_NO = re.compile(
    r"\W*(?:(?:actually|oh|ok|okay|um+|sorry|wait|please)\W+)*"
    r"(?:no+|nope|nah|never ?mind|not now|not yet|"
    r"forget (?:it|that|about)|leave it|dont(?: do| bother|\W*$)|stop\W*$|i(?:ll| will) keep|"
    r"i(?:ve| have)? changed my mind)\b(?! (?:idea|clue|one|body))[^?]*"
)
_CORRECTS = re.compile(r"\b(?:sorry|oops|meant?|typo|actually|wrong|mistake|should be)\b|^\W*no\b")
_AGAIN = re.compile(
    r"\b(?:again|retry|once more|another (?:go|try))\b|^\W*(?:and |\w+ about )?now\W*$"
)
_WITHDRAWS = re.compile(
    r"\bwithdraw|\b(?:cancel|stop|drop|undo|scrap|take back|forget(?: about)?|call off|ignore)"
    r" (?:my|the|that|this) (?:\w+ )?(?:request|refund|cancellation|return)\b"
)
_REGRETS = re.compile(
    r"\b(?:changed my mind|never ?mind|mistake|keep (?:it|the order|my order)|after all|"
    r"forget it|undo|no wait|still want|ignore|disregard|scratch that)\b"
)
_DOUBT = re.compile(r"\b(?:dont|do not|not|never|how|if|whether|why|did|what)\b[^.,;!]*$")
_CONTACT = re.compile(r"[^\s@]@[^\s@]+\.\w|(?<![\w-])\+?(?:\d[ ()./-]{0,2}){7,15}(?!\w)")


@dataclass(frozen=True)
class Reading:
    """One message.

    Attributes:
        label: What the rules make of it.
        order_ids: The orders that it names.
        guessed_ids: Those that it may mean, as with a bare number.
        points_at_it: It says "it" or "that order".
        points_at_another: It says "my other order".
        item: The stems with which it describes an order, as in "the headphones".
        owned: Those of what it calls "my" or "your", unless that is an order.
        words: The stems of all its words.
        asks_about: A change that it only asks about.
        refuses: A change that it says it does not want.
        is_plain: Nothing is left unread in its request, or in all of it if it makes none.
        is_sentence: It has some of the small words of English, and so is no gibberish.
        withdraws: It speaks of taking a request back.
        regrets: It may mean that.
        only_withdraws: It takes a request back, and says nothing else.
    """

    label: str | None
    is_short: bool
    is_question: bool
    is_plain: bool
    is_request: bool
    is_negative: bool
    order_ids: list[str]
    guessed_ids: list[str]
    points_at_it: bool
    points_at_another: bool
    item: set[str]
    owned: set[str]
    words: set[str]
    money: Asked
    asks_about: Change | None
    refuses: Change | None
    asks_status: bool
    is_only_status: bool
    has_problem: bool
    withdraws: bool
    regrets: bool
    only_withdraws: bool
    is_yes: bool
    is_no: bool
    is_again: bool
    is_correction: bool
    is_sentence: bool
    is_courtesy: bool
    has_contact: bool

    @classmethod
    def of(cls, state: SupportState, ids: OrderIds, memory: Memory) -> Self:
        message = state["turn"]["message"]
        reading = cls.by_rules(message, ids, memory)
        return reading._with(found, message) if (found := state.get("reading")) else reading

    @classmethod
    def by_rules(cls, message: str, ids: OrderIds, memory: Memory) -> Self:
        wording, wish = Wording(message, ids), memory.wish
        text, request = wording.text, wording.around_the_request()
        is_ruled_out = bool(wish) and ids.are_ruled_out(message)
        named = [] if is_ruled_out else ids.find(message)
        named = (named[1:] and _in_the_request(message, ids)) or named
        has_contact = bool(_CONTACT.search(text))
        money = _money_in(text, request, memory, has_id=bool(named))
        is_no_id = named or (has_contact and memory.contact == "asked")
        guessed = [] if is_no_id else ids.guess(message)
        guessed = [each for each in guessed if each != f"ORD-{money.amount}"]
        found, owned = _ITEM.search(text), _OWNED.search(text)
        item = _described(found[1]) if found else set()
        unread = leftover(
            re.sub(r"\b(?:th(?:is|at)|other) one\b", "", without_money(request or text))
        )
        unread = [w for w in unread if f"ORD-{w}" not in guessed and not item & {*keywords(w)}]
        withdrawal, refuses = _WITHDRAWS.search(text), wording.change_that_is("refused")
        is_about_withdrawing = withdrawal and not _DOUBT.search(text[: withdrawal.start()])
        is_taken_back = is_about_withdrawing or (refuses and re.search(r"\b(?:dont|not)\b", text))
        return cls(
            label=wording.label(),
            is_short=len(text.split()) <= _SHORT_MESSAGE_WORDS,
            is_question="?" in text,
            is_plain=not (unread or has_condition(text)),
            is_request=request is not None,
            is_negative=bool(NEGATION.search(text)),
            order_ids=named,
            guessed_ids=guessed,
            points_at_it=bool(_IT.search(text)),
            points_at_another=bool(_ANOTHER.search(text)),
            item=item,
            owned=_described(owned[1]) if owned else set(),
            words={*keywords(text)} - _NO_ITEM,
            money=money,
            asks_about=wording.change_that_is("asked"),
            refuses=refuses,
            asks_status=bool(_ASKS_STATUS.search(text)),
            is_only_status=not [w for w in leftover(text, ENQUIRING) if not w.isdigit()],
            has_problem=bool(_PROBLEM.search(text) and not _SUPPOSING.search(text)),
            withdraws=bool(is_about_withdrawing),
            regrets=bool(withdrawal or _REGRETS.search(text)),
            only_withdraws=bool(is_taken_back) and not leftover(text, REGRETTING),
            is_yes=bool(_YES.search(text)) and not leftover(text, AGREEING),
            is_no=bool(_NO.fullmatch(text)),
            is_again=bool(_AGAIN.search(text)),
            is_correction=bool(_CORRECTS.search(text)),
            is_sentence=len(leftover(text)) < len(re.findall(r"\w+", text)),
            is_courtesy=bool(_COURTESY.search(text)) and len(leftover(text, AGREEING)) <= 3,
            has_contact=has_contact,
        )

    def _with(self, found: dict[str, Any], message: str) -> Self:
        """A model's findings. What the message does not show in so many words stays a guess."""
        order_id, amount = found.get("order_id"), Decimal(f"{found.get('amount') or 0:.2f}")
        reading = replace(
            self,
            has_problem=self.has_problem or bool(found.get("problem") and not self.is_only_status),
            # A change that it reads into a plain enquiry is then confirmed.
            is_request=self.is_request or self.is_only_status,
        )
        if order_id in self.order_ids and found["label"] != "order_status":
            reading = replace(reading, order_ids=[order_id])
        elif order_id and not (self.order_ids or self.points_at_it):
            reading = replace(reading, guessed_ids=[order_id])
        if not amount or self.money.is_plain:
            return reading
        is_written = amount in map(as_decimal, re.findall(NUMBER, message))
        return replace(reading, money=Asked(amount=amount, is_plain=is_written and not self.money))


def _in_the_request(message: str, ids: OrderIds) -> list[str]:
    """Of several orders, those of the sentence that asks for a change, or that corrects one."""
    *_, corrected = re.split(r"\bI meant?\b", message, flags=re.I)
    parts = re.split(r"(?<=[.!?;])\s|,\s(?=(?:please|just|cancel|refund)\b)|\bbut\b", corrected)
    asking = [part for part in parts if Wording(part, ids).around_the_request() is not None]
    return ids.find(" ".join(asking) or (corrected if corrected != message else ""))


def _money_in(text: str, request: str | None, memory: Memory, *, has_id: bool) -> Asked:
    """Any number is an amount where we asked about one, and may be one beside "refund"."""
    wish = memory.wish if memory.is_asking else None
    is_offered = wish and wish.offer == "refund" and not re.search(r"\d{4}", text)
    money = amount_in(text, expected=bool(wish and (wish.question == "amount" or is_offered)))
    if money.amount is None and request and re.search(r"\d" if has_id else r"\b\d{1,3}\b", request):
        return replace(amount_in(request, expected=True), is_plain=False) or money
    return money


def _described(words: str) -> set[str]:
    """Up to the first word that only joins, as in "the lamp because"."""
    noun_phrase = re.split(r"\b(?:i|we|you|it|and|but|as|so|because|since|that|which)\b", words)[0]
    is_an_order = re.search(r"\b(?:orders?|purchase|package|parcel)\b", noun_phrase)
    return set() if is_an_order else {*keywords(noun_phrase)} - _NO_ITEM
