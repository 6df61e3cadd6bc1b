"""What the reviewer is shown, and what each decision changes."""

from typing import Any, Literal

from langgraph.types import Command
from pydantic import BaseModel, ConfigDict, Field

from agentkit import Budget
from agentkit.systems._inquiry.ends import with_feedback
from agentkit.systems.research._rules import is_revising
from agentkit.systems.research.state import ResearchState


class Publication(BaseModel):
    """The report as it will go on."""

    model_config = ConfigDict(extra="forbid")

    report: str = Field(pattern=r"\S")


def submit(state: ResearchState) -> Command[Literal["review", "finalize"]]:
    """Any report goes to review, however weak and whatever stopped the work."""
    if state["report"]:
        return Command(goto="review", update={"phase": "review", "usage": usage_of(state)})
    return Command(goto="finalize")


def usage_of(state: ResearchState) -> dict[str, Any]:
    # Threads of 0.1.0 have no spending.
    return Budget.spent(state).usage.model_dump() if state.get("spending") else state["usage"]


def is_required(state: ResearchState) -> bool:
    return bool(state["options"]["require_human_approval"])


def propose(state: ResearchState) -> dict[str, Any]:
    description = (
        f"Publish this report? It scores {state['quality_score']} of 100{shortfall(state)}."
    )
    if is_revising(state):
        description += " It is unchanged: following the feedback left no report."
    return {
        "name": "publish_report",
        "args": {"report": state["report"]},
        "description": description,
    }


def shortfall(state: ResearchState) -> str:
    threshold = state["options"]["quality_threshold"]
    return f", under the threshold of {threshold:g}" if state["quality_score"] < threshold else ""


def take_feedback(state: ResearchState) -> dict[str, Any]:
    return with_feedback(state, "research")


def take_decision(state: ResearchState) -> ResearchState:
    """What the review settled, if the run comes from one. The approved text is what goes on."""
    if state["phase"] != "review":
        return ResearchState()
    decision = state["approvals"][-1]
    settled = ResearchState(notes=decision["comment"], report=decision["args"]["report"])
    if decision["status"] != "approved":
        settled["approval"] = "rejected"
    elif not is_required(state):
        settled["approval"] = "not_required"
    else:
        settled["approval"] = "approved" if settled["report"] == state["report"] else "edited"
    return settled
