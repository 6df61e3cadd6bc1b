"""All that agentkit assumes of LangGraph's insides. `tests/contracts` checks each assumption."""


def is_reserved(name: str) -> bool:
    """Whether a node, or a key in the stream of updates, is LangGraph's own and not the user's."""
    return name.startswith("__")
