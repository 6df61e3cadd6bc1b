"""Cut a passage into sentences, list items, table rows and code, and leave out its scraps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from agentkit.search.text import keywords
from agentkit.systems.authoring._request import is_closed
from agentkit.systems.authoring._statements import (
    ENDS_SENTENCE,
    is_value,
    is_whole,
    sentences_from_the_start,
)

PIECE_CHARS = 900
Kind = Literal["sentence", "item", "row", "code", "value"]

FENCED = re.compile(r"^( {0,3}(?:```|~~~).*?(?:\n {0,3}(?:```|~~~)[^\n]*|\Z))", re.M | re.S)
ITEM = re.compile(r"^( *(?:[-*•]|\d{1,3}[.)]) +)", re.M)
_MARKDOWN_HEADING = re.compile(r"^ {0,3}#{1,6} .*", re.M)
_LABELLED = re.compile(r"\w+(?: \w+)?: \S")
_STARTS_WITH_CAPITAL = re.compile(r"(?:^|[.!?] )[A-Z][a-z]", re.M)
_REPLY = re.compile(r"(?:A: )?(?:yes|no|not|never|only|sure|of course|sorry|unfortunately)\b", re.I)
_GLUED_CHARS = 450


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
    kind: Kind

    @property
    def prose(self) -> str:
        return "" if self.kind == "value" else FENCED.sub("", self.text)

    @property
    def is_full_sentence(self) -> bool:
        line = self.text.partition("\n")[0]
        is_sentence = self.kind == "sentence" and not _LABELLED.match(line)
        return is_sentence and bool(ENDS_SENTENCE.search(line))


def pieces_of(text: str) -> list[Piece]:
    """A question is one piece with its answer, a lead-in with its list or code, and short items."""
    glued: list[Piece] = []
    for piece in _pieces(text):
        if glued and _answers(piece, glued[-1]):
            whole = glued[-1].text + piece.joiner + piece.text
            glued[-1] = replace(piece, joiner=glued[-1].joiner, text=whole, kind="sentence")
        elif glued and _belongs_to(piece, glued[-1]):
            whole = glued[-1].text + piece.joiner + piece.text
            glued[-1] = replace(glued[-1], text=whole)
        else:
            glued.append(piece)
    said = [piece for piece in glued if not _says_nothing(piece)]
    if all(piece.kind in ("code", "value") for piece in said):
        return [replace(piece, kind="value") for piece in said]
    return [piece for piece in said if piece.kind != "value"]


def _is_question(piece: Piece) -> bool:
    return piece.text.endswith(("?", "\uff1f"))


def _answers(piece: Piece, question: Piece) -> bool:
    if question.kind != "sentence" or not _is_question(question):
        return False
    if piece.joiner == " ":
        return True
    # After a gap, what answers a yes-or-no question says so, or takes up its words.
    takes_up = _REPLY.match(piece.text) or keywords(piece.text).keys() & keywords(question.text)
    return not _is_question(piece) and bool(takes_up or not is_closed(question.text))


def _belongs_to(piece: Piece, before: Piece) -> bool:
    is_next = piece.paragraph == before.paragraph and not before.text.endswith("…")
    if not is_next or piece.kind not in ("item", "code"):
        return False
    if before.text.endswith(":"):
        return len(piece.text) <= 2 * PIECE_CHARS
    is_dependent = piece.text.startswith(" ") or not ENDS_SENTENCE.search(piece.text)
    fits = len(before.text) + len(piece.text) <= _GLUED_CHARS
    return piece.joiner == "\n" and is_dependent and fits


def _says_nothing(piece: Piece) -> bool:
    if "\n" in piece.text:
        return False
    if piece.kind == "item" and not _is_question(piece):
        is_numbered = piece.text.lstrip()[0].isdigit()  # As headings often are.
        return not is_whole(ITEM.sub("", piece.text), is_punctuated=is_numbered)
    return piece.kind != "row" and (piece.text.endswith(":") or _is_question(piece))


def _pieces(text: str) -> Iterator[Piece]:
    is_punctuated = any(map(ENDS_SENTENCE.search, FENCED.sub("", text).split("\n")))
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
                said = _said(lead, is_punctuated, has_capitals)
                for number, (words, kind) in enumerate(said):
                    yield Piece(paragraph, " " if number else "\n\n", _cut(words), kind)
                paragraph += not (said and lead.endswith(said[-1][0]))
            for number, (mark, item) in enumerate(zip(listed[::2], listed[1::2], strict=True)):
                whole = _cut(mark + " ".join(item.split()))
                yield Piece(paragraph, "\n" if number else "\n\n", whole, "item")


def _said(paragraph: str, is_punctuated: bool, has_capitals: bool) -> list[tuple[str, Kind]]:
    if " | " in paragraph and len(paragraph) <= PIECE_CHARS:
        return [(paragraph, "row")]
    found = sentences_from_the_start(paragraph, has_capitals=has_capitals)
    said: list[tuple[str, Kind]] = [(sentence, "sentence") for sentence in found]
    if not found or is_whole(found[-1], is_punctuated=is_punctuated):
        return said
    return [*said[:-1], (found[-1], "value")] if is_value(found[-1]) else said[:-1]


def _cut(text: str) -> str:
    return text if len(text) <= PIECE_CHARS else f"{text[:PIECE_CHARS]}…"
