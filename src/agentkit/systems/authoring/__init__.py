"""From a question and documents to a cited report, with a model or by quoting."""

from agentkit.systems.authoring._checks import Assessment, check_draft
from agentkit.systems.authoring._documents import as_documents, merge_documents
from agentkit.systems.authoring._markup import as_text
from agentkit.systems.authoring._model import ModelAuthor
from agentkit.systems.authoring._queries import new_queries
from agentkit.systems.authoring._quoting import QuotingAuthor
from agentkit.systems.authoring._report import counted, render_report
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
from agentkit.systems.authoring._support import supported as supported
from agentkit.systems.authoring._wording import WORDING, Wording

# `supported` is for the rooms above, and is no part of the public surface.
__all__ = [
    "RUBRIC",
    "WORDING",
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
    "Wording",
    "as_documents",
    "as_text",
    "check_draft",
    "claims_in",
    "counted",
    "merge_documents",
    "new_queries",
    "render_report",
]
