"""Find the order numbers in a message."""

import re
import unicodedata

from agentkit import ConfigurationError

_TYPED = re.compile(
    r"(?:\b[o0]rd(?:er)?(?:\s*(?:id|no|nr|number)\b\.?)?(?:\s+is\b)?[\W_]{0,3}|#\s?)(\d{3,12})\b",
    re.I,
)
_BARE = re.compile(r"(?<![\w$€£.,/-])(\d{4,12})(?![\w%/-]|[.,]\d| (?:dollars|euros|pounds|usd))")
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

    def find(self, text: str, *, expected: bool = False) -> list[str]:
        """The ids that the text is about. A bare number counts only where one is `expected`."""
        text = unicodedata.normalize("NFKC", text)
        found = list((self._own or _TYPED).finditer(text))
        if expected and not found and not self._own:
            found = list(_BARE.finditer(text))
        meant = [match for match in found if not _RULED_OUT.search(text[: match.start()])]
        ids = (match[0] if self._own else f"ORD-{match[1]}" for match in meant or found)
        return list(dict.fromkeys(ids))

    def masked(self, text: str) -> str:
        """The text with one word in the place of each id."""
        return (self._own or _TYPED).sub(f" {PLACEHOLDER} ", unicodedata.normalize("NFKC", text))
