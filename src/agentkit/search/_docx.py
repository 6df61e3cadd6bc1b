"""A Word document as sections."""

import re
import zipfile
from io import BytesIO
from typing import Any

from agentkit._common.extras import needs_extra
from agentkit._common.secrets import safe_message
from agentkit.errors import InputError
from agentkit.search._html import Outline
from agentkit.search._passages import Section

_MAX_XML_BYTES = 10_000_000
_COLUMN_NAME = re.compile(r"(?:\D{0,40}[^\d.:])?")
_FIGURE = re.compile(r"\W*\d")
_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1.title:fresh",
        "p[style-name^='toc '] => !",
        "p[style-name='TOC Heading'] => !",
        "p[style-name='table of figures'] => !",
        *(
            f"p[style-name='{style}'] => pre:separator('\\n')"
            for style in ("Code", "Source Code", "HTML Preformatted", "Preformatted Text")
        ),
        *(f"r[style-name='{style}'] => code" for style in ("Verbatim Char", "HTML Code")),
        # Word's own list styles keep their depth in their name.
        "p[style-name='List Bullet 2'] => ul|ol > li > ul > li:fresh",
        "p[style-name='List Number 2'] => ul|ol > li > ol > li:fresh",
        "p[style-name='List Bullet 3'] => ul|ol > li > ul|ol > li > ul > li:fresh",
        "p[style-name='List Number 3'] => ul|ol > li > ul|ol > li > ol > li:fresh",
    ]
)
_TITLE = re.compile(r'<h1 class="title">(.*?)</h1>', re.S)


def sections(data: bytes) -> list[Section]:
    with needs_extra("docx", "Reading DOCX"):
        import mammoth

    # A damaged file can make mammoth raise nearly anything.
    try:
        html = mammoth.convert_to_html(
            _without_media(data),
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=lambda image: [],
            transform_document=mammoth.transforms.element_of_type(
                mammoth.documents.Table, _with_header
            ),
        ).value
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"not a readable DOCX ({safe_message(error)}); save it again, without a password"
        ) from error
    outline = Outline()
    if title := _TITLE.search(html):
        outline.headings.enter(0, " ".join(outline.parse(title[1])[0].blocks))
    return outline.parse(_TITLE.sub("", html, count=1))


def _without_media(data: bytes) -> BytesIO:
    """A copy with only the XML, which is the part that is unpacked and so has to be bounded."""
    copy = BytesIO()
    with zipfile.ZipFile(BytesIO(data)) as archive, zipfile.ZipFile(copy, "w") as xml:
        parts = {
            p.filename: p for p in archive.infolist() if p.filename.endswith((".xml", ".rels"))
        }
        if sum(part.file_size for part in parts.values()) > _MAX_XML_BYTES:
            raise InputError(f"its text unpacks to over {_MAX_XML_BYTES // 10**6} MB; split it")
        for name, part in parts.items():
            with archive.open(part) as packed:
                xml.writestr(name, packed.read(part.file_size))
    return copy


def _with_header(table: Any) -> Any:
    """Few authors mark a table's header, so a first row of short labels is taken for one."""
    from mammoth.raw_text import extract_raw_text_from_element as text_of

    rows = [[text_of(c).strip() for c in getattr(row, "children", ())] for row in table.children]
    if len(rows) > 1 and len(rows[0]) > 1 and all(map(_COLUMN_NAME.fullmatch, rows[0])):
        table.children[0].is_header |= len(rows[0]) > 2 or _names_its_column(rows)
    return table


def _names_its_column(rows: list[list[str]]) -> bool:
    """Two columns may be labels and values. A column's name is no proper name, over like cells."""
    name, *cells = ("".join(row[1:]) for row in rows)
    figures = sum(bool(_FIGURE.match(cell)) for cell in cells)
    return name == name.capitalize() and (not figures or figures > len(cells) / 2)
