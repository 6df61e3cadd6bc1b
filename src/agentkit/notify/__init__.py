"""Messages to people and to their services."""

from agentkit.notify._webhook import Webhook

__all__ = ["Webhook"]
