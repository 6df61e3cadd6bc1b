"""Working systems, built only from public blocks, and the authoring that they share."""

from agentkit.systems.baseline import build_baseline_system
from agentkit.systems.lab import build_lab_system
from agentkit.systems.research import build_research_system
from agentkit.systems.web_research import build_web_research_system

__all__ = [
    "build_baseline_system",
    "build_lab_system",
    "build_research_system",
    "build_web_research_system",
]
