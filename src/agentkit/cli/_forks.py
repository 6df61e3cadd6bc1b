"""`agentkit history` and `fork`."""

import asyncio
from typing import Annotated
from uuid import uuid4

from typer import Option

from agentkit.cli import _display
from agentkit.cli._console import View, who, without_logs
from agentkit.cli._display import say
from agentkit.cli._graphs import catalog_of, runner_for
from agentkit.cli._options import AnyId, By, Db, Graph, Json, Limit, parsed_json

# What the research systems conclude. The rest of their state is records, whose ids always differ.
_OUTCOME = ("query", "plan", "queries", "phase", "outcome", "report")


def history(
    any_id: AnyId, limit: Limit = 100, as_json: Json = False, graph: Graph = None, db: Db = None
) -> None:
    """List the steps of a thread. Times are UTC."""
    with runner_for(any_id, graph, db) as (runner, thread_id, _):
        steps = runner.history(thread_id, limit=limit)
    if as_json:
        return _display.print_json(steps)
    for step in steps:
        say(f"{step.number:4}  {step.at:%Y-%m-%d %H:%M:%S}  {', '.join(step.nodes)}")
    return None


def fork(
    any_id: AnyId,
    before: Annotated[
        str, Option(metavar="STEP", help="A node's name, or a number from `agentkit history`.")
    ],
    values: Annotated[
        str, Option(metavar="JSON", help="Changes to the state, as an object.", show_default=False)
    ] = "{}",
    thread: Annotated[str | None, Option(metavar="ID", help="The new thread's id.")] = None,
    by: By = None,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Run a changed copy of a thread from before a step, and show how the outcomes differ."""
    changed, new_id = parsed_json("--values", values), thread or str(uuid4())
    with runner_for(any_id, graph, db) as (runner, source, recipe):
        if recipe:
            recipe |= {"out": None, "handoffs": None}  # Those files are the original's.
            catalog_of(runner.graph.checkpointer).remember(new_id, runner.name, recipe)
        step = int(before) if before.isdecimal() else before
        run = asyncio.run(
            runner.afork(source, before=step, values=changed, new_thread_id=new_id, by=who(by))
        )
        view, changes = View(runner, recipe, as_json, db, graph), runner.diff(source, new_id)
        if as_json:
            diff = {key: change._asdict() for key, change in changes.items()}
            _display.print_json(vars(run) | {"diff": diff})
        else:
            say(f"{_display.standing(run)} From the original (-) to it (+):", "bold")
            shown = _OUTCOME if view.is_research else without_logs(changes)
            _display.changes({key: changes[key] for key in shown if key in changes})
        view.conclude(run)
