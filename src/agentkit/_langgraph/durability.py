"""Let a subgraph with `checkpointer=False` run under `durability="sync"`.

It inherits that durability, and then fails as it waits for a save that it never began.
"""

from collections.abc import Iterator
from typing import Any, Self

from agentkit._langgraph.assumptions import assuming


class _NothingToWaitFor:
    """Stands in for the save. A graph that has a checkpointer does not see it."""

    def __get__(self, loop: Any, owner: type) -> Self:
        if loop is None or loop.checkpointer is not None:
            raise AttributeError("_put_checkpoint_fut")
        return self

    def result(self) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        return iter(())


def allow_unsaved_subgraphs() -> None:
    with assuming("a graph's loop keeps its latest save in an attribute"):
        from langgraph.pregel._loop import PregelLoop

    if "_put_checkpoint_fut" not in vars(PregelLoop):
        PregelLoop._put_checkpoint_fut = _NothingToWaitFor()  # type: ignore[assignment]
