"""The authoring interface, and the JSON values that pass through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, cast

from typing_extensions import TypedDict

from agentkit.models import Usage


class Document(TypedDict):
    """A retrieved source, as a graph keeps it.

    Attributes:
        id: Made from its content, so it is the same whichever search or query found it.
        source_id: The id that its search gave it.
        source: Where a reader finds it.
        query: The query that found it.
        rank: Its place among that query's results, from 1.
        relevance: The share of that query's keywords that it holds, from 0 to 1.
        verified: False for what a model wrote from memory.
    """

    id: str
    source_id: str
    source: str
    title: str
    text: str
    query: str
    rank: int
    relevance: float
    retrieved_at: str
    verified: bool


class Claim(TypedDict):
    """A statement, the ids of the documents that it rests on, and whether it is their wording."""

    text: str
    documents: list[str]
    quoted: bool


class Analysis(TypedDict):
    """What the documents say on the question. No `evidence` means that they say nothing."""

    themes: list[str]
    evidence: list[Claim]
    confidence: Literal["low", "medium", "high"]
    gaps: list[str]
    takeaways: list[str]


class Critique(TypedDict):
    """A draft's scores on each point of `RUBRIC`, from 1 to 5, and what should change."""

    scores: dict[str, int]
    feedback: str


RUBRIC = {
    "answers": "The draft says outright what the question asks for.",
    "complete": "It covers each subtask of the plan that matters to the question.",
    "cited": "Each statement names its source.",
    "concise": "It holds nothing beside the point, and nothing twice.",
}
"""What a critic scores a draft on."""


class Draft(TypedDict, total=False):
    """A report's claims, by section."""

    summary: list[Claim]
    findings: list[Claim]
    analysis: list[Claim]
    conclusions: list[Claim]
    recommendations: list[Claim]


def claims_in(draft: Draft) -> list[Claim]:
    """All of a draft's claims, in the order of the report."""
    sections = cast("dict[str, list[Claim]]", draft)
    return [claim for name in Draft.__annotations__ for claim in sections.get(name, ())]


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What an author is asked for.

    Attributes:
        feedback: What reviewers have asked for, oldest first.
        tried: The queries that were already searched.
        draft: The draft that the feedback is about.
        missing: The question's keywords that the last draft did not cover.
        unsupported: The last draft's statements that their sources did not bear out.
        notes: Lines from other agents for a model to consider, such as a plan or a critique.
        on_usage: Gets the usage of each model call as it ends.
    """

    question: str
    feedback: Sequence[str] = ()
    tried: Sequence[str] = ()
    draft: Draft | None = None
    missing: Sequence[str] = ()
    unsupported: Sequence[str] = ()
    notes: Sequence[str] = ()
    on_usage: Callable[[Usage], object] = lambda usage: None


class Author(Protocol):
    """The steps of research that need judgement. `check_draft` checks what any author writes."""

    def plan(self, assignment: Assignment, documents: Sequence[Document], limit: int) -> list[str]:
        """At most `limit` new queries, given the documents found so far."""

    def analyze(self, assignment: Assignment, documents: Sequence[Document]) -> Analysis:
        """Weigh the documents."""

    def write(
        self, assignment: Assignment, documents: Sequence[Document], analysis: Analysis
    ) -> Draft:
        """Turn an analysis that has evidence into a draft."""
