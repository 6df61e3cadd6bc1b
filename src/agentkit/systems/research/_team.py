"""The researcher, the analyzer and the writer."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableLambda
from langgraph.errors import GraphBubbleUp

from agentkit import ConfigurationError, ModelOutputError, Search, Source, load_model
from agentkit.search import as_search
from agentkit.systems.authoring import (
    Analysis,
    Author,
    Document,
    Draft,
    ModelAuthor,
    QuotingAuthor,
    as_documents,
    check_draft,
    counted,
    merge_documents,
    render_report,
)
from agentkit.systems.research._rules import rework_reason
from agentkit.systems.research._work import Work, is_revising, working
from agentkit.systems.research.state import Attempt, ResearchState

T = TypeVar("T")

_QUERIES_AN_ITERATION = 3
_RESULTS_A_QUERY = 8


class Team:
    def __init__(
        self,
        model: BaseChatModel | str | None,
        search: Any,
        context_chars: int,
        now: Callable[[], datetime],
    ) -> None:
        chat_model = load_model(model)
        given = search if isinstance(search, list | tuple) else [] if search is None else [search]
        self._searches = [as_search(each) for each in given]
        self._model = ModelAuthor(chat_model, context_chars=context_chars) if chat_model else None
        self._quoter = QuotingAuthor()
        self._now = now
        if not self._searches and not self._model:
            raise ConfigurationError(
                'Research needs sources or a model. Pass search=Corpus("docs/"), '
                'model="ollama:smollm2", or both.'
            )

    def research(self, state: ResearchState) -> dict[str, Any]:
        with working(state, "researcher", self._now()) as work:
            if reason := rework_reason(state):
                work.say(reason, sender="supervisor")
            queries = []
            if self._model and not self._searches:
                notes = self._model.recall(work.assignment)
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
        with working(state, "analyzer", self._now()) as work:
            analysis = self._do(work, lambda a: a.analyze(work.assignment, state["documents"]))
            if evidence := analysis["evidence"]:
                pieces = counted(len(evidence), "piece")
                work.say(f"Found {pieces} of evidence; confidence is {analysis['confidence']}.")
                return work.done(phase="writing", analysis=analysis)
            work.say("Found no evidence.")
            if attempt := state["attempt"]:
                return work.done(phase="drafted", analysis=attempt["analysis"])
            # The question's own words found nothing, but a model may think of others.
            can_rephrase = self._model and self._searches and state["iteration"] == 1
            again = can_rephrase and state["options"]["max_iterations"] > 1
            return work.done(phase="research" if again else "drafted", analysis=analysis)

    def write(self, state: ResearchState) -> dict[str, Any]:
        with working(state, "writer", self._now()) as work:
            analysis = state["analysis"]
            assert analysis is not None
            draft = self._do(work, lambda a: a.write(work.assignment, state["documents"], analysis))
            return self._keep_the_better(work, analysis, draft)

    def salvage(self, state: ResearchState) -> dict[str, Any]:
        """A person skipped the step that failed: quote what has been found so far."""
        with working(state, "writer", self._now()) as work:
            analysis = self._quoter.analyze(work.assignment, state["documents"])
            draft = self._quoter.write(work.assignment, state["documents"], analysis)
            return self._keep_the_better(work, analysis, draft)

    def _do(self, work: Work, step: Callable[[Author], T]) -> T:
        if self._model:
            try:
                return step(self._model)
            except ModelOutputError as error:
                work.survive(error, "A step was done without the model, whose answer was unusable.")
        return step(self._quoter)

    def _plan(self, work: Work) -> list[str]:
        state = work.state
        if not state["queries"]:
            return [state["query"]]
        if state["attempt"] and not (work.assignment.missing or is_revising(state)):
            return []  # The fault lay in the writing, and more sources would only distract.
        return self._do(
            work, lambda a: a.plan(work.assignment, state["documents"], _QUERIES_AN_ITERATION)
        )

    def _search(self, work: Work, queries: list[str]) -> list[Document]:
        """Every query in every search. The step fails only if all of them do."""
        found: list[Document] = []
        failures: list[Exception] = []
        for query in queries:
            before = len(found)
            for search in self._searches:
                try:
                    found += as_documents(_traced(search, query), query, work.now)
                except GraphBubbleUp:
                    raise
                except Exception as error:
                    failures.append(error)
            work.say(f"Found {counted(len(found) - before, 'passage')} for: {query}")
        if failures and len(failures) == len(queries) * len(self._searches):
            raise failures[0]
        for failure in failures:
            work.survive(failure, "A search failed, so sources may be missing.")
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


def _traced(search: Search, query: str) -> Sequence[Source]:
    """As a Runnable, a search shows in traces."""

    def find(query: str) -> list[Source]:
        sources = list(search.search(query, _RESULTS_A_QUERY))[:_RESULTS_A_QUERY]
        return [Source.model_validate(source, from_attributes=True) for source in sources]

    return RunnableLambda(find, name="search").invoke(query)
