"""The commands that answer a request."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import agentkit
from agentkit.cli._console import View, who
from agentkit.cli._graphs import runner_for
from agentkit.cli._options import By, Db, Graph, Json, Queue, RequestId, Roles
from agentkit.errors import InvalidAnswerError


def approve(
    request: RequestId,
    notes: Annotated[str | None, Option(metavar="TEXT", help="A note for the record.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="The same as --notes.")] = None,
    by: By = None,
    role: Roles = None,
    queue: Queue = False,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Approve a request, and run on."""
    from agentkit.blocks import expand

    decision = expand(_decision("approve", note=note, notes=notes))
    _answer(request, decision, by, role, queue, as_json, graph, db)


def revise(
    request: RequestId,
    feedback: Annotated[str, Argument(metavar="FEEDBACK", help="What should change.")],
    by: By = None,
    role: Roles = None,
    queue: Queue = False,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Send a proposal back with feedback."""
    _answer(request, _decision("revise", feedback=feedback), by, role, queue, as_json, graph, db)


def reject(
    request: RequestId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why.")] = None,
    by: By = None,
    role: Roles = None,
    queue: Queue = False,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Reject a request."""
    _answer(request, _decision("reject", message=reason), by, role, queue, as_json, graph, db)


def reply(
    request: RequestId,
    text: Annotated[str, Argument(metavar="TEXT", help="What the customer will read.")],
    by: By = None,
    role: Roles = None,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Write to the customer in a take-over. That claims it, if nobody has."""
    _answer(request, _decision("reply", text=text), by, role, False, as_json, graph, db)


def answer(
    request: RequestId,
    value: Annotated[str, Argument(metavar="ANSWER", help="JSON, or plain text such as retry.")],
    by: By = None,
    role: Roles = None,
    queue: Queue = False,
    as_json: Json = False,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Give a request any other answer."""
    try:
        parsed = json.loads(value)
    except json.JSONDecodeError as error:
        if value.lstrip().startswith(("{", "[")):
            raise InvalidAnswerError(f"The answer is not valid JSON: {error}.") from error
        parsed = value
    _answer(request, parsed, by, role, queue, as_json, graph, db, needs_schema=False)


def _decision(kind: str, **comment: str | None) -> dict[str, str]:
    return {"type": kind} | {key: text for key, text in comment.items() if text is not None}


def _answer(
    request: str,
    value: Any,
    by: str | None,
    roles: list[str] | None,
    queue: bool,
    as_json: bool,
    graph: str | None,
    db: str | None,
    *,
    needs_schema: bool = True,
) -> None:
    with runner_for(request, graph, db) as (runner, thread_id, recipe):
        waiting = runner.inbox(thread_id=thread_id)
        if needs_schema and any(p.id == request and p.schema is None for p in waiting):
            # A node that tests `if interrupt(...)` would take our rejection for a yes.
            raise InvalidAnswerError(
                "This request does not say what answers it takes. "
                f"Give the exact one with: agentkit answer {request} JSON"
            )
        is_takeover = any(p.id == request and p.kind == "takeover" for p in waiting)
        view = View(runner, recipe, as_json, db, graph, with_conversation=is_takeover)
        voter: dict[str, Any] = {"by": who(by), "roles": roles or ()}
        if queue:
            view.handed_over(agentkit.Workers().resume(runner, request, value, **voter))
        else:
            view.finish(view.follow(runner.astream_resume(request, value, **voter), thread_id))
