"""The sides of a comparison and the parts of a compound question, by its English words."""

import re

from agentkit.search.text import keywords, names, sentences
from agentkit.systems.authoring._asking import topic, without_pleasantries

_MOST_PARTS = 6
_AND = r",? and |,? or |, "
_OPENS_A_QUESTION = r"(?:wh\w+|how|is|are|was|were|do|does|did|can|could|will|should)\b"
_COMPARISONS = [
    (r"\b(?:differences?|distinction|similarit\w+|trade-?offs?) (?:in .+ )?between (.+)", _AND),
    (
        r"\b(?:compare and contrast|compare|contrast|comparison (?:of|between)) (?!to |with )(.+)",
        rf"{_AND}| with | to | against ",
    ),
    (
        r"^how (?:do|does|is|are) (.+ (?:differ|different|compare)\b (?:from|to|with|than) .+)",
        r" (?:differ|different|compare) \w+ ",
    ),
    (r"^how (?:do|are) (.+) (?:differ|different|compare)$", _AND),
    (r"\b(?:should (?:I|we|you) (?:use|choose|pick)|which is better[,:]?) (.+ or .+)", _AND),
    (
        rf"^(?:.*[:,] |(?:explain|describe|when to use|what is|what are) |(?!{_OPENS_A_QUESTION}))"
        r"(.+ (?:versus|(?-i:[Vv]s)\.?) .+)",
        r" versus | vs\.? ",
    ),
]
# Who asks how to compare two dates wants one instruction, not a word on each date.
_HOW_TO = re.compile(r"^(?:how to|how (?:do|can|would) you|(?:how \w+|can|could) (?:I|we))\b", re.I)
_DIFFERENCE_IN = re.compile(
    r"\b(?!(?:main|key|core|big|exact|subtle|explain|describe|\w+(?:al|ic|ive|ant|able|est|or))\b)"
    r"(\w+) differences? between\b|\bdifferences? in (.+?) between\b",
    re.I,
)
_REQUEST = re.compile(
    rf"(?:please )?(?:{_OPENS_A_QUESTION}|(?:tell|explain|describe|compare|list|give|show)\b)", re.I
)
_OVERVIEW = re.compile(
    r"^(?:please )?(?:(?:give|write)(?: me)? )?(?:an? )?(?:overview of|introduction to|summary of|"
    r"tell me about|summari[sz]e|describe|explain(?! (?:how|why|what|when|whether)\b)|"
    r"what (?:should I|do I need to|is there to) know about) (.+)",
    re.I,
)
_NEXT_QUESTION = re.compile(
    r"(?:,? and |; |, )(?=(?:(?:in|on|at|by|for|to|from) )?"
    r"(?:who|whom|whose|what|when|where|which|why|how)\b)",
    re.I,
)
# "Which year and which team" is one question, and "a man who sang and who wrote" one subject.
_GOES_ON = re.compile(r"^\w+ \w+ and wh|(?<!,)(?<! and) (who|whose|which) .* and \1\b", re.I)
_SHORT_ITEM = rf"(?!{_OPENS_A_QUESTION})[^\s,]+(?: [^\s,]+){{0,2}}?"
_LIST = re.compile(rf"(.*?)([^\s,]+(?:, {_SHORT_ITEM})+,? and [^\s,]+)(.*)")
_ASPECT = re.compile(r".+ (?:of|for|in) ")
_SETTING = re.compile(r" (?:in|for|when|on|as|under|regarding) .+")
_BACK_REFERENCE = re.compile(r"\b(?:he|she|it|they|him|them|his|her|its|their|this|that|there)\b")


def parts_of(question: str) -> list[str]:
    """Two or more things that an answer must each cover, or none if it asks for one thing."""
    parts = [part for each in questions_in(question) for part in _sides(each) or [each]]
    parts = [*{part.casefold(): part for part in parts if keywords(part)}.values()]
    if len(parts) > _MOST_PARTS:
        return [*parts[: _MOST_PARTS - 1], ", ".join(parts[_MOST_PARTS - 1 :])]
    return parts if len(parts) > 1 else []


def overview_of(question: str) -> str:
    """The subject of a question that asks for an overview, which no one passage gives."""
    found = _OVERVIEW.match(" ".join(_requests_in(question)))
    return found[1].strip(" ?.!") if found else ""


def _requests_in(text: str) -> list[str]:
    """Beside a question or an instruction, a statement only gives the background."""
    text = without_pleasantries(text)
    return [each for each in sentences(text) if each.endswith("?") or _REQUEST.match(each)] or [
        text
    ]


def questions_in(text: str) -> list[str]:
    """Each question of a text, with the subject that it refers back to."""
    asked = _requests_in(text)
    parts = [part for each in asked for part in _split_at_questions(each) if keywords(part)]
    return [on_subject(p, parts[0]) if at and _refers_back(p) else p for at, p in enumerate(parts)]


def on_subject(subtask: str, context: str) -> str:
    """The subtask, with its context's subject if it lacks it: "when was she born" finds anyone."""
    subject = names(context) or topic(context)
    if subject and subject.keys().isdisjoint(keywords(subtask)):
        spelt = map(str.capitalize if names(context) else str, subject.values())
        return f"{subtask} ({' '.join(spelt)})"
    return subtask


def _split_at_questions(sentence: str) -> list[str]:
    """After a mere comma, "who" or "which" goes on with the same question, unless a list does."""
    marks, parts = _NEXT_QUESTION.findall(sentence), _NEXT_QUESTION.split(sentence)
    if not marks or marks[-1] == ", " or _GOES_ON.search(sentence):
        return [sentence]
    # A condition before the first question is no question itself.
    is_condition = marks[0] == ", " and not _REQUEST.match(parts[0])
    return [", ".join(parts[:2]), *parts[2:]] if is_condition else parts


def _refers_back(part: str) -> bool:
    return not names(part) and (len(topic(part)) < 2 or bool(_BACK_REFERENCE.search(part)))


def _sides(question: str) -> list[str]:
    question = question.strip(" ?.!")
    for pattern, separator in () if _HOW_TO.match(question) else _COMPARISONS:
        if found := re.search(pattern, question, re.I):
            sides = re.split(separator, found[1], flags=re.I)
            if len(sides) > 2 and "," not in found[1] and " and " in found[1]:
                # Of "the pros and cons of tea and coffee", only the last "and" parts the sides.
                sides = found[1].rsplit(" and ", 1)
            if (aspect := _DIFFERENCE_IN.search(question)) and keywords(aspect[1] or aspect[2]):
                sides = [f"{aspect[1] or aspect[2]} of {side}" for side in sides]
            return _with_what_they_share(sides) if len(sides) > 1 else []
    if overview := _OVERVIEW.match(question):
        return _with_what_they_share(re.split(_AND, overview[1])) if "," in overview[1] else []
    if listed := _LIST.fullmatch(question):
        before, items, after = listed.groups()
        if not any(item[0].isupper() for item in re.split(_AND, items)):  # Such as a title.
            return [f"{before}{item}{after}" for item in re.split(_AND, items)]
    return []


def _with_what_they_share(sides: list[str]) -> list[str]:
    """Of "the price of tea and coffee in Peru", each side is a price, and in Peru."""
    aspect, setting = _ASPECT.match(sides[0]), _SETTING.search(sides[-1])
    if aspect and not any(map(_ASPECT.match, sides[1:])):
        return [sides[0], *(aspect[0] + side for side in sides[1:])]
    if setting and not any(map(_SETTING.search, sides[:-1])):
        return [*(side + setting[0] for side in sides[:-1]), sides[-1]]
    return sides
