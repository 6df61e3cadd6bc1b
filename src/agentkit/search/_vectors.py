"""The embeddings of a corpus's passages, kept so that each is paid for once.

They have a file of their own beside the index, under the digest of each passage's title and text.
So they outlive a rebuilt index, and storing them never blocks a refresh.
"""

import heapq
import sqlite3
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentkit._common.extras import needs_extra
from agentkit.errors import ConfigurationError
from agentkit.search._index import Index, is_damage
from agentkit.search._source import Source

with needs_extra("embeddings", "Corpus(embeddings=)"):
    import numpy as np
    from filelock import FileLock

    from agentkit.search._unit_vectors import Vector, unit_vectors

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

WithIndex = Callable[[Callable[[Index], Any]], Any]

_BATCH = 64
_SCANNED_AT_ONCE = 4096
_NAMING_FIELDS = ("model", "model_name", "model_id", "deployment")
# Two models with one name, or none, are told apart by what they make of the same sentence.
_PROBE = "Seven herons waited by the old mill for a refund."
_NOISE = 0.02  # how far apart a service's answers for one text may be
_TABLES = (
    "CREATE TABLE IF NOT EXISTS kept.models (key TEXT PRIMARY KEY, name TEXT, probe BLOB)",
    """CREATE TABLE IF NOT EXISTS kept.vectors (
        model TEXT, digest BLOB, vector BLOB, PRIMARY KEY (model, digest))""",
)


class Vectors:
    def __init__(self, embeddings: "Embeddings", path: Path, *, is_shared: bool) -> None:
        if not all(hasattr(embeddings, method) for method in ("embed_documents", "embed_query")):
            raise ConfigurationError(
                f"embeddings must be a LangChain Embeddings, got {type(embeddings).__name__}. "
                "Make one with langchain.embeddings.init_embeddings."
            )
        self._path = path
        self._embeddings = embeddings
        self._is_shared = is_shared
        names = (getattr(embeddings, field, None) for field in _NAMING_FIELDS)
        self._name = " ".join(
            [type(embeddings).__name__, *(n for n in names if isinstance(n, str))]
        )
        self._probe: Vector | None = None
        self._model = ""

    def of_query(self, query: str) -> Vector:
        vector: Vector = self._checked(lambda: [self._embeddings.embed_query(query)], 1)[0]
        return vector

    def catch_up(self, with_index: WithIndex) -> None:
        """Embed the passages that lack a vector. No connection is open while the model works."""
        if self._probe is None:
            self._probe = self.of_query(_PROBE)
        # Whoever comes second waits, and then finds the work done.
        with FileLock(f"{self._path}.lock"):
            with_index(self._register)
            after = b""
            while batch := with_index(partial(self._missing, after=after)):
                texts = [f"{title}\n{text}".strip() for _, title, text in batch]
                vectors = self._checked(
                    partial(self._embeddings.embed_documents, texts), len(texts)
                )
                digests = [digest for digest, _, _ in batch]
                with_index(partial(self._store, digests=digests, vectors=vectors))
                after = digests[-1]
            if not self._is_shared:
                with_index(self._forget_unused)

    def nearest(self, index: Index, query: Vector, limit: int) -> list[Source]:
        rows = index.db.execute(
            """SELECT digest, vector FROM kept.vectors v WHERE model = ?
            AND EXISTS (SELECT 1 FROM passages p WHERE p.digest = v.digest)""",
            [self._model],
        )
        best: list[tuple[float, bytes]] = []
        while batch := rows.fetchmany(_SCANNED_AT_ONCE):
            digests, vectors = zip(*batch, strict=True)
            scores = np.frombuffer(b"".join(vectors), np.float32).reshape(len(batch), -1) @ query
            best = heapq.nlargest(limit, [*best, *zip(scores.tolist(), digests, strict=True)])
        return [index.with_digest(digest) for score, digest in best if score > 0]

    def attach(self, index: Index) -> None:
        try:
            index.db.execute("ATTACH ? AS kept", [str(self._path)])
        except sqlite3.Error as error:
            if is_damage(error):
                self._path.unlink(missing_ok=True)
            raise
        for statement in _TABLES:
            index.db.execute(statement)

    def knows_model(self, index: Index) -> bool:
        rows = index.db.execute("SELECT 1 FROM kept.models WHERE key = ?", [self._model])
        return rows.fetchone() is not None

    def _checked(self, embed: Callable[[], list[list[float]]], count: int) -> Vector:
        size = None if self._probe is None else len(self._probe)
        advice = "Try again: the passages embedded so far are kept."
        return unit_vectors(embed, count, size, self._name, advice)

    def _register(self, index: Index) -> None:
        probe = np.asarray(self._probe)
        known = index.db.execute("SELECT key, probe FROM kept.models WHERE name = ?", [self._name])
        for key, kept in known.fetchall():
            other = np.frombuffer(kept, np.float32)
            if other.shape == probe.shape and np.linalg.norm(other - probe) < _NOISE:
                self._model = key
                return
        self._model = sha256(self._name.encode() + probe.tobytes()).hexdigest()[:16]
        row = [self._model, self._name, probe.tobytes()]
        index.db.execute("INSERT INTO kept.models VALUES (?, ?, ?)", row)

    def _missing(self, index: Index, after: bytes) -> list[tuple[bytes, str, str]]:
        return index.db.execute(
            """SELECT digest, title, text FROM passages p WHERE digest > ? AND NOT EXISTS
            (SELECT 1 FROM kept.vectors v WHERE model = ? AND v.digest = p.digest)
            GROUP BY digest ORDER BY digest LIMIT ?""",
            [after, self._model, _BATCH],
        ).fetchall()

    def _store(self, index: Index, digests: Sequence[bytes], vectors: Vector) -> None:
        rows = [(self._model, d, v.tobytes()) for d, v in zip(digests, vectors, strict=True)]
        index.db.executemany("INSERT OR IGNORE INTO kept.vectors VALUES (?, ?, ?)", rows)

    def _forget_unused(self, index: Index) -> None:
        index.db.execute(
            "DELETE FROM kept.vectors WHERE digest NOT IN (SELECT digest FROM passages)"
        )
