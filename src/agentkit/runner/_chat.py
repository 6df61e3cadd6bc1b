"""A conversation over a Runner, which goes on while its thread waits or a person has it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Unpack

from agentkit.errors import ConfigurationError, InputError, ThreadWaitingError
from agentkit.runner import _reads, _upkeep
from agentkit.runner._commands import Commands
from agentkit.runner._drivers import arun, run
from agentkit.runner._formats import calls_in
from agentkit.runner._options import ChatOptions
from agentkit.runner._runner import Runner
from agentkit.runner._steps import Steps
from agentkit.runner._taking_over import message_id
from agentkit.runner._transcript import (
    ChatMessage,
    end_of,
    messages_in,
    replies_to,
    shown,
    transcript,
    with_earlier,
)
from agentkit.runner._validation import label, optional_label
from agentkit.runner._views import Run
from agentkit.store import ASIDE, Mark, SideMessage


@dataclass(frozen=True, kw_only=True)
class ChatTurn:
    """What came of one message.

    Attributes:
        reply: What the graph said to it. Empty if it said nothing, or a person has the chat.
        run: How the conversation's thread stands, with its `pending` requests and its `takeover`.
        aside: The second thread, if that is where the message was answered.
    """

    reply: str
    run: Run
    aside: Run | None = None


class Chat:
    """Holds conversations with any graph that keeps its chat under `messages`.

    A thread that waits takes no input, so a message that arrives then is answered on a second
    thread, `ID#aside`, where nothing can be approved and no action runs. Each thread is told what
    was said on the other.

    Args:
        runner: The graph's Runner.
        to_input: From the `ChatMessage`, and on the aside the `Run` that waits, to the graph's
            input. By default that is `{"messages": [the message]}`.
        busy: The reply when the graph wants to ask or to act on the aside.

    Attributes:
        runner: The Runner.
    """

    def __init__(
        self,
        runner: Runner,
        *,
        to_input: Callable[[ChatMessage, Run | None], Any] | None = None,
        busy: str = "I cannot do that while your earlier request is open. Please ask again then.",
    ) -> None:
        if not isinstance(runner, Runner):
            raise ConfigurationError("Chat takes a Runner. Pass Runner(graph).")
        self.runner, self._to_input, self._busy = runner, to_input or _as_messages, busy

    def send(self, thread_id: str, text: str, **options: Unpack[ChatOptions]) -> ChatTurn:
        """Answer one message, or keep it for the person who has the conversation.

        Raises:
            InputError: The message is empty.
            NotPendingError: The request to `withdraw` is no longer open, and nothing was sent.
        """
        return run(*self._send(thread_id, text, **options))

    def history(self, thread_id: str, *, tenant: str | None = None) -> list[ChatMessage]:
        """All that the customer wrote and was shown, oldest first.

        Raises:
            UnknownThreadError: This graph has no such thread.
        """
        thread = self.runner.get(thread_id, tenant=tenant)
        ledger = self.runner._settings.ledger
        return transcript(thread.values, ledger.side_messages(thread.thread_id))

    async def asend(self, thread_id: str, text: str, **options: Unpack[ChatOptions]) -> ChatTurn:
        """Async `send`."""
        return await arun(*self._send(thread_id, text, **options))

    async def ahistory(self, thread_id: str, *, tenant: str | None = None) -> list[ChatMessage]:
        """Async `history`."""
        return await self.runner._settings.ledger.offload(self.history, thread_id, tenant=tenant)

    def _send(
        self,
        thread_id: str,
        text: str,
        *,
        by: str | None = None,
        idempotency_key: str | None = None,
        withdraw: str | None = None,
        **options: Any,
    ) -> tuple[Commands, Steps[ChatTurn]]:
        thread_id, key = (
            label("thread_id", thread_id),
            optional_label("idempotency_key", idempotency_key),
        )
        if thread_id.endswith(ASIDE):
            raise InputError(f"A thread id cannot end in {ASIDE}.")
        if not (isinstance(text, str) and text.strip()):
            raise InputError("A message is text, and must not be empty.")
        commands = Commands(self.runner._settings, **options)
        message = ChatMessage(role="user", text=text, id=message_id(thread_id, key))
        sending = _Sending(commands, thread_id, message, key, by, self._to_input, self._busy)
        return commands, sending.send(withdraw)


@dataclass(frozen=True)
class _Sending:
    commands: Commands
    thread_id: str
    message: ChatMessage
    key: str | None
    by: str | None
    to_input: Callable[[ChatMessage, Run | None], Any]
    busy: str

    @property
    def aside_id(self) -> str:
        return f"{self.thread_id}{ASIDE}"

    def send(self, withdraw: str | None) -> Steps[ChatTurn]:
        commands, input = self.commands, self.to_input(self.message, None)
        _reads.thread(commands.settings, self.thread_id)
        is_repeat = self.key and commands.settings.ledger.turn_started_with(self.aside_id, self.key)
        while True:
            if not is_repeat:
                with suppress(ThreadWaitingError):
                    return (yield from self._send_to_thread(input, withdraw))
            waiting = yield from _upkeep.get(commands, self.thread_id)
            # An answer may have come since the thread refused the message.
            if is_repeat or waiting.status not in ("running", "done", "cancelled"):
                return (yield from self._send_aside(waiting))

    def _send_to_thread(self, input: Any, withdraw: str | None) -> Steps[ChatTurn]:
        thread = yield from self.commands.start(
            input, self.thread_id, self.key, self.by, withdraw or False, said=self.message
        )
        was_kept = any(each.id == self.message.id for each in self._beside())
        replies = [] if was_kept else replies_to(self.message.id, messages_in(thread.values))
        return ChatTurn(reply=_text_of(replies), run=thread)

    def _send_aside(self, waiting: Run) -> Steps[ChatTurn]:
        commands, beside = self.commands, self._beside()
        earlier = [*_unknown_to_the_aside(waiting, beside), _reminder(waiting)]
        input = with_earlier(self.to_input(self.message, waiting), earlier)
        aside = yield from commands.start(
            input, self.aside_id, self.key, self.by, True, companion_of=self.thread_id
        )
        replies = replies_to(self.message.id, messages_in(aside.values))
        if aside.waits:
            aside = yield from _upkeep.cancel(commands, self.aside_id, None)
            replies = [ChatMessage(role="assistant", text=self.busy)]
        if all(each.id != self.message.id for each in beside):
            said = _as_side_messages([self.message, *replies], end_of(waiting.values, beside))
            commands.settings.ledger.add_side_messages(self.thread_id, said)
        thread = yield from _upkeep.get(commands, self.thread_id)
        replies = [*shown(m for m in self._beside() if m.id.startswith(f"{self.message.id}-"))]
        return ChatTurn(reply=_text_of(replies), run=thread, aside=aside)

    def _beside(self) -> list[SideMessage]:
        return self.commands.settings.ledger.side_messages(self.thread_id)


def _as_messages(message: ChatMessage, waiting: Run | None) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": message.text, "id": message.id}]}


def _as_side_messages(said: list[ChatMessage], follows: Mark) -> list[SideMessage]:
    """The replies' ids come from the message's, so that a repeat finds them."""
    return [
        SideMessage(
            id=f"{said[0].id}-{number}" if number else str(each.id),
            role=each.role,
            text=each.text,
            details=each.details,
            follows=follows,
            is_aside=True,
        )
        for number, each in enumerate(said)
    ]


def _unknown_to_the_aside(waiting: Run, beside: list[SideMessage]) -> list[ChatMessage]:
    said, own = transcript(waiting.values, beside), {each.id for each in beside if each.is_aside}
    known = max((number for number, each in enumerate(said, 1) if each.id in own), default=0)
    return said[known:]


def _reminder(waiting: Run) -> ChatMessage:
    """It names no arguments, which may be for reviewers only."""
    names = [call.name for pending in waiting.pending for call in calls_in(pending.value)]
    what = f"My request for {', '.join(names)}" if names else "My work on the earlier request"
    waits_for = "a person's answer" if waiting.pending else "something to happen"
    return ChatMessage(
        role="assistant",
        text=f"({what} waits for {waits_for}, and is not done yet. Until then I can answer "
        "questions, but I cannot ask for it again or make another change.)",
    )


def _text_of(messages: list[ChatMessage]) -> str:
    return "\n\n".join(each.text for each in messages)
