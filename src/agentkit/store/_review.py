"""The three views of a reviewer's inbox: what waits, what needs attention, and what was decided.

An item is a request, or a thread that has stopped with no request to stand for it. Each view
has an index that holds all that it filters by, so a count reads no request's payload.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from agentkit.store import _audit, _outcomes, _requests, _threads
from agentkit.store._database import Row, Session, dump, load
from agentkit.store._effects import Effect
from agentkit.store._requests import ASKS_A_PERSON, Request
from agentkit.store._threads import LEASED, Thread
from agentkit.store._verdicts import Verdict
from agentkit.store._words import folded

View = Literal["waiting", "attention", "decided"]

THREAD_PREFIX = "thread:"
"""With a thread's id, the id of its item."""

_UNSWEPT_SECONDS = 60
_OWNERS = ("tenant", "graph")
_LISTED = "id IN (EACH_OF(:ids))"
_LIVE = f"{ASKS_A_PERSON} AND coalesce(expires_at > :now, TRUE)"
_CLOSED_AT = "coalesce(closed_at, expires_at)"
_IS_AT_WORK = f"({LEASED} OR t.queued = 1)"
# An approval is not overdue while its run goes on, or waits for something that comes before it.
_NOT_CARRIED_OUT = (
    "r.outcome = 'owed' AND NOT EXISTS (SELECT 1 FROM agentkit_effects e"
    "  WHERE e.id = r.effect_id AND e.status IN ('done', 'undone'))"
    " AND NOT EXISTS (SELECT 1 FROM agentkit_threads t WHERE t.id = r.thread_id AND t.turn = r.turn"
    f"  AND ({_IS_AT_WORK} OR (t.status = 'waiting' AND (r.effect_id IS NULL OR EXISTS ("
    "   SELECT 1 FROM agentkit_requests asked WHERE asked.thread_id = t.id"
    "   AND asked.turn = t.turn AND asked.status = 'open' AND asked.is_about_failure = 1)))))"
)
_HAS_STOPPED = (
    "t.id IN (SELECT id FROM agentkit_threads WHERE status IN ('running', 'stalled', 'failed')"
    "  UNION SELECT thread_id FROM agentkit_requests WHERE status = 'open'"
    f"  AND {_requests.DUE_AT} <= :unswept AND expires_at <= :unswept)"
    f" AND NOT {_IS_AT_WORK} AND NOT EXISTS (SELECT 1 FROM agentkit_requests r"
    f"  WHERE r.thread_id = t.id AND r.turn = t.turn AND {_NOT_CARRIED_OUT})"
)
_REQUESTS: dict[View, list[tuple[str, str]]] = {
    "waiting": [("created_at", f"{_LIVE} AND is_about_failure = 0")],
    "attention": [
        ("created_at", f"{_LIVE} AND is_about_failure = 1"),
        ("closed_at", _NOT_CARRIED_OUT),
    ],
    "decided": [(_CLOSED_AT, "awaits IS NULL AND (status <> 'open' OR expires_at <= :now)")],
}
"""For each part of a view: the time by which it is sorted, and which requests it has."""


class Place(NamedTuple):
    """An item's place in a view."""

    at: float
    id: str


@dataclass(frozen=True, kw_only=True)
class Filters:
    """`None` lets anything through.

    Attributes:
        search: Words, each of which an item must have.
        verdict: It narrows only what was decided.
        since: With `until`, it bounds the time by which the view is sorted.
    """

    tenant: str | None
    graph: str | None
    name: str | None = None
    search: str = ""
    verdict: Verdict | None = None
    since: float | None = None
    until: float | None = None


@dataclass(frozen=True)
class Item:
    """One row of a view.

    Attributes:
        effect: The latest attempt at what the request approved, or asked about.
        changed_at: When its thread last changed.
        dismissal: `by` and `note`, if a person has marked it as handled.
    """

    thread: Thread
    request: Request | None
    effect: Effect | None
    needs_attention: bool
    changed_at: float
    dismissal: Row | None

    @property
    def id(self) -> str:
        return self.request.id if self.request else THREAD_PREFIX + self.thread.id


def counts(session: Session, filters: Filters, now: float) -> dict[View, int]:
    def count(view: View) -> int:
        query, params = _query(view, filters, now)
        return int(session.execute(f"SELECT count(*) AS n FROM ({query}) v", **params)[0]["n"])

    return {view: count(view) for view in get_args(View)}


def places(
    session: Session,
    view: View,
    filters: Filters,
    now: float,
    *,
    after: Place | None,
    is_newest_first: bool,
    limit: int,
) -> list[Place]:
    query, params = _query(view, filters, now)
    past, order = ("<", "DESC") if is_newest_first else (">", "ASC")
    condition = f"at {past}= :at AND (at {past} :at OR id {past} :id)" if after else "TRUE"
    rows = session.execute(
        f"SELECT * FROM ({query}) v WHERE {condition} ORDER BY at {order}, id {order} LIMIT :limit",
        **params | (after._asdict() if after else {}),
        limit=limit,
    )
    return [Place(**row) for row in rows]


def names(session: Session, filters: Filters) -> list[Row]:
    """Each pair of a graph and an action that a person was ever asked about."""
    query = "SELECT DISTINCT graph, name FROM agentkit_requests WHERE awaits IS NULL"
    return session.execute(" AND ".join([query, *_equal(filters)]), **vars(filters))


