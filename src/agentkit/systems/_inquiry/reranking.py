"""Ask a reranker about each passage once, though every step of a run weighs it."""

import threading
from collections.abc import Sequence
from itertools import islice

from agentkit import ConfigurationError, Reranker

_REMEMBERED = 5000


class CachedReranker:
    def __init__(self, reranker: object) -> None:
        if isinstance(reranker, type) or not isinstance(reranker, Reranker):
            raise ConfigurationError(
                "rerank must be load_reranker(), or have score(query, passages), not a "
                f"{type(reranker).__name__}."
            )
        self._reranker = reranker
        self._scores: dict[tuple[str, str], float] = {}
        self._lock = threading.Lock()

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        with self._lock:
            known = {p: self._scores[query, p] for p in passages if (query, p) in self._scores}
        if new := [passage for passage in dict.fromkeys(passages) if passage not in known]:
            known |= self._asked(query, new)
        with self._lock:
            self._scores.update({(query, passage): known[passage] for passage in new})
            for oldest in [*islice(self._scores, max(len(self._scores) - _REMEMBERED, 0))]:
                del self._scores[oldest]
        return [known[passage] for passage in passages]

    def _asked(self, query: str, passages: list[str]) -> dict[str, float]:
        scores = [float(score) for score in self._reranker.score(query, passages)]
        if len(scores) != len(passages) or not all(0 <= score <= 1 for score in scores):
            raise ConfigurationError(
                f"A reranker must give each passage a score from 0 to 1. For {len(passages)} it "
                f"gave {scores[:5]}. Put logits through a sigmoid."
            )
        return dict(zip(passages, scores, strict=True))
