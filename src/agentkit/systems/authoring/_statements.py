"""Tell a statement or a value from a heading, a placeholder or a cut-off sentence."""

import re

from agentkit.search.text import keywords, sentences, tokens
from agentkit.systems.authoring._specifics import numbers_in

ENDS_SENTENCE = re.compile(r"[.!?:…。！？؟।][\W_]*(?:\[\w+\] ?)*$")  # noqa: RUF001
_SECTION_NUMBER = re.compile(r"(?:Chapter |Section |Appendix )?[A-Z\d]\d?(?:\.\d+)+\.? +[A-Z]")
_CHAPTER = re.compile(r"(?:Chapter|Section|Appendix|Part) \w{1,4}\W+[A-Z]")
_DOT_LEADER = re.compile(r"(?:\. ?){5}")
_STATES = re.compile(r"\S: \S|\w (?:is|are|was|were|has|have|can|must|may|will|should)\b")
_ASKS = re.compile(r"(?:How|What|Why|When|Where|Which|Who)\b")
# A sentence may begin with a name in lower case, and then its verb is next.
_NAME_AND_VERB = re.compile(r"\S+ (?:\w+s|can|must|may|will|never|also|only|then|now)\b")
_GOES_ON = re.compile(r"(?:and|or|but|which|that|than|of)\b")
_VALUE_CHARS = 80


def sentences_from_the_start(paragraph: str, *, has_capitals: bool) -> list[str]:
    """Its sentences, without the end of one that began elsewhere. A line of contents has none."""
    if _DOT_LEADER.search(paragraph):
        return []
    found: list[str] = []
    for sentence in sentences(paragraph):
        # A name such as "Yahoo!" does not end its sentence.
        if found and found[-1].endswith(("!", "?")) and sentence[0].islower():
            found[-1] += f" {sentence}"
        else:
            found.append(sentence)
    is_cut = found and (_GOES_ON.match(found[0]) or (has_capitals and _starts_midway(found[0])))
    return found[1:] if is_cut else found


def _starts_midway(sentence: str) -> bool:
    first = sentence.split()[0]
    is_plain_word = first.rstrip(",.;").isalpha() and first.islower()
    return is_plain_word and not (keywords(first) and _NAME_AND_VERB.match(sentence))


def is_whole(sentence: str, *, is_punctuated: bool) -> bool:
    """Whether it is a statement, and neither a heading nor cut off."""
    words = tokens(sentence)
    if not words or _SECTION_NUMBER.match(sentence):
        return False
    if ENDS_SENTENCE.search(sentence):
        return True
    if _is_heading(sentence) or sentence.endswith((",", "-")) or not keywords(words[-1]):
        return False
    if _STATES.search(sentence):
        return True
    # Notes are often written with no full stop. Among sentences that have one, this is a heading.
    capitals = sum(word[0].isupper() for word in words)
    return not is_punctuated and len(words) > 3 and capitals <= len(words) / 2


def is_value(line: str) -> bool:
    """Whether it is a short figure, name or address, as may stand under a heading or a question."""
    if len(line) > _VALUE_CHARS or _is_heading(line):
        return False
    return line.istitle() or bool(numbers_in(line) or re.search(r"\w[@./]\w", line))


def _is_heading(line: str) -> bool:
    return any(pattern.match(line) for pattern in (_SECTION_NUMBER, _CHAPTER, _ASKS))
