"""One round: plan, search and synthesise."""

from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Command

from agentkit import HandoffBrief
from agentkit.systems._inquiry.step import Caveats, Step
from agentkit.systems._inquiry.toolkit import RESULTS, Toolkit
from agentkit.systems.authoring import counted, merge_documents
from agentkit.systems.authoring._quoting import with_more_queries
from agentkit.systems.web_research.state import WebResearchState

_QUERIES = 3
_QUERY_CHARS = 2000
_EVIDENCE = 4


@dataclass(frozen=True)
class Work:
    tools: Toolkit

    def plan(self, state: WebResearchState) -> dict[str, Any]:
        step = Step(state, "planner")
        own = self.tools.do(
            lambda author: author.plan(step.assignment, state["documents"], _QUERIES), step.survive
        )
        planned = [q[:_QUERY_CHARS] for q in with_more_queries(own, step.assignment, _QUERIES)]
        for query in planned:
            step.say(f"Query: {query}")
        return step.done(planned=planned, round=state["round"] + 1)

    def search(self, brief: HandoffBrief) -> dict[str, Any]:
        caveats = Caveats()
        documents = self.tools.find(brief.objective, RESULTS, caveats.survive)
        return {"documents": documents, "caveats": caveats}

    def synthesise(self, state: WebResearchState) -> Command[Literal["review", "finish"]]:
        step = Step(state, "writer")
        draft = self.tools.do(
            lambda author: author.answer(step.assignment, state["documents"], _EVIDENCE),
            step.survive,
        )
        written = step.checked(draft, state["documents"])
        if written["draft"]:
            step.say(f"Wrote the answer of round {state['round']}.")
            return step.go("review", **written, phase="review")
        step.say("Keeping the earlier answer." if state["draft"] else "Found no evidence.")
        return step.go("review", phase="review") if state["draft"] else step.go("finish")


def briefs(state: WebResearchState) -> list[HandoffBrief]:
    return [HandoffBrief(sender="plan", receiver="search", objective=q) for q in state["planned"]]


def collect(state: WebResearchState) -> dict[str, Any]:
    """The join: add the round's sources to those of earlier rounds, each once."""
    step = Step(state, "search")
    documents, queries = state["documents"], list(state["queries"])
    step.gaps = []  # A failed query is not counted as tried, so a later round makes up for it.
    for branch in state["branches"]:
        query = branch["objective"]
        if branch["status"] == "gap":
            step.gaps.append(f"The search for “{query}” failed: {branch['error']}")
            step.say(f"A search failed: {branch['error']}")
            continue
        found = branch["result"]["documents"]
        documents = merge_documents(documents, found)
        queries.append(query)
        step.caveats += branch["result"]["caveats"]
        step.say(f"Found {counted(len(found), 'source')} for: {query}")
    return step.done(documents=documents, queries=queries)
