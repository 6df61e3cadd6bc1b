"""The research systems, from a command's options to a recipe, and from that to a graph."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import agentkit
from agentkit._common.files import read_text
from agentkit._common.secrets import redact
from agentkit.cli._display import note
from agentkit.cli._options import parsed_json, parsed_limits, webhook
from agentkit.errors import ConfigurationError

if TYPE_CHECKING:
    from agentkit import Checkpointer, Reranker, Search

Recipe: TypeAlias = dict[str, Any]
"""What rebuilds a thread's graph. It is stored beside the thread, so it holds no secret."""

RECIPE_VERSION = 1
SYSTEMS = ("research", "web_research", "lab")

_BUDGET = {"tokens": int, "cost": float, "calls": int, "seconds": float}
_SKIPPED_SHOWN = 10
_WEBHOOK = "AGENTKIT_WEBHOOK_URL"


def recipe_of(
    system: str,
    corpus: list[Path] | None,
    web: bool,
    cache_seconds: int | None,
    budget: str | None,
    model: str | None,
    base_url: str | None,
    requests_per_second: float | None,
    **model_options: Any,
) -> Recipe:
    if not (corpus or model or web):
        raise ConfigurationError(
            "There is nothing to research with. Pass --corpus or --model, or --web."
        )
    if base_url and redact(base_url) != base_url:
        raise ConfigurationError(
            "--base-url is stored with the thread, so it cannot hold a secret. "
            "Set AGENTKIT_BASE_URL instead."
        )
    if cache_seconds and not web:
        raise ConfigurationError("--cache-seconds keeps web searches, so it needs --web.")
    given = {name: value for name, value in model_options.items() if value is not None}
    return {
        "version": RECIPE_VERSION,
        "system": system,
        "corpus": [str(path.expanduser().absolute()) for path in corpus or ()],
        "model": model,
        "model_options": {
            "base_url": base_url,
            "requests_per_second": requests_per_second,
            **given,
        },
        "web": web and {"cache_seconds": cache_seconds},
        "budget": parsed_limits("--budget", budget, _BUDGET, "calls=20,tokens=9000,cost=0.25"),
        "out": None,
    }


def writing_options(rerank: bool, reranker: str | None, wording: Path | None = None) -> Recipe:
    """The part of a recipe that says how reports are written. `rerank` is a model or `True`."""
    if reranker and Path(reranker).is_dir():
        reranker = str(Path(reranker).absolute())
    if reranker or rerank:
        _reranker(reranker or True)  # A wrong name is refused before there is a thread.
    phrases = parsed_json(str(wording), read_text(wording)) if wording else None
    return {"rerank": reranker or rerank, "wording": phrases}


def parts_of(recipe: Recipe) -> dict[str, Any]:
    """The arguments that every system's builder takes."""
    return {
        "search": _searches(recipe) or None,
        "model": agentkit.load_model(recipe["model"], **recipe["model_options"]),
        "rerank": _LoadedWhenNeeded(recipe["rerank"]) if recipe.get("rerank") else None,
        "wording": recipe.get("wording"),
        "budget": agentkit.Budget(**recipe.get("budget", {})),
    }


def build(recipe: Recipe, checkpointer: "Checkpointer") -> Any:
    options = parts_of(recipe)
    if recipe.get("webhook"):
        if not (url := os.environ.get(_WEBHOOK)):
            raise ConfigurationError(f"This answer is to be posted to a webhook. Set {_WEBHOOK}.")
        options["deliver"] = webhook(url)
    return builder_of(recipe["system"])(checkpointer=checkpointer, **options)


def builder_of(system: str) -> Any:
    return getattr(agentkit, f"build_{system}_system")


@cache
def _reranker(name: str | bool) -> "Reranker":
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    return agentkit.load_reranker(name) if isinstance(name, str) else agentkit.load_reranker()


@dataclass(frozen=True)
class _LoadedWhenNeeded:
    """Loading takes seconds, and showing or approving a report scores nothing."""

    name: str | bool

    def score(self, query: str, passages: Sequence[str]) -> Sequence[float]:
        return _reranker(self.name).score(query, passages)


def _searches(recipe: Recipe) -> "list[Search]":
    corpora = [agentkit.Corpus(path) for path in recipe["corpus"]]
    for corpus in corpora:
        for line in corpus.skipped[:_SKIPPED_SHOWN]:
            note(f"Skipped {line}")
        if (more := len(corpus.skipped) - _SKIPPED_SHOWN) > 0:
            note(f"Skipped {more} more in {corpus.path}")
    return [*corpora, *([_web(**recipe["web"])] if recipe.get("web") else [])]


def _web(cache_seconds: int | None) -> "Search":
    if not cache_seconds:
        return agentkit.WebSearch()
    from langgraph.cache.sqlite import SqliteCache
    from platformdirs import user_cache_path

    folder = user_cache_path("agentkit")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache: Any = SqliteCache(path=str(folder / "web-v1.sqlite"))
    return agentkit.WebSearch(cache=cache, cache_seconds=cache_seconds)
