"""Small PDF and Word files, written by hand."""

import zipfile
from io import BytesIO

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

FONTS = {"plain": "/Helvetica", "bold": "/Helvetica-Bold", "code": "/Courier"}
WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def printed(text, y, *, x=50, size=12, font="plain"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET"


def pdf(*pages, password=None):
    """A page is its text, or a list of `printed` lines."""

    def dictionary(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = pypdf.PdfWriter()
    fonts = {
        key: dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject(name))
        for key, name in FONTS.items()
    }
    for lines in pages:
        if isinstance(lines, str):
            lines = [printed(line, 700 - 14 * at) for at, line in enumerate(lines.splitlines())]
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")] = dictionary(Font=dictionary(**fonts))
        content = DecodedStreamObject()
        content.set_data(" ".join(lines).encode())
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(saved := BytesIO())
    return saved.getvalue()


def paragraph(text, style="Normal", *, depth=None):
    item = (
        "" if depth is None else f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr>'
    )
    return (
        f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{item}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
    )


def table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"


def docx(*body):
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="{name}"><w:name w:val="{name}"/></w:style>'
        for name in ("Title", "heading 1", "toc 1", "Code")
    )
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{kind}"/></w:lvl>'
        for depth, kind in enumerate(["decimal", "bullet"])
    )
    parts = {
        "document": f"<w:body>{''.join(body)}</w:body>",
        "styles": styles,
        "numbering": f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>',
    }
    with zipfile.ZipFile(saved := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {WORD}>{xml}</w:{name}>")
    return saved.getvalue()
