"""The checkpointer, and the ledger that lives beside its checkpoints."""

from agentkit.store._checkpointer import Checkpointer
from agentkit.store._open import open_checkpointer
from agentkit.store._pruning import Pruned, prune

__all__ = ["Checkpointer", "Pruned", "open_checkpointer", "prune"]
