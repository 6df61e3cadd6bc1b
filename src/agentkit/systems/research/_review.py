"""What the reviewer is shown, and what each decision changes."""

from typing import Any, Literal

from langgraph.types import Command
from pydantic import BaseModel, ConfigDict, Field

from agentkit.search.text import one_line
from agentkit.systems._inquiry.messages import message
from agentkit.systems.research._work import is_revising
from agentkit.systems.research.state import ResearchState


class Publication(BaseModel):
    """The report as it will go on."""

    model_config = ConfigDict(extra="forbid")

    report: str = Field(pattern=r"\S")


def submit(state: ResearchState) -> Command[Literal["review", "finalize"]]:
    """Any report goes to review, however weak and whatever stopped the work."""
    if state["report"]:
        return Command(goto="review", update={"phase": "review"})
    return Command(goto="finalize")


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


def take_feedback(state: ResearchState) -> ResearchState:
    comment = one_line(state["approvals"][-1]["comment"])
    return ResearchState(
        phase="research",
        feedback=[*state["feedback"], comment],
        messages=[message(len(state["messages"]), "reviewer", f"Revise: {comment}")],
    )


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
