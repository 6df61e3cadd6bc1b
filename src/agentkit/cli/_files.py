"""The files of `--out` and `--handoffs`, which a later process may have to write."""

import getpass
import os
import shlex
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import agentkit
from agentkit.cli._systems import Recipe
from agentkit.errors import InputError


@dataclass(frozen=True)
class File:
    """`command` gets the content from the thread, which keeps it whatever becomes of the file."""

    path: Path
    text: str
    command: str

    def write(self) -> str | None:
        """Gives the reason if it cannot."""
        try:
            self.path.write_text(self.text, encoding="utf-8")
        except OSError as error:
            return error.strerror or str(error)
        return None

    def is_written(self) -> bool:
        try:
            return self.path.is_file() and self.path.read_text(encoding="utf-8") == self.text
        except (OSError, UnicodeError):
            return False

    def failure(self, reason: str, command: str) -> str:
        return f"Cannot write {self.path}: {reason}. The thread keeps the result. Try: {command}"


def files_option(**paths: Path | None) -> Recipe:
    """The part of a recipe that says where the files go, and whose paths those are."""
    for path in filter(None, paths.values()):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
    named = {option: path and str(path.absolute()) for option, path in paths.items()}
    return named | {"account": account()}


def account() -> str:
    """The user that this process writes as, and on which machine."""
    # A login name comes from the environment, which sudo may keep.
    user = os.geteuid() if hasattr(os, "geteuid") else getpass.getuser()
    return f"{user}@{socket.gethostname()}"


def is_approved(values: Any) -> bool:
    """The state of a user's own graph need not be a mapping."""
    return isinstance(values, Mapping) and values.get("phase") == "complete"


def report(path: Path, values: Mapping[str, Any], thread_id: str) -> File:
    return File(path, values["report"].rstrip() + "\n", f"show {shlex.quote(thread_id)} --out FILE")


def due(recipe: Recipe, values: Mapping[str, Any], thread_id: str) -> list[File]:
    """The files that a thread in this state has to give."""
    files = []
    if (path := recipe.get("out")) and is_approved(values):
        files.append(report(Path(path), values, thread_id))
    if path := recipe.get("handoffs"):
        log = agentkit.export_handoffs(values)
        files.append(File(Path(path), log, f"show {shlex.quote(thread_id)} --json"))
    return files
