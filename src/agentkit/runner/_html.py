"""Tables for notebooks. Whatever came from a user or a model is shown as text."""

import json
from collections.abc import Mapping
from html import escape
from typing import Any

from agentkit._common.json_data import jsonable
from agentkit._common.text import clip, printable

_OPEN_CHARACTERS = 100
_MOST_CHARACTERS = 2000
_CELL = "text-align:left;vertical-align:top"


def table(title: str, rows: Mapping[str, Any]) -> str:
    """A row for each value that is set. A long one is folded, and a very long one cut."""
    body = "".join(
        f'<tr><th style="{_CELL}">{_text(name)}</th><td style="{_CELL}">{_cell(value)}</td></tr>'
        for name, value in jsonable(dict(rows)).items()
        if value not in (None, "", [], {})
    )
    heading = title and f"<p><strong>{_text(title)}</strong></p>"
    return heading + (body and f"<table>{body}</table>")


def _cell(value: Any) -> str:
    line = whole = value
    if not isinstance(value, str):
        line, whole = (json.dumps(value, ensure_ascii=False, indent=n) for n in (None, 2))
    if len(line) <= _OPEN_CHARACTERS:
        return _text(line)
    return (
        f"<details><summary>{_text(clip(line, _OPEN_CHARACTERS))}</summary>"
        f'<pre style="white-space:pre-wrap">{_text(clip(whole, _MOST_CHARACTERS))}</pre></details>'
    )


def _text(text: str) -> str:
    # Jupyter would read what stands between two dollar signs of one text node as mathematics.
    return escape(printable(text)).replace("$", "<span>$</span>")
