"""The files under a path, as the contents of a corpus."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agentkit.errors import InputError, MissingExtraError
from agentkit.search._index import Index
from agentkit.search._readers import read

MAX_FILES = 100_000
_MOST_NOTES = 100
_NOT_DOCUMENTS = ("node_modules", "__pycache__", "__MACOSX")
_WEB_ASSETS = (".css", ".js", ".map", ".ico", ".svg", ".eot", ".ttf", ".woff", ".woff2")
# What Sphinx builds beside the pages: copies of their sources, assets, and indexes of them.
_SPHINX_MARK = "searchindex.js"
_SPHINX_EXTRAS = re.compile(
    r"_sources|_static|_images|objects\.inv|(?:genindex.*|search|\w+-modindex)(?:\.html)?"
)
_TRY_AGAIN = ""  # the stamp of a file that may be readable next time without having changed


class Files:
    def __init__(self, path: Path) -> None:
        self.path = path

    def catch_up(self, index: Index) -> tuple[list[str], list[str]]:
        """Index what changed. Gives the names of those files, and the folders not listed."""
        unlisted: list[str] = []
        files = dict(self._files(unlisted))
        stamps = {name: _stamp(path) for name, path in files.items()}
        changed = index.outdated(stamps)
        for name in changed:
            index.remove(name)
            if name in files:
                _add_file(index, files[name], name, stamps[name])
        return changed, unlisted

    def _files(self, unlisted: list[str]) -> Iterator[tuple[str, Path]]:
        def name(path: str | Path) -> str:
            return shown(Path(path).relative_to(self.path).as_posix())

        def note(error: OSError) -> None:
            unlisted.append(f"{name(error.filename)}: {error.strerror}")

        if not os.path.isdir(self.path):  # noqa: PTH112 (Path.is_dir raises without permission)
            try:
                self.path.stat()
            except OSError as error:
                raise InputError(
                    f"Cannot read {shown(str(self.path))}: {error.strerror}."
                ) from None
            yield shown(self.path.name), self.path
            return
        count = 0
        for folder, subfolders, file_names in os.walk(self.path, onerror=note):
            is_document = _is_sphinx_page if _SPHINX_MARK in file_names else _is_document
            subfolders[:] = sorted(filter(is_document, subfolders))
            for link in (path for sub in subfolders if (path := Path(folder, sub)).is_symlink()):
                unlisted.append(f"{name(link)}: a link to a folder is not followed")
            paths = [Path(folder, file) for file in file_names if is_document(file)]
            if (count := count + len(paths)) > MAX_FILES:
                raise InputError(
                    f"{self.path} has over {MAX_FILES:,} files. Name a smaller folder."
                )
            yield from ((name(p), p) for p in paths if not _is_by_product(p))


def _is_document(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _NOT_DOCUMENTS


def _is_sphinx_page(name: str) -> bool:
    return _is_document(name) and not _SPHINX_EXTRAS.fullmatch(name)


def _is_by_product(file: Path) -> bool:
    is_index = file.name.startswith("corpus-") and ".sqlite" in file.name
    return is_index or file.suffix.lower() in _WEB_ASSETS


def shown(name: str) -> str:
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
    untold = 0
    try:
        for item in read(path, name):
            if not isinstance(item, str):
                index.add(name, item)
            elif len(skipped) < _MOST_NOTES:
                skipped.append(item)
            else:
                untold += 1
    except InputError as error:
        index.remove(name)
        skipped.append(f"{name}: {error}")
    except (MissingExtraError, OSError) as error:
        skipped.append(f"{name}: {getattr(error, 'strerror', error)}")
        stamp = _TRY_AGAIN
    if untold:
        skipped.append(f"{name}: {untold:,} more rows or pages were skipped")
    index.record(name, stamp, skipped)
