"""Find the order numbers in a message."""

import re
import unicodedata

from agentkit import ConfigurationError

_TYPED = re.compile(
    r"(?:\b[o0]rd(?:er)?(?:\s*(?:id|no|nr|number)\b\.?)?(?:\s+is\b)?[\W_]{0,3}|#\s?)(\d{3,12})\b",
    re.I,
)
_BARE = re.compile(
    r"(?<![\w$€£₹.,/+@-])(?<![\d$€£₹] )(\d{4,12})"
    r"(?![\w%/@-]|[., ]\d| ?(?:[$€£₹]|dollars|euros|pounds|usd|eur|gbp))",
    re.I,
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_RULED_OUT = re.compile(r"\b(?:not|instead of|rather than|except|keep)(?: for| order)*\W*$", re.I)
PLACEHOLDER = "orderid"


class OrderIds:
    """With no pattern, `ord 1002`, `order #1002` and the like are all `ORD-1002`."""

    def __init__(self, pattern: str | re.Pattern[str] | None = None) -> None:
        try:
            self._own = re.compile(pattern, re.I) if isinstance(pattern, str) else pattern
        except re.error as error:
            raise ConfigurationError(
                f"order_id_pattern is no regular expression: {error}."
            ) from None

    def find(self, text: str) -> list[str]:
        """The ids that the text is about."""
        found = _meant(self._own or _TYPED, text)
        return [*dict.fromkeys(match[0] if self._own else f"ORD-{match[1]}" for match in found)]

    def are_ruled_out(self, text: str) -> bool:
        """Whether it names orders only to say that it does not mean them."""
        text = unicodedata.normalize("NFKC", text)
        found = [*(self._own or _TYPED).finditer(text)]
        return bool(found) and all(_RULED_OUT.search(text[: match.start()]) for match in found)

    def guess(self, text: str) -> list[str]:
        """The ids that bare numbers might be. A year counts only when it stands alone."""
        found = [] if self._own else _meant(_BARE, text)
        is_alone = not re.search(r"[^\W\d]", text)
        numbers = (match[1] for match in found if is_alone or not _YEAR.fullmatch(match[1]))
        return [f"ORD-{number}" for number in dict.fromkeys(numbers)]

    def masked(self, text: str) -> str:
        """The text with one word in the place of each id."""
        return (self._own or _TYPED).sub(f" {PLACEHOLDER} ", unicodedata.normalize("NFKC", text))


def _meant(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    text = unicodedata.normalize("NFKC", text)
    found = [*pattern.finditer(text)]
    return [match for match in found if not _RULED_OUT.search(text[: match.start()])] or found
