"""Find the questions of a Markdown FAQ, and the answer under each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from textwrap import dedent

from agentkit.search._faq_lines import Line, lines_of
from agentkit.search.text import cleaned

_QUESTION_MARK = re.compile(r"(?:Q|Question) ?\d* ?[:.)] *(?=\S)")
_ANSWER_MARK = re.compile(r"(?:(?:A|Answer) ?\d* ?:|A\d+\.|Answer\.?$|:(?= )) *")
_RUN_IN_ANSWER = re.compile(r"(?<=\?) | (?=(?:A|Answer):)")
_NUMBER = re.compile(r"\d+(?:\.\d+)*[.)] |\d+(?:\.\d+)+ ")
_ENDS_ASKING = re.compile(r"[?\uff1f\u061f]\W*(?:\(.*\))?$")
# People leave out the question mark, or state their problem.
_STARTS_ASKING = re.compile(r"(?:I|My|(?:How|What|Where|When|Why|Which|Who) (?:do|does|can|is|are)"
                            r"|(?:Can|Do|Does|Is|Are|Will) (?:I|you|my|it|there))\b")  # fmt: skip
_BELOW_HEADINGS = 7


@dataclass
class _Part:
    """A line, and what stands under it."""

    line: Line
    level: int = 0  # 0 for text, which heads nothing
    title: str = ""
    asks: bool = False
    parts: "list[_Part]" = field(default_factory=list)

    @property
    def has_text(self) -> bool:
        return bool(self.parts) and not self.parts[0].level

    @property
    def has_questions(self) -> bool:
        return any(part.asks or part.has_questions for part in self.parts)


def entries_of(text: str) -> list[tuple[str, str]]:
    """Each question with its answer. One that is asked under several topics names its topic."""
    lines = lines_of(cleaned(text))
    parts = _outline([_part(line) for line in _with_first_labels([*_without_topics(lines)])])
    if not any(part.asks or part.has_questions for part in parts):
        parts = _outline(_unmarked(lines))
    found = list(_entries(parts, ""))
    times = Counter(question for _, question, _ in found)
    return [
        (f"{topic}: {question}" if topic and times[question] > 1 else question, answer)
        for topic, question, answer in found
    ]


def _part(line: Line) -> _Part:
    if line.heading or line.folded is not None:
        under = _outline([_part(each) for each in line.folded or []])
        asks = _asks(line.text)
        level = line.heading or _BELOW_HEADINGS + (not asks)
        return _Part(line, level, _title(line.text), asks, under)
    if mark := _QUESTION_MARK.match(line.text):
        question, *answer = _RUN_IN_ANSWER.split(line.text[mark.end() :], maxsplit=1)
        if answer and answer[0].endswith("?"):  # It is a second question, not an answer.
            question, answer = line.text[mark.end() :], []
        return _question(line, question, *answer)
    rest = line.text.removeprefix(line.bold)
    if line.bold and rest.startswith("?"):
        return _question(line, f"{line.bold}?", rest[1:])
    if line.bold and (_ENDS_ASKING.search(line.bold) or (not rest and _asks(line.bold))):
        return _question(line, line.bold, rest)
    return _Part(line)


def _question(line: Line, question: str, answer: str = "") -> _Part:
    answer = re.sub(r"^ *[-\u2013\u2014] ", "", answer).strip()
    under = [_Part(Line(answer, gap="\n"))] if answer else []
    head = replace(line, text=question)
    return _Part(head, _BELOW_HEADINGS, _title(question), asks=True, parts=under)


def _asks(text: str) -> bool:
    title = _title(text)
    is_marked = _QUESTION_MARK.match(text)
    return bool(is_marked or _ENDS_ASKING.search(title) or _STARTS_ASKING.match(title))


def _title(text: str) -> str:
    for prefix in (_NUMBER, _QUESTION_MARK):
        text = text[found.end() :] if (found := prefix.match(text)) else text
    return text


def _without_topics(lines: Sequence[Line]) -> Iterator[Line]:
    """A bold label straight above a question is the next topic, not the end of an answer."""
    for above, line, below in zip([None, *lines], lines, [*lines[1:], None], strict=False):
        is_label = line.bold == line.text and line.text[-1:].isalnum() and not _part(line).asks
        is_answer = above is not None and _part(above).asks
        is_topic = is_label and not is_answer and below and not below.heading and _part(below).asks
        yield replace(line, heading=_BELOW_HEADINGS - 1) if is_topic else line


def _with_first_labels(lines: Sequence[Line]) -> Iterator[Line]:
    """A bold label that begins a topic of bold questions is in no answer, and so is an entry."""
    for at, line in enumerate(lines):
        is_label = line.bold == line.text and not (line.heading or _part(line).asks)
        is_first = at > 0 and lines[at - 1].heading and not _part(lines[at - 1]).asks
        rest = takewhile(lambda each: not each.heading, lines[at + 1 :] if is_first else ())
        is_entry = is_label and any(each.bold and _part(each).asks for each in rest)
        yield replace(line, heading=_BELOW_HEADINGS) if is_entry else line


def _unmarked(lines: Sequence[Line]) -> list[_Part]:
    """Where no question stands out, plain questions or bold labels may be the entries."""
    parts = [_part(line) for line in lines]
    headed = sum(bool(part.level) for part in parts)
    plain = [not part.level and bool(_ENDS_ASKING.search(part.line.text)) for part in parts]
    bold = [not part.level and "" != part.line.bold == part.line.text for part in parts]
    for picked in (plain, bold):
        if sum(picked) > headed:
            return [
                _question(part.line, part.line.text.rstrip(":")) if is_picked else part
                for part, is_picked in zip(parts, picked, strict=True)
            ]
    return parts


def _outline(parts: Sequence[_Part]) -> list[_Part]:
    top: list[_Part] = []
    above: list[_Part] = []
    for part, below in zip(parts, [*parts[1:], None], strict=False):
        if below and _heads_part_of_an_answer(part, below, above):
            part.level = _BELOW_HEADINGS + 1
        while part.level and above and above[-1].level >= part.level:
            above.pop()
        (above[-1].parts if above else top).append(part)
        if part.level and part.line.folded is None:
            above.append(part)
    return top


def _heads_part_of_an_answer(part: _Part, below: _Part, above: Sequence[_Part]) -> bool:
    """Whether a small heading under a bold question is a subheading, and not the next topic."""
    topic_level = max([2, *(each.level for each in above if each.level < _BELOW_HEADINGS)])
    is_in_answer = any(each.level == _BELOW_HEADINGS for each in above)
    return is_in_answer and part.line.heading > topic_level and not (part.asks or below.level)


def _entries(parts: Sequence[_Part], topic: str) -> Iterator[tuple[str, str, str]]:
    heads = [part for part in parts if part.level]
    for part in heads:
        has_heads = any(each.level for each in part.parts)
        is_title = not topic and len(heads) == 1 and part.line.heading == 1
        if part.has_questions:
            is_entry = part.asks and part.has_text and not is_title
        elif has_heads and not part.asks:
            is_entry = not is_title and (part.has_text or any(each.asks for each in heads))
        else:
            is_entry = part.asks or bool(part.parts)
        if is_entry:
            yield topic, part.title, _answer(part)
            # A question within an answer is also an entry of its own.
            yield from _entries([each for each in part.parts if each.asks], part.title)
        else:
            yield from _entries(part.parts, part.title)


def _answer(entry: _Part) -> str:
    lines = list(_lines_under(entry))
    if lines and (mark := _ANSWER_MARK.match(lines[0].text)):
        lines[0] = Line(lines[0].text[mark.end() :])
    if len(lines) == 1:
        return lines[0].text
    # Under a question in a list, the answer is indented as far as the question's words.
    indent = " " * len(entry.line.marker)
    text = "".join(line.gap + line.marker.removeprefix(indent) + line.text for line in lines)
    return dedent(text).strip()


def _lines_under(head: _Part) -> Iterator[Line]:
    for part in head.parts:
        yield part.line
        yield from _lines_under(part)
