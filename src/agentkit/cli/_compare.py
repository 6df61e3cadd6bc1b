"""`agentkit compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import agentkit
from agentkit.cli import _display
from agentkit.cli._display import note
from agentkit.cli._options import (
    BaseUrl,
    Budget,
    CacheSeconds,
    Corpus,
    Json,
    Model,
    Rate,
    Rerank,
    Reranker,
    Web,
)
from agentkit.cli._systems import Recipe, builder_of, parts_of, recipe_of, writing_options
from agentkit.errors import ConfigurationError

_NAMES = {"lab": "lab", "ask": "web_research", "research": "research"}


def compare(
    questions: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="CSV or JSON Lines. By default ten sample questions."),
    ] = None,
    corpus: Corpus = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    web: Web = False,
    cache_seconds: CacheSeconds = None,
    system: Annotated[
        str, Option(metavar="NAME", help="What meets the single agent: lab, ask or research.")
    ] = "lab",
    model: Model = None,
    base_url: BaseUrl = None,
    requests_per_second: Rate = None,
    temperature: Annotated[float | None, Option(metavar="N", help="The model's.")] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="The model's longest reply.")
    ] = None,
    context_chars: Annotated[
        int, Option(metavar="N", help="The most source text in one prompt.")
    ] = 4000,
    budget: Budget = None,
    judge: Annotated[
        str | None, Option(metavar="PROVIDER:NAME", help="By default --model. `none` for no judge.")
    ] = None,
    price_as: Annotated[
        str | None, Option(metavar="PROVIDER:NAME", help="Work out the cost at this model's price.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="Only the first N questions.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes the random orders.")] = 0,
    out: Annotated[
        Path, Option(metavar="FOLDER", help="For the results. A killed run goes on from there.")
    ] = Path("comparison"),
    as_json: Json = False,
) -> None:
    """Find out whether several agents beat one, on your questions."""
    from agentkit.evals import SAMPLE_CORPUS, SAMPLE_QUESTIONS

    if system not in _NAMES:
        raise ConfigurationError(f"--system must be one of {', '.join(_NAMES)}, not {system!r}.")
    asked = agentkit.load_questions(questions or SAMPLE_QUESTIONS)[:limit]
    recipe = recipe_of(
        _NAMES[system],
        corpus=corpus or (None if questions or web else [SAMPLE_CORPUS]),
        model=model,
        base_url=base_url,
        web=web,
        cache_seconds=cache_seconds,
        budget=budget,
        requests_per_second=requests_per_second,
        temperature=temperature,
        max_tokens=max_tokens,
    )
    recipe |= writing_options(rerank, reranker)
    parts = parts_of(recipe)
    parts["context_chars"] = context_chars
    comparison = agentkit.compare(
        {
            system: builder_of(recipe["system"])(**parts),
            "single agent": agentkit.build_baseline_system(**parts),
        },
        asked,
        judge=None if judge == "none" else judge or parts["model"],
        out=out,
        setup=_setup(recipe, context_chars),
        price_as=price_as,
        seed=seed,
        on_progress=note,
    )
    if as_json:
        _display.print_json(comparison)
    else:
        _display.markdown(comparison.markdown())
    note(f"The results are in {out}")


def _setup(recipe: Recipe, context_chars: int) -> str:
    """All that changes an answer, so that results from two setups are never mixed."""
    places = [f"{Path(path).parent.name}/{Path(path).name}" for path in recipe["corpus"]]
    places += ["the web"] * bool(recipe["web"])
    options = recipe["model_options"] | {"context_chars": context_chars}
    model = [recipe["model"]] + [
        f"{name} {options[name]:g}"
        for name in ("temperature", "max_tokens", "context_chars")
        if name in options
    ]
    sentences = [
        f"Model: {', '.join(model)}." if recipe["model"] else "No model.",
        f"Sources: {', '.join(places) or 'none'}.",
        *(f"Budget: {limit:g} {name}." for name, limit in recipe["budget"].items()),
    ]
    if rerank := recipe["rerank"]:
        sentences.append("Reranked." if rerank is True else f"Reranked by {Path(rerank).name}.")
    return " ".join(sentences)
