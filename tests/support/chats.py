"""A chat graph that echoes backwards, calls a person on `help` and asks for approval on `pay`."""

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from agentkit import Chat, Runner, make_takeover

REASON = "Sounds like a chargeback"
NOTE = "The customer reads your reason."


def desk(checkpointer, clock=None, on_request=None, **options):
    def echo(state):
        return {"messages": [AIMessage(state["messages"][-1].text[::-1])]}

    def pay(state):
        answer = interrupt({"question": "Pay?", "note_to_reviewer": NOTE})
        return {"messages": [AIMessage(f"They said {answer}.")]}

    def route(state):
        return {"help": "person", "pay": "pay"}.get(state["messages"][-1].text, "echo")

    graph = StateGraph(MessagesState).add_node(echo).add_node(pay)
    options = {"reason": REASON, "summary": "Order 7 is late.", "say": "One moment."} | options
    graph.add_node("person", make_takeover(**options)).add_conditional_edges(START, route)
    given = {"on_request": on_request} | ({"clock": clock} if clock else {})
    return Runner(graph.compile(checkpointer), name="desk", **given)


def call_a_person(runner, thread_id="t", *then, **options):
    request = Chat(runner).send(thread_id, "help", by="kim", **options).run.takeover
    for text in then:
        Chat(runner).send(thread_id, text)
    return request


def reply(text):
    return {"type": "reply", "text": text}


def said_by_people(runner, thread_id="t"):
    return [(each.person, each.text) for each in Chat(runner).history(thread_id) if each.person]
