"""The author that needs no model: it selects and cites sentences."""

from collections.abc import Sequence
from typing import Literal

from agentkit.search.text import keywords, names, subject_of
from agentkit.systems.authoring._checks import coverage
from agentkit.systems.authoring._request import read_wishes, topic
from agentkit.systems.authoring._selection import select
from agentkit.systems.authoring._shapes import Analysis, Assignment, Claim, Document, Draft


class QuotingAuthor:
    """Quotes the sources word for word, and writes no analysis, conclusion or advice.

    It goes by shared words, so it cannot tell that "salary" answers a question about pay.
    """

    def plan(self, assignment: Assignment, documents: Sequence[Document], limit: int) -> list[str]:
        """The question, what reviewers want, and the words that are still uncovered."""
        asked = topic(assignment.question)
        answering = {claim["documents"][0] for claim in select(assignment, documents)[0]}
        titles = " ".join(subject_of(d["title"]) for d in documents if d["id"] in answering)
        # Keeps a follow-up on the subject: "her films" alone would find anyone's.
        anchor = list((keywords(titles) or names(assignment.question) or asked).values())
        wanted = [list(s.values()) for s in reversed(read_wishes(assignment.feedback).wanted)]
        subjects = filter(None, [*wanted, list(assignment.missing)])
        searches = [words for subject in subjects for words in ([*subject, *anchor], subject)]
        queries = [assignment.question, *(" ".join(dict.fromkeys(words)) for words in searches)]
        return new_queries(queries, assignment.tried)[:limit]

    def analyze(self, assignment: Assignment, documents: Sequence[Document]) -> Analysis:
        summary, findings = select(assignment, documents)
        evidence = summary + findings
        share, missing = coverage(assignment.question, evidence, documents)
        confidence: Literal["low", "medium"] = "medium" if share > 2 / 3 else "low"
        return Analysis(
            themes=titles_cited(evidence, documents),
            evidence=evidence,
            confidence=confidence,  # Shared words alone never justify "high".
            gaps=missing,
            takeaways=[claim["text"] for claim in summary],
        )

    def write(
        self, assignment: Assignment, documents: Sequence[Document], analysis: Analysis
    ) -> Draft:
        summary, findings = select(assignment, documents)
        return Draft(summary=summary, findings=findings)


def titles_cited(claims: Sequence[Claim], documents: Sequence[Document]) -> list[str]:
    cited = {key for claim in claims for key in claim["documents"]}
    return list(dict.fromkeys(d["title"] for d in documents if d["id"] in cited and d["title"]))


def new_queries(queries: Sequence[str], tried: Sequence[str]) -> list[str]:
    """The queries that differ in their keywords from each other and from those already used."""
    known = {frozenset(keywords(query)) for query in tried}
    fresh: dict[frozenset[str], str] = {}
    for query in filter(str.strip, queries):
        fresh.setdefault(frozenset(keywords(query)), query)
    return [query for stems, query in fresh.items() if stems not in known]
