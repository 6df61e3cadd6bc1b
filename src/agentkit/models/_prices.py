"""Find a model's list price in genai-prices, by who served it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

# The clients that are pointed at other sellers' servers, each with the field that says where.
_URL_FIELDS = {"openai": "openai_api_base", "anthropic": "anthropic_api_url"}
# genai-prices takes "anthropic-bedrock" for Anthropic, but the cloud sets the price.
_CLOUDS = {"bedrock": "aws", "mantle": "aws", "azure": "azure", "vertex": "google"}
_OLLAMA_URL = re.compile(r":11434(?:/|$)")
_AWS_REGION = re.compile(r"^(?!global\.)[a-z-]+\.(?=[a-z]+\.)")
_REPEATED = re.compile(r"^(.+?)\1+$")


@dataclass(frozen=True)
class Destination:
    """Where a call was sent. A reply cannot tell: all that speak OpenAI's API say "openai"."""

    model: str | None = None
    provider: str | None = None
    url: str | None = None

    @classmethod
    def of_settings(cls, traced: Mapping[str, Any], fields: Mapping[str, Any]) -> Self:
        """From the metadata that LangChain traces a call with, and the chat model's fields."""
        url = next(filter(None, map(fields.get, _URL_FIELDS.values())), None)
        provider = traced.get("ls_provider")
        if not url and provider == "openai":  # Its client reads this behind LangChain's back.
            url = os.environ.get("OPENAI_BASE_URL")
        return cls(traced.get("ls_model_name"), provider, url and str(url))

    @classmethod
    def of_model(cls, model: object) -> Self:
        if isinstance(model, RunnableBinding):
            return cls.of_model(model.bound)
        if isinstance(model, BaseChatModel):
            return cls.of_settings(model._get_ls_params(), vars(model))
        # With fallbacks, say, only the reply knows who answered.
        return cls(getattr(model, "model_name", None))


def price(tokens: Mapping[str, Any], to: Destination, reply: Mapping[str, Any]) -> float | None:
    """US dollars for the tokens of a call, or `None`. `reply` is its `response_metadata`."""
    import genai_prices  # Loads its price list, which takes a while.

    def cached(*kinds: str) -> int:
        # OpenAI puts the service tier before the kind, and Anthropic splits writes by lifetime.
        details = tokens.get("input_token_details") or {}
        return sum(count or 0 for kind, count in details.items() if kind.endswith(kinds))

    written = cached("cache_creation", "_5m_input_tokens", "_1h_input_tokens")
    for seller in _sellers(to, reply):
        for name in _names(seller, to.model, reply.get("model_name")):
            with suppress(LookupError, ValueError):
                counted = genai_prices.Usage(
                    input_tokens=tokens["input_tokens"],
                    output_tokens=tokens["output_tokens"],
                    cache_read_tokens=cached("cache_read"),
                    cache_write_tokens=written,
                    cache_write_1h_tokens=cached("_1h_input_tokens"),
                )
                return float(genai_prices.calc_price(counted, name, provider_id=seller).total_price)
    return None


def _sellers(to: Destination, reply: Mapping[str, Any]) -> list[str]:
    """The ids of the price lists to look in, in order."""
    providers = [each.lower() for each in (to.provider, reply.get("model_provider")) if each]
    signs = f"{providers} {reply.get('system_fingerprint')}"
    if "ollama" in signs or _OLLAMA_URL.search(to.url or ""):
        return []  # Its models have the names of those that clouds sell.
    listed = [seller for each in providers if (seller := _listed(_cloud(each)))]
    if sellers := [seller for seller in listed if seller not in _URL_FIELDS]:
        return sellers[:1]
    if to.url and (host := _listed(url=to.url)):
        return [host]
    # This may be a gateway, so the name decides: "litellm" has genai-prices find the maker in it.
    return [*listed[:1], "litellm", "aws"]


def _cloud(provider: str) -> str:
    return next((cloud for word, cloud in _CLOUDS.items() if word in provider), provider)


def _listed(provider: str | None = None, url: str | None = None) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider(None, provider, url).id
    except LookupError:
        return None


def _names(seller: str, asked: str | None, answered: str | None) -> Iterator[str]:
    """The names that a model may be listed under, the most exact first."""
    # On Bedrock, only the id that was asked for tells a global price from a regional one.
    for given in filter(None, [asked, answered] if seller == "aws" else [answered or asked]):
        name = _REPEATED.sub(r"\1", given)  # Merging a stream's chunks joins their names.
        bare = name.rpartition("/")[2]  # Without "models/", or the front of an ARN.
        yield from dict.fromkeys([name, bare, _AWS_REGION.sub("", bare)])
