"""How a run of the lab begins, is reviewed and ends."""

from typing import Any

from agentkit.search.text import clip
from agentkit.systems._inquiry import ends
from agentkit.systems.lab.state import LabBrief, LabState

_FEEDBACK_CHARS = 4000


def begin(state: LabState) -> dict[str, Any]:
    return ends.fresh(state) | {"plan": [], "critique": None}


def propose(state: LabState) -> dict[str, Any]:
    scores = state["critique"]["scores"] if state["critique"] else {}
    shown = ", ".join(f"{point} {score}/5" for point, score in scores.items())
    return {
        "name": "publish_brief",
        "args": {"report": state["report"]},
        "description": f"Publish this brief? The critic scored its first draft: {shown}.",
    }


def revise(state: LabState) -> dict[str, Any]:
    update = ends.with_feedback(state)
    objective = clip(update["feedback"][-1], _FEEDBACK_CHARS) or "Revise the draft."
    brief = LabBrief(sender="review", receiver="writer", objective=objective)
    return update | {"handoffs": [brief.record()]}


def finish(state: LabState) -> dict[str, Any]:
    if state["phase"] != "review":
        return ends.without_a_draft(state)
    decision = state["approvals"][-1]
    if decision["status"] != "approved":
        return ends.ended(state, "rejected", f"The brief was {ends.verdict_of(decision)}.")
    how = "finished without review" if decision["by"] == ["policy"] else ends.verdict_of(decision)
    return ends.ended(state, "complete", f"The brief was {how}.")
