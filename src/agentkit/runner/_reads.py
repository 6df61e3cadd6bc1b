"""Look up a graph's threads and requests. Nothing here writes."""

from agentkit._langgraph.saved import Saved
from agentkit.errors import NotPendingError, UnknownThreadError
from agentkit.runner._settings import Settings
from agentkit.runner._views import (
    AuditEntry,
    Pending,
    Span,
    audit_entry_of,
    moment,
    pending_of,
    trace_of,
)
from agentkit.store import NO_TENANT, Request, Standing, Thread


def thread(settings: Settings, thread_id: str) -> Thread | None:
    found = settings.ledger.thread(thread_id)
    _check_ours(settings, thread_id, found)
    return found


def standing(settings: Settings, thread_id: str) -> Standing | None:
    found = settings.ledger.standing(thread_id)
    _check_ours(settings, thread_id, found.thread if found else None)
    return found


def _check_ours(settings: Settings, thread_id: str, thread: Thread | None) -> None:
    if not is_in_scope(settings, thread_id, thread):
        raise _unknown(settings, thread_id)
    if thread and thread.graph != settings.name:
        raise UnknownThreadError(
            f"Thread {thread.id!r} belongs to the graph {thread.graph!r}, not {settings.name!r}. "
            "Use that graph's Runner, or another thread id."
        )


def is_in_scope(settings: Settings, thread_id: str, thread: Thread | None) -> bool:
    """A free id is in anybody's. A thread that ran without a Runner has no tenant."""
    if thread:
        return settings.scope.admits(thread.tenant, thread.started_by)
    return settings.scope.admits(NO_TENANT, None) or not Saved.load(
        settings.checkpointer, thread_id
    )


def _unknown(settings: Settings, thread_id: str) -> UnknownThreadError:
    whose = f" for the tenant {tenant!r}" if (tenant := settings.scope.tenant) else ""
    return UnknownThreadError(f"The graph {settings.name!r} has no thread {thread_id!r}{whose}.")


def could_adopt(settings: Settings, thread_id: str) -> bool:
    """Whether the thread has checkpoints that this graph may have written."""
    head = Saved.load(settings.checkpointer, thread_id)
    return head is not None and {*head.nodes_run} <= settings.facts.release.graph.nodes.keys()


def check_known(settings: Settings, thread_id: str) -> None:
    found = thread(settings, thread_id)
    has_begun = found and (found.status != "new" or found.leased)
    if not has_begun and not could_adopt(settings, thread_id):
        raise _unknown(settings, thread_id)


def open_request(settings: Settings, pending_id: str) -> Request:
    """The request, or an error that says why it takes no answer."""
    request = settings.ledger.request(pending_id)
    if request is None or request.is_wait or settings.scope.tenant not in (None, request.tenant):
        raise NotPendingError(f"There is no request {pending_id!r}. The inbox lists the ids.")
    if request.graph != settings.name:
        raise NotPendingError(
            f"Request {pending_id} belongs to the graph {request.graph!r}, not {settings.name!r}. "
            f"Answer it through that graph's Runner, or compile(name={request.graph!r})."
        )
    if request.status != "open":
        raise NotPendingError(
            f"Request {request.id} {_fate(request)}.",
            outcome=request.status,
            answer=request.answer,
            by=request.answered_by,
        )
    return request


def pending(settings: Settings, pending_id: str) -> Pending:
    request = open_request(settings, pending_id)
    if request.is_overdue(settings.ledger.now()):
        raise NotPendingError(f"Request {request.id} has expired.", outcome="expired")
    return pending_of(request)


def _fate(request: Request) -> str:
    when = f"{moment(request.closed_at or 0):%Y-%m-%d %H:%M:%S} UTC"
    who = f" by {request.answered_by}" if request.answered_by else ""
    verdict = request.answer.get("type") if isinstance(request.answer, dict) else None
    return {
        "answered": f"was already answered{f' with {verdict}' if verdict else ''}{who} at {when}",
        "expired": f"expired and was rejected at {when}",
        "superseded": f"was superseded{who} at {when}, through new input, an edit or a cancel",
    }[request.status]


def audit(settings: Settings, thread_id: str) -> list[AuditEntry]:
    """A deleted thread still has its audit trail."""
    thread(settings, thread_id)
    if not (entries := settings.ledger.audit(thread_id, settings.scope.tenant)):
        check_known(settings, thread_id)
    return [*map(audit_entry_of, entries)]


def trace(settings: Settings, thread_id: str) -> list[Span]:
    check_known(settings, thread_id)
    ledger = settings.ledger
    return trace_of(ledger.spans(thread_id), ledger.requests(thread_id), ledger.now())
