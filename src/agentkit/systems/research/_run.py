"""How a run begins and ends."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from langgraph.channels import EphemeralValue
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agentkit import AgentKitError, Budget, ConfigurationError, InputError, Usage
from agentkit.search.text import one_line
from agentkit.systems._inquiry import ends
from agentkit.systems._inquiry.messages import said
from agentkit.systems._inquiry.toolkit import Toolkit
from agentkit.systems.authoring import Wording, as_text
from agentkit.systems.research._review import shortfall, take_decision, usage_of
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
    tools: Toolkit

    def begin(self, state: Opening) -> dict[str, Any]:
        opening = ends.opening(state, "supervisor")
        options = {
            name: default if state.get(name) is None else state.get(name)
            for name, default in self.defaults
        }
        own = ResearchState(
            options=Options.checked(InputError, **options).model_dump(),
            phase="research",
            iteration=0,
            parts=[],
            analysis=None,
            attempt=None,
            quality_score=0,
            approval="",
            notes="",
            usage=Usage().model_dump(),
            started_at=self.tools.now().isoformat(timespec="seconds"),
            ended_at=None,
        )
        return {**opening, **own}

    def finalize(self, state: ResearchState) -> dict[str, Any]:
        now, say = self.tools.now(), self.tools.say
        settled = take_decision(state)
        state = state | settled
        phase, outcome = _ending(state)
        record = {
            "date": f"{now:%Y-%m-%d %H:%M} UTC",
            "query": state["query"],
            "documents": str(len(state["documents"])),
            "iterations": str(state["iteration"]),
            "approval": _verdict(state, say),
            "notes": state["notes"],
        }
        lines = (f"{as_text(say(name))}: {as_text(text)}" for name, text in record.items() if text)
        footer = "".join(f"- {line}\n" for line in lines)
        return {
            **settled,
            "phase": phase,
            "outcome": outcome,
            "report": state["report"] and f"{state['report'].rstrip()}\n\n---\n\n{footer}",
            "usage": usage_of(state),
            "ended_at": now.isoformat(timespec="seconds"),
            **said(state, "supervisor", outcome),
        }


def after_failure(state: ResearchState, failure: dict[str, Any]) -> dict[str, Any]:
    """Announce the failure. Its spending is saved with this update, so the state lacks it yet."""
    then = "Asking for help" if failure["escalated"] else "Trying again"
    usage = Budget.spent(state).usage + Usage(**failure["usage"] or {})
    line = f"{then} after {failure['type']}: {failure['message']}"
    return {"usage": usage.model_dump(), **said(state, failure["node"], line)}


def _verdict(state: ResearchState, say: Wording) -> str:
    verdict = say(state["approval"] or "not_given")
    if state["approval"] in ("", "not_required"):
        return verdict
    who = one_line(", ".join(state["approvals"][-1]["by"]))
    return say("by", verdict=verdict, reviewer=who) if who else verdict


def _ending(state: ResearchState) -> tuple[Phase, str]:
    if Budget.spent(state).stopped:
        return "partial", ends.why_it_is_partial(state)
    verdict = _verdict(state, Wording())
    if state["approval"] == "rejected":
        return "rejected", f"The report was {verdict}."
    if state["approval"]:
        how = "finished without review" if state["approval"] == "not_required" else verdict
        score = f"{state['quality_score']} of 100{shortfall(state)}"
        return "complete", f"The report was {how}, with a score of {score}."
    if state["escalations"] and (last := state["escalations"][-1])["outcome"] != "retry":
        return "failed", f"The run was given up because {last['reason']}"
    if (decision := state["decisions"][-1])["outcome"] != "done":
        return "failed", f"No report was written: {decision['reason']}"
    return "no_evidence", f"No report was written, because {ends.why_there_is_no_evidence(state)}."
