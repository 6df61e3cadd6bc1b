"""What the `supersede` of new input takes back."""

from agentkit.errors import InputError, NotPendingError
from agentkit.runner import _reads, _taking_over
from agentkit.runner._abandoning import give_up
from agentkit.runner._held_thread import HeldThread
from agentkit.runner._validation import label


def withdraw(thread: HeldThread, supersede: bool | str, by: str | None) -> bool:
    """It says whether the input is to void the thread's pauses."""
    if supersede and isinstance(supersede, str):
        named = _reads.pending(thread.settings, label("supersede", supersede))
        if named.thread_id != thread.id:
            raise NotPendingError(f"Request {named.id} is not one of thread {thread.id!r}.")
        if named.kind == "takeover":
            thread.handle.takeovers.withdraw(named.id, by)
            return False
        _check_alone(thread, named.id)
    if supersede and thread.status == "waiting" and _taking_over.is_silent(thread):
        give_up(thread, by)  # The input goes to a person, and so would void nothing.
    return bool(supersede)


def _check_alone(thread: HeldThread, request_id: str) -> None:
    """New input drops all that is unfinished, also an approval that is still to be carried out."""
    requests = thread.handle.standing.requests
    step = next(each.checkpoint_id for each in requests if each.id == request_id)
    for other in (each for each in requests if each.id != request_id):
        is_beside = other.checkpoint_id == step and other.verdict in ("approved", "edited")
        is_unused = other.outcome == "owed" or (is_beside and not other.outcome)
        if other.status == "open" or is_unused:
            raise InputError(
                f"Request {request_id} cannot be withdrawn alone, as that would also void "
                f"{other.id}. Reject it instead, or void both with start(supersede=True)."
            )
