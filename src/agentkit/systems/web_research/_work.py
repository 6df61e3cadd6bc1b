"""One round: plan, search and synthesise."""

from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Command

from agentkit import HandoffBrief
from agentkit.systems._inquiry import ends
from agentkit.systems._inquiry.step import Caveats, Step
from agentkit.systems._inquiry.toolkit import RESULTS, Toolkit
from agentkit.systems.authoring import counted, merge_documents, new_queries
from agentkit.systems.web_research.state import WebResearchState

_QUERIES = 3
_SPARE_QUERIES = 9
_QUERY_CHARS = 2000
_EVIDENCE = 4


@dataclass(frozen=True)
class Work:
    tools: Toolkit

    def plan(self, state: WebResearchState) -> dict[str, Any]:
        step = Step(self.tools, state, "planner")
        own = step.do(lambda author: author.plan(step.assignment, state["documents"], _QUERIES))
        latest = self.tools.assignment(own[0] if own and state["feedback"] else state["query"])
        # Enough for every round, since those of earlier rounds are not used again.
        spare = self.tools.quoter.split(latest, _SPARE_QUERIES, _SPARE_QUERIES)
        queries = new_queries([*own, *spare], state["queries"])[:_QUERIES]
        planned = [query[:_QUERY_CHARS] for query in queries]
        for query in planned:
            step.say(f"Query: {query}")
        return step.done(planned=planned, round=state["round"] + 1)

    def search(self, brief: HandoffBrief) -> dict[str, Any]:
        caveats = Caveats()
        documents = self.tools.find(brief.objective, RESULTS, caveats.survive)
        return {"documents": documents, "caveats": caveats}

    def collect(self, state: WebResearchState) -> dict[str, Any]:
        """The join: add the round's sources to those of earlier rounds, each once."""
        step = Step(self.tools, state, "search")
        documents, queries = state["documents"], list(state["queries"])
        step.gaps = []  # A failed query is not counted as tried, so a later round makes up for it.
        for branch in state["branches"]:
            query = branch["objective"]
            if branch["status"] == "gap":
                step.gaps.append(self.tools.say("query_failed", query=query, error=branch["error"]))
                step.say(f"A search failed: {branch['error']}")
                continue
            found = branch["result"]["documents"]
            documents = merge_documents(documents, found)
            queries.append(query)
            step.caveats += branch["result"]["caveats"]
            step.say(f"Found {counted(len(found), 'source')} for: {query}")
        return step.done(documents=documents, queries=queries)

    def synthesise(self, state: WebResearchState) -> Command[Literal["review", "finish"]]:
        step = Step(self.tools, state, "writer")
        draft = step.do(
            lambda author: author.answer(step.assignment, state["documents"], _EVIDENCE)
        )
        written = step.checked(draft, state["documents"])
        if written["draft"]:
            step.say(f"Wrote the answer of round {state['round']}.")
            return step.go("review", **written, phase="review")
        step.say("Keeping the earlier answer." if state["draft"] else "Found no evidence.")
        return step.go("review", phase="review") if state["draft"] else step.go("finish")

    def partial(self, state: WebResearchState) -> dict[str, Any]:
        undone = [] if state["queries"] else ["searches_undone"]
        undone.append("revision_undone" if state["draft"] else "answer_undone")
        return ends.cut_short(self.tools, state, undone)


def briefs(state: WebResearchState) -> list[HandoffBrief]:
    return [HandoffBrief(sender="plan", receiver="search", objective=q) for q in state["planned"]]
