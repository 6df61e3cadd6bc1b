"""Run scenarios through a real compiled graph."""

from ._harness import Evaluation, ScenarioResult, run_scenarios
from ._scenarios import SUPPORT_SCENARIOS, Scenario, Step, load_scenarios

__all__ = [
    "SUPPORT_SCENARIOS",
    "Evaluation",
    "Scenario",
    "ScenarioResult",
    "Step",
    "load_scenarios",
    "run_scenarios",
]
