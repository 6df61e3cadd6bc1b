"""Plan three queries, search at once, write a cited answer, have it reviewed, and deliver it."""

from agentkit.systems.web_research.graph import build_web_research_system
from agentkit.systems.web_research.state import Delivery, WebResearchInput, WebResearchState

__all__ = ["Delivery", "WebResearchInput", "WebResearchState", "build_web_research_system"]
