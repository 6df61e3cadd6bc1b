"""How much of an order a message asks to have back."""

import re
from dataclasses import dataclass
from decimal import Decimal

from agentkit.systems.support._leftover import AGREEING, FRAMING, leftover

_CURRENCIES = {
    "USD": r"usd|us\$",
    "$": r"\$|dollars?|bucks?",
    "EUR": r"eur(?:os?)?|€",
    "GBP": r"gbp|£|pounds?|quid",
    "INR": r"inr|₹|rs\.?|rupees?",
    "cents": r"cents?|pence",
}
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD")
_MARK = "|".join(_CURRENCIES.values())
NUMBER = r"(?:[1-9]\d{0,2}(?:,\d\d)*(?:[.,']\d{3})+|\d+)(?:[.,]\d{1,2})?"
_MONEY = re.compile(
    rf"(?P<before>(?<![a-z])(?:{_MARK}) ?)?(?<![\d.,/:-])(?P<number>{NUMBER})(?![\d:]|[.,/]\d)"
    rf"(?P<after> ?(?:{_MARK}|%|percent|per cent)(?![a-z]))?"
)
# Where a number stands for money though it has no currency.
_AFTER_THE_VERB = re.compile(
    r"(?:refund|reimburse|back|only|just|make (?:it|that))(?: me| of| for)* $"
)
_ENDS_THE_OBJECT = re.compile(r" *(?:$|[.,;!?]|(?:of|for|from|on|off|back|please|refund\w*)\b)")
_SOME_OF_IT = re.compile(
    r"\b(?:partial\w*|partly|(?:part|portion|some|one|quarter|third) of|not (?:the full|all)|"
    r"(?:refund|back) (?:the |my |for the )?(?:difference|shipping|postage|delivery (?:cost|fee))|"
    r"(?:twen|thir|for|fif|six|seven|eigh|nine)(?:ty|teen)|hundred|thousand|"
    rf"(?!ord)[a-z]+ (?:{_MARK}))(?![a-z$€£₹\d]| \d)"
)
_ALL_OF_IT = re.compile(
    r"^\W*all\b|\b(?:all of|full|whole|entire|everything|the (?:rest|max\w*)|remainder)\b"
)


@dataclass(frozen=True)
class Asked:
    """What a message says of the amount. With no field set it says nothing.

    Attributes:
        currency: The mark beside the number, as a key of `_CURRENCIES`.
        share: A fraction of the total, in the place of an amount.
        is_plain: Whether it is the one number of the message, and so beyond doubt.
        is_part: It asks for less than all, and does not say how much.
        is_all: It asks for all.
    """

    amount: Decimal | None = None
    currency: str | None = None
    share: Decimal | None = None
    is_plain: bool = False
    is_part: bool = False
    is_all: bool = False

    def __bool__(self) -> bool:
        return self.amount is not None or self.share is not None or self.is_part or self.is_all


def amount_in(text: str, *, expected: bool = False) -> Asked:
    """`text` is in the normal form. Any number will do where an amount is `expected`."""
    found = [each for each in _MONEY.finditer(text) if expected or _is_money(each)]
    asked = [each for each in found if _AFTER_THE_VERB.search(text[: each.start()])]
    # These words go before a number that is only mentioned, such as a price.
    if not asked and re.search(r"\bhalf\b(?! (?:an?|past) )", text):
        return Asked(share=Decimal("0.5"))
    if not asked and _SOME_OF_IT.search(text) and not (found and "partial" in text):
        return Asked(is_part=True)
    if not asked and _ALL_OF_IT.search(text):
        return Asked(is_all=True)
    if not found:
        return Asked()
    chosen = (asked or found)[-1]
    number, mark = as_decimal(chosen["number"]), (chosen["before"] or chosen["after"] or "").strip()
    if mark.startswith(("%", "per")):
        return Asked(share=number / 100)
    currency = next((key for key, marks in _CURRENCIES.items() if re.fullmatch(marks, mark)), None)
    is_alone = not leftover(text.replace(chosen[0], " "), AGREEING | FRAMING)
    is_its_object = is_alone or asked or re.match(r" (?:back|refund)", text[chosen.end() :])
    is_plain = bool(is_its_object) and len(found) == 1
    if currency == "cents":
        return Asked(amount=number / 100, is_plain=is_plain)
    return Asked(amount=number, currency=currency, is_plain=is_plain)


def without_money(text: str) -> str:
    return _MONEY.sub(lambda found: " " if _is_money(found) else found[0], text)


def as_decimal(number: str) -> Decimal:
    """`1,234.50` and `1.234,50` are the same."""
    cents = re.search(r"[.,](\d{1,2})$", number)
    whole = re.sub(r"\D", "", number[: cents.start()] if cents else number)
    return Decimal(f"{whole}.{cents[1]}" if cents else whole)


def is_in(currency: str | None, of_order: str) -> bool:
    return currency in (None, of_order.upper()) or (
        currency == "$" and of_order.upper() in _DOLLARS
    )


def _is_money(found: re.Match[str]) -> bool:
    if found["before"] or found["after"]:
        return True
    before, after = found.string[: found.start()], found.string[found.end() :]
    # Four digits or more with no mark are an order number.
    could_be_an_id = found["number"].isdigit() and len(found["number"]) > 3
    if could_be_an_id and not re.match(r" (?:of|for|from|on) +orderid", after):
        return False
    return bool(_AFTER_THE_VERB.search(before) and _ENDS_THE_OBJECT.match(after))
