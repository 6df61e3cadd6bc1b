"""Mend the slips of a model, small ones above all, where the sources show what is right."""

import re
from collections.abc import Sequence
from typing import Any

from agentkit.search.text import keywords, one_line
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._quotes import as_claim, quotes_in
from agentkit.systems.authoring._request import read_wishes
from agentkit.systems.authoring._selection import select
from agentkit.systems.authoring._shapes import Assignment, Claim, Document, Draft
from agentkit.systems.authoring._support import Support

_OWN_CITATION = re.compile(r"(?:\s|(?<=[.\]]))(?:\[[\d, ]+\]|\((?:see )?sources? [\d, ]+\))", re.I)
_SOURCE_BY_NUMBER = re.compile(r"\bsource (\d{1,3})\b(?: \([^()]*\))?", re.I)


def as_claims(
    statements: Sequence[Any], shown: Sequence[Document], assignment: Assignment
) -> list[Claim]:
    """A model's statements as claims, each cited to the sources that bear it out best."""
    support, claims = Support(assignment, shown), []
    for statement in statements:
        text = _without_numbers(one_line(statement.text), shown)
        if text and not text.endswith(":"):  # A heading states nothing.
            cited = [shown[number - 1]["id"] for number in statement.sources]
            options = [cited, *([d["id"]] for d in shown), *([*cited, d["id"]] for d in shown)]
            versions = [
                Claim(text=_as_sentence(text), documents=ids, quoted=False) for ids in options
            ]
            best = max(support.kept(versions), key=support.closeness, default=versions[0])
            claims.append(_copied(text, shown) or best)
    return claims


def _without_numbers(text: str, shown: Sequence[Document]) -> str:
    """The prompt's numbers are not the report's."""
    titles = {str(number): document["title"] for number, document in enumerate(shown, 1)}
    text = _OWN_CITATION.sub("", text)
    return _SOURCE_BY_NUMBER.sub(lambda named: titles.get(named[1]) or "the source", text)


def _as_sentence(text: str) -> str:
    start = text[0] if keywords(text.split()[0]) else text[0].upper()  # "pytest" keeps its case.
    return start + text[1:] + ("." if text[-1].isalnum() and text[-1].isascii() else "")


def _copied(text: str, shown: Sequence[Document]) -> Claim | None:
    """The sentence that the text was cut from: whole, it cannot have lost a "not"."""
    piece = f" {text.rstrip('.').casefold()}"
    if len(keywords(text)) < 3:
        return None
    for quote in (quote for document in shown for quote in quotes_in(document)):
        if piece in f" {quote.piece.prose.casefold()}":
            return {**as_claim([quote]), "copied": True}
    return None


def backed_by_quotes(draft: Draft, assignment: Assignment, documents: Sequence[Document]) -> Draft:
    """Drop findings that are beside the point, and quote what the model got wrong or missed."""
    support = Support(assignment, documents)
    answer, further = select(assignment, documents)
    drawn_on = _cited(support.kept(draft["summary"]))
    left_out = [quote for quote in answer if drawn_on.isdisjoint(quote["documents"])]
    # Each part needs its own passage. The passages of one answer only lead to each other.
    summary = [*draft["summary"], *(left_out if assignment.parts or left_out == answer else ())]
    relevant = drawn_on | _cited([*answer, *further])
    findings = [claim for claim in draft["findings"] if relevant.intersection(claim["documents"])]

    written = support.kept([*summary, *findings])
    wished = {stem for subject in read_wishes(assignment.feedback).wanted for stem in subject}
    needed = wished.union(topic(assignment.question)).difference(
        *(keywords(c["text"]) for c in written)
    )
    quotes = []
    for quote in (*answer, *further):
        brings = needed.intersection(keywords(quote["text"]))
        # The answering passages always stay, so that a reader can check the model against them.
        if brings or quote in answer:
            quotes.append(quote)
            needed -= brings
    # Quotations first, so that a statement that only repeats one is dropped.
    return draft | Draft(summary=summary, findings=[*quotes, *findings])


def _cited(claims: Sequence[Claim]) -> set[str]:
    return {key for claim in claims for key in claim["documents"]}
