"""The router: by the rules, by any classifier, or by a chat model that reads the whole turn."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langgraph.types import Command

from agentkit import Classifier, make_router
from agentkit.systems.support._intake import ROUTES
from agentkit.systems.support._intents import LABELS
from agentkit.systems.support._knowledge import Knowledge
from agentkit.systems.support._memory import Memory
from agentkit.systems.support._model_reader import ModelReader
from agentkit.systems.support._reading import Reading
from agentkit.systems.support.state import SupportState


def router_for(
    classifier: Classifier | None,
    rules: Classifier,
    threshold: float,
    labels: Iterable[str] = LABELS,
) -> Runnable[Any, Any]:
    """What is not understood goes to the knowledge agent, which may have choices to offer."""
    return make_router(
        classifier or rules,
        {label: ROUTES[label] for label in labels},
        on_escalate="knowledge_agent",
        fallback=rules if classifier else None,
        threshold=threshold,
        text=lambda state: state["turn"]["message"],
    )


@dataclass(frozen=True)
class ModelRouter:
    model: BaseChatModel
    rules: Classifier
    threshold: float
    knowledge: Knowledge

    def route(self, state: SupportState) -> Command[str]:
        memory, message = Memory.of(state), state["turn"]["message"]
        reading = Reading(message, self.knowledge.ids, memory)
        entries = self.knowledge.entries_to_read(message)
        reader = ModelReader(self.model, state, memory, reading, entries)
        routed = router_for(reader, self.rules, self.threshold, ROUTES).invoke(state)
        is_sure = routed.update["routing"]["confidence"] >= self.threshold
        found = {"reading": reader.found if is_sure else None}
        return Command(goto=routed.goto, update=routed.update | found)
