"""How a run begins, is reviewed and ends."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.runnables import Runnable

from agentkit import Budget, ConfigurationError, InputError, make_new_job
from agentkit.search.text import one_line, tokens
from agentkit.systems._inquiry.messages import message, said
from agentkit.systems._inquiry.state import InquiryState, WorkState
from agentkit.systems._inquiry.step import Step
from agentkit.systems._inquiry.toolkit import Toolkit
from agentkit.systems.authoring import Draft, counted

_MAX_QUERY_CHARS = 2000


def _checked_query(query: object) -> str:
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


def opening(state: WorkState, sender: str) -> dict[str, Any]:
    """The update that starts a question in any system."""
    query = _checked_query(state.get("query"))
    blank = WorkState(
        query=query,
        queries=[],
        documents=[],
        report="",
        feedback=[],
        gaps=[],
        caveats=[],
        messages=[message(0, sender, f"Researching: {query}")],
        outcome="",
    )
    return {**blank}


def fresh(state: InquiryState) -> dict[str, Any]:
    """The update that starts a short answer."""
    return opening(state, "system") | {"phase": "working", "draft": {}, "assessment": None}


def with_feedback(state: Any, phase: str = "working") -> dict[str, Any]:
    """The update after a reviewer has sent the draft back."""
    comment = one_line(state["approvals"][-1]["comment"])
    feedback = [*state["feedback"], comment]
    return {"phase": phase, "feedback": feedback, **said(state, "reviewer", f"Revise: {comment}")}


def verdict_of(approval: Mapping[str, Any]) -> str:
    """Such as "rejected by ana: too thin"."""
    who, comment = one_line(", ".join(approval["by"])), one_line(approval["comment"])
    return f"{approval['status']}{who and f' by {who}'}{comment and f': {comment}'}".rstrip(".")


def ended(state: WorkState, phase: str, outcome: str, /, **result: Any) -> dict[str, Any]:
    return {"phase": phase, "outcome": outcome, **result, **said(state, "system", outcome)}


def without_a_draft(state: InquiryState) -> dict[str, Any]:
    """The end of a run that has nothing to show."""
    if state["gaps"] and not state["documents"]:
        return ended(state, "failed", f"No answer was written. {state['gaps'][0]}", report="")
    outcome = f"No answer was written, because {why_there_is_no_evidence(state)}."
    return ended(state, "no_evidence", outcome, report="")


def why_there_is_no_evidence(state: WorkState) -> str:
    found = counted(len(state["documents"]), "passage")
    return f"the {found} found gave no evidence" if state["documents"] else "no source was found"


def cut_short(tools: Toolkit, state: InquiryState, undone: Sequence[str]) -> dict[str, Any]:
    """The end of a run that its budget stopped. `undone` names phrases of the wording."""
    step = Step(tools, state, "system")
    written = so_far(state, step, state["draft"], [tools.say(task) for task in undone])
    return ended(state, "partial", why_it_is_partial(state), **written)


def so_far(
    state: WorkState, step: Step, draft: Draft | None, undone: Sequence[str]
) -> InquiryState:
    """What a run that its budget stopped can give for free, and what is missing from that."""
    draft = draft or step.tools.quoter.answer(step.assignment, state["documents"])
    notice = step.tools.say("partial", reason=Budget.spent(state).stopped)
    return step.checked(draft, state["documents"], missing=[notice, *undone])


def why_it_is_partial(state: WorkState) -> str:
    return f"{Budget.spent(state).stopped} The report is partial, and not approved."
