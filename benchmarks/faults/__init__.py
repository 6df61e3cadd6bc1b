"""The same faults against stock LangGraph and agentkit: `python -m benchmarks.faults`."""
