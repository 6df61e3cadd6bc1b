"""One agent's step: its assignment, and what it adds to the state beside its result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from langgraph.types import Command, RetryPolicy

from agentkit import is_transient, safe_message
from agentkit.systems._inquiry.messages import Message, message
from agentkit.systems._inquiry.state import InquiryState
from agentkit.systems._inquiry.toolkit import Toolkit
from agentkit.systems.authoring import Author, Document, Draft, check_draft, render_report

T = TypeVar("T")

RETRY = RetryPolicy(retry_on=is_transient)


class Step:
    """`details` are the fields of its `Assignment` that differ from the state's."""

    def __init__(
        self, tools: Toolkit, state: Mapping[str, Any], agent: str, **details: Any
    ) -> None:
        self.tools = tools
        # Research threads of 0.2.0 have no gaps, and keep their caveats with their errors.
        self.gaps: list[str] = list(state.get("gaps", ()))
        self.caveats: list[str] = list(state.get("caveats", ()))
        self.caveats += filter(None, (each.get("consequence") for each in state.get("errors", ())))
        usual = {
            "feedback": state["feedback"],
            "tried": state["queries"],
            "draft": state.get("draft") if state["feedback"] else None,
        }
        self.assignment = tools.assignment(state["query"], **usual | details)
        self._state = state
        self._agent = agent
        self._messages: list[Message] = []
        self._errors: list[dict[str, Any]] = []

    def do(self, work: Callable[[Author], T]) -> T:
        return self.tools.do(work, self.survive)

    def say(self, content: str, *, sender: str | None = None) -> None:
        number = len(self._state["messages"]) + len(self._messages)
        self._messages.append(message(number, sender or self._agent, content))

    def survive(self, error: Exception, consequence: str) -> None:
        """Record a failure that the step goes on without."""
        self.caveats.append(consequence)
        self.say(f"{consequence} {safe_message(error)}")
        if "errors" in self._state:
            self._errors.append(
                {
                    "id": f"{self._agent}-{len(self._state['errors']) + len(self._errors)}",
                    "node": self._agent,
                    "type": type(error).__name__,
                    "message": safe_message(error),
                    "at": self.tools.now().isoformat(timespec="seconds"),
                    "consequence": consequence,
                }
            )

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
        errors = {"errors": self._errors} if self._errors else {}
        return {**mishaps, **errors, **result, "messages": self._messages}

    def go(self, node: str, **result: Any) -> Command[Any]:
        return Command(goto=node, update=self.done(**result))


class Caveats(list[str]):
    """Collects what a branch survives. A branch has no state to keep that in."""

    def survive(self, error: Exception, consequence: str) -> None:
        self.append(consequence)
