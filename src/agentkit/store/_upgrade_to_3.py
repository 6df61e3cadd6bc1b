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
            _complete_tickets(session, thread, head)


def _mark_unsaved_spending(session: Session, thread: Thread, head: str) -> None:
    session.execute(
        "UPDATE agentkit_spending SET is_unsaved = 1"
        " WHERE thread_id = :id AND checkpoint_id >= :head",
        id=thread.id,
        head=head,
    )


def _complete_tickets(session: Session, thread: Thread, head: str) -> None:
    """Add to each ticket what its request tells of it."""
    asked = {r.subject: r for r in _requests.of_turn(session, thread) if _is_gate(r)}
    tickets = _tickets.of_turn(session, thread.id, thread.turn)
    query = "SELECT ticket_id FROM agentkit_effects WHERE thread_id = :id"
    attempted = {row["ticket_id"] for row in session.execute(query, id=thread.id)}
    void = _void_ids(tickets, asked, attempted)
    for ticket in tickets:
        completed = replace(ticket, gate=Position("", "", [["", head]]))
        if own := asked.get(ticket.id):
            completed = replace(
                ticket,
                status="void" if ticket.id in void else "valid",
                gate=Position(own.node or "", "", [["", "" if _after(own, asked) else head]]),
                proposed=own.value["args"],
                roles=own.policy.get("roles", []),
            )
        _tickets.save(session, thread.id, thread.turn, completed)


def _is_gate(request: Request) -> bool:
    return request.kind == "approval" and request.status != "superseded"


def _after(own: Request, asked: dict[str, Request]) -> list[Request]:
    return [r for r in asked.values() if r is not own and r.created_at >= (own.closed_at or 0)]


def _void_ids(tickets: list[Ticket], asked: dict[str, Request], attempted: set[str]) -> set[str]:
    """Of the sign-offs of one effect the last counts, unless an earlier one has made the call."""
    issued, void = {ticket.id for ticket in tickets}, set()
    for ticket in tickets:
        if not (own := asked.get(ticket.id)) or own.tool_call:
            continue
        later = {
            request.subject
            for request in _after(own, asked)
            if request.status != "open"
            and not request.tool_call
            and request.name == own.name
            and request.value["args"] in (ticket.action["args"], own.value["args"])
        }
        if ticket.id in attempted and later <= issued:
            void |= later - attempted
        elif later:
            void.add(ticket.id)
    return void
