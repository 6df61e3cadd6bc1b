"""All that agentkit assumes of LangGraph's insides. `tests/langgraph` checks each assumption."""
