"""A customer-support agent: an FAQ, orders, and refunds and cancellations behind approval."""

from agentkit.systems.support._intents import LABELS, support_rules
from agentkit.systems.support.chat import ChatReply, SupportChat
from agentkit.systems.support.graph import SAMPLE_FAQ, build_support_system
from agentkit.systems.support.state import Escalation, Message, SupportInput, SupportState

__all__ = [
    "LABELS",
    "SAMPLE_FAQ",
    "ChatReply",
    "Escalation",
    "Message",
    "SupportChat",
    "SupportInput",
    "SupportState",
    "build_support_system",
    "support_rules",
]
