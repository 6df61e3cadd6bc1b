"""A supervisor, a researcher, an analyzer and a writer; then human review; then finalize."""

from agentkit.systems.research.graph import build_research_system
from agentkit.systems.research.state import ResearchInput, ResearchState

__all__ = ["ResearchInput", "ResearchState", "build_research_system"]
