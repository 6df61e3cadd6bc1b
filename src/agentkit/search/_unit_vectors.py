"""An embedding model's answer, checked and ready for cosines."""

from collections.abc import Callable

from agentkit._common.extras import needs_extra
from agentkit._common.secrets import describe
from agentkit.errors import SearchError

with needs_extra("embeddings", "embeddings="):
    import numpy as np
    from numpy.typing import NDArray

Vector = NDArray[np.float32]


def unit_vectors(
    embed: Callable[[], list[list[float]]], count: int, size: int | None, name: str, advice: str
) -> Vector:
    """Rows of length one.

    Args:
        size: The numbers in a row, once that is known.
        advice: What to do if the call fails.
    """
    try:
        vectors = np.array(embed(), np.float32, ndmin=2)
    except Exception as error:
        raise SearchError(f"The embeddings failed ({describe(error)}). {advice}") from error
    size = size or vectors.shape[-1]
    if vectors.shape != (count, size) or not size or not np.isfinite(vectors).all():
        raise SearchError(
            f"{name} did not give one vector of {size} finite numbers for each text. "
            "Check the embedding model."
        )
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)
