"""A file or folder as a `Search`."""

import math
import os
import sqlite3
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import platformdirs

from agentkit.errors import InputError, MissingExtraError, StoreError
from agentkit.search._index import VERSION, Index, connect
from agentkit.search._ranking import rank
from agentkit.search._readers import read
from agentkit.search._source import Source, check_request

T = TypeVar("T")

MAX_FILES = 100_000
_UNSEEN_PASSAGES = 20  # A handful of passages cannot show that a word is common.
_NOT_DOCUMENTS = ("node_modules", "__pycache__", "__MACOSX")
_TRY_AGAIN = ""  # the stamp of a file that may be readable next time without having changed


class Corpus:
    """Search a file or folder of Markdown, text, JSON Lines and PDF.

    The index is kept between runs, and only files that changed are read again. Threads and
    processes can share it, and there is nothing to close.

    Args:
        path: A file, or a folder to search at any depth. Nothing is written there.
        index_dir: Where to keep the index, which holds a copy of the text. By default the
            user's cache folder.

    Attributes:
        skipped: One line for each file, page or row that could not be read, with the reason.

    Raises:
        InputError: The path does not exist, or holds nothing that can be read.
        StoreError: The index cannot be written.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, index_dir: str | os.PathLike[str] | None = None
    ) -> None:
        if not os.fspath(path):
            raise InputError("The corpus path is empty. Name a file or folder.")
        self.path = Path(path).expanduser().absolute()
        self.skipped: tuple[str, ...] = ()
        folder = Path(index_dir or platformdirs.user_cache_path("agentkit")).expanduser().absolute()
        digest = sha256(os.fsencode(f"{os.path.realpath(self.path)}/{self.path.name}")).hexdigest()
        self._index_path = folder / f"corpus-v{VERSION}-{digest[:24]}.sqlite"
        self.refresh()
        if not len(self):
            reasons = "; ".join(self.skipped[:3]) or "it has no files"
            raise InputError(f"Nothing in {_shown(os.fspath(path))} can be searched: {reasons}.")

    def __len__(self) -> int:
        """The number of passages."""
        return self._read(Index.count)

    def __repr__(self) -> str:
        return f"Corpus({str(self.path)!r})"

    def search(self, query: str, limit: int = 5) -> list[Source]:
        """The best passages for a question or for keywords. No character has a special meaning."""
        check_request(query, limit)
        return self._read(lambda index: rank(index, query, limit))

    def rarity(self, word: str) -> float:
        """How few passages hold a word, on a log scale: 1 for none, and near 0 for all."""
        holding, passages = self._read(lambda index: (index.count_with(word), index.count()))
        return 1 - math.log(1 + holding) / math.log(passages + _UNSEEN_PASSAGES)

    def refresh(self) -> list[str]:
        """Catch up with files that were added, changed or removed, and return their names."""
        return self._with_index(self._catch_up)

    def _read(self, work: Callable[[Index], T]) -> T:
        def read_consistently(index: Index) -> T:
            if not index.exists():  # Caches get cleared, also under a running program.
                self._catch_up(index)
            with index.transaction():
                return work(index)

        return self._with_index(read_consistently)

    def _with_index(self, work: Callable[[Index], T], *, may_rebuild: bool = True) -> T:
        try:
            self._index_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with connect(self._index_path) as index:
                return work(index)
        except (OSError, sqlite3.Error) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if not may_rebuild or code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise StoreError(
                    f"Cannot keep the search index in {self._index_path.parent}: {error}. "
                    "Name a writable folder with index_dir= or XDG_CACHE_HOME."
                ) from error
        self._index_path.unlink(missing_ok=True)
        return self._with_index(work, may_rebuild=False)

    def _catch_up(self, index: Index) -> list[str]:
        unlisted: list[str] = []
        # Listed under the lock, or an older listing could undo another worker's refresh.
        with index.transaction(write=True):
            files = dict(self._files(unlisted))
            stamps = {name: _stamp(path) for name, path in files.items()}
            known = index.stamps()
            changed = sorted(name for name in known | stamps if known.get(name) != stamps.get(name))
            for name in changed:
                index.remove(name)
                if name in files:
                    _add_file(index, files[name], name, stamps[name])
        self.skipped = (*unlisted, *index.skipped())
        return changed

    def _files(self, unlisted: list[str]) -> Iterator[tuple[str, Path]]:
        def name(path: str | Path) -> str:
            return _shown(Path(path).relative_to(self.path).as_posix())

        def note(error: OSError) -> None:
            unlisted.append(f"{name(error.filename)}: {error.strerror}")

        if not os.path.isdir(self.path):  # noqa: PTH112 (Path.is_dir raises without permission)
            try:
                self.path.stat()
            except OSError as error:
                raise InputError(
                    f"Cannot read {_shown(str(self.path))}: {error.strerror}."
                ) from None
            yield _shown(self.path.name), self.path
            return
        count = 0
        for folder, subfolders, file_names in os.walk(self.path, onerror=note):
            subfolders[:] = sorted(filter(_is_document, subfolders))
            for link in (path for sub in subfolders if (path := Path(folder, sub)).is_symlink()):
                unlisted.append(f"{name(link)}: a link to a folder is not followed")
            paths = [Path(folder, file) for file in file_names if _is_document(file)]
            if (count := count + len(paths)) > MAX_FILES:
                raise InputError(
                    f"{self.path} has over {MAX_FILES:,} files. Name a smaller folder."
                )
            yield from ((name(p), p) for p in paths if not _is_index_file(p.name))


def _is_document(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_DOCUMENTS


def _is_index_file(name: str) -> bool:
    return name.startswith("corpus-v") and ".sqlite" in name


def _shown(name: str) -> str:
    """A file's name with any control character or undecodable byte spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in name)


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    # The change time catches copies that keep the size and the modification time.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _add_file(index: Index, path: Path, name: str, stamp: str) -> None:
    skipped: list[str] = []
    has_text = False
    try:
        for item in read(path, name):
            if isinstance(item, str):
                skipped.append(item)
            else:
                index.add(name, item)
                has_text = True
    except InputError as error:
        skipped.append(f"{name}: {error}")
    except (MissingExtraError, OSError) as error:
        skipped.append(f"{name}: {getattr(error, 'strerror', error)}")
        stamp = _TRY_AGAIN
    index.record(name, stamp, skipped if has_text or skipped else [f"{name}: no text"])
