"""Working systems, built only from public blocks, and the authoring that they share."""

from agentkit.systems.research import build_research_system

__all__ = ["build_research_system"]
