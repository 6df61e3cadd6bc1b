"""Work out what ledger 7 keeps for a reviewer: verdicts, outcomes, edits and words to search."""

from collections import defaultdict
from collections.abc import Iterator

from agentkit.store import _requests, _voting, _words
from agentkit.store._database import Session, dump
from agentkit.store._requests import TERMS_KEY, Request, terms_of

_AT_A_TIME = 400


def upgrade(session: Session) -> None:
    session.execute(
        "UPDATE agentkit_requests AS r SET effect_id = e.id,"
        " outcome = CASE WHEN e.status IN ('done', 'undoing', 'undone') THEN 'done' ELSE 'owed' END"
        " FROM agentkit_effects e"
        " WHERE r.status = 'answered' AND e.thread_id = r.thread_id AND e.ticket_id = r.subject"
    )
    for requests in _pages(session):
        _words.save(session, {request.id: request.words for request in requests})
        _classify(session, requests)
        for request in requests:
            if terms_of(request.value).get("edited"):
                _list_edits(session, request)
            if effect_id := _requests.effect_in_doubt(request.value):
                _requests.change(session, request, effect_id=effect_id)
                if request.status == "answered":
                    _voting.give_up_if_aborted(session, request, request.answer)


def _classify(session: Session, requests: list[Request]) -> None:
    alike = defaultdict(list)
    for request in requests:
        verdict = None if request.status == "open" else _requests.verdict_on(request)
        alike[verdict, _requests.is_about_failure(request.value)].append(request.id)
    for (verdict, is_about_failure), ids in alike.items():
        session.execute(
            "UPDATE agentkit_requests SET verdict = :verdict, is_about_failure = :failure"
            " WHERE id IN (EACH_OF(:ids))",
            verdict=verdict,
            failure=is_about_failure,
            ids=dump(ids),
        )


def _pages(session: Session) -> Iterator[list[Request]]:
    rows = session.execute("SELECT seq FROM agentkit_requests WHERE awaits IS NULL ORDER BY seq")
    for first in rows[::_AT_A_TIME]:
        condition = "seq >= :seq AND awaits IS NULL ORDER BY seq LIMIT :limit"
        yield _requests.select(session, condition, seq=first["seq"], limit=_AT_A_TIME)


def _list_edits(session: Session, request: Request) -> None:
    """Each edit closed a request about the same subject."""
    edits = []
    for earlier in _requests.of_thread(session, request.thread_id):
        if earlier.id == request.id:
            break
        if earlier.subject == request.subject and earlier.status == "superseded" and earlier.answer:
            edits.append(_voting.edit_in(earlier))
    value = request.value | {TERMS_KEY: terms_of(request.value) | {"edits": edits}}
    _requests.change(session, request, value=value)
