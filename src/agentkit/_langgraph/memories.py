"""Let a subgraph with a memory (`checkpointer=True`) tell a new call from its last one.

When a run goes on, each subgraph of its first step is told to resume. One with a memory that has
not begun yet finds the end of its last call, and so skips its work and returns the old state.
"""

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from agentkit._langgraph.assumptions import assuming


def resume_only_own_call(config: RunnableConfig, latest: CheckpointTuple) -> None:
    """Call this as a graph loads its checkpoint. The graph reads the changed config next."""
    with assuming("a flag in its config tells a subgraph to resume"):
        from langgraph._internal._constants import CONFIG_KEY_RESUMING

    configurable = config["configurable"]
    if not (configurable.get("checkpoint_ns") and configurable.get(CONFIG_KEY_RESUMING)):
        return
    with assuming("a subgraph's checkpoint names the steps of the graphs around it"):
        if latest.metadata["parents"] != configurable["checkpoint_map"]:
            configurable[CONFIG_KEY_RESUMING] = False
