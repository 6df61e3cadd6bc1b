"""One agent's step: its assignment, and what it adds to the state beside its result."""

from collections.abc import Sequence
from typing import Any

from langgraph.types import Command, RetryPolicy

from agentkit import is_transient, safe_message
from agentkit.systems._inquiry.messages import Message, message
from agentkit.systems._inquiry.state import InquiryState
from agentkit.systems.authoring import Assignment, Document, Draft, check_draft, render_report

RETRY = RetryPolicy(retry_on=is_transient)


class Step:
    def __init__(self, state: InquiryState, agent: str) -> None:
        self.state = state
        self.gaps = list(state["gaps"])
        self.caveats = list(state["caveats"])
        self.assignment = Assignment(
            question=state["query"],
            feedback=state["feedback"],
            tried=state["queries"],
            draft=state["draft"] if state["feedback"] else None,
        )
        self._agent = agent
        self._messages: list[Message] = []

    def say(self, content: str, *, sender: str | None = None) -> None:
        number = len(self.state["messages"]) + len(self._messages)
        self._messages.append(message(number, sender or self._agent, content))

    def survive(self, error: Exception, consequence: str) -> None:
        self.caveats.append(consequence)
        self.say(f"{consequence} {safe_message(error)}")

    def checked(
        self, draft: Draft, documents: Sequence[Document], *, missing: Sequence[str] = ()
    ) -> InquiryState:
        """The draft after the citation check, with its assessment and its report."""
        draft, assessment = check_draft(self.assignment, draft, documents)
        caveats, gaps = [*dict.fromkeys(self.caveats)], [*missing, *self.gaps]
        report = render_report(
            self.assignment, draft, documents, assessment, caveats=caveats, gaps=gaps
        )
        return InquiryState(
            draft=draft, assessment=assessment, report=report if gaps or draft else ""
        )

    def done(self, **result: Any) -> dict[str, Any]:
        mishaps = {"gaps": self.gaps, "caveats": [*dict.fromkeys(self.caveats)]}
        return {**mishaps, **result, "messages": self._messages}

    def go(self, node: str, **result: Any) -> Command[Any]:
        return Command(goto=node, update=self.done(**result))


class Caveats(list[str]):
    """Collects what a branch survives. A branch has no state to keep that in."""

    def survive(self, error: Exception, consequence: str) -> None:
        self.append(consequence)
