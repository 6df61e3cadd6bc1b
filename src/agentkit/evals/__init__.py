"""Run scenarios through a real compiled graph, and compare two systems."""

from ._answers import Answer, Statement
from ._compare import compare
from ._comparison import Comparison
from ._figures import Judging, Measure, Result
from ._harness import Evaluation, ScenarioResult, run_scenarios
from ._judge import Verdict
from ._questions import SAMPLE_CORPUS, SAMPLE_QUESTIONS, Question, load_questions
from ._scenarios import SUPPORT_SCENARIOS, Scenario, Step, load_scenarios

__all__ = [
    "SAMPLE_CORPUS",
    "SAMPLE_QUESTIONS",
    "SUPPORT_SCENARIOS",
    "Answer",
    "Comparison",
    "Evaluation",
    "Judging",
    "Measure",
    "Question",
    "Result",
    "Scenario",
    "ScenarioResult",
    "Statement",
    "Step",
    "Verdict",
    "compare",
    "load_questions",
    "load_scenarios",
    "run_scenarios",
]
