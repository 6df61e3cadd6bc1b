"""The commands that start, read, recover and cancel threads."""

import asyncio
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from typer import Argument, Option

import agentkit
from agentkit.cli import _display
from agentkit.cli._console import View, who
from agentkit.cli._graphs import catalog_of, open_catalog, own_runner, runner_for
from agentkit.cli._options import AnyId, By, Db, Graph, Json, Limit, Queue, Tenant, parsed_json
from agentkit.cli._systems import RECIPE_VERSION
from agentkit.errors import ConfigurationError, UnknownThreadError


def start(
    input: Annotated[str, Argument(metavar="INPUT", help="The graph's input, as JSON.")],
    graph: Graph = None,
    thread: Annotated[str | None, Option(metavar="ID", help="By default a new one.")] = None,
    supersede: Annotated[
        bool, Option("--supersede", help="Void the requests that the thread waits on.")
    ] = False,
    by: By = None,
    tenant: Tenant = None,
    queue: Queue = False,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Run your own graph on some input."""
    if not graph:
        raise ConfigurationError("Name the graph to start with --graph MODULE:NAME.")
    parsed = parsed_json("The input", input)
    recipe = {"version": RECIPE_VERSION, "graph": graph, "folder": str(Path.cwd())}
    thread = thread or str(uuid4())
    with own_runner(graph, db) as runner:
        catalog_of(runner.graph.checkpointer).remember(thread, runner.name, recipe, tenant)
        view = View(runner, recipe, as_json, db)
        options: dict[str, Any] = {"thread_id": thread, "supersede": supersede, "by": who(by)}
        options["tenant"] = tenant
        if queue:
            view.handed_over(agentkit.Workers().start(runner, parsed, **options))
        else:
            view.finish(view.follow(runner.astream(parsed, **options), thread))


def inbox(
    limit: Limit = 100,
    after: Annotated[str | None, Option(metavar="ID", help="List from after this one.")] = None,
    tenant: Tenant = None,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """List the requests that wait for an answer, oldest first."""
    with open_catalog(graph, db) as (catalog, name):
        requests = catalog.inbox(name, limit, after, tenant)
    (_display.print_json if as_json else _display.inbox)(requests)


def show(
    any_id: AnyId,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write an approved report here, as Markdown.")
    ] = None,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Show a thread and what it waits on."""
    with runner_for(any_id, graph, db) as (runner, thread_id, recipe):
        view, run = View(runner, recipe, as_json, db, graph), runner.get(thread_id)
        view.show(run)
        if out:
            view.save_report(run, out)
        view.hint(run)


def recover(
    any_id: Annotated[
        str | None, Argument(metavar="[ID]", help="The thread. Leave it out to list stalled ones.")
    ] = None,
    failed: Annotated[bool, Option("--failed", help="List the failed threads too.")] = False,
    limit: Limit = 100,
    tenant: Tenant = None,
    queue: Queue = False,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Continue a killed or failed run from its last step."""
    if any_id is None:
        with open_catalog(graph, db) as (catalog, name):
            stalled = catalog.stalled(name, limit, failed, tenant)
        if as_json:
            return _display.print_json(stalled)
        if not failed:
            _display.note("Add --failed to list the failed threads too.")
        return _display.say("\n".join(stalled) or f"No thread is stalled{' or failed' * failed}.")
    with runner_for(any_id, graph, db) as (runner, thread_id, recipe):
        view = View(runner, recipe, as_json, db, graph)
        if queue:
            return view.handed_over(agentkit.Workers().recover(runner, thread_id, tenant=tenant))
        return view.finish(asyncio.run(runner.arecover(thread_id, tenant=tenant)))


def cancel(
    any_id: AnyId, by: By = None, as_json: Json = False, graph: Graph = None, db: Db = None
) -> None:
    """Stop a thread for good. What was unfinished is never run."""
    with runner_for(any_id, graph, db) as (runner, thread_id, _):
        run = runner.cancel(thread_id, by=who(by))
    if as_json:
        return _display.print_json(run)
    news = {"cancelled": "is cancelled", "running": "stops when its running nodes have ended"}
    return _display.say(f"Thread {thread_id} {news.get(run.status, 'had nothing to stop')}.")


def audit(
    any_id: AnyId, tenant: Tenant = None, as_json: Json = False, graph: Graph = None, db: Db = None
) -> None:
    """Show who decided what on a thread, and what then ran. Times are UTC."""
    with open_catalog(graph, db) as (catalog, _):
        thread = catalog.thread_of(any_id)
        entries = catalog.audit(thread.id if thread else any_id, tenant)
    if not entries and not (thread and tenant in (None, thread.tenant)):
        raise UnknownThreadError(f"There is no request or thread {any_id!r} in this database.")
    (_display.print_json if as_json else _display.audit)(entries)
