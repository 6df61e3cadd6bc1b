"""Work out what ledger 3 keeps and ledger 2 left to the graph's state, for unfinished threads."""

from dataclasses import replace

from agentkit._langgraph import tables
from agentkit._langgraph.position import Position
from agentkit.store import _requests, _threads, _tickets
from agentkit.store._database import Session
from agentkit.store._requests import Request
from agentkit.store._threads import Thread
from agentkit.store._tickets import Ticket


def upgrade(session: Session) -> None:
    rows = session.execute(
        "SELECT id FROM agentkit_threads t WHERE status <> 'done' AND ("
        " EXISTS (SELECT 1 FROM agentkit_tickets WHERE thread_id = t.id AND turn = t.turn)"
        " OR EXISTS (SELECT 1 FROM agentkit_spending WHERE thread_id = t.id))"
    )
    for row in rows:
        thread = _threads.find(session, row["id"])
        if thread and (head := tables.newest_id(session, thread.id)):
            _mark_unsaved_spending(session, thread, head)
            asked = [r for r in _requests.of_turn(session, thread) if _is_gate(r)]
            for ticket in _tickets.of_turn(session, thread.id, thread.turn):
                _tickets.save(session, thread.id, thread.turn, _placed(ticket, asked, head))


def _mark_unsaved_spending(session: Session, thread: Thread, head: str) -> None:
    session.execute(
        "UPDATE agentkit_spending SET is_unsaved = 1"
        " WHERE thread_id = :id AND checkpoint_id >= :head",
        id=thread.id,
        head=head,
    )


def _is_gate(request: Request) -> bool:
    return request.kind == "approval" and request.status != "superseded"


def _placed(ticket: Ticket, asked: list[Request], head: str) -> Ticket:
    """The ticket with what its request tells of it. A later sign-off makes it void."""
    if not (own := next((request for request in asked if request.subject == ticket.id), None)):
        return replace(ticket, gate=Position("", "", [["", head]]))
    later = [r for r in asked if r is not own and r.created_at >= (own.closed_at or 0)]
    is_replaced = any(
        request.status != "open"
        and request.name == own.name
        and request.value["args"] in (ticket.action["args"], own.value["args"])
        for request in later
        if not request.tool_call
    )
    return replace(
        ticket,
        status="void" if is_replaced and not own.tool_call else "valid",
        gate=Position(own.node or "", "", [["", "" if later else head]]),
        proposed=own.value["args"],
        roles=own.policy.get("roles", []),
    )
