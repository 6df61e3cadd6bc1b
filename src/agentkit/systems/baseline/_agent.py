"""The single agent."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from agentkit import BudgetExceededError, safe_message
from agentkit.systems._inquiry import ends
from agentkit.systems._inquiry.state import InquiryState
from agentkit.systems._inquiry.step import Step
from agentkit.systems._inquiry.toolkit import RESULTS, Toolkit
from agentkit.systems.authoring import counted, merge_documents

# As many as the lab has searchers.
_MOST_SEARCHES = 3


class BaselineState(InquiryState, total=False):
    next_query: str


@dataclass(frozen=True)
class Agent:
    tools: Toolkit

    def search(self, state: BaselineState) -> Command[Literal["think", "answer"]]:
        step, query = Step(self.tools, state, "agent"), state["next_query"]
        try:
            found = self.tools.find(query, RESULTS, step.survive)
        except (GraphBubbleUp, BudgetExceededError):
            raise
        except Exception as error:
            found = []
            step.gaps.append(self.tools.say("query_failed", query=query, error=safe_message(error)))
        step.say(f"Found {counted(len(found), 'passage')} for: {query}")
        queries = [*state["queries"], query]
        documents = merge_documents(state["documents"], found)
        then = "think" if len(queries) < _MOST_SEARCHES else "answer"
        return step.go(then, queries=queries, documents=documents)

    def think(self, state: BaselineState) -> Command[Literal["search", "answer"]]:
        step = Step(self.tools, state, "agent")
        query = step.do(lambda author: author.follow_up(step.assignment, state["documents"]))
        return step.go("search" if query else "answer", next_query=query)

    def answer(self, state: BaselineState) -> Command[Literal["answer", "finish"]]:
        """Like the lab's writer, it gets one second try: when the check removed a statement."""
        step, first = Step(self.tools, state, "agent"), state["assessment"]
        assignment = replace(step.assignment, unsupported=first["unsupported"] if first else ())
        draft = step.do(lambda author: author.answer(assignment, state["documents"]))
        written = step.checked(draft, state["documents"])
        found = written["assessment"]
        assert found is not None
        if first and found["score"] < first["score"]:
            return step.go("finish")
        return step.go("answer" if found["unsupported"] and not first else "finish", **written)

    def partial(self, state: BaselineState) -> dict[str, Any]:
        return ends.cut_short(
            self.tools, state, ["retry_undone" if state["draft"] else "answer_undone"]
        )


def begin(state: BaselineState) -> dict[str, Any]:
    update = ends.fresh(state)
    return update | {"next_query": update["query"]}


def finish(state: BaselineState) -> dict[str, Any]:
    if not state["draft"]:
        return ends.without_a_draft(state)
    return ends.ended(state, "complete", "The answer was written.")
