"""A take-over as a reviewer sees it: who has it, and the conversation as it goes on."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from agentkit._common.text import clip
from agentkit.runner import ChatMessage
from agentkit.store import Item, Ledger, Request

_LONGEST_GIST = 200
_MOST_CONTACTS = 5
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}")
_PHONE = re.compile(r"(?<![\w#@/-])\+?\(?\d(?:[ ()./-]{0,2}\d){6,14}(?![\w@])")
_DATE_OR_AMOUNT = re.compile(
    r"\d{4}[./-]\d\d?[./-]\d\d?\b.*|\d\d?[./-]\d\d?[./-]\d{4}\b.*|\d+\.\d\d"
)


def open_takeover(item: Item) -> Request | None:
    request = item.request
    return request if request and (request.kind, request.status) == ("takeover", "open") else None


def news_of(ledger: Ledger, item: Item) -> dict[str, Any]:
    """For its row: what the customer has written since a person last did."""
    if not ((request := open_takeover(item)) and item.thread.side_turn):
        return {}
    since = (m for m in ledger.side_messages(item.thread.id) if m.created_at >= request.created_at)
    said = [each for each in since if not each.is_aside]
    if not (unanswered := [*takewhile(lambda each: not each.person, reversed(said))]):
        return {}
    latest = " ".join(unanswered[0].text[: 4 * _LONGEST_GIST].split())
    return {"unanswered": len(unanswered), "gist": clip(latest, _LONGEST_GIST)}


def contacts_in(said: list[ChatMessage]) -> list[dict[str, str]]:
    """What looks like an email address or a phone number in the customer's words, latest first."""
    texts = (each.text for each in reversed(said) if each.role == "user")
    found = dict(pair for text in texts for pair in _contacts(text))
    return [{"text": text, "link": link} for text, link in [*found.items()][:_MOST_CONTACTS]]


def _contacts(text: str) -> Iterator[tuple[str, str]]:
    yield from ((address, f"mailto:{address}") for address in _EMAIL.findall(text))
    for number in _PHONE.findall(_EMAIL.sub("", text)):
        if not _DATE_OR_AMOUNT.fullmatch(number):
            yield number, "tel:" + re.sub(r"\(0\)|[^+\d]", "", number)
