"""The names, numbers and addresses in a statement, which a model may not invent."""

import re

from agentkit.search.text import keywords, names, sentences, tokens

ADDRESS = re.compile(
    r"(?:\b[a-z][\w+.-]*://|\bwww\.|\bmailto:|[\w.+-]+@(?=[\w-]+\.\w))[^\s<>\"'`)\]]*[\w/]"
    r"|\b(?:[a-z\d-]+\.)+(?:[a-z]{2,24}/[^\s<>\"'`)\]]*\w|(?:com|org|net|io|dev|gov|edu|ai|app|"
    r"info|co|uk|de|example)\b)|\b\d{1,3}(?:\.\d{1,3}){3}\b",
    re.I,
)
DOTTED = re.compile(r"\b(?:[a-z\d-]+\.)+[a-z]{2,24}\b")
"""A host under any other ending, or a file or an identifier."""

_NUMERALS = {
    **dict(enumerate(tokens("two three four five six seven eight nine ten eleven twelve"), 2)),
    **dict(enumerate(tokens("thirteen fourteen fifteen sixteen seventeen eighteen nineteen"), 13)),
    **dict(
        zip(
            range(20, 100, 10),
            tokens("twenty thirty forty fifty sixty seventy eighty ninety"),
            strict=True,
        )
    ),
}
_DIGITS = {word: str(number) for number, word in _NUMERALS.items()}
# "The two films" counts what was named, and states no figure.
_NUMERAL = re.compile(
    rf"\b(?P<counts>(?:the|these|those|all) )?(?P<word>{'|'.join(_DIGITS)})\b", re.I
)
# A singular subject with no article is a name, more often than not.
_FIRST_NAME = re.compile(r"\W*([A-Z]\w+)(?<!s)(?<!ing)(?<!ly) (?:\w+[^s\W]s|\w+ed|is|will|can)\b")


def in_digits(text: str) -> str:
    return _NUMERAL.sub(lambda m: m[0] if m["counts"] else _DIGITS.get(m[0].lower(), m[0]), text)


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
