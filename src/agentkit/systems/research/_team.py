"""The researcher, the analyzer and the writer."""

from dataclasses import dataclass, replace
from typing import Any

from langgraph.errors import GraphBubbleUp

from agentkit import BudgetExceededError
from agentkit.systems._inquiry import ends
from agentkit.systems._inquiry.step import Step
from agentkit.systems._inquiry.toolkit import Toolkit
from agentkit.systems.authoring import (
    Analysis,
    Document,
    Draft,
    claims_in,
    counted,
    merge_documents,
)
from agentkit.systems.research._rules import is_revising, rework_reason
from agentkit.systems.research.state import Attempt, ResearchState

_QUERIES_AN_ITERATION = 3
_RESULTS_A_QUERY = 8
_FEWEST_PARTS, _MOST_PARTS = 2, 4


@dataclass(frozen=True)
class Team:
    tools: Toolkit

    def research(self, state: ResearchState) -> dict[str, Any]:
        step = self._step(state, "researcher")
        if reason := rework_reason(state):
            step.say(reason, sender="supervisor")
        queries = []
        if self.tools.searches:
            queries = self._plan(state, step)
            found = self._search(step, queries)
        else:
            found = self.tools.find(state["query"], _RESULTS_A_QUERY, step.survive)
            step.say(f"Recalled {counted(len(found), 'note')}, unverified.")
        return step.done(
            phase="analysis",
            iteration=state["iteration"] + 1,
            parts=list(step.assignment.parts),
            queries=[*state["queries"], *queries],
            documents=merge_documents(state["documents"], found),
        )

    def analyze(self, state: ResearchState) -> dict[str, Any]:
        step = self._step(state, "analyzer")
        analysis = step.do(lambda author: author.analyze(step.assignment, state["documents"]))
        if evidence := analysis["evidence"]:
            pieces = counted(len(evidence), "piece")
            step.say(f"Found {pieces} of evidence; confidence is {analysis['confidence']}.")
            return step.done(phase="writing", analysis=analysis)
        step.say("Found no evidence.")
        if attempt := state["attempt"]:
            return step.done(phase="drafted", analysis=attempt["analysis"])
        # The question's own words found nothing, but a model may think of others.
        can_rephrase = self.tools.author and self.tools.searches and state["iteration"] == 1
        if can_rephrase and state["options"]["max_iterations"] > 1:
            return step.done(phase="research", analysis=analysis)
        # The author found no answer, so the nearest passages make no summary, and score nothing.
        nearest = self.tools.quoter.write(step.assignment, state["documents"], analysis)
        return self._keep_the_better(state, step, analysis, Draft(findings=claims_in(nearest)))

    def write(self, state: ResearchState) -> dict[str, Any]:
        step, analysis = self._step(state, "writer"), state["analysis"]
        assert analysis is not None
        draft = step.do(lambda a: a.write(step.assignment, state["documents"], analysis))
        return self._keep_the_better(state, step, analysis, draft)

    def salvage(self, state: ResearchState) -> dict[str, Any]:
        """A person skipped the step that failed: quote what has been found so far."""
        step = self._step(state, "writer")
        step.caveats.append(self.tools.say("skipped", agent=state["errors"][-1]["node"]))
        analysis = self.tools.quoter.analyze(step.assignment, state["documents"])
        draft = self.tools.quoter.write(step.assignment, state["documents"], analysis)
        return self._keep_the_better(state, step, analysis, draft)

    def partial(self, state: ResearchState) -> dict[str, Any]:
        step, attempt = self._step(state, "writer"), state["attempt"]
        stopped = next(record["node"] for record in state["spending"] if record["stopped"])
        undone = [self.tools.say("work_undone", agent=stopped)]
        written: Any = ends.so_far(state, step, attempt and attempt["draft"], undone)
        return step.done(report=written["report"], quality_score=written["assessment"]["score"])

    def _step(self, state: ResearchState, agent: str) -> Step:
        details: dict[str, Any] = {
            "threshold": state["options"]["quality_threshold"],
            "subtasks": state.get("parts", ()),
        }
        # A reviewer's feedback replaces the complaints about the draft before it.
        if (attempt := state["attempt"]) and is_revising(state):
            details["draft"] = attempt["draft"]
        elif attempt:
            details["missing"] = attempt["assessment"]["missing"]
            details["unsupported"] = attempt["assessment"]["unsupported"]
        return Step(self.tools, state, agent, **details)

    def _plan(self, state: ResearchState, step: Step) -> list[str]:
        if not state["queries"]:
            if step.assignment.is_broad and self.tools.author:
                parts = step.do(lambda a: a.split(step.assignment, _FEWEST_PARTS, _MOST_PARTS))
                step.assignment = replace(step.assignment, subtasks=parts[:_MOST_PARTS])
            return self.tools.quoter.plan(step.assignment, [], 1 + len(step.assignment.parts))
        if step.assignment.unsupported and not (step.assignment.missing or is_revising(state)):
            return []  # The fault lay in the writing, and more sources would only distract.
        planned = step.do(
            lambda author: author.plan(step.assignment, state["documents"], _QUERIES_AN_ITERATION)
        )
        return planned[:_QUERIES_AN_ITERATION]

    def _search(self, step: Step, queries: list[str]) -> list[Document]:
        """Every query in every search. The step fails only if all of them do."""
        found: list[Document] = []
        failures: list[Exception] = []
        for query in queries:
            before = len(found)
            try:
                found += self.tools.find(query, _RESULTS_A_QUERY, step.survive)
            except (GraphBubbleUp, BudgetExceededError):
                raise
            except Exception as error:
                failures.append(error)
            step.say(f"Found {counted(len(found) - before, 'passage')} for: {query}")
        if failures and len(failures) == len(queries):
            raise failures[0]
        for failure in failures:
            step.survive(failure, self.tools.say("search_failed"))
        if not queries:
            step.say("There is nothing new to search for.")
        return found

    def _keep_the_better(
        self, state: ResearchState, step: Step, analysis: Analysis, draft: Draft
    ) -> dict[str, Any]:
        last, written = state["attempt"], step.checked(draft, state["documents"])
        assessment = written["assessment"]
        assert assessment is not None
        is_better = (
            last is None or is_revising(state) or assessment["score"] > state["quality_score"]
        )
        if not written["draft"] or not is_better:
            step.say("Keeping the earlier draft." if last else "Nothing could be supported.")
            return step.done(phase="drafted", analysis=last["analysis"] if last else analysis)
        step.say(f"Wrote a draft that scores {assessment['score']} of 100.")
        return step.done(
            phase="drafted",
            analysis=analysis,
            report=written["report"],
            quality_score=assessment["score"],
            attempt=Attempt(
                iteration=state["iteration"],
                feedback=len(state["feedback"]),
                analysis=analysis,
                draft=written["draft"],
                assessment=assessment,
            ),
        )
