"""The finished pieces of a comparison, kept so that a killed one can go on."""

import json
import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from agentkit._common.files import json_rows
from agentkit.errors import InputError

_Record = TypeVar("_Record", bound=BaseModel)

_VERSION = 1


class Journal:
    """A JSON Lines file that is only appended to. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None, setup: dict[str, Any]) -> None:
        self._path = folder / "progress.jsonl" if folder else None
        self._records: dict[str, Any] = {}
        header = json.loads(json.dumps({"version": _VERSION, "setup": setup}))
        if not self._path:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
            text = self._path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot keep results in {folder}: {error}.") from None
        # A line that a kill cut short does not parse, and its work is done again.
        rows = [row for *_, row in json_rows(text.split("\n")) if isinstance(row, dict)]
        if not rows:
            self._append(header)
        elif rows[0] != header:
            raise InputError(
                f"{folder} holds a comparison with another setup. Name another folder, or delete "
                f"its {self._path.name} to start again."
            )
        self._records = {row["key"]: row["record"] for row in rows if "key" in row}

    def once(
        self, kind: type[_Record], about: object, work: Callable[[], _Record]
    ) -> tuple[_Record, bool]:
        """The record of some work, and whether it is new. One with an `error` is made again."""
        key = sha256(ascii((kind.__name__, about)).encode()).hexdigest()[:24]
        if (kept := self._records.get(key)) and not kept.get("error"):
            return kind.model_validate(kept), False
        record = work()
        self._append({"key": key, "record": record.model_dump(mode="json")})
        return record, True

    def _append(self, row: dict[str, Any]) -> None:
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{json.dumps(row)}" if file.tell() else json.dumps(row))
                file.flush()
                os.fsync(file.fileno())
