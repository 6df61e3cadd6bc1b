"""Where programs written for 0.2.0 may import `Webhook` from."""

from agentkit import Webhook as Webhook
