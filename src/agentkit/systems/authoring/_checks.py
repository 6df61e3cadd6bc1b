"""Check a draft's citations in code, and score it."""

import re
from collections.abc import Mapping, Sequence
from typing import cast

from typing_extensions import TypedDict

from agentkit.search.text import keywords, names, sentences
from agentkit.systems.authoring._documents import stems_in
from agentkit.systems.authoring._request import read_wishes, topic
from agentkit.systems.authoring._shapes import Assignment, Claim, Document, Draft

# These sections reason from the sources, so more of their words may be the model's own.
_REASONING = ("analysis", "conclusions", "recommendations")
_FACT_SHARE = 1 / 2
_REASONING_SHARE = 1 / 3
_REPEAT_SHARE = 0.8
_CLOSED_QUESTION = re.compile(
    r"\bor\b|^\W*(?:is|are|was|were|do|does|did|has|have|can|could|will|would|should)\b", re.I
)


class Assessment(TypedDict):
    """How good a draft is.

    Attributes:
        score: `coverage` times `support`, from 0 to 100.
        coverage: The share of the question's keywords that supported claims cover.
        support: The share of claims that their sources bear out.
        missing: The keywords that are not covered.
        unsupported: The claims that were taken out.
        unmet: What reviewers asked for that no claim mentions.
    """

    score: int
    coverage: float
    support: float
    missing: list[str]
    unsupported: list[str]
    unmet: list[str]


def check_draft(
    assignment: Assignment, draft: Draft, documents: Sequence[Document]
) -> tuple[Draft, Assessment]:
    """The draft without its unsupported and repeated claims, and the score of what was written.

    A citation counts only if it names one of `documents`. A quotation must stand in its source. A
    model's statement must take its names and numbers, and half its words, from what it cites.
    That catches invention, but not a source's words rearranged to say something else.
    """
    by_id = {document["id"]: document for document in documents}
    wishes = read_wishes(assignment.feedback)
    checked: dict[str, list[Claim]] = {}
    kept: list[Claim] = []
    unsupported: list[str] = []
    for section, claims in cast("dict[str, list[Claim]]", draft).items():
        for claim in claims:
            needed = _REASONING_SHARE if section in _REASONING else _FACT_SHARE
            if not (cited := _supporters(claim, by_id, assignment.question, needed)):
                unsupported += [] if claim["text"] in unsupported else [claim["text"]]
            elif not (_repeats(claim, kept) or wishes.rules_out(claim["text"])):
                kept.append(Claim(text=claim["text"], documents=cited, quoted=claim["quoted"]))
                checked.setdefault(section, []).append(kept[-1])
    share, missing = coverage(assignment.question, kept, documents)
    support = len(kept) / max(len(kept) + len(unsupported), 1)
    said = {stem for claim in kept for stem in _said(claim, by_id)}
    return cast("Draft", checked), Assessment(
        score=round(100 * share * support),
        coverage=round(share, 2),
        support=round(support, 2),
        missing=missing,
        unsupported=unsupported,
        unmet=[
            " ".join(subject.values())
            for subject in wishes.wanted
            if len(said.intersection(subject)) <= len(subject) / 2
        ],
    )


def supported(claims: Sequence[Claim], documents: Sequence[Document], question: str) -> list[Claim]:
    """The claims that their documents bear out, citing only the documents that do."""
    by_id = {document["id"]: document for document in documents}
    return [
        Claim(text=claim["text"], documents=cited, quoted=claim["quoted"])
        for claim in claims
        if (cited := _supporters(claim, by_id, question, _FACT_SHARE))
    ]


def _supporters(
    claim: Claim, by_id: Mapping[str, Document], question: str, share: float
) -> list[str]:
    """The cited documents that bear a claim out: none, unless together they bear out all of it."""
    cited = [by_id[key] for key in dict.fromkeys(claim["documents"]) if key in by_id]
    if claim["quoted"]:
        quote = "".join(claim["text"].removesuffix("…").split())
        return [d["id"] for d in cited if quote and quote in "".join(d["text"].split())]
    # Each sentence on its own too, so that a true one cannot carry a false one.
    parts = [part for part in sentences(claim["text"]) if len(keywords(part)) > 2]
    texts = dict.fromkeys([claim["text"], *parts])
    stems = {document["id"]: stems_in(document) for document in cited}
    found = [_sources_of(text, stems, question, share) for text in texts]
    return list(dict.fromkeys(key for keys in found for key in keys)) if all(found) else []


def _sources_of(
    text: str, stems: Mapping[str, frozenset[str]], question: str, share: float
) -> list[str]:
    said = keywords(text).keys()
    held = {key: said & words for key, words in stems.items()}
    if subjects := said & names(question).keys():
        # A source that names nobody in the sentence is about someone else.
        named = subjects | names(text).keys()
        held = {key: words for key, words in held.items() if words & named}
    known = set().union(*held.values())
    own = said - keywords(question).keys() - {"yes"}
    specifics = _specifics(text)
    # Only a choice or a yes-or-no question can be answered in its own words.
    is_echo = not own and not _CLOSED_QUESTION.search(question)
    if is_echo or (own & specifics) - known or len(own & known) < share * len(own):
        return []
    # A source that adds one common word to the better ones is only there for show.
    needed: list[str] = []
    found: set[str] = set()
    for key in sorted(held, key=lambda key: -len(held[key])):
        adds = held[key] - found
        is_short = not found or len(own & found) < share * len(own)
        if adds and (is_short or len(adds) > 1 or adds & specifics):
            needed.append(key)
            found |= adds
    return needed


def coverage(
    question: str, claims: Sequence[Claim], documents: Sequence[Document]
) -> tuple[float, list[str]]:
    """The share of the question's keywords that the claims cover, and those that they do not.

    A keyword must stand in a claim and in its source, so echoing the question earns nothing.
    """
    by_id = {document["id"]: document for document in documents}
    covered = {
        stem
        for claim in claims
        for key in claim["documents"]
        for stem in _said(claim, by_id) & stems_in(by_id[key])
    }
    asked = topic(question)
    missing = [word for stem, word in asked.items() if stem not in covered]
    return (1 - len(missing) / len(asked) if asked else 0.0), missing


def _said(claim: Claim, by_id: Mapping[str, Document]) -> set[str]:
    titles = (by_id[key]["title"] for key in claim["documents"])
    return set(keywords("\n".join([claim["text"], *titles])))


def _repeats(claim: Claim, earlier: Sequence[Claim]) -> bool:
    if claim["quoted"]:
        return any(claim["text"] in before["text"] for before in earlier)
    said = keywords(claim["text"]).keys()
    specifics = _specifics(claim["text"])
    return any(
        len(said & other) > _REPEAT_SHARE * len(said) and specifics <= other
        for other in (set(keywords(before["text"])) for before in earlier)
    )


def _specifics(text: str) -> set[str]:
    """The names and numbers."""
    return {*names(text), *(stem for stem in keywords(text) if any(map(str.isdigit, stem)))}
