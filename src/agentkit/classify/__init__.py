"""Text to a label and a confidence."""

from ._examples import ExampleClassifier, load_examples
from ._interface import Classification, Classifier
from ._models import DecisionClassifier, ModelClassifier
from ._rules import RuleClassifier
from ._threshold import Threshold, pick_threshold

__all__ = [
    "Classification",
    "Classifier",
    "DecisionClassifier",
    "ExampleClassifier",
    "ModelClassifier",
    "RuleClassifier",
    "Threshold",
    "load_examples",
    "pick_threshold",
]
