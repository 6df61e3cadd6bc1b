"""An agent's state whose checkpoints do not repeat the conversation."""

from typing import Annotated, Any, Required

from langchain.agents.middleware import AgentState
from langchain_core.messages import AnyMessage

from agentkit._langgraph.channels import stored_once


class CompactAgentState(AgentState[Any]):
    """For `create_agent(state_schema=...)`: each message is stored once, and not at every step.

    It rests on LangGraph's `DeltaChannel`, which LangGraph marks as beta. A thread that began
    without it can go on with it, but not the other way round.
    """

    messages: Required[Annotated[list[AnyMessage], stored_once()]]
