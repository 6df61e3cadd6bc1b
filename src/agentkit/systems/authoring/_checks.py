"""Check a draft's citations in code, and score it."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NotRequired, cast

from typing_extensions import TypedDict

from agentkit.search.text import keywords
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._documents import stems_in
from agentkit.systems.authoring._estimate import Estimator
from agentkit.systems.authoring._quotes import Passage, text_of
from agentkit.systems.authoring._request import read_wishes
from agentkit.systems.authoring._shapes import Assignment, Claim, Document, Draft
from agentkit.systems.authoring._specifics import in_digits, specifics_in
from agentkit.systems.authoring._support import FACT_SHARE, Support

# These sections reason from the sources, so more of their words may be the model's own.
_REASONING = ("analysis", "conclusions", "recommendations")
_REASONING_SHARE = 1 / 3
_REPEAT_SHARE = 0.8
_MOST_LOST_BY_INVENTING = 0.2


class Assessment(TypedDict):
    """How good a draft is.

    Attributes:
        score: An estimate, from 0 to 100, of whether the summary answers the question from its
            sources. For a question of several parts it is the mean of theirs.
        coverage: The share of the question's keywords that supported claims cover.
        support: The share of claims that their sources bear out.
        missing: The keywords that are not covered.
        unsupported: The claims that were taken out.
        unmet: What reviewers asked for that no claim mentions.
        unanswered: The parts of the question that score under the threshold.
        own_answer: The summary as a model wrote it, before this check and with no added quotation.
    """

    score: int
    coverage: float
    support: float
    missing: list[str]
    unsupported: list[str]
    unmet: list[str]
    unanswered: NotRequired[list[str]]
    own_answer: NotRequired[str]


def check_draft(
    assignment: Assignment, draft: Draft, documents: Sequence[Document]
) -> tuple[Draft, Assessment]:
    """The draft without its unsupported and repeated claims, and the score of what was written.

    A citation counts only if it names one of `documents`. A quotation must stand in its source. A
    model's statement must take its names and numbers, and half its words, from what it cites, and
    any address from `documents`. That catches invention, but not a source's words rearranged to
    say something else.
    """
    by_id = {document["id"]: document for document in documents}
    wishes, support = read_wishes(assignment.feedback), Support(assignment, documents)
    checked: dict[str, list[Claim]] = {}
    kept: list[Claim] = []
    unsupported: list[str] = []
    for section, claims in cast("dict[str, list[Claim]]", draft).items():
        for claim in claims:
            needed = _REASONING_SHARE if section in _REASONING else FACT_SHARE
            if not (cited := support.sources(claim, needed)):
                unsupported += [] if claim["text"] in unsupported else [claim["text"]]
            elif not (_repeats(claim, kept) or wishes.rules_out(claim["text"])):
                kept.append(Claim(text=claim["text"], documents=cited, quoted=claim["quoted"]))
                checked.setdefault(section, []).append(kept[-1])
    share, missing = coverage(assignment.question, kept, documents)
    supported_share = len(kept) / max(len(kept) + len(unsupported), 1)
    summary = checked.get("summary", [])
    scores = _scores(assignment, [support.evidence(claim) for claim in summary])
    score = sum(scores.values()) / len(scores)
    if not all(claim["quoted"] for claim in summary):
        score *= 1 - _MOST_LOST_BY_INVENTING * (1 - supported_share)
    said = {stem for claim in kept for stem in _said(claim, by_id)}
    written = [c for c in draft.get("summary", ()) if not c["quoted"] or c.get("copied")]
    return cast("Draft", checked), Assessment(
        score=round(score),
        coverage=round(share, 2),
        support=round(supported_share, 2),
        missing=missing,
        unsupported=unsupported,
        unmet=[
            " ".join(subject.values())
            for subject in wishes.wanted
            if len(said.intersection(subject)) <= len(subject) / 2
        ],
        unanswered=[part for part in assignment.parts if scores[part] < assignment.threshold],
        own_answer=" ".join(claim["text"] for claim in written),
    )


def _scores(assignment: Assignment, evidence: Sequence[Sequence[Passage]]) -> dict[str, float]:
    """For each part, the best that one passage gives, or two that are about each other."""
    passages = [passage for each in evidence for passage in each]
    scores = {}
    for part in assignment.parts or [assignment.question]:
        readings: list[Sequence[Passage]] = [[passage] for passage in passages]
        readings += [pair for pair in combinations(passages, 2) if _are_linked(*pair, part)]
        scores[part] = 100 * max(map(Estimator(assignment, part).of, readings), default=0)
    return scores


def _are_linked(one: Passage, other: Passage, question: str) -> bool:
    return (
        one[0].document["title"] == other[0].document["title"] != ""
        or one[0].is_named_in(text_of(other))
        or other[0].is_named_in(text_of(one))
        or (one[0].is_named_in(question) and other[0].is_named_in(question))
    )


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
    said = keywords(in_digits(claim["text"])).keys()
    specifics = specifics_in(claim["text"])
    return any(
        len(said & other) > _REPEAT_SHARE * len(said) and specifics <= other
        for other in (set(keywords(in_digits(before["text"]))) for before in earlier)
    )
