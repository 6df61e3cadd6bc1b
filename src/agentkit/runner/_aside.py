"""Answer a message on a conversation's second thread, while its own thread waits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from agentkit.errors import InputError
from agentkit.runner import _reads
from agentkit.runner._abandoning import give_up
from agentkit.runner._commands import Commands
from agentkit.runner._formats import calls_in
from agentkit.runner._held_thread import HeldThread
from agentkit.runner._steps import Steps
from agentkit.runner._transcript import (
    ChatMessage,
    end_of,
    messages_in,
    replies_to,
    transcript,
    with_earlier,
)
from agentkit.runner._views import Run
from agentkit.store import ASIDE, SideMessage


@dataclass(frozen=True)
class Aside:
    """One message. All of it happens under the aside's lease, so messages take turns.

    Attributes:
        waiting: The conversation's own thread.
    """

    commands: Commands
    waiting: Run
    message: ChatMessage
    by: str | None
    to_input: Callable[[ChatMessage, Run | None], Any]
    busy: str

    def answer(self) -> Steps[Run]:
        self.commands.keep_to_tenant_of(self.waiting.thread_id)
        return (yield from self.commands.holder.hold(self.waiting.thread_id + ASIDE, self._answer))

    def _answer(self, thread: HeldThread) -> Steps[None]:
        row, beside = thread.handle.thread, self._beside()
        if (row.status != "new" and not row.is_aside) or row.tenant != (self.waiting.tenant or ""):
            raise InputError(f"The id {row.id!r} is taken by a thread that is no aside.")
        if replies_in(beside, self.message):
            return
        earlier = [*self._unknown_to_the_aside(beside), *self._reminder()]
        is_silent = self._takeover().get("is_silent")
        self._save([self.message], is_aside=not is_silent)
        if is_silent:
            return
        give_up(thread, None)  # A run that was killed here is of no use any more.
        attempt = replace(self.message, id=str(uuid4()))  # A failed one may be in the state.
        input = with_earlier(self.to_input(attempt, self.waiting), earlier)
        own = self.commands.settings.ledger.thread(self.waiting.thread_id)
        # It is the customer's to reach, whoever writes on it first.
        columns = {"companion_of": self.waiting.thread_id, "started_by": own and own.started_by}
        try:
            yield from self.commands.run_input(thread, input, self.by, None, columns, is_last=False)
        except Exception:
            give_up(thread, None)
            raise
        replies = replies_to(attempt.id, messages_in(thread.snapshot.values))
        if thread.status == "waiting":
            give_up(thread, None)
            replies = [ChatMessage(role="assistant", text=self.busy)]
        if thread.status in ("done", "cancelled") and not self._takeover().get("claimed_by"):
            self._save([self.message, *replies], is_aside=True)

    def _save(self, said: list[ChatMessage], *, is_aside: bool) -> None:
        """The replies' ids come from the message's, so that a repeat finds them."""
        follows = end_of(self.waiting.values, self._beside())
        rows = [
            SideMessage(
                id=f"{self.message.id}-{number}" if number else str(each.id),
                role=each.role,
                text=each.text,
                details=each.details,
                follows=follows,
                is_aside=is_aside,
            )
            for number, each in enumerate(said)
        ]
        self.commands.settings.ledger.add_side_messages(self.waiting.thread_id, rows)

    def _beside(self) -> list[SideMessage]:
        return self.commands.settings.ledger.side_messages(self.waiting.thread_id)

    def _takeover(self) -> dict[str, Any]:
        standing = _reads.standing(self.commands.settings, self.waiting.thread_id)
        return dict(standing.takeover.value) if standing and standing.takeover else {}

    def _unknown_to_the_aside(self, beside: list[SideMessage]) -> list[ChatMessage]:
        said = transcript(self.waiting.values, beside)
        own = {each.id for each in beside if each.is_aside}
        known = max((number for number, each in enumerate(said, 1) if each.id in own), default=0)
        return said[known:]

    def _reminder(self) -> list[ChatMessage]:
        """It names no arguments, which may be for reviewers only."""
        if self.waiting.status != "waiting":
            return []
        names = [call.name for each in self.waiting.pending for call in calls_in(each.value)]
        what = f"My request for {', '.join(names)}" if names else "My work on the earlier request"
        waits_for = "a person's answer" if self.waiting.pending else "something to happen"
        text = (
            f"({what} waits for {waits_for}, and is not done yet. Until then I can answer "
            "questions, but I cannot ask for it again or make another change.)"
        )
        return [ChatMessage(role="assistant", text=text)]


def replies_in(beside: list[SideMessage], message: ChatMessage) -> list[SideMessage]:
    return [each for each in beside if each.id.startswith(f"{message.id}-")]
