"""From a question and documents to a cited report, with a model or by quoting."""

from agentkit.systems.authoring._checks import Assessment, check_draft
from agentkit.systems.authoring._checks import supported as supported
from agentkit.systems.authoring._documents import as_documents, merge_documents
from agentkit.systems.authoring._model import ModelAuthor
from agentkit.systems.authoring._quoting import QuotingAuthor
from agentkit.systems.authoring._report import as_text, counted, render_report
from agentkit.systems.authoring._shapes import (
    RUBRIC,
    Analysis,
    Assignment,
    Author,
    Claim,
    Critique,
    Document,
    Draft,
)
from agentkit.systems.authoring._shapes import claims_in as claims_in

# The other names are for the rooms above, and are no part of the public surface.
__all__ = [
    "RUBRIC",
    "Analysis",
    "Assessment",
    "Assignment",
    "Author",
    "Claim",
    "Critique",
    "Document",
    "Draft",
    "ModelAuthor",
    "QuotingAuthor",
    "as_documents",
    "as_text",
    "check_draft",
    "counted",
    "merge_documents",
    "render_report",
]
