"""The bookkeeping of one agent's step: its messages, its model calls and its mishaps."""

from datetime import datetime
from typing import Any

from agentkit import Usage, safe_message
from agentkit.systems._inquiry.messages import Message, message
from agentkit.systems.authoring import Assignment
from agentkit.systems.research.state import ResearchState


class Work:
    """Collects what a step has to add to the state, beside its result."""

    def __init__(self, state: ResearchState, agent: str, now: datetime) -> None:
        self.state = state
        self.now = now
        self.usage = Usage(**state["usage"])
        self._agent = agent
        self._messages: list[Message] = []
        self._errors: list[dict[str, Any]] = []
        # A reviewer's feedback replaces the complaints about the draft before it.
        attempt = state["attempt"]
        last = attempt["assessment"] if attempt and not is_revising(state) else None
        self.assignment = Assignment(
            question=state["query"],
            feedback=state["feedback"],
            tried=state["queries"],
            draft=attempt["draft"] if attempt and is_revising(state) else None,
            missing=last["missing"] if last else (),
            unsupported=last["unsupported"] if last else (),
            on_usage=self._spend,
        )

    def _spend(self, usage: Usage) -> None:
        self.usage += usage

    def say(self, content: str, *, sender: str | None = None) -> None:
        number = len(self.state["messages"]) + len(self._messages)
        self._messages.append(message(number, sender or self._agent, content))

    def survive(self, error: Exception, consequence: str) -> None:
        """Record a failure that the step goes on without."""
        self._errors.append(
            {
                "id": f"{self._agent}-{len(self.state['errors']) + len(self._errors)}",
                "node": self._agent,
                "type": type(error).__name__,
                "message": safe_message(error),
                "at": self.now.isoformat(timespec="seconds"),
                "consequence": consequence,
            }
        )
        self.say(f"{consequence} {safe_message(error)}")

    def caveats(self) -> list[str]:
        """What the failures that were survived mean for the report."""
        errors = [*self.state["errors"], *self._errors]
        skipped = [
            f"The {e['node']} failed and was skipped."
            for e in errors
            if e.get("resolution") == "skip"
        ]
        return list(
            dict.fromkeys([*filter(None, (e.get("consequence") for e in errors)), *skipped])
        )

    def done(self, **result: Any) -> dict[str, Any]:
        mishaps = {"errors": self._errors} if self._errors else {}
        return {**result, **mishaps, "messages": self._messages, "usage": self.usage.model_dump()}


def is_revising(state: ResearchState) -> bool:
    """Whether there is feedback that the current report does not answer yet."""
    attempt = state["attempt"]
    return attempt is not None and attempt["feedback"] < len(state["feedback"])


def after_failure(state: ResearchState, failure: dict[str, Any]) -> dict[str, Any]:
    """Announce the failure, and count what the step had spent."""
    then = "Asking for help" if failure["escalated"] else "Trying again"
    line = f"{then} after {failure['type']}: {failure['message']}"
    return {
        "messages": [message(len(state["messages"]), failure["node"], line)],
        "usage": (Usage(**state["usage"]) + Usage(**failure["usage"] or {})).model_dump(),
    }
