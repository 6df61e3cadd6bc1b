"""The names, numbers and addresses in a statement, which a model may not invent."""

import re

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from agentkit.search.text import keywords, names, sentences

ADDRESS = re.compile(
    r"(?:\b[a-z][\w+.-]*://|\bwww\.|\bmailto:|[\w.+-]+@(?=[\w-]+\.\w))[^\s<>\"'`)\]]*[\w/]"
    r"|\b(?:[a-z\d-]+\.)+(?:[a-z]{2,24}/[^\s<>\"'`)\]]*\w|(?:com|org|net|io|dev|gov|edu|ai|app|"
    r"info|co|uk|de|example)\b)|\b\d{1,3}(?:\.\d{1,3}){3}\b",
    re.I,
)
DOTTED = re.compile(r"\b(?:[a-z\d-]+\.)+[a-z]{2,24}\b")
"""A host under any other ending, or a file or an identifier."""

# "The two films" counts what was named, and states no figure.
_COUNT = re.compile(r"\b(?:the|these|those|all) (?:two|three)\b", re.I)
_PADDING = re.compile(r"(?<=\d)(?:,(?=\d{3}\b)|[.:]00\b)")
_UNIT = re.compile(r"\b(\d+)(?:(?:st|nd|rd|th)\b|(?=[^\W\d]))")
# A singular subject with no article is a name, more often than not.
_FIRST_NAME = re.compile(
    r"\W*(?!Every|Some|Any|No)([A-Z]\w+)(?<!s)(?<!ing)(?<!ly)(?<!ed) "
    r"(?:\w+[^s\W]s|\w+ed|is the|is our)\b(?! (?:are|were|have|can|will|must|may)\b)"
)


def in_digits(text: str) -> str:
    """Text with each figure in one form. A lone "one" is seldom a figure."""
    return _UNIT.sub(r"\1 ", _PADDING.sub("", alpha2digit(text, "en", threshold=2)))


def without_counts(statement: str) -> str:
    return _COUNT.sub("the", statement)


def numbers_in(text: str) -> set[str]:
    return {stem for stem in keywords(in_digits(text)) if any(map(str.isdigit, stem))}


def names_in(text: str) -> set[str]:
    """The stems of the names, with any that starts a sentence."""
    said = (each for line in text.split("\n") for each in sentences(line))
    firsts = (found[1] for each in said if (found := _FIRST_NAME.match(each)))
    return {*names(text), *keywords(" ".join(firsts))}


def specifics_in(text: str) -> set[str]:
    return names_in(text) | numbers_in(text)


def addresses_in(text: str) -> set[str]:
    bare = (re.sub(r"(?i)^(?:https?://|mailto:)?(?:www\.)?", "", a) for a in ADDRESS.findall(text))
    return {address.rstrip("/").casefold() for address in bare}
