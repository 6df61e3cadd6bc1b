"""Subtasks and queries from a question's words alone."""

import re
from collections.abc import Iterator, Sequence

from agentkit.search.text import keywords, names
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._parts import overview_of
from agentkit.systems.authoring._shapes import Assignment

_NAME = re.compile(r"[A-Z][\w.'-]*(?: (?:(?:of|the|de|van|von) )?[A-Z\d][\w.'-]*)*")
_ANGLES = ("overview", "details", "examples", "background", "facts", "guide", "analysis", "history")


def subtasks_of(assignment: Assignment, least: int) -> Iterator[str]:
    """Subtasks, the most useful first. At least `least` of them differ in their keywords."""
    question = overview_of(assignment.question) or assignment.question
    named = names(question).keys()
    subjects = [name for name in _NAME.findall(question) if keywords(name).keys() & named]
    rest = [word for stem, word in topic(question).items() if stem not in named]
    found = assignment.parts or [
        question,
        *(" ".join([name, *rest]) for name in subjects),
        *subjects,
    ]
    yield from found
    lacking = least - len({frozenset(keywords(each)) for each in found})
    words = " ".join(topic(question).values())
    angles = [f"{words} {angle}" for angle in _ANGLES if angle not in question.casefold()]
    yield from angles[: max(lacking, 0)]


def new_queries(queries: Sequence[str], tried: Sequence[str]) -> list[str]:
    """The queries that differ in their keywords from each other and from those already used."""
    known = {frozenset(keywords(query)) for query in tried}
    fresh: dict[frozenset[str], str] = {}
    for query in filter(str.strip, queries):
        fresh.setdefault(frozenset(keywords(query)), query)
    return [query for stems, query in fresh.items() if stems not in known]
