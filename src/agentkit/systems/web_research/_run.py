"""How a question comes in, is reviewed, and is delivered."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from langgraph.channels import EphemeralValue

from agentkit import ConfigurationError, InputError
from agentkit.search.text import one_line
from agentkit.systems._inquiry import ends
from agentkit.systems.authoring import claims_in, counted
from agentkit.systems.web_research.state import Delivery, WebResearchState

ACTION = "deliver_answer"
MOST_ROUNDS = 3
_ID_CHARS = 200


class Opening(WebResearchState, total=False):
    """The state, and the input's ids. They last one step, so no later question gets them."""

    user_id: Annotated[str | None, EphemeralValue]
    session_id: Annotated[str | None, EphemeralValue]


def begin(state: Opening) -> dict[str, Any]:
    asker = {name: _checked_id(name, state.get(name)) for name in ("user_id", "session_id")}
    return ends.fresh(state) | {"asker": asker, "round": 0, "planned": []}


def _checked_id(name: str, value: object) -> str | None:
    if value is not None and (not isinstance(value, str | int) or len(str(value)) > _ID_CHARS):
        raise InputError(f"{name} must be text of at most {_ID_CHARS} characters.")
    return None if value is None else one_line(str(value))


def propose(state: WebResearchState) -> dict[str, Any]:
    by_id = {document["id"]: document for document in state["documents"]}
    cited = [by_id[key] for claim in claims_in(state["draft"]) for key in claim["documents"]]
    places = dict.fromkeys((document["title"], document["source"]) for document in cited)
    delivery = Delivery(
        query=state["query"],
        report=state["report"],
        sources=[{"title": title, "location": location} for title, location in places],
        user_id=state["asker"]["user_id"],
        session_id=state["asker"]["session_id"],
    )
    description = f"Deliver this answer? It cites {counted(len(places), 'source')}."
    if state["round"] == MOST_ROUNDS:
        description += " This is the last round: a further revision ends the run."
    return {"name": ACTION, "args": delivery, "description": description}


def as_effect(deliver: Callable[..., Any] | None) -> Callable[..., Any]:
    """The callback as an action, which is called with the approved arguments."""
    if deliver is None:
        return lambda **delivery: None
    if not callable(deliver):
        raise ConfigurationError(
            f"deliver must be a function or a Webhook(url), not a {type(deliver).__name__}."
        )
    takes_key = "idempotency_key" in inspect.signature(deliver).parameters

    def effect(idempotency_key: str, **delivery: Any) -> Any:
        return deliver(delivery, **({"idempotency_key": idempotency_key} if takes_key else {}))

    return effect


def finish(state: WebResearchState) -> dict[str, Any]:
    if state["phase"] != "review":
        return ends.without_a_draft(state)
    decision = state["approvals"][-1]
    verdict = ends.verdict_of(decision)
    if decision["status"] != "approved":
        return ends.ended(state, "rejected", f"Nothing was delivered. The answer was {verdict}.")
    if decision["outcome"] == "aborted":
        return ends.ended(state, "failed", f"The delivery was given up. The answer was {verdict}.")
    return ends.ended(state, "complete", f"The answer was {verdict}.")


def give_up(state: WebResearchState) -> dict[str, Any]:
    asked = one_line(state["approvals"][-1]["comment"])
    reason = f"Nothing was delivered. After {MOST_ROUNDS} rounds the reviewer still asked: {asked}"
    return ends.ended(state, "rejected", reason)
