"""The three views of a reviewer's inbox: what waits, what needs attention, and what was decided.

The two large ones each have an index that holds all that they filter by, so that a count reads
no request's payload.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from agentkit.store import _attention
from agentkit.store._database import Row, Session
from agentkit.store._requests import IS_LIVE
from agentkit.store._review_items import THREAD_PREFIX
from agentkit.store._threads import Thread
from agentkit.store._verdicts import Verdict
from agentkit.store._words import as_stored_amount, folded

View = Literal["waiting", "attention", "decided"]

_MOST_WORDS = 20
_CLOSED = "awaits IS NULL AND (status <> 'open' OR expires_at <= :now)"
_REQUESTS: dict[View, list[tuple[str, str]]] = {
    "waiting": [("created_at", f"{IS_LIVE} AND is_about_failure = 0")],
    "attention": [
        ("created_at", _attention.ASKS_ABOUT_FAILURE),
        ("closed_at", _attention.IS_NOT_CARRIED_OUT),
    ],
    "decided": [("coalesce(closed_at, expires_at)", _CLOSED)],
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

    def admits(self, thread: Thread) -> bool:
        return self.tenant in (None, thread.tenant) and self.graph in (None, thread.graph)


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


def _query(view: View, filters: Filters, now: float) -> tuple[str, dict[str, Any]]:
    """It gives the `at` and the `id` of each item."""
    typed = filters.search.split()[:_MOST_WORDS]
    params = vars(filters) | {"now": now, "prefix": THREAD_PREFIX}

    def having(words: str | None, error: str | None) -> str:
        each_word = (_any_form(word, words, error, params) for word in typed)
        return " AND ".join(each_word) or "TRUE"

    narrowed = [*_equal(filters)]
    if typed:
        error = "(SELECT error FROM agentkit_effects e WHERE e.id = r.effect_id)"
        found = having("words", error if view == "attention" else None)
        narrowed.append(
            f"EXISTS (SELECT 1 FROM agentkit_request_words w WHERE w.seq = r.seq AND {found})"
        )
    if filters.verdict and view == "decided":
        narrowed.append("coalesce(verdict, 'expired') = :verdict")
    parts = [
        _select(at, "id", "requests r", [condition, *narrowed], filters)
        for at, condition in _REQUESTS[view]
    ]
    if view == "attention" and filters.name is None:
        found = having(None, "(id || ' ' || coalesce(error, ''))")
        stopped = [_attention.HAS_STOPPED, *_equal(filters), found]
        parts.append(_select("updated_at", ":prefix || id", "threads t", stopped, filters))
    return " UNION ALL ".join(parts), params


def _any_form(typed: str, words: str | None, error: str | None, params: dict[str, Any]) -> str:
    """The condition that one of these two columns has the word. Its patterns go into `params`."""
    forms = [(words, folded(typed)), (words, as_stored_amount(typed))]
    if error:  # Nobody has folded an error's text, and SQLite's `lower` knows only ASCII.
        forms += [(f"lower({error})", folded(typed)), (error, typed)]
    likes = []
    for column, form in dict.fromkeys(forms):
        if column:
            params[name := f"pattern{len(params)}"] = "%" + re.sub("[!%_]", r"!\g<0>", form) + "%"
            likes.append(f"{column} LIKE :{name} ESCAPE '!'")
    return f"({' OR '.join(likes)})"


def _select(at: str, item_id: str, table: str, conditions: list[str], filters: Filters) -> str:
    bounds = {f"{at} >= :since": filters.since, f"{at} < :until": filters.until}
    conditions = [*conditions, *(bound for bound, value in bounds.items() if value is not None)]
    where = " AND ".join(conditions)
    return f"SELECT {at} AS at, {item_id} AS id FROM agentkit_{table} WHERE {where}"


def _equal(filters: Filters) -> Iterator[str]:
    """Written so that no narrower index takes the place of the view's own."""
    given = (name for name in ("tenant", "graph", "name") if getattr(filters, name) is not None)
    return (f"{name} || '' = :{name}" for name in given)
