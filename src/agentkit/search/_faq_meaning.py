"""Match a message with an FAQ by meaning."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from agentkit._common.extras import needs_extra
from agentkit.errors import ConfigurationError

with needs_extra("embeddings", "Faq(embeddings=)"):
    import numpy as np

    from agentkit.search._unit_vectors import Vector, unit_vectors

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_BATCH = 64
# One model gives unrelated texts a cosine of 0 and another 0.75. These show where its zero is.
_UNRELATED = (
    "Seven herons waited by the old mill.",
    "Who composed the second symphony?",
    "is granite older than basalt",
    "Tell me a riddle about the moon",
    "purple giraffe",
)


class Meaning:
    """Compares questions with questions, so both sides are embedded as documents."""

    def __init__(self, embeddings: "Embeddings", phrasings: Sequence[str]) -> None:
        if not hasattr(embeddings, "embed_documents"):
            raise ConfigurationError(
                f"embeddings must be a LangChain Embeddings, got {type(embeddings).__name__}. "
                "Make one with langchain.embeddings.init_embeddings."
            )
        self._embeddings = embeddings
        self._size = 0
        unrelated = self._embedded(_UNRELATED)
        self._size = unrelated.shape[1]
        batches = (phrasings[at : at + _BATCH] for at in range(0, len(phrasings), _BATCH))
        self._vectors = np.concatenate([self._embedded(batch) for batch in batches])
        self._zero = min(float(np.median(unrelated @ self._vectors.T)), 0.99)

    def likeness(self, texts: Sequence[str]) -> list[list[float]]:
        """For each text, how like each phrasing it is: 0 is unrelated and 1 the same."""
        return [self._scaled(vector) for vector in self._embedded(texts)]

    def likeness_of_phrasing(self, at: int) -> list[float]:
        return self._scaled(self._vectors[at])

    def _scaled(self, vector: Vector) -> list[float]:
        scaled = (self._vectors @ vector - self._zero) / (1 - self._zero)
        return [float(each) for each in np.clip(scaled, 0, 1)]

    def _embedded(self, texts: Sequence[str]) -> Vector:
        embed = partial(self._embeddings.embed_documents, list(texts))
        name = type(self._embeddings).__name__
        return unit_vectors(embed, len(texts), self._size, name, "Check the FAQ's embedding model.")
