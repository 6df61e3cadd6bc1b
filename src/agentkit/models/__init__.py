"""Ask a chat model for a validated object, and count its cost."""

from ._ask import aask, ask
from ._load import load_model
from ._usage import Usage

__all__ = ["Usage", "aask", "ask", "load_model"]
