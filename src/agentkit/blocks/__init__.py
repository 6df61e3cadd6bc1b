"""Node factories for an ordinary `StateGraph`, one file a block. These names are the Runner's."""

from agentkit.blocks._answers import expand as expand
from agentkit.blocks._gate import as_request as as_request
from agentkit.blocks._node import Node as Node
