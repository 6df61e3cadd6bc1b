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
            is_past = any(r.created_at >= (own.closed_at or 0) for r in asked.values() if r != own)
            completed = replace(
                ticket,
                status="void" if ticket.id in void else "valid",
                gate=Position(own.node or "", "", [["", "" if is_past else head]]),
                proposed=own.value["args"],
                roles=own.policy.get("roles", []),
            )
        _tickets.save(session, thread.id, thread.turn, completed)


def _is_gate(request: Request) -> bool:
    return request.kind == "approval" and request.status != "superseded"


def _void_ids(tickets: list[Ticket], asked: dict[str, Request], attempted: set[str]) -> set[str]:
    """Of the sign-offs of one effect the last counts, unless an earlier one has made the call.

    Branches with equal arguments look alike here, so a decision replaces at most one ticket, and
    only one from a gate that had asked before its own gate first did.
    """
    by_id = {ticket.id: ticket for ticket in tickets}
    gates = [*dict.fromkeys(request.node for request in asked.values())]
    standing: list[Request] = []
    void = set()
    for request in (r for r in asked.values() if r.status != "open" and not r.tool_call):
        signed_off = (
            earlier
            for earlier in standing
            if gates.index(earlier.node) < gates.index(request.node)
            and request.created_at >= (earlier.closed_at or 0)
            and request.name == earlier.name
            and request.value["args"]
            in (earlier.value["args"], by_id[earlier.subject].action["args"])
        )
        earlier, is_approved = next(signed_off, None), request.subject in by_id
        if earlier and is_approved and earlier.subject in attempted:
            void |= {request.subject} - attempted
            continue
        if earlier:
            void.add(earlier.subject)
            standing.remove(earlier)
        standing += [request] if is_approved else []
    return void
