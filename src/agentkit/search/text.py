"""Words, names and sentences, as the index and the report writers both see them."""

import re
import unicodedata
from functools import lru_cache

import sentencex  # type: ignore[import-untyped]
import snowballstemmer  # type: ignore[import-untyped]

from agentkit._common.text import clip, printable

__all__ = [
    "cleaned",
    "clip",
    "keywords",
    "names",
    "one_line",
    "sentences",
    "stems",
    "subject_of",
    "tokens",
]

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all also am an and any are as at be because been before being between both
        but by can could d did do does doing during each either for from had has have having he her
        here hers him his how i if in into is it its itself ll m me my no nor not of on or other our
        out over re s shall she should so some such t than that the their them then there these they
        this those through to too under until up ve versus very vs was we were what when where
        whether which while who whom whose why will with would you your""",
    )
)
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: spaces do not mark off their words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+"
)
# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel points: people type without them.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
# Colour codes, soft hyphens, zero-width spaces and direction marks.
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\0\xad\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_SIGNS = re.compile(r"(?<=\b[A-Za-z])(?:\+\+|#)(?![A-Za-z#])")  # C++ and C# are not C.
_LONGEST_STEMMED = 40
_IRREGULAR = dict(
    re.findall(
        r"(\w+):(\w+)",
        """became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
        built:build children:child chose:choose chosen:choose froze:freeze frozen:freeze gave:give
        given:give got:get grew:grow grown:grow held:hold kept:keep knew:know known:know led:lead
        lost:lose made:make meant:mean men:man paid:pay ran:run said:say sang:sing sent:send
        shown:show sold:sell spent:spend sung:sing taken:take taught:teach told:tell took:take
        women:woman won:win written:write wrote:write""",
    )
)


class _Separators(dict[int, str]):
    """A `str.translate` table that turns all but letters, marks and digits into spaces."""

    def __missing__(self, code: int) -> str:
        self[code] = chr(code) if unicodedata.category(chr(code))[0] in "LMN" else " "
        return self[code]


_SEPARATORS = _Separators()


def cleaned(text: str) -> str:
    """Text with one kind of line end, and nothing that a terminal obeys or a database refuses."""
    text = re.sub("\r\n|[\r\v\f\x85]", "\n", text).replace("\xa0", " ")
    return printable(_INVISIBLE.sub("", text))


def one_line(text: str) -> str:
    """Cleaned text with single spaces for all its white space."""
    return " ".join(cleaned(text).split())


def tokens(text: str) -> list[str]:
    """The words of a text in their own case. Unspaced scripts give overlapping pairs."""
    if "++" in text or "#" in text:
        text = _SIGNS.sub(lambda signs: "sharp " if signs[0] == "#" else "pp ", text)
    if not text.isascii():
        text = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text))
        text = _UNSPACED.sub(_pairs, unicodedata.normalize("NFC", text).translate(_SEPARATORS))
    return text.translate(_SEPARATORS).split()


def _pairs(run: re.Match[str]) -> str:
    # The last character stands alone, so that each one begins a token.
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "


def is_unspaced(word: str) -> bool:
    """Whether a token is a piece of a script without spaces."""
    return _UNSPACED.match(word) is not None


def keywords(text: str) -> dict[str, str]:
    """The words that carry meaning, in order, as a map from each stem to its first spelling."""
    found: dict[str, str] = {}
    previous = ""
    for token in tokens(text):
        word = token.casefold()
        is_acronym = len(token) > 1 and token.isupper() and not text.isupper()
        ends_run = is_unspaced(word) and previous[1:] == word
        if (is_acronym or word not in _STOP_WORDS) and not ends_run:
            found.setdefault(_stem(word), word)
        previous = word
    return found


def stems(text: str) -> list[str]:
    """The stem of every word, in order."""
    return [_stem(word) for word in tokens(text.casefold())]


def base_form(word: str) -> str:
    """What stemmers miss in a lower-case word: "paid" and "payment" are both "pay"."""
    if len(word) > 6 and word.endswith(("ment", "ments")):
        return word[: word.rindex("ment")]
    return str(_IRREGULAR.get(word, word))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if len(word) > _LONGEST_STEMMED:
        return word
    # A stemmer has state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(base_form(word)))


def names(text: str) -> dict[str, str]:
    """The keywords that are capitalised other than by starting a sentence."""
    found: list[str] = []
    for sentence in sentences(text):
        words = tokens(sentence)
        starts_with_name = len(words) > 1 and words[1][0].isupper()
        found += [word for word in words[0 if starts_with_name else 1 :] if word[0].isupper()]
    return keywords(" ".join(found).casefold())


def subject_of(title: str) -> str:
    """What other text calls a passage: "Mercury (planet)" is "mercury"."""
    return " ".join(tokens(re.sub(r" \([^()]*\)$", "", title))).casefold()


def sentences(text: str) -> list[str]:
    """The sentences of a text, each on one line."""
    found = (" ".join(part.split()) for part in sentencex.segment("en", cleaned(text)))
    return [sentence for sentence in found if sentence]
