"""Drive any compiled graph with one writer a thread and one answer a request."""

from agentkit.runner._catalog import Catalog as Catalog
from agentkit.runner._control import ServerControl as ServerControl
from agentkit.runner._execution import GAVE_UP as GAVE_UP
from agentkit.runner._hosting import hosted as hosted
from agentkit.runner._options import AnswerOptions as AnswerOptions
from agentkit.runner._options import RunOptions as RunOptions
from agentkit.runner._options import SignalOptions as SignalOptions
from agentkit.runner._options import StartOptions as StartOptions
from agentkit.runner._runner import Runner
from agentkit.runner._views import (
    AuditEntry,
    Change,
    PastStep,
    Pending,
    Run,
    Span,
    Stranded,
    ThreadInfo,
    Wait,
)

# The other names are for the rooms above, and are no part of the public surface.
__all__ = [
    "AuditEntry",
    "Change",
    "PastStep",
    "Pending",
    "Run",
    "Runner",
    "Span",
    "Stranded",
    "ThreadInfo",
    "Wait",
]
