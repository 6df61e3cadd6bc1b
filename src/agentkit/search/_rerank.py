"""Judge passages by their meaning, with a local cross-encoder."""

import math
import threading
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from agentkit._common.extras import needs_extra
from agentkit._common.secrets import safe_message
from agentkit.errors import ConfigurationError

_DEFAULT = "cross-encoder/ms-marco-MiniLM-L6-v2"
# A batch is padded to its longest passage, which costs a CPU more than batching saves.
_BATCH = 2
# A model that was trained to rank gives a passage on the right subject a logit above 0 already.
_EVEN_ODDS, _SPREAD = 1.0, 2.0


@runtime_checkable
class Reranker(Protocol):
    """Anything that can tell how well a passage answers a question."""

    def score(self, query: str, passages: Sequence[str]) -> Sequence[float]:
        """For each passage, the chance from 0 to 1 that it answers the query."""


def load_reranker(name: str = _DEFAULT) -> Reranker:
    """Load a cross-encoder that runs on this machine. It needs the `rerank` extra.

    Args:
        name: A folder, or a model on the Hugging Face Hub, which is downloaded once. The default
            reads English, and takes 90 MB.

    Raises:
        ConfigurationError: There is no such model, or it gives more than one score a passage.
    """
    if not isinstance(name, str) or not name.strip():
        raise ConfigurationError(f"name must be a model or a folder, such as {_DEFAULT!r}.")
    with needs_extra("rerank", "A reranker"):
        from sentence_transformers import CrossEncoder
        from torch.nn import Identity

    try:
        model = CrossEncoder(name, activation_fn=Identity())
    except (OSError, ValueError) as error:
        raise ConfigurationError(
            f"Cannot load the reranker {name!r}. Name a cross-encoder on the Hugging Face Hub, or "
            f"a folder that holds one. {safe_message(error)}"
        ) from error
    if model.num_labels != 1:
        raise ConfigurationError(
            f"{name!r} gives {model.num_labels} scores a passage. Name a model that was trained "
            f"to rank, such as {_DEFAULT!r}."
        )
    return _CrossEncoder(model)


class _CrossEncoder:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._lock = threading.Lock()  # Threads cannot share a tokenizer.

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        if not passages:
            return []
        pairs = [(query, passage) for passage in passages]
        with self._lock:
            logits = self._model.predict(pairs, batch_size=_BATCH, show_progress_bar=False)
        return [1 / (1 + math.exp((_EVEN_ODDS - logit) / _SPREAD)) for logit in logits.tolist()]
