"""`agentkit research`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import uuid4

import typer
from typer import Argument, Option

import agentkit
from agentkit._common.secrets import redact
from agentkit.cli._console import View, answer_types, who
from agentkit.cli._display import note
from agentkit.cli._graphs import RECIPE_VERSION, catalog_of, research_runner
from agentkit.cli._options import BaseUrl, By, Db, Json, Model
from agentkit.errors import ConfigurationError, InputError, InvalidAnswerError

if TYPE_CHECKING:
    from agentkit import Pending, Run


def research(
    question: Annotated[str, Argument(metavar="QUESTION", help="What to find out.")],
    corpus: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A file or folder to search. Repeatable."),
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    requests_per_second: Annotated[
        float | None, Option(metavar="N", help="A limit on calls to the model.")
    ] = None,
    max_iterations: Annotated[
        int | None, Option(metavar="N", help="The most rounds of research and writing.")
    ] = None,
    quality_threshold: Annotated[
        float | None, Option(metavar="0-100", help="Work that scores less is sent back.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Approve the report without asking.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the approved report here, as Markdown.")
    ] = None,
    by: By = None,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Research a question and write a cited report."""
    if not question.strip():
        raise InputError("The question is empty. Put it in quotes after `research`.")
    if not corpus and not model:
        raise ConfigurationError("There is nothing to research with. Pass --corpus or --model.")
    if base_url and redact(base_url) != base_url:
        raise ConfigurationError(
            "--base-url is stored with the thread, so it cannot hold a secret. "
            "Set AGENTKIT_BASE_URL instead."
        )
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise InputError(f"Cannot write {out}. Name a file in a folder that exists.")
    recipe = {
        "version": RECIPE_VERSION,
        "system": "research",
        "corpus": [str(path.expanduser().absolute()) for path in corpus or ()],
        "model": model,
        "model_options": {"base_url": base_url, "requests_per_second": requests_per_second},
        "out": out and str(out.absolute()),
    }
    options = {"max_iterations": max_iterations, "quality_threshold": quality_threshold}
    input = {"query": question} | {
        key: value for key, value in options.items() if value is not None
    }

    with agentkit.open_checkpointer(db) as checkpointer:
        runner, thread_id = research_runner(recipe, checkpointer), str(uuid4())
        catalog_of(checkpointer).remember(thread_id, runner.name, recipe)
        view = View(runner, recipe, as_json, db)
        try:
            run = view.follow(runner.astream(input, thread_id=thread_id, by=who(by)))
            run = _review(view, run, yes, who(by))
        except KeyboardInterrupt:
            view.hint(runner.get(thread_id))
            raise
        view.conclude(run)


def _review(view: View, run: "Run", yes: bool, by: str | None) -> "Run":
    def answered(answer: Any) -> "Run":
        return view.follow(view.runner.astream_resume(run.pending[0].id, answer, by=by))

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
        if run.pending or run.values["phase"] == "no_evidence":
            view.show(run)
    return run


def _prompt(pending: "Pending") -> dict[str, Any] | None:
    """The reviewer's answer, or None to leave the request waiting."""
    choices = [*(word for word in answer_types(pending) if word != "edit"), "later"]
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
