"""A flow that sleeps: charge, wait for `packed`, then ship, or undo the charge after a timeout."""

from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from agentkit import ApprovalPolicy, ApprovalState, make_action, make_undo, make_wait
from tests.support.graphs import Log

DAY = 86_400
ESCALATING = ApprovalPolicy(
    roles=["finance"], remind_after=3 * 3600, escalate_after=2 * DAY, escalate_to=["manager"]
)


class Parcel(ApprovalState, Log, total=False):
    amount: int
    seconds: float
    packed: dict


class Packed(BaseModel):
    boxes: int


def charge(amount):
    return {"charged": amount}


def give_back(amount):
    if amount == 13:
        raise ValueError("The card is closed")


def parcel_graph(ship=lambda state: {"log": [state["packed"]["boxes"]]}, undo=give_back):
    wait = make_wait(
        "packed",
        timeout=lambda state: state.get("seconds", 3 * DAY),
        schema=Packed,
        on_event="ship",
        on_timeout="undo",
    )
    pay = make_action(charge, args=lambda state: {"amount": state.get("amount", 40)}, undo=undo)
    builder = StateGraph(Parcel).add_node("pay", pay).add_node("packing", wait)
    builder.add_node("ship", ship).add_node("undo", make_undo())
    return builder.add_edge(START, "pay").add_edge("pay", "packing")
