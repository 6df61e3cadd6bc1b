"""The Runner of a stored thread in a server or a worker, where no command sees the run end."""

import logging
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler

from agentkit import Checkpointer
from agentkit.cli import _files
from agentkit.cli._graphs import rebuilt, recipe_for
from agentkit.cli._systems import Recipe
from agentkit.runner import Runner

logger = logging.getLogger("agentkit")


@contextmanager
def find_runner(checkpointer: Checkpointer, thread_id: str) -> Iterator[Runner]:
    """It writes the thread's files, if the run ends or pauses in this process."""
    _, recipe = recipe_for(checkpointer, thread_id)
    with rebuilt(checkpointer, recipe, [_FileWriter(recipe, thread_id)]) as runner:
        yield runner


class _FileWriter(BaseCallbackHandler):
    """It writes before the thread counts as done, so a recovery makes up for a kill."""

    def __init__(self, recipe: Recipe, thread_id: str) -> None:
        self._recipe, self._thread_id = recipe, thread_id

    def on_chain_end(self, outputs: Any, *, parent_run_id: UUID | None = None, **_: Any) -> None:
        if parent_run_id:
            return
        for file in _files.due(self._recipe, outputs, self._thread_id):
            if reason := self._objection(file.path) or file.write():
                logger.warning("%s", file.failure(reason, f"agentkit {file.command}"))

    def _objection(self, path: Path) -> str | None:
        # Elsewhere the path names another file, and another user may reach more than the asker.
        if self._recipe.get("account") != _files.account():
            return "it is not known to have been asked for by this user on this machine"
        # A pipe would block the run, and /dev/stdout is this process's log.
        with suppress(OSError):  # It is not there yet, or the write will say what is wrong.
            if not stat.S_ISREG(path.lstat().st_mode):
                return "it is not a regular file"
        return None
