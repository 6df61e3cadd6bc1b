"""Search results as documents of bounded size."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from hashlib import sha256

from agentkit.search import Source
from agentkit.search.text import keywords
from agentkit.systems.authoring._blocks import pieces_of
from agentkit.systems.authoring._shapes import Document

_DOCUMENT_CHARS = 3000
_TITLE_CHARS = 200
_SCANNED_CHARS = 500_000


def as_documents(
    sources: Iterable[Source], query: str, at: datetime, *, verified: bool = True
) -> list[Document]:
    """One query's results. A long text is cut down to the sentences nearest to the query."""
    asked = set(keywords(query))
    documents = []
    for rank, source in enumerate(filter(lambda found: found.text.strip(), sources), 1):
        text = excerpt(source.text, asked, _DOCUMENT_CHARS)
        held = asked.intersection(keywords(f"{source.title}\n{text}"))
        documents.append(
            Document(
                id=sha256(f"{source.title}\n{text}".encode()).hexdigest()[:12],
                source_id=source.id,
                source=source.location or source.id,
                title=_shortened(source.title),
                text=text,
                query=query,
                rank=rank,
                relevance=round(len(held) / max(len(asked), 1), 2),
                retrieved_at=at.isoformat(timespec="seconds"),
                verified=verified,
                continues=source.continues,
            )
        )
    return documents


def merge_documents(known: Sequence[Document], new: Sequence[Document]) -> list[Document]:
    """Both lists with each document once, as the query that ranked it highest found it.

    A web search gives other pieces of a page for each query. Those are joined.
    """
    merged: dict[str, Document] = {}
    for document in (*known, *new):
        is_page = document["source_id"].startswith(("http://", "https://"))
        key = document["source_id"].partition("#")[0] if is_page else document["id"]
        first = merged.setdefault(key, document)
        text = first["text"]
        if document["text"] not in text:
            # What was there stays, since a draft may quote it.
            text = f"{text}\n\n{document['text']}"[: 2 * _DOCUMENT_CHARS]
        best = document if document["rank"] < first["rank"] else first
        merged[key] = {**best, "id": first["id"], "text": text}
    return list({document["id"]: document for document in merged.values()}.values())


def _shortened(title: str) -> str:
    """The innermost heading says the most, so it is the last to go."""
    page, *headings = title.split(": ")
    if len(title) > _TITLE_CHARS and headings:
        title = f"{page[: _TITLE_CHARS // 2]}: {headings[-1]}"
    return title[:_TITLE_CHARS]


def stems_in(document: Document) -> frozenset[str]:
    """The stems of the keywords in a document's title and text."""
    return frozenset(keywords(f"{document['title']}\n{document['text']}"))


def excerpt(text: str, stems: set[str], chars: int) -> str:
    """At most `chars` of a text: its opening, and the pieces that hold most of the stems."""
    if len(text) <= chars:
        return text
    pieces = pieces_of(text[:_SCANNED_CHARS])
    held = [len(stems.intersection(keywords(piece.text))) for piece in pieces]
    kept, room = set(), chars
    for at in sorted(range(len(pieces)), key=lambda at: (at > 0, -held[at])):
        if len(pieces[at].text) + 2 <= room:
            kept.add(at)
            room -= len(pieces[at].text) + 2
    parts = []
    for at in sorted(kept):
        parts += [pieces[at].joiner if at - 1 in kept else "\n\n", pieces[at].text]
    return "".join(parts).strip() or text[:chars]
