"""The checkpointer, and the ledger that lives beside its checkpoints."""

from agentkit.store._checkpointer import Checkpointer
from agentkit.store._open import open_checkpointer

__all__ = ["Checkpointer", "open_checkpointer"]
