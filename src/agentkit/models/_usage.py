"""What model calls cost."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

_Number = TypeVar("_Number", int, float)


class Usage(BaseModel):
    """Calls, tokens and price. `None` means unknown, and a sum with an unknown part is unknown.

    Add them with `+` or `sum`. Keep one in state as `usage.model_dump()`, and read it back with
    `Usage(**record)`.

    Attributes:
        calls: Requests to a model, the failed ones included. Always known.
        input_tokens: Tokens read, the cached ones included.
        output_tokens: Tokens written, reasoning included.
        cost: US dollars at list price.
        known_tokens: The tokens that were reported: a floor when the total is unknown.
        known_cost: The same for the cost.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    calls: NonNegativeInt = 0
    input_tokens: NonNegativeInt | None = Field(default_factory=lambda given: _unstated(given))
    output_tokens: NonNegativeInt | None = Field(default_factory=lambda given: _unstated(given))
    cost: NonNegativeFloat | None = Field(default_factory=lambda given: _unstated(given))
    known_tokens: NonNegativeInt = Field(
        default_factory=lambda given: (given["input_tokens"] or 0) + (given["output_tokens"] or 0)
    )
    known_cost: NonNegativeFloat = Field(default_factory=lambda given: given["cost"] or 0.0)

    @property
    def total_tokens(self) -> int | None:
        """Input and output tokens together."""
        return _add(self.input_tokens, self.output_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        if not isinstance(other, Usage):
            return NotImplemented
        return Usage.model_validate({name: _add(mine, getattr(other, name)) for name, mine in self})

    def __radd__(self, other: Literal[0]) -> "Usage":
        return self if other == 0 else NotImplemented

    def __str__(self) -> str:
        calls = f"{self.calls:,} {'call' if self.calls == 1 else 'calls'}"
        tokens = _shown("tokens", "{:,} tokens", self.total_tokens, self.known_tokens)
        return f"{calls}, {tokens}, {_shown('cost', '${:,.4f}', self.cost, self.known_cost)}"


def _unstated(given: dict[str, Any]) -> int | None:
    return None if given["calls"] else 0


def _add(one: _Number | None, other: _Number | None) -> _Number | None:
    return None if one is None or other is None else one + other


def _shown(name: str, template: str, total: float | None, floor: float) -> str:
    if total is not None:
        return template.format(total)
    return f"at least {template.format(floor)}" if floor else f"{name} unknown"


def usage_of_reply(reply: "AIMessage", model: str | None) -> Usage:
    """The usage of one call. `model` is the name to go by if the reply gives none."""
    about = reply.response_metadata
    name = about.get("model_name") or model
    return usage_of_call(reply.usage_metadata, name, about.get("model_provider"))


def usage_of_call(
    tokens: Mapping[str, Any] | None, model: str | None, provider: str | None
) -> Usage:
    """The usage of one call, from token counts in the shape of LangChain's `UsageMetadata`."""
    # Some servers send zeros in place of a count, and no prompt is that short.
    if not tokens or not tokens.get("input_tokens"):
        return Usage(calls=1)
    return Usage(
        calls=1,
        input_tokens=tokens["input_tokens"],
        output_tokens=tokens["output_tokens"],
        cost=_price(tokens, model, provider) if model else None,
    )


def _price(tokens: Mapping[str, Any], model: str, provider: str | None) -> float | None:
    import genai_prices  # Loads its price list, which takes a while.

    def cached(*kinds: str) -> int:
        # OpenAI puts the service tier before the kind, and Anthropic splits writes by lifetime.
        details = tokens.get("input_token_details") or {}
        return sum(count or 0 for kind, count in details.items() if kind.endswith(kinds))

    try:
        counted = genai_prices.Usage(
            input_tokens=tokens["input_tokens"],
            output_tokens=tokens["output_tokens"],
            cache_read_tokens=cached("cache_read"),
            cache_write_tokens=cached("cache_creation", "_5m_input_tokens", "_1h_input_tokens"),
            cache_write_1h_tokens=cached("_1h_input_tokens"),
        )
        return float(genai_prices.calc_price(counted, model, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return None
