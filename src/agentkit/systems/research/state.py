"""The research system's input and state."""

from typing import Annotated, Any, Literal, NotRequired

from langgraph.channels import EphemeralValue
from typing_extensions import TypedDict

from agentkit import ApprovalState, BudgetState, RecoveryState, SupervisorState
from agentkit.systems._inquiry.messages import Message as Message
from agentkit.systems._inquiry.messages import merge_messages
from agentkit.systems.authoring import Analysis, Assessment, Document, Draft

Phase = Literal[
    "research",
    "analysis",
    "writing",
    "drafted",
    "review",
    "complete",
    "rejected",
    "partial",
    "no_evidence",
    "failed",
]


class ResearchInput(TypedDict):
    """A question, and options that override the builder's for this question only."""

    query: str
    max_iterations: NotRequired[Annotated[int, EphemeralValue]]
    quality_threshold: NotRequired[Annotated[float, EphemeralValue]]
    require_human_approval: NotRequired[Annotated[bool, EphemeralValue]]


class Attempt(TypedDict):
    """What the current report was made from, and how many comments of reviewers it answers."""

    iteration: int
    feedback: int
    analysis: Analysis
    draft: Draft
    assessment: Assessment


class ResearchState(SupervisorState, RecoveryState, ApprovalState, BudgetState, total=False):
    """Everything about the current question. A new question on the thread starts afresh.

    Attributes:
        options: The options in force.
        queries: What was searched for.
        report: Markdown. Empty when there is no evidence.
        iteration: The rounds of research, analysis and writing that were begun.
        approval: Empty until the review is over.
        notes: What the reviewer said on approving or rejecting.
        feedback: What reviewers asked to have revised, oldest first.
        usage: The fields of a `Usage`, over all model calls.
        outcome: One sentence on how the run ended, and why.
    """

    query: str
    options: dict[str, Any]
    phase: Phase
    iteration: int
    queries: list[str]
    documents: list[Document]
    analysis: Analysis | None
    attempt: Attempt | None
    report: str
    quality_score: int
    messages: Annotated[list[Message], merge_messages]
    approval: Literal["", "approved", "edited", "rejected", "not_required"]
    notes: str
    feedback: list[str]
    usage: dict[str, Any]
    started_at: str
    ended_at: str | None
    outcome: str
