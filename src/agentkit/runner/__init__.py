"""Drive any compiled graph with one writer a thread and one answer a request."""

from agentkit.runner._runner import Runner
from agentkit.runner._views import AuditEntry, Change, PastStep, Pending, Run, Span

__all__ = ["AuditEntry", "Change", "PastStep", "Pending", "Run", "Runner", "Span"]
