"""Split a question by its words alone."""

import re
from collections.abc import Iterator

from agentkit.search.text import keywords, names, sentences
from agentkit.systems.authoring._request import topic

_NEXT_QUESTION = re.compile(
    r"(?:,? and |; )(?=(?:\w+ )?(?:who|whom|whose|what|when|where|which|why|how)\b)", re.I
)
_NAME = re.compile(r"[A-Z][\w.'-]*(?: (?:(?:of|the|de|van|von) )?[A-Z\d][\w.'-]*)*")
_BACK_REFERENCE = re.compile(r"\b(?:he|she|it|they|him|them|his|her|its|their|this|that|there)\b")
_ANGLES = ("overview", "details", "examples", "background", "facts", "guide", "analysis", "history")


def subtasks_of(question: str, least: int) -> Iterator[str]:
    """Subtasks, the most useful first. At least `least` of them differ in their keywords."""
    parts = [part for each in sentences(question) for part in _NEXT_QUESTION.split(each)]
    parts = [part for part in parts if keywords(part)]
    named = names(question).keys()
    subjects = [name for name in _NAME.findall(question) if keywords(name).keys() & named]
    rest = [word for stem, word in topic(question).items() if stem not in named]
    if len(parts) > 1:
        found = [on_subject(part, parts[0]) if _refers_back(part) else part for part in parts]
    else:
        found = [question, *(" ".join([name, *rest]) for name in subjects), *subjects]
    yield from found
    lacking = least - len({frozenset(keywords(each)) for each in found})
    yield from from_other_angles(question)[: max(lacking, 0)]


def _refers_back(part: str) -> bool:
    return not names(part) and (len(topic(part)) < 2 or bool(_BACK_REFERENCE.search(part)))


def from_other_angles(question: str) -> list[str]:
    words = " ".join(topic(question).values())
    return [f"{words} {angle}" for angle in _ANGLES if angle not in question.casefold()]


def on_subject(subtask: str, context: str) -> str:
    """The subtask, with its context's subject if it lacks it: "when was she born" finds anyone."""
    subject = names(context) or topic(context)
    if subject and subject.keys().isdisjoint(keywords(subtask)):
        return f"{subtask} ({' '.join(word.capitalize() for word in subject.values())})"
    return subtask
