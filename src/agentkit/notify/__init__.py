"""Messages to people and to their services."""

from agentkit.notify._email import Email
from agentkit.notify._slack import Slack
from agentkit.notify._targets import Hooks as Hooks
from agentkit.notify._targets import Target as Target
from agentkit.notify._targets import targets_of as targets_of
from agentkit.notify._webhook import Webhook

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["Email", "Slack", "Webhook"]
