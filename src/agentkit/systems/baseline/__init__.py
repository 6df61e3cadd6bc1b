"""One agent in a search-and-answer loop, to compare other systems with."""

from agentkit.systems.baseline.graph import build_baseline_system

__all__ = ["build_baseline_system"]
