"""The items of a reviewer's views: requests, and threads that no request stands for."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from agentkit.store import _attention, _audit, _outcomes, _requests, _threads
from agentkit.store._database import Row, Session, dump, load
from agentkit.store._effects import Effect, effect_of
from agentkit.store._requests import Request
from agentkit.store._threads import Thread

THREAD_PREFIX = "thread:"
"""With a thread's id, the id of its item."""

_LISTED = "IN (EACH_OF(:ids))"


@dataclass(frozen=True, kw_only=True)
class Item:
    """One row of a view.

    Attributes:
        effect: The latest attempt at what the request approved, or asked about.
        doubts: For a thread's own item: its effects that are in doubt.
        is_at_work: Whether its thread is running, or was left for a worker a short while ago.
        changed_at: When its thread last changed.
        dismissal: `by` and `note`, if a person has marked it as handled.
    """

    id: str
    thread: Thread
    request: Request | None
    effect: Effect | None
    doubts: list[Effect]
    needs_attention: bool
    is_at_work: bool
    changed_at: float
    dismissal: Row | None

    @property
    def is_of_this_turn(self) -> bool:
        return not self.request or self.request.turn == self.thread.turn


def find(session: Session, ids: Collection[str], now: float) -> list[Item]:
    """Those of these items that exist, in this order."""
    found = _requests.select(session, f"id {_LISTED} AND awaits IS NULL", ids=dump([*ids]))
    requests = {request.id: request for request in found}
    own = {each: each[len(THREAD_PREFIX) :] for each in ids if each.startswith(THREAD_PREFIX)}
    thread_ids = own | {request.id: request.thread_id for request in found}
    more = f"updated_at AS changed_at, {_attention.IS_AT_WORK} AS is_at_work"
    threads = _threads.with_columns(session, [*thread_ids.values()], more, now=now)
    urgent = _needing_attention(session, found, [*own.values()], now)
    effect_ids = [request.effect_id for request in found if request.effect_id]
    effects: dict[str | None, Effect] = {e.id: e for e in _effects(session, "id", effect_ids)}
    doubts = _effects(session, "thread_id", [*own.values()], _attention.IS_LEFT_IN_DOUBT)
    dismissals = _dismissals(session, [r.thread_id for r in found if r.outcome == "dismissed"])

    def item(item_id: str, thread: Thread, columns: Row) -> Item:
        request, whose = requests.get(item_id), (own.get(item_id), thread.tenant)
        return Item(
            id=item_id,
            thread=thread,
            request=request,
            effect=effects.get(request.effect_id) if request else None,
            doubts=[each for each in doubts if (each.thread_id, each.tenant) == whose],
            needs_attention=item_id in urgent,
            is_at_work=bool(columns["is_at_work"]),
            changed_at=columns["changed_at"],
            dismissal=dismissals.get(item_id),
        )

    return [
        item(each, *threads[thread_ids[each]]) for each in ids if thread_ids.get(each) in threads
    ]


def dismiss(session: Session, item: Item, now: float, **by_and_note: str) -> None:
    """Record that a person has dealt with a thread, or an approval that was not carried out."""
    thread_id, request = item.thread.id, item.request
    for effect in item.doubts:
        _outcomes.give_up(session, thread_id, effect.ticket_id, "dismissed")
    if not request:
        return _audit.record(session, thread_id, "dismissed", now, **by_and_note)
    for request_id in _outcomes.give_up(session, thread_id, request.ticket, "dismissed"):
        if dismissed := _requests.find(session, request_id):
            _requests.audit(session, dismissed, "dismissed", now, **by_and_note)
    return None


def _needing_attention(
    session: Session, requests: list[Request], thread_ids: list[str], now: float
) -> set[str]:
    urgent = {r.id for r in requests if r.is_about_failure and r.status == "open"}
    urgent -= {request.id for request in requests if request.is_overdue(now)}
    # As a column, so that the planner goes by the ids and not by the condition's own index.
    query = f"SELECT id, ({_attention.IS_NOT_CARRIED_OUT}) AS holds FROM agentkit_requests r"
    owed = [request.id for request in requests if request.outcome == "owed"]
    urgent |= {r["id"] for r in _among(session, f"{query} WHERE id", owed, now=now) if r["holds"]}
    query = f"SELECT id FROM agentkit_threads t WHERE {_attention.HAS_STOPPED} AND id"
    return urgent | {THREAD_PREFIX + r["id"] for r in _among(session, query, thread_ids, now=now)}


def _effects(
    session: Session, column: str, ids: list[str], condition: str = "TRUE"
) -> list[Effect]:
    rows = _among(session, f"SELECT * FROM agentkit_effects e WHERE {condition} AND {column}", ids)
    return [*map(effect_of, rows)]


def _dismissals(session: Session, thread_ids: list[str]) -> dict[str, Row]:
    query = "SELECT details FROM agentkit_audit WHERE event = 'dismissed' AND thread_id"
    found = (load(row, "details")["details"] for row in _among(session, query, thread_ids))
    return {details.get("pending_id"): details for details in found}


def _among(session: Session, query: str, ids: list[str], **params: Any) -> list[Row]:
    """`query` ends with the column that must be one of the ids."""
    return session.execute(f"{query} {_LISTED}", ids=dump(ids), **params) if ids else []
