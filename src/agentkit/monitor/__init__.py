"""How the graphs of a database are doing, and alerts when they are unwell."""

from agentkit.monitor._alerts import Alert, AlertRules
from agentkit.monitor._health import Health
from agentkit.monitor._langsmith import LangSmithProject
from agentkit.monitor._monitor import Monitor
from agentkit.monitor._summary import Summary, Times, Waits

__all__ = [
    "Alert",
    "AlertRules",
    "Health",
    "LangSmithProject",
    "Monitor",
    "Summary",
    "Times",
    "Waits",
]
