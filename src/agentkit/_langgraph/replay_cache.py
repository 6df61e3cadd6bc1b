"""Remember what a `DeltaChannel` is rebuilt from, so that a read costs only the newest steps.

The stock savers walk all ancestors back to the last snapshot on every read. What lies behind a
checkpoint never changes, so the walk can stop at one that was read before.
"""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, DeltaChannelHistory
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentkit._langgraph.namespaces import coordinates

_WORTH_KEEPING = 16  # writes
_MOST_STEPS = 16
_MOST_PIECES = 16
_MOST_THREADS = 64
_MOST_BYTES_A_THREAD = 2_000_000

Histories = Mapping[str, DeltaChannelHistory]


@dataclass(frozen=True)
class _Entry:
    """Serialized, since a caller may change the values that it is given."""

    checkpoint_id: str
    pieces: tuple[tuple[str, bytes], ...]


class ReplayCache:
    """It takes no lock: each use of the dict is one operation, and a miss is always safe."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[Any, ...], _Entry] = OrderedDict()

    def histories(
        self, saver: BaseCheckpointSaver[str], config: RunnableConfig, channels: Sequence[str]
    ) -> Histories:
        thread_id, namespace, checkpoint_id = coordinates(config)
        key, serde = (thread_id, namespace, *channels), saver.serde
        entry = self._entries.pop(key, None) if checkpoint_id else None
        news = _since(saver, config, channels, entry.checkpoint_id) if entry else None
        if entry is None or news is None:
            found, pieces = saver.get_delta_channel_history(config=config, channels=channels), None
        else:
            found = _joined([*map(serde.loads_typed, entry.pieces), news])
            is_news = any(history["writes"] for history in news.values())
            pieces = (*entry.pieces, serde.dumps_typed(news)) if is_news else entry.pieces
        if checkpoint_id and (pieces or _is_long(found)):
            self._keep(key, checkpoint_id, pieces, found, serde)
        return found

    def _keep(
        self,
        key: tuple[Any, ...],
        checkpoint_id: str,
        pieces: tuple[tuple[str, bytes], ...] | None,
        found: Histories,
        serde: SerializerProtocol,
    ) -> None:
        with suppress(Exception):  # What cannot be serialized in this shape is read each time.
            if not pieces or len(pieces) > _MOST_PIECES:
                pieces = (serde.dumps_typed(found),)
            if sum(len(data) for _, data in pieces) <= _MOST_BYTES_A_THREAD:
                self._entries[key] = _Entry(checkpoint_id, pieces)
            if len(self._entries) > _MOST_THREADS:
                self._entries.popitem(last=False)


def _is_long(histories: Histories) -> bool:
    return any(
        "seed" in each or len(each["writes"]) > _WORTH_KEEPING for each in histories.values()
    )


def _since(
    saver: BaseCheckpointSaver[str], config: RunnableConfig, channels: Sequence[str], known: str
) -> Histories | None:
    """The writes from the known checkpoint on. None if it is far off, or behind a snapshot."""
    walked: list[CheckpointTuple] = []
    place: RunnableConfig | None = config
    while not walked or walked[-1].checkpoint["id"] != known:
        if not walked and coordinates(config)[2] == known:
            break
        saved = saver.get_tuple(place) if place and len(walked) <= _MOST_STEPS else None
        if not saved or saved.checkpoint["id"] < known:
            return None
        if any(name in saved.checkpoint["channel_values"] for name in channels):
            return None
        walked.append(saved)
        place = saved.parent_config
    writes = [write for saved in walked[:0:-1] for write in saved.pending_writes or ()]
    return {name: {"writes": [each for each in writes if each[1] == name]} for name in channels}


def _joined(pieces: Iterable[Histories]) -> Histories:
    first, *later = pieces
    for name, history in first.items():
        writes = (*history["writes"], *(each for piece in later for each in piece[name]["writes"]))
        history["writes"] = [(task, channel, value) for task, channel, value in writes]
    return first
