"""How a run begins and ends."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Self

from langgraph.channels import EphemeralValue
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agentkit import AgentKitError, Budget, ConfigurationError, InputError, Usage
from agentkit.search.text import one_line
from agentkit.systems._inquiry.ends import checked_query
from agentkit.systems._inquiry.messages import message
from agentkit.systems.authoring import as_text, counted
from agentkit.systems.research._review import shortfall, take_decision
from agentkit.systems.research.state import Phase, ResearchState


class Opening(ResearchState, total=False):
    """The state, and the input's options, which last for one step."""

    max_iterations: Annotated[int, EphemeralValue]
    quality_threshold: Annotated[float, EphemeralValue]
    require_human_approval: Annotated[bool, EphemeralValue]


class Options(BaseModel):
    model_config = ConfigDict(strict=True)

    max_iterations: int = Field(ge=1, le=20)
    quality_threshold: float = Field(ge=0, le=100)
    require_human_approval: bool

    @classmethod
    def checked(cls, error: type[AgentKitError] = ConfigurationError, /, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            rule = problem["msg"].removeprefix("Input ")
            raise error(f"{problem['loc'][0]} {rule}, not {problem['input']!r}.") from None


@dataclass(frozen=True)
class Run:
    defaults: Options
    now: Callable[[], datetime]

    def begin(self, state: Opening) -> ResearchState:
        query = checked_query(state.get("query"))
        options = {
            name: default if state.get(name) is None else state.get(name)
            for name, default in self.defaults
        }
        return ResearchState(
            query=query,
            options=Options.checked(InputError, **options).model_dump(),
            phase="research",
            iteration=0,
            queries=[],
            documents=[],
            analysis=None,
            attempt=None,
            report="",
            quality_score=0,
            messages=[message(0, "supervisor", f"Researching: {query}")],
            approval="",
            notes="",
            feedback=[],
            usage=Usage().model_dump(),
            started_at=self.now().isoformat(timespec="seconds"),
            ended_at=None,
            outcome="",
        )

    def finalize(self, state: ResearchState) -> dict[str, Any]:
        now = self.now()
        settled = take_decision(state)
        state = state | settled
        phase, outcome = _ending(state)
        record = {
            "Date": f"{now:%Y-%m-%d %H:%M} UTC",
            "Query": state["query"],
            "Documents": str(len(state["documents"])),
            "Iterations": str(state["iteration"]),
            "Approval": _verdict(state),
            "Notes": state["notes"],
        }
        footer = "".join(f"- {name}: {as_text(text)}\n" for name, text in record.items() if text)
        return {
            **settled,
            "phase": phase,
            "outcome": outcome,
            "report": state["report"] and f"{state['report'].rstrip()}\n\n---\n\n{footer}",
            "ended_at": now.isoformat(timespec="seconds"),
            "messages": [message(len(state["messages"]), "supervisor", outcome)],
        }


def _verdict(state: ResearchState) -> str:
    if state["approval"] in ("", "not_required"):
        return "not required" if state["approval"] else "not given"
    verdict = "edited and approved" if state["approval"] == "edited" else state["approval"]
    who = one_line(", ".join(state["approvals"][-1]["by"]))
    return f"{verdict} by {who}" if who else verdict


def _ending(state: ResearchState) -> tuple[Phase, str]:
    if reason := Budget.spent(state).stopped:
        return "partial", f"{reason} The report is partial, and not approved."
    if state["approval"] == "rejected":
        return "rejected", f"The report was {_verdict(state)}."
    if state["approval"]:
        how = "finished without review" if state["approval"] == "not_required" else _verdict(state)
        score = f"{state['quality_score']} of 100{shortfall(state)}"
        return "complete", f"The report was {how}, with a score of {score}."
    if state["escalations"] and (last := state["escalations"][-1])["outcome"] != "retry":
        return "failed", f"The run was given up because {last['reason']}"
    if (decision := state["decisions"][-1])["outcome"] != "done":
        return "failed", f"No report was written: {decision['reason']}"
    if not state["documents"]:
        return "no_evidence", "No report was written, because no source was found for the question."
    found = counted(len(state["documents"]), "passage")
    return "no_evidence", f"No report was written, because the {found} found gave no evidence."
