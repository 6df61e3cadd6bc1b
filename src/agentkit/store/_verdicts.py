"""What a closed request came to, in one word, whichever format its answer has."""

from typing import Any, Literal

Verdict = Literal["approved", "edited", "sent_back", "rejected", "answered", "expired", "withdrawn"]

_BY_TYPE: dict[str, Verdict] = {
    "approve": "approved",
    "always": "approved",
    "accept": "approved",
    "edit": "edited",
    "revise": "sent_back",
    "reject": "rejected",
    "ignore": "rejected",
}


def parts_of(answer: Any) -> list[Any]:
    """An answer about several calls has one part for each."""
    match answer:
        case {"decisions": [{"type": _}, *_] as parts} | ([{"type": _}, *_] as parts):
            return [*parts]
    return [answer]


def types_in(answer: Any) -> list[Any]:
    """Each part's `type`, or None where it has none."""
    return [part.get("type") if isinstance(part, dict) else None for part in parts_of(answer)]


def verdict_of(status: str, answer: Any, *, was_edited: bool = False) -> Verdict:
    if status == "expired":
        return "expired"
    if status == "superseded" and answer is None:
        return "withdrawn"
    verdicts = {_BY_TYPE.get(str(each), "answered") for each in types_in(answer)}
    if verdicts == {"approved", "edited"} or (verdicts == {"approved"} and was_edited):
        return "edited"
    return verdicts.pop() if len(verdicts) == 1 else "answered"
