"""The researcher, the analyzer and the writer."""

from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphBubbleUp

from agentkit import Budget, BudgetExceededError
from agentkit.systems._inquiry.toolkit import SEARCH_FAILED, Toolkit
from agentkit.systems.authoring import (
    Analysis,
    Document,
    Draft,
    as_documents,
    check_draft,
    counted,
    merge_documents,
    render_report,
)
from agentkit.systems.research._rules import rework_reason
from agentkit.systems.research._work import Work, is_revising
from agentkit.systems.research.state import Attempt, ResearchState

_QUERIES_AN_ITERATION = 3
_RESULTS_A_QUERY = 8


@dataclass(frozen=True)
class Team:
    tools: Toolkit

    def research(self, state: ResearchState) -> dict[str, Any]:
        work = Work(state, "researcher", self.tools.now())
        if reason := rework_reason(state):
            work.say(reason, sender="supervisor")
        queries = []
        if self.tools.model and not self.tools.searches:
            notes = self.tools.model.recall(work.assignment)
            found = as_documents(notes, state["query"], work.now, verified=False)
            work.say(f"Recalled {counted(len(found), 'note')}, unverified.")
        else:
            queries = self._plan(work)
            found = self._search(work, queries)
        return work.done(
            phase="analysis",
            iteration=state["iteration"] + 1,
            queries=[*state["queries"], *queries],
            documents=merge_documents(state["documents"], found),
        )

    def analyze(self, state: ResearchState) -> dict[str, Any]:
        work = Work(state, "analyzer", self.tools.now())
        analysis = self.tools.do(
            lambda a: a.analyze(work.assignment, state["documents"]), work.survive
        )
        if evidence := analysis["evidence"]:
            pieces = counted(len(evidence), "piece")
            work.say(f"Found {pieces} of evidence; confidence is {analysis['confidence']}.")
            return work.done(phase="writing", analysis=analysis)
        work.say("Found no evidence.")
        if attempt := state["attempt"]:
            return work.done(phase="drafted", analysis=attempt["analysis"])
        # The question's own words found nothing, but a model may think of others.
        can_rephrase = self.tools.model and self.tools.searches and state["iteration"] == 1
        again = can_rephrase and state["options"]["max_iterations"] > 1
        return work.done(phase="research" if again else "drafted", analysis=analysis)

    def write(self, state: ResearchState) -> dict[str, Any]:
        work = Work(state, "writer", self.tools.now())
        analysis = state["analysis"]
        assert analysis is not None
        draft = self.tools.do(
            lambda a: a.write(work.assignment, state["documents"], analysis), work.survive
        )
        return self._keep_the_better(work, analysis, draft)

    def salvage(self, state: ResearchState) -> dict[str, Any]:
        """A person skipped the step that failed: quote what has been found so far."""
        work = Work(state, "writer", self.tools.now())
        analysis = self.tools.quoter.analyze(work.assignment, state["documents"])
        draft = self.tools.quoter.write(work.assignment, state["documents"], analysis)
        return self._keep_the_better(work, analysis, draft)

    def partial(self, state: ResearchState) -> dict[str, Any]:
        """The budget stopped a step: give the draft so far, or quotations, and what is missing."""
        work = Work(state, "writer", self.tools.now())
        refused = [record for record in state["spending"] if record["stopped"]]
        work.usage += Budget.spent({"spending": refused}).usage
        documents, attempt = state["documents"], state["attempt"]
        draft = (
            attempt["draft"] if attempt else self.tools.quoter.answer(work.assignment, documents)
        )
        draft, assessment = check_draft(work.assignment, draft, documents)
        gaps = [
            f"This report is partial. {refused[0]['stopped']}",
            f"Not done: the work of the {refused[0]['node']}, and all that follows it",
        ]
        report = render_report(
            work.assignment, draft, documents, assessment, caveats=work.caveats(), gaps=gaps
        )
        return work.done(report=report, quality_score=assessment["score"])

    def _plan(self, work: Work) -> list[str]:
        state = work.state
        if not state["queries"]:
            return [state["query"]]
        if state["attempt"] and not (work.assignment.missing or is_revising(state)):
            return []  # The fault lay in the writing, and more sources would only distract.
        return self.tools.do(
            lambda a: a.plan(work.assignment, state["documents"], _QUERIES_AN_ITERATION),
            work.survive,
        )

    def _search(self, work: Work, queries: list[str]) -> list[Document]:
        """Every query in every search. The step fails only if all of them do."""
        found: list[Document] = []
        failures: list[Exception] = []
        for query in queries:
            before = len(found)
            try:
                found += self.tools.find(query, _RESULTS_A_QUERY, work.survive)
            except (GraphBubbleUp, BudgetExceededError):
                raise
            except Exception as error:
                failures.append(error)
            work.say(f"Found {counted(len(found) - before, 'passage')} for: {query}")
        if failures and len(failures) == len(queries):
            raise failures[0]
        for failure in failures:
            work.survive(failure, SEARCH_FAILED)
        if not queries:
            work.say("There is nothing new to search for.")
        return found

    def _keep_the_better(self, work: Work, analysis: Analysis, draft: Draft) -> dict[str, Any]:
        state, last = work.state, work.state["attempt"]
        draft, assessment = check_draft(work.assignment, draft, state["documents"])
        is_better = (
            last is None or is_revising(state) or assessment["score"] > state["quality_score"]
        )
        if not draft or not is_better:
            work.say("Keeping the earlier draft." if last else "Nothing could be supported.")
            return work.done(phase="drafted", analysis=last["analysis"] if last else analysis)
        report = render_report(
            work.assignment, draft, state["documents"], assessment, caveats=work.caveats()
        )
        work.say(f"Wrote a draft that scores {assessment['score']} of 100.")
        return work.done(
            phase="drafted",
            analysis=analysis,
            report=report,
            quality_score=assessment["score"],
            attempt=Attempt(
                iteration=state["iteration"],
                feedback=len(state["feedback"]),
                analysis=analysis,
                draft=draft,
                assessment=assessment,
            ),
        )
