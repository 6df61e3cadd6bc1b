"""The lines of a PDF's pages, with where and how each is printed."""

import ctypes
import math
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from statistics import median_high
from typing import Any, NamedTuple

from agentkit._common.extras import needs_extra
from agentkit._common.secrets import safe_message
from agentkit.errors import InputError
from agentkit.search.text import one_line

_MAX_LINES = 500_000
_PDFIUM = threading.Lock()  # it may not be used by two threads, even on different files
_BREAKING_HYPHEN = "\x02"
_WORD = re.compile(r"[^\s\x02]+\x02?")
_NOTE_MARK = re.compile(r"(?<=[^\d\s])\d{1,3}(?=[.,;:)]*$)")
_BOLD = re.compile(rb"bold|black|demi|medi|cmbx", re.I)
_MONOSPACED = re.compile(rb"mono(?!type)|courier|consol|menlo|code|cmtt|txtt|t1xtt", re.I)


class Line(NamedTuple):
    text: str
    x: float
    y: float
    size: float
    is_bold: bool
    is_code: bool


def pages(data: bytes) -> list[list[Line] | None]:
    """Each page's lines in reading order, or `None` for a damaged page."""
    with needs_extra("pdf", "Reading PDF"):
        import pypdfium2 as pdfium

    found: list[list[Line] | None] = []
    room = _MAX_LINES
    with _PDFIUM:
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise InputError("protected by a password; save a copy without one") from None
            raise InputError(f"not a readable PDF ({safe_message(error)})") from error
        with closing(document):
            for number in range(len(document)):
                try:
                    with closing(document[number]) as page:
                        lines = list(_lines(_words(pdfium.raw, page.get_textpage())))
                except pdfium.PdfiumError:
                    found.append(None)
                    continue
                found.append(lines)
                if (room := room - len(lines)) < 0:
                    raise InputError(f"over {_MAX_LINES:,} lines of text; split it")
    return found


def _lines(words: Iterator[Line]) -> Iterator[Line]:
    run: list[Line] = []
    for word in words:
        if run and abs(word.y - run[-1].y) > max(word.size, run[-1].size) * 0.6:
            yield _joined(run)
            run = []
        run.append(word)
    if run:
        yield _joined(run)


def _joined(words: list[Line]) -> Line:
    lettered = [word for word in words if any(map(str.isalpha, word.text))] or words
    return Line(
        one_line(" ".join(word.text for word in words)),
        words[0].x,
        median_high(word.y for word in words),
        round(median_high(word.size for word in lettered), 1),
        all(word.is_bold for word in lettered),
        all(word.is_code for word in lettered),
    )


def _words(raw: Any, page: Any) -> Iterator[Line]:
    """Each word as a line of its own, printed as its first letter is."""
    x, y = ctypes.c_double(), ctypes.c_double()
    font, matrix = ctypes.create_string_buffer(256), raw.FS_MATRIX()

    def size(at: int) -> float:
        raw.FPDFText_GetMatrix(page, at, matrix)
        return abs(float(raw.FPDFText_GetFontSize(page, at))) * math.hypot(matrix.c, matrix.d)

    codes = (raw.FPDFText_GetUnicode(page, at) for at in range(page.count_chars()))
    for found in _WORD.finditer("".join(chr(min(code, 0x10FFFF)) for code in codes)):
        text, at = found[0], found.start()
        mark = _NOTE_MARK.search(text)
        # A footnote's number would hide the end of a sentence, as in "at nine.3".
        if (
            mark
            and _may_take_note(text[: mark.start()])
            and size(at + mark.start()) < size(at) * 0.8
        ):
            text = text[: mark.start()] + text[mark.end() :]
        raw.FPDFText_GetCharOrigin(page, at, x, y)
        font.value = b""
        raw.FPDFText_GetFontInfo(page, at, font, len(font), None)
        name = font.value.rpartition(b"+")[2]
        # PDFium gives a character beyond U+FFFF as two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield Line(
            text.replace(_BREAKING_HYPHEN, "-"),
            x.value,
            y.value,
            size(at),
            _BOLD.search(name) is not None,
            _MONOSPACED.search(name) is not None,
        )


def _may_take_note(word: str) -> bool:
    """Whether a small number after this is no exponent or index, as in m2 or CO2."""
    return re.search(r"(?:[a-z]{3}|[.,;:”])$", word) is not None
