"""One saver for sync and async graphs. LangGraph's own savers do the reading and writing."""

import random
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentkit.errors import ConfigurationError
from agentkit.store import _threads
from agentkit.store._database import Database, Session, T
from agentkit.store._handle import RunHandle
from agentkit.store._store import Store

_COORDINATES = ("thread_id", "checkpoint_ns", "checkpoint_id")


class Checkpointer(BaseCheckpointSaver[str]):
    """A LangGraph saver, made by `open_checkpointer`. It is also a context manager."""

    def __init__(self, database: Database, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self._store = Store(database)

    def close(self) -> None:
        """Close the connections. The end of the process does this too."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._store.offload(self.close)

    def _read(self, work: Callable[[BaseCheckpointSaver[str]], T]) -> T:
        return self._store.database.read(lambda session: work(session.saver(self.serde)))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._read(lambda saver: saver.get_tuple(config))

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        # Read whole, so that a slow consumer holds no connection.
        return iter(
            self._read(
                lambda saver: [*saver.list(config, filter=filter, before=before, limit=limit)]
            )
        )

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self._read(
            lambda saver: saver.get_delta_channel_history(config=config, channels=channels)
        )

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        handle = RunHandle.of(config)
        # The stock savers copy a config's plain values, keys and all, into the checkpoint.
        place = _coordinates(config) if handle else config

        def write(session: Session) -> RunnableConfig:
            return session.saver(self.serde).put(place, checkpoint, metadata, new_versions)

        return handle.save_checkpoint(write) if handle else self._store.database.save(write)

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        def write(session: Session) -> None:
            session.saver(self.serde).put_writes(config, writes, task_id, task_path)

        if handle := RunHandle.of(config):
            handle.save_writes(write, writes, at_root=not config["configurable"]["checkpoint_ns"])
        else:
            self._store.database.save(write)

    def delete_thread(self, thread_id: str) -> None:
        """Delete a thread and its requests. Its audit trail and effect records stay."""

        def delete(session: Session) -> None:
            _threads.delete(session, str(thread_id))
            session.saver(self.serde).delete_thread(thread_id)

        self._store.database.write(delete)

    def get_next_version(self, current: str | None, channel: None) -> str:
        # The format of both stock savers: a counter, then a suffix that keeps branches apart.
        counter = int(str(current or 0).partition(".")[0])
        return f"{counter + 1:032}.{random.random():016}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._store.offload(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        found = self._store.offload(self.list, config, filter=filter, before=before, limit=limit)
        for saved in await found:
            yield saved

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        read = self.get_delta_channel_history
        return await self._store.offload(read, config=config, channels=channels)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await self._store.offload(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        await self._store.offload(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._store.offload(self.delete_thread, thread_id)


def store_of(checkpointer: object) -> Store:
    if not isinstance(checkpointer, Checkpointer):
        raise ConfigurationError(
            f"Pass a checkpointer from open_checkpointer, not a {type(checkpointer).__name__}."
        )
    return checkpointer._store


def _coordinates(config: RunnableConfig) -> RunnableConfig:
    return {"configurable": {key: config["configurable"].get(key) for key in _COORDINATES}}