def items(session: Session, ids: Collection[str], filters: Filters, now: float) -> list[Item]:
    """Those of these items that exist, and are of the filters' tenant and graph."""
    requests = _requests.select(session, f"{_LISTED} AND awaits IS NULL", ids=dump([*ids]))
    by_id = {request.id: request for request in requests}
    thread_ids = {
        each: each[len(THREAD_PREFIX) :] for each in ids if each.startswith(THREAD_PREFIX)
    }
    urgent = _needing_attention(session, [*by_id], [*thread_ids.values()], now)
    thread_ids |= {request.id: request.thread_id for request in requests}
    threads = _threads.with_times(session, [*thread_ids.values()])
    effects, dismissals = _effects_of(session, requests), _dismissals_of(session, requests)
    found = []
    for item_id in ids:
        thread, changed_at = threads.get(thread_ids.get(item_id, ""), (None, 0.0))
        if thread and all(getattr(filters, key) in (None, getattr(thread, key)) for key in _OWNERS):
            request = by_id.get(item_id)
            effect = effects.get(request.effect_id) if request else None
            is_urgent, dismissal = item_id in urgent, dismissals.get(item_id)
            found.append(Item(thread, request, effect, is_urgent, changed_at, dismissal))
    return found


def dismiss(session: Session, item: Item, now: float, **by_and_note: str) -> None:
    """Record that a person has dealt with a thread, or an approval that was not carried out."""
    if not item.request:
        _audit.record(session, item.thread.id, "dismissed", now, **by_and_note)
    elif _outcomes.note_given_up(session, item.thread.id, item.request.subject, "dismissed"):
        _requests.audit(session, item.request, "dismissed", now, **by_and_note)


def _needing_attention(
    session: Session, request_ids: list[str], thread_ids: list[str], now: float
) -> set[str]:
    urgent = " OR ".join(f"({condition})" for _, condition in _REQUESTS["attention"])
    query = f"SELECT id FROM agentkit_requests r WHERE {_LISTED} AND ({urgent})"
    found = {row["id"] for row in session.execute(query, ids=dump(request_ids), now=now)}
    query = f"SELECT id FROM agentkit_threads t WHERE {_LISTED} AND {_HAS_STOPPED}"
    stopped = session.execute(query, ids=dump(thread_ids), **_times(now)) if thread_ids else []
    return found | {THREAD_PREFIX + row["id"] for row in stopped}


def _effects_of(session: Session, requests: list[Request]) -> dict[str | None, Effect]:
    ids = dump([request.effect_id for request in requests if request.effect_id])
    rows = session.execute(f"SELECT * FROM agentkit_effects WHERE {_LISTED}", ids=ids)
    return {row["id"]: Effect(**load(row, "action", "result")) for row in rows}


def _dismissals_of(session: Session, requests: list[Request]) -> dict[str, Row]:
    rows = session.execute(
        "SELECT details FROM agentkit_audit"
        " WHERE thread_id IN (EACH_OF(:ids)) AND event = 'dismissed' ORDER BY seq",
        ids=dump([request.thread_id for request in requests if request.outcome == "dismissed"]),
    )
    found = (load(row, "details")["details"] for row in rows)
    return {details.get("pending_id"): details for details in found}


def _query(view: View, filters: Filters, now: float) -> tuple[str, dict[str, Any]]:
    """It gives the `at` and the `id` of each item."""
    patterns = {
        f"word{n}": "%" + re.sub("[!%_]", r"!\g<0>", word) + "%"
        for n, word in enumerate(folded(filters.search).split())
    }

    def having(text: str) -> str:
        return " AND ".join(f"{text} LIKE :{name} ESCAPE '!'" for name in patterns) or "TRUE"

    narrowed = [*_equal(filters)]
    if patterns:
        words = "SELECT 1 FROM agentkit_request_words w WHERE w.seq = r.seq"
        narrowed.append(f"EXISTS ({words} AND {having('words')})")
    if filters.verdict and view == "decided":
        narrowed.append("coalesce(verdict, 'expired') = :verdict")
    parts = [
        _select(at, "id", "requests r", [condition, *narrowed], filters)
        for at, condition in _REQUESTS[view]
    ]
    if view == "attention" and filters.name is None:
        stopped = [_HAS_STOPPED, *_equal(filters), having("lower(id || coalesce(error, ''))")]
        parts.append(_select("updated_at", ":prefix || id", "threads t", stopped, filters))
    params = vars(filters) | patterns | _times(now) | {"prefix": THREAD_PREFIX}
    return " UNION ALL ".join(parts), params


def _select(at: str, item_id: str, table: str, conditions: list[str], filters: Filters) -> str:
    bounds = {f"{at} >= :since": filters.since, f"{at} < :until": filters.until}
    conditions = [*conditions, *(bound for bound, value in bounds.items() if value is not None)]
    where = " AND ".join(conditions)
    return f"SELECT {at} AS at, {item_id} AS id FROM agentkit_{table} WHERE {where}"


def _equal(filters: Filters) -> Iterator[str]:
    """Written so that no narrower index takes the place of the view's own."""
    given = (name for name in (*_OWNERS, "name") if getattr(filters, name) is not None)
    return (f"{name} || '' = :{name}" for name in given)


def _times(now: float) -> dict[str, float]:
    return {"now": now, "unswept": now - _UNSWEPT_SECONDS}
