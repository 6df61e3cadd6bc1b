"""A planner, parallel searchers, a writer and a critic; then human review."""

from agentkit.systems.lab.graph import build_lab_system
from agentkit.systems.lab.state import LabState

__all__ = ["LabState", "build_lab_system"]
