"""From a question and documents to a cited report, with a model or by quoting."""

from agentkit.systems.authoring._checks import Assessment, check_draft, supported
from agentkit.systems.authoring._documents import as_documents, merge_documents
from agentkit.systems.authoring._model import ModelAuthor
from agentkit.systems.authoring._quoting import QuotingAuthor, with_more_queries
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
    claims_in,
)
from agentkit.systems.authoring._subtasks import on_subject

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
    "claims_in",
    "counted",
    "merge_documents",
    "on_subject",
    "render_report",
    "supported",
    "with_more_queries",
]
