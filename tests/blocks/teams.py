"""A supervisor with agents for workers, for the tests of both."""

from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph

from agentkit import BudgetState, RecoveryState, SupervisorState, make_supervisor, make_worker
from agentkit.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}
ASK = {"messages": [("user", "Why are there tides?")]}
FINISH = {"reason": "It is done.", "next": "FINISH"}


class State(SupervisorState, RecoveryState, BudgetState, MessagesState):
    question: str
    notes: str
    api_key: str


def send(worker, objective="Do it.", **also):
    others = [{"worker": name, "objective": text} for name, text in also.items()]
    return {"reason": "It is due.", "next": worker, "objective": objective} | (
        {"also": others} if others else {}
    )


def worker(model, *tools, **options):
    model = ScriptedModel(model) if isinstance(model, list) else model
    return make_worker(create_agent(model, tools), **options)


def supervised(boss, names, state=State, **options):
    """A builder that still needs its workers."""
    supervisor = make_supervisor(model=boss, workers=dict.fromkeys(names, "Works."), **options)
    return StateGraph(state).add_node("supervisor", supervisor).add_edge(START, "supervisor")


def team(boss, workers, state=State, **options):
    builder = supervised(boss, workers, state, **options)
    for name, node in workers.items():
        builder.add_node(name, node).add_edge(name, "supervisor")
    return builder


def prompts(model):
    return ["\n".join(message.text for message in prompt) for prompt in model.prompts]


def route(state):
    return [each["next"] for each in state["decisions"]]
