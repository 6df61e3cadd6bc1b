"""How a run begins, is reviewed and ends."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.runnables import Runnable

from agentkit import Budget, ConfigurationError, InputError, make_new_job
from agentkit.search.text import one_line, tokens
from agentkit.systems._inquiry.messages import message
from agentkit.systems._inquiry.state import InquiryState, Phase
from agentkit.systems._inquiry.step import Step
from agentkit.systems.authoring import QuotingAuthor, counted

_MAX_QUERY_CHARS = 2000


def checked_query(query: object) -> str:
    if isinstance(query, str) and len(query) > _MAX_QUERY_CHARS:
        raise InputError(
            f"The query has {len(query):,} characters; shorten it to {_MAX_QUERY_CHARS:,} or fewer."
        )
    if not isinstance(query, str) or not tokens(query):
        raise InputError('There is no question to research. Pass {"query": "your question"}.')
    return one_line(query)


def checked_budget(budget: object) -> Budget:
    """The budget, or one with no limits, which still counts."""
    if not isinstance(budget, Budget | None):
        raise ConfigurationError(f"budget must be like Budget(calls=20), not {budget!r}.")
    return budget or Budget()


def new_question(begin: Callable[[Any], Mapping[str, Any]]) -> Runnable[Any, Any]:
    """The first node. `begin` gives the starting values."""
    # The reducer of `messages` drops the earlier question's by itself.
    return make_new_job(keep=["messages"], update=begin)


def fresh(state: InquiryState) -> dict[str, Any]:
    """The update that starts a question."""
    query = checked_query(state.get("query"))
    blank = InquiryState(
        query=query,
        phase="working",
        queries=[],
        documents=[],
        draft={},
        assessment=None,
        report="",
        feedback=[],
        gaps=[],
        caveats=[],
        messages=[message(0, "system", f"Researching: {query}")],
        outcome="",
    )
    return {**blank}


def with_feedback(state: Any) -> dict[str, Any]:
    """The update after a reviewer has sent the draft back."""
    step, comment = Step(state, "reviewer"), one_line(state["approvals"][-1]["comment"])
    step.say(f"Revise: {comment}")
    return step.done(phase="working", feedback=[*state["feedback"], comment])


def verdict_of(approval: Mapping[str, Any]) -> str:
    """Such as "rejected by ana: too thin"."""
    who, comment = one_line(", ".join(approval["by"])), one_line(approval["comment"])
    return f"{approval['status']}{who and f' by {who}'}{comment and f': {comment}'}".rstrip(".")


def ended(state: InquiryState, phase: Phase, outcome: str, /, **result: Any) -> dict[str, Any]:
    step = Step(state, "system")
    step.say(outcome)
    return step.done(phase=phase, outcome=outcome, **result)


def without_a_draft(state: InquiryState) -> dict[str, Any]:
    """The end of a run that has nothing to show."""
    if state["gaps"] and not state["documents"]:
        return ended(state, "failed", f"No answer was written. {state['gaps'][0]}", report="")
    found = counted(len(state["documents"]), "passage")
    why = f"the {found} found gave no evidence" if state["documents"] else "no source was found"
    return ended(state, "no_evidence", f"No answer was written, because {why}.", report="")


def cut_short(state: InquiryState, undone: Sequence[str]) -> dict[str, Any]:
    """The end of a run that its budget stopped: what it has, for free, and what is missing."""
    step, reason = Step(state, "system"), Budget.spent(state).stopped
    draft = state["draft"] or QuotingAuthor().answer(step.assignment, state["documents"])
    missing = [f"This report is partial. {reason}", *(f"Not done: {task}" for task in undone)]
    result = step.checked(draft, state["documents"], missing=missing)
    return ended(state, "partial", f"{reason} The report is partial, and not approved.", **result)
