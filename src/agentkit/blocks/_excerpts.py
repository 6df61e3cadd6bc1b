"""Fit other people's text into a prompt, where it must stay short and stay data."""

import json
import re
from collections.abc import Sequence

from agentkit._common.secrets import redact
from agentkit._common.text import clip, printable

_CUT = " […] "
_SHORTEST_WITH_AN_END = 40
# A backslash ends a word, since it may begin a quoted line break.
_LONG_WORD = re.compile(r"(?:\b[Bb]earer (?=\S*\d))?[^\s\\]{8,}")


def excerpt(text: str, limit: int) -> str:
    """The text without its middle if it is too long, since a conclusion often comes last."""
    if len(text) <= limit:
        return text
    if limit < _SHORTEST_WITH_AN_END:
        return clip(text, max(limit, 1))
    end = limit // 4
    return text[: limit - end - len(_CUT)] + _CUT + text[-end:]


def sharing(texts: Sequence[str], room: int) -> list[str]:
    """The texts within `room` characters together. Short ones leave their share to the others."""
    fitted = [*texts]
    by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(by_length):
        fitted[index] = excerpt(texts[index], room // (len(texts) - done))
        room -= len(fitted[index])
    return fitted


def without_tokens(text: str) -> str:
    """Masks each word that looks like a credential, but no prose like "authorization: no"."""
    return _LONG_WORD.sub(lambda word: redact(word[0], []), text)


def quoted(text: str) -> str:
    """As a JSON string, which cannot pose as another part of the prompt."""
    return json.dumps(printable(text), ensure_ascii=False)


def labelled(label: str, text: str) -> str:
    """One line, whatever the text holds."""
    return f"{label}: {quoted(text) if len(text.splitlines()) > 1 else printable(text).rstrip()}"


def sections(*parts: tuple[str, str]) -> str:
    """Each text under its heading, leaving out the empty ones."""
    return "\n\n".join(f"{heading}:\n{text}" for heading, text in parts if text)


def for_a_reviewer(text: object, limit: int) -> str:
    """Without secrets. It is cut first as well, so that a huge text is not searched for them."""
    return clip(redact(str(text)[: 2 * limit]), limit)
