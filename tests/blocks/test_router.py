import asyncio

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import START, StateGraph

from agentkit import Classification, ConfigurationError, RouterState, make_router


class State(RouterState):
    message: object
    went: str


class Says:
    def __init__(self, label="billing", confidence=0.9):
        self.label, self.confidence, self.read = label, confidence, []

    def classify(self, text):
        self.read.append(text)
        return Classification(label=self.label, confidence=self.confidence)


class Fails:
    def classify(self, text):
        raise ConnectionError("no route to host, api_key=sk-abcdefghijkl")


def wired(classifier, **options):
    builder = StateGraph(State).add_edge(START, "router")
    builder.add_node("router", make_router(classifier, {"billing": "billing"}, **options))
    for name in ("billing", "escalation"):
        builder.add_node(name, lambda state, name=name: {"went": name})
    return builder.compile()


@pytest.mark.parametrize(
    ("classifier", "options", "went", "reason"),
    [
        (Says(confidence=0.5), {}, "billing", "0.50."),
        (Says(confidence=0.49), {}, "escalation", "under the threshold"),
        (Says("sales"), {}, "escalation", "no route"),
        (Says(confidence=float("nan")), {}, "escalation", "failed"),
        (Fails(), {}, "escalation", "failed"),
        (Fails(), {"fallback": Says()}, "billing", "0.90"),
        (Fails(), {"fallback": Says(confidence=0.1)}, "escalation", "under"),
        (Says(confidence=0.1), {"fallback": Says()}, "escalation", "under"),
    ],
)
def test_the_confidence_decides(classifier, options, went, reason):
    graph = wired(classifier, **options)
    state = graph.invoke({"message": "hi"})
    assert state == asyncio.run(graph.ainvoke({"message": "hi"}))
    assert state["went"] == state["routing"]["next"] == went
    assert reason in state["routing"]["reason"]
    assert "sk-abc" not in str(state)


def test_it_reads_the_last_of_a_list_of_messages():
    says = Says()
    wired(says).invoke({"message": [HumanMessage("one"), HumanMessage("two")]})
    assert says.read == ["two"]


def test_mistakes_in_the_wiring_are_named():
    with pytest.raises(ValueError, match="nobody"):
        wired(Says(), on_escalate="nobody")
    with pytest.raises(ConfigurationError, match="not 80"):
        wired(Says(), threshold=80)
    with pytest.raises(ConfigurationError, match="no text under 'query'"):
        wired(Says(), text="query").invoke({"message": "hi"})
