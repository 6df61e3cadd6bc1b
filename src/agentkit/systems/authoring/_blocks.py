"""Cut a passage into sentences, list items, table rows and code, and leave out its scraps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from agentkit.search.text import keywords, sentences, tokens

PIECE_CHARS = 900

FENCED = re.compile(r"^( {0,3}(?:```|~~~).*?(?:\n {0,3}(?:```|~~~)[^\n]*|\Z))", re.M | re.S)
ITEM = re.compile(r"^( *(?:[-*•]|\d{1,3}[.)]) +)", re.M)
_MARKDOWN_HEADING = re.compile(r"^ {0,3}#{1,6} .*", re.M)
_ENDS_SENTENCE = re.compile(r"[.!?:…。！？؟।][\W_]*(?:\[\w+\] ?)*$")  # noqa: RUF001
_SECTION_NUMBER = re.compile(r"(?:Chapter |Section |Appendix )?[A-Z\d]\d?(?:\.\d+)+\.? +[A-Z]")
_CHAPTER = re.compile(r"(?:Chapter|Section|Appendix|Part) \w{1,4}\W+[A-Z]")
_DOT_LEADER = re.compile(r"(?:\. ?){5}")
_STATES = re.compile(r"\S: \S|\w (?:is|are|was|were|has|have|can|must|may|will|should)\b")
_LABELLED = re.compile(r"\w+(?: \w+)?: \S")
_ASKS = re.compile(r"(?:How|What|Why|When|Where|Which|Who)\b")
# A sentence may begin with a name in lower case, and then its verb is next.
_NAME_AND_VERB = re.compile(r"\S+ (?:\w+s|can|must|may|will|never|also|only|then|now)\b")
_GOES_ON = re.compile(r"(?:and|or|but|which|that|than|of)\b")
_STARTS_WITH_CAPITAL = re.compile(r"(?:^|[.!?] )[A-Z][a-z]", re.M)
_GLUED_CHARS = 450
_VALUE_CHARS = 80


@dataclass(frozen=True)
class Piece:
    """The least that can be quoted.

    Attributes:
        paragraph: Pieces of one paragraph stand next to each other. Its list or code belongs to it.
        joiner: What stands between it and the piece before it.
        prose: Its text without any block of code.
        kind: A value is all that stands under its heading, such as a phone number or a command.
    """

    paragraph: int
    joiner: str
    text: str
    kind: Literal["sentence", "item", "row", "code", "value"]

    @property
    def prose(self) -> str:
        return "" if self.kind == "value" else FENCED.sub("", self.text)

    @property
    def is_full_sentence(self) -> bool:
        line = self.text.partition("\n")[0]
        is_sentence = self.kind == "sentence" and not _LABELLED.match(line)
        return is_sentence and bool(_ENDS_SENTENCE.search(line))


def pieces_of(text: str) -> list[Piece]:
    """A question is one piece with its answer, a lead-in with its list or code, and short items."""
    glued: list[Piece] = []
    for piece in _pieces(text):
        if glued and _is_question(glued[-1]) and not _is_question(piece):
            whole = glued[-1].text + piece.joiner + piece.text
            glued[-1] = replace(piece, joiner=glued[-1].joiner, text=whole, kind="sentence")
        elif glued and _belongs_to(piece, glued[-1]):
            whole = glued[-1].text + piece.joiner + piece.text
            glued[-1] = replace(glued[-1], text=whole)
        else:
            glued.append(piece)
    said = [piece for piece in glued if not _says_nothing(piece)]
    if all(piece.kind == "code" for piece in said):
        return [replace(piece, kind="value") for piece in said] or _as_value(text.strip())
    return said


def _as_value(text: str) -> list[Piece]:
    is_short = bool(tokens(text)) and len(text) <= _VALUE_CHARS and "\n" not in text
    is_heading = _SECTION_NUMBER.match(text) or _CHAPTER.match(text) or _ASKS.match(text)
    is_value = is_short and not is_heading and not text.endswith((":", "?", ",", "."))
    return [Piece(0, "", text, "value")] if is_value else []


def _is_question(piece: Piece) -> bool:
    return piece.kind == "sentence" and piece.text.endswith(("?", "？"))  # noqa: RUF001


def _belongs_to(piece: Piece, before: Piece) -> bool:
    is_next = piece.paragraph == before.paragraph and not before.text.endswith("…")
    if not is_next or piece.kind not in ("item", "code"):
        return False
    if before.text.endswith(":"):
        return len(piece.text) <= 2 * PIECE_CHARS
    is_dependent = piece.text.startswith(" ") or not _ENDS_SENTENCE.search(piece.text)
    fits = len(before.text) + len(piece.text) <= _GLUED_CHARS
    return piece.joiner == "\n" and is_dependent and fits


def _says_nothing(piece: Piece) -> bool:
    if piece.kind == "item" and "\n" not in piece.text:
        is_numbered = piece.text.lstrip()[0].isdigit()  # As headings often are.
        return not _is_whole(ITEM.sub("", piece.text), is_punctuated=is_numbered)
    return piece.kind == "sentence" and "\n" not in piece.text and piece.text.endswith((":", "?"))


def _pieces(text: str) -> Iterator[Piece]:
    is_punctuated = any(map(_ENDS_SENTENCE.search, FENCED.sub("", text).split("\n")))
    has_capitals = _STARTS_WITH_CAPITAL.search(text) is not None
    paragraph = 0
    for at, part in enumerate(FENCED.split(text)):
        if at % 2:
            yield Piece(paragraph, "\n\n", part.strip(), "code")
            continue
        for block in filter(str.strip, re.split(r"\n\s*\n", _MARKDOWN_HEADING.sub("", part))):
            lead, *listed = ITEM.split(block.strip("\n"))
            if lead := " ".join(lead.split()):
                paragraph += 1
                is_row = " | " in lead and len(lead) <= PIECE_CHARS
                said = [lead] if is_row else _sentences(lead, is_punctuated, has_capitals)
                for number, sentence in enumerate(said):
                    joiner = " " if number else "\n\n"
                    yield Piece(paragraph, joiner, sentence, "row" if is_row else "sentence")
                paragraph += not (said and lead.endswith(said[-1]))
            for number, (mark, item) in enumerate(zip(listed[::2], listed[1::2], strict=True)):
                whole = _cut(mark + " ".join(item.split()))
                yield Piece(paragraph, "\n" if number else "\n\n", whole, "item")


def _sentences(paragraph: str, is_punctuated: bool, has_capitals: bool) -> list[str]:
    if _DOT_LEADER.search(paragraph):
        return []
    found: list[str] = []
    for sentence in sentences(paragraph):
        # A name such as "Yahoo!" does not end its sentence.
        if found and found[-1].endswith(("!", "?")) and sentence[0].islower():
            found[-1] += f" {sentence}"
        else:
            found.append(sentence)
    if found and (_GOES_ON.match(found[0]) or (has_capitals and _starts_midway(found[0]))):
        del found[0]
    if found and not _is_whole(found[-1], is_punctuated):
        del found[-1]
    return list(map(_cut, found))


def _starts_midway(sentence: str) -> bool:
    first = sentence.split()[0]
    is_plain_word = first.rstrip(",.;").isalpha() and first.islower()
    return is_plain_word and not (keywords(first) and _NAME_AND_VERB.match(sentence))


def _is_whole(sentence: str, is_punctuated: bool) -> bool:
    """Whether it is a statement, and neither a heading nor cut off."""
    words = tokens(sentence)
    if not words or _SECTION_NUMBER.match(sentence):
        return False
    if _ENDS_SENTENCE.search(sentence):
        return True
    is_cut_off = sentence.endswith((",", "-")) or not keywords(words[-1])
    if is_cut_off or _ASKS.match(sentence) or _CHAPTER.match(sentence):
        return False
    if _STATES.search(sentence):
        return True
    # Notes often have no full stop. Among sentences that do, a line with no figure is a heading.
    capitals = sum(word[0].isupper() for word in words)
    is_note = not is_punctuated or any(map(str.isdigit, words[1:-1]))
    return is_note and len(words) > 3 and capitals <= len(words) / 2


def _cut(text: str) -> str:
    return text if len(text) <= PIECE_CHARS else f"{text[:PIECE_CHARS]}…"
