"""`agentkit research`, `ask` and `lab`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import uuid4

import typer
from typer import Option

import agentkit
from agentkit.cli._console import View, who
from agentkit.cli._display import note
from agentkit.cli._files import files_option
from agentkit.cli._graphs import catalog_of
from agentkit.cli._options import (
    BaseUrl,
    Budget,
    By,
    CacheSeconds,
    Corpus,
    Db,
    Json,
    Model,
    Out,
    Question,
    Queue,
    Rate,
    Rerank,
    Reranker,
    Web,
    Wording,
    Yes,
)
from agentkit.cli._systems import Recipe, build, recipe_of, writing_options
from agentkit.errors import ConfigurationError, InputError, InvalidAnswerError

if TYPE_CHECKING:
    from agentkit import Pending, Run


def research(
    question: Question,
    corpus: Corpus = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    wording: Wording = None,
    web: Web = False,
    cache_seconds: CacheSeconds = None,
    model: Model = None,
    base_url: BaseUrl = None,
    requests_per_second: Rate = None,
    budget: Budget = None,
    max_iterations: Annotated[
        int | None, Option(metavar="N", help="The most rounds of research and writing.")
    ] = None,
    quality_threshold: Annotated[
        float | None, Option(metavar="0-100", help="Work that scores less is sent back.")
    ] = None,
    yes: Yes = False,
    out: Out = None,
    by: By = None,
    queue: Queue = False,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Research a question and write a cited report."""
    recipe = recipe_of(
        "research", corpus, web, cache_seconds, budget, model, base_url, requests_per_second
    )
    options = {"max_iterations": max_iterations, "quality_threshold": quality_threshold}
    recipe |= writing_options(rerank, reranker, wording)
    recipe |= files_option(out=out)
    _run(recipe, {"query": question, **options}, yes, by, queue, as_json, db)


def ask(
    question: Question,
    corpus: Corpus = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    wording: Wording = None,
    web: Web = False,
    cache_seconds: CacheSeconds = None,
    model: Model = None,
    base_url: BaseUrl = None,
    requests_per_second: Rate = None,
    budget: Budget = None,
    user: Annotated[str | None, Option(metavar="ID", help="Whom the answer is for.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="Their session.")] = None,
    webhook: Annotated[
        bool, Option("--webhook", help="Post the approved answer to AGENTKIT_WEBHOOK_URL.")
    ] = False,
    yes: Yes = False,
    out: Out = None,
    by: By = None,
    queue: Queue = False,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Answer a question from three searches, and deliver the answer once it is approved."""
    recipe = recipe_of(
        "web_research", corpus, web, cache_seconds, budget, model, base_url, requests_per_second
    )
    recipe |= writing_options(rerank, reranker, wording)
    recipe |= files_option(out=out) | {"webhook": webhook}
    input = {"query": question, "user_id": user, "session_id": session}
    _run(recipe, input, yes, by, queue, as_json, db)


def lab(
    question: Question,
    corpus: Corpus = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    wording: Wording = None,
    web: Web = False,
    cache_seconds: CacheSeconds = None,
    model: Model = None,
    base_url: BaseUrl = None,
    requests_per_second: Rate = None,
    budget: Budget = None,
    handoffs: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write every handoff here, as JSON Lines, on --out's terms."),
    ] = None,
    yes: Yes = False,
    out: Out = None,
    by: By = None,
    queue: Queue = False,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Have a planner, searchers, a writer and a critic make a cited brief."""
    recipe = recipe_of(
        "lab", corpus, web, cache_seconds, budget, model, base_url, requests_per_second
    )
    recipe |= writing_options(rerank, reranker, wording)
    recipe |= files_option(out=out, handoffs=handoffs)
    _run(recipe, {"query": question}, yes, by, queue, as_json, db)


def _run(
    recipe: Recipe,
    input: dict[str, Any],
    yes: bool,
    by: str | None,
    queue: bool,
    as_json: bool,
    db: str | None,
) -> None:
    if not input["query"].strip():
        raise InputError("The question is empty. Put it in quotes after the command.")
    if queue and (yes or recipe["out"] or recipe.get("handoffs")):
        raise ConfigurationError(
            "With --queue this command ends before the report exists. Leave out --yes and the "
            "files, and use `agentkit approve` and `agentkit show --out` later."
        )
    input = {key: value for key, value in input.items() if value is not None}
    with agentkit.open_checkpointer(db) as checkpointer:
        runner, thread_id = agentkit.Runner(build(recipe, checkpointer)), str(uuid4())
        catalog_of(checkpointer).remember(thread_id, runner.name, recipe)
        view = View(runner, recipe, as_json, db)
        if queue:
            run = agentkit.Workers().start(runner, input, thread_id=thread_id, by=who(by))
            return view.handed_over(run)
        try:
            run = view.follow(runner.astream(input, thread_id=thread_id, by=who(by)), thread_id)
            run = _review(view, run, yes, who(by))
        except KeyboardInterrupt:
            view.hint(runner.get(thread_id))
            raise
        return view.conclude(run)


def _review(view: View, run: "Run", yes: bool, by: str | None) -> "Run":
    def answered(answer: Any) -> "Run":
        events = view.runner.astream_resume(run.pending[0].id, answer, by=by)
        return view.follow(events, run.thread_id)

    if yes and run.pending and run.pending[0].kind == "approval":
        run = answered("approve")
    view.show(run)
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (view.as_json or yes)
    while can_ask and run.pending and (answer := _prompt(run.pending[0])):
        try:
            run = answered(answer)
        except InvalidAnswerError as error:
            note(str(error))
            continue
        if run.pending or run.values["phase"] in ("no_evidence", "partial"):
            view.show(run)
    return run


def _prompt(pending: "Pending") -> dict[str, Any] | None:
    """The reviewer's answer, or None to leave the request waiting."""
    choices = [*(word for word in pending.choices if word != "edit"), "later"]
    try:
        meant: list[str] = []
        while len(meant) != 1:
            typed = typer.prompt(f"Your decision ({', '.join(choices)})").strip().lower()
            meant = [choice for choice in choices if choice.startswith(typed)]
        if meant == ["revise"]:
            return {"type": "revise", "feedback": typer.prompt("What should change")}
    except typer.Abort:
        return None
    return None if meant == ["later"] else {"type": meant[0]}
