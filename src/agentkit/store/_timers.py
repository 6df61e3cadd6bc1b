"""What time or an event does to an open request: a reminder, an escalation, or its end.

Each request has one due time, `_requests.DUE_AT`, by which a sweep finds it.
"""

from agentkit.store import _deliveries, _requests, _signals
from agentkit.store._database import Session
from agentkit.store._requests import Request

_EXPIRED = {"type": "reject", "message": "The request expired without an answer."}
_TIMED_OUT = {"type": "timeout"}
_AUDITED_AS = {"reminder": "reminded", "escalation": "escalated"}


def give_notices(session: Session, requests: list[Request], now: float) -> None:
    for request in requests:
        _give_notice(session, request, now)


def _give_notice(session: Session, request: Request, now: float) -> None:
    """Have the request announced again. Of two notices that are both due, the escalation goes."""
    later = {notice: at for notice, at in request.timers.items() if at > now}
    notice = "escalation" if "escalation" in request.timers.keys() - later else "reminder"
    _requests.change(
        session,
        request,
        notices=[*request.notices, notice],
        timers=later,
        wake_at=min(later.values(), default=None),
        announced=0,
    )
    _deliveries.forget(session, request.id)
    roles = request.policy.get("escalate_to") if notice == "escalation" else None
    _requests.audit(session, request, _AUDITED_AS[notice], now, roles=roles)


def end(session: Session, request: Request, now: float) -> Request | None:
    """Close the request, if its event has come or its time is up."""
    if request.awaits:
        # First, for its lock: an event that commits after the look below then wakes it anew.
        request = _requests.change(session, request, wake_at=None)
        if signal := _signals.take(session, request):
            answer = {"type": "event", "payload": signal["payload"]}
            return _requests.close(session, request, "answered", now, answer, signal["sent_by"])
    if not request.is_overdue(now):
        return None
    request = _requests.change(session, request, votes=[])
    answer = _TIMED_OUT if request.is_wait else _EXPIRED
    return _requests.close(session, request, "expired", now, answer, None)
