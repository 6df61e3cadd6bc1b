"""Read the files that users bring, as people and spreadsheets save them."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

import chardet
from pydantic import BaseModel, ValidationError

from agentkit.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)

MAX_TABLE_BYTES = 50_000_000
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 20


@contextmanager
def decoded(data: bytes) -> Iterator[TextIO]:
    """Bytes as a stream of text with one kind of line end."""
    # Among the DOS, Mac and mainframe code pages, short Western text is taken for a rare one.
    found = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1
    )
    try:
        yield io.TextIOWrapper(io.BytesIO(data), found["encoding"] or "utf-8")
    except UnicodeError:
        raise InputError("not text in a known encoding; save it as UTF-8") from None


def read_text(path: str | os.PathLike[str]) -> str:
    """A file of bounded size, with one kind of line end and of space."""
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"larger than {MAX_TABLE_BYTES // 10**6} MB")
        with decoded(file.read_bytes()) as text:
            return text.read().replace("\ufeff", "").replace("\xa0", " ")
    except (OSError, InputError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def json_rows(lines: Iterable[str]) -> Iterator[tuple[str, int, object]]:
    """Each line of JSON Lines, or item of a JSON array. What does not parse is `None`."""
    filled = ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())
    read = list(islice(filled, 1))
    if read and read[0][1].startswith("["):
        read += filled
        if isinstance(array := _parsed("\n".join(line for _, line in read)), list):
            return (("item", number, row) for number, row in enumerate(array, 1))
    return (("line", number, _parsed(line.rstrip(","))) for number, line in chain(read, filled))


def _parsed(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


class Row(NamedTuple):
    """A row's filled cells under their column names, and where it stands, for messages."""

    place: str
    cells: dict[str, Any]

    def parsed(self, model: type[_Model]) -> _Model:
        try:
            return model.model_validate(self.cells)
        except ValidationError as error:
            raise InputError(f"{self.place}: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    """What is wrong and where, without the value, which may be a secret."""
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": ")


def read_rows(
    path: str | os.PathLike[str],
    required: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> list[Row]:
    """The rows of a JSON Lines or CSV file. Column names are put in snake case."""
    renames = {alias: name for name, others in (aliases or {}).items() for alias in others}
    text = read_text(path)
    is_json = Path(path).suffix.lower() in (".jsonl", ".ndjson", ".json")
    rows = _json(path, text, renames) if is_json else _csv(path, text, renames, required)
    if not (found := list(rows)):
        raise InputError(f"{path} has no rows.")
    return found


def _columns(names: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    snake = [
        "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()
        for name in names
    ]
    return [name if renames.get(name) in snake else renames.get(name, name) for name in snake]


def _row(place: str, names: Sequence[str], values: Sequence[Any]) -> Row:
    values = [value.strip() if isinstance(value, str) else value for value in values]
    pairs = zip(names, values, strict=False)
    return Row(place, {name: value for name, value in pairs if name and value not in (None, "")})


def _json(path: object, text: str, renames: Mapping[str, str]) -> Iterator[Row]:
    # Not splitlines(): JSON strings may hold the other line separators.
    for unit, number, row in json_rows(text.split("\n")):
        place = f"{path}, {unit} {number}"
        if not isinstance(row, dict):
            raise InputError(f"{place}: not a valid JSON object. Put one object on each line.")
        yield _row(place, _columns([*row], renames), [*row.values()])


def _csv(
    path: object, text: str, renames: Mapping[str, str], required: Sequence[str]
) -> Iterator[Row]:
    if not (found := _header(text.split("\n")[:_ROWS_ABOVE_HEADER], renames, required)):
        raise InputError(f"{path} needs a header row with the columns {' and '.join(required)}.")
    number, separator, header = found
    body = io.StringIO("".join(text.split("\n", number)[number:]))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for values in reader:
            row = _row(f"{path}, line {number + reader.line_num}", header, values)
            if any(map(str.strip, values[len(header) :])):
                raise InputError(f"{row.place}: more cells than columns. Quote the text.")
            if row.cells and _columns(values, renames) != header:
                yield row
    except csv.Error as error:
        place = f"{path}, line {number + reader.line_num}"
        raise InputError(f"{place}: {error}. Close each quote, and double one in text.") from None


def _header(
    lines: Sequence[str], renames: Mapping[str, str], required: Sequence[str]
) -> tuple[int, str, list[str]] | None:
    """The first line that names the required columns, under whichever separator makes it so."""
    for (number, line), separator in product(enumerate(lines, 1), _SEPARATORS):
        names = _columns(next(csv.reader([line[:10_000]], delimiter=separator)), renames)
        if {*required} <= {*names}:
            return number, separator, names
    return None
