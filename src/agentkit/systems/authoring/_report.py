"""A checked draft as Markdown. Code numbers the citations and writes the references."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import cast
from urllib.parse import quote

from agentkit.search.text import keywords, one_line, subject_of
from agentkit.systems.authoring._checks import Assessment
from agentkit.systems.authoring._shapes import Assignment, Claim, Document, Draft, claims_in

_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")
_NUMBERS = r"\[(\^?\s*\d[\d\s,;\u2013-]{0,20})\]"
_MARKUP = re.compile(r"[\\`*\[\]~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|#(?=[# ]*$)|\{(?=[:#. ])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>+=!:-]))")
_PRONOUN = re.compile(r"(?:He|She|It|They|His|Her|Its|Their)\b")
_THE = re.compile(r"Th(?:e|is) [a-z]+ (?:is|was|has|had)\b")
_UNVERIFIED = (
    "> **Unverified.** No search was made. This report rests on the model's own knowledge, which "
    "may be wrong or out of date."
)


def as_text(text: str) -> str:
    """Someone else's words as one line of Markdown that shows them and does nothing else.

    Inline code stays code. A bracketed number becomes ⟦3⟧, which cannot pass as a citation.
    """
    parts = _CODE_SPAN.split(one_line(text))
    for at, part in enumerate(parts):
        if at % 2:
            parts[at] = re.sub(rf"(?<![\w)\]]){_NUMBERS}", r"⟦\1⟧", part)
        else:
            escaped = _MARKUP.sub(r"\\\g<0>", re.sub(_NUMBERS, r"⟦\1⟧", part))
            # Not every Markdown renderer honours a backslash before this one.
            parts[at] = escaped.replace("<", "&lt;")
    return _BLOCK_START.sub(r"\1\\", "".join(parts))


def render_report(
    assignment: Assignment,
    draft: Draft,
    documents: Sequence[Document],
    assessment: Assessment,
    *,
    caveats: Sequence[str] = (),
    gaps: Sequence[str] = (),
) -> str:
    """The report for what `check_draft` returned.

    `caveats` are sentences for its method, and `gaps` are things that it should have covered.
    """
    by_id = {document["id"]: document for document in documents}
    sections = cast("dict[str, list[Claim]]", draft)
    claims = claims_in(draft)
    cited = [by_id[key] for key in dict.fromkeys(k for c in claims for k in c["documents"])]
    # Passages from one place share a reference.
    references = list(dict.fromkeys(map(_reference, cited)))
    numbers = {d["id"]: references.index(_reference(d)) + 1 for d in cited}

    blocks = [f"# {as_text(assignment.question)}"]
    if not all(document["verified"] for document in cited):
        blocks.append(_UNVERIFIED)
    for name in Draft.__annotations__:
        if lines := list(_lines(sections.get(name, ()), by_id, numbers)):
            is_list = name in ("findings", "recommendations")
            body = "\n".join(f"- {line}" for line in lines) if is_list else "\n\n".join(lines)
            blocks += [f"## {name.capitalize()}", body]
    if gaps:
        blocks += ["## Missing", "\n".join(f"- {as_text(gap)}" for gap in gaps)]
    if claims:
        method = [*_method(assignment, claims, documents, assessment), *caveats]
        blocks += ["## Method", as_text(" ".join(method))]
        blocks += ["## References", "\n".join(f"- [{n}] {r}" for n, r in enumerate(references, 1))]
    return "\n\n".join(blocks) + "\n"


def _lines(
    claims: Sequence[Claim], by_id: Mapping[str, Document], numbers: Mapping[str, int]
) -> Iterator[str]:
    previous = ""
    for claim in claims:
        text, title = claim["text"], by_id[claim["documents"][0]]["title"]
        line = as_text(f"“{text}”" if claim["quoted"] else text)
        # Under its title, a sentence's "she" or "it" can be understood.
        is_named = keywords(subject_of(title)).keys() <= keywords(text).keys()
        is_unclear = _PRONOUN.match(text) or (
            not is_named and (claim["quoted"] or _THE.match(text))
        )
        if is_unclear and title not in ("", previous) and len(claim["documents"]) == 1:
            line = f"**{as_text(title)}**: {line}"
        previous = title
        cited = sorted({numbers[key] for key in claim["documents"]})
        yield f"{line} {', '.join(f'[{number}]' for number in cited)}"


def _reference(document: Document) -> str:
    title, source = document["title"], document["source"]
    if re.fullmatch(r"https?://\S+", source):
        place = f"<{quote(source, safe=':/?#@!$&()*+,;=%')}>"
    else:
        place = as_text(source)
    if (own_id := document["source_id"]) and re.search(r", (?:line|item) \d+$", source):
        place += "" if source.split(",")[0] in own_id else f" (id {as_text(own_id)})"
    return f"{as_text(title)} — {place}" if title and title != source else place


def _method(
    assignment: Assignment,
    claims: Sequence[Claim],
    documents: Sequence[Document],
    assessment: Assessment,
) -> Iterator[str]:
    if all(document["verified"] for document in documents):
        searches = counted(max(len(assignment.tried), 1), "query", "queries")
        yield f"{searches} found {counted(len(documents), 'passage')}."
    else:
        yield "The sources are notes that the model wrote from memory."
    if any(not claim["quoted"] for claim in claims):
        yield "A model wrote what is not in quotation marks; code matched its words to the sources."
    else:
        yield "No model wrote this: it quotes the sentences that best match the question."
        # With a model, feedback may be about style, which leaves no words to look for.
        if assessment["unmet"]:
            yield f"Asked for in review, but not found: {'; '.join(assessment['unmet'])}."
    if dropped := len(assessment["unsupported"]):
        yield f"Left out for lack of support: {counted(dropped, 'statement')} by the model."
    if assessment["missing"]:
        yield f"Words of the question not covered: {', '.join(assessment['missing'])}."
    yield f"Quality score: {assessment['score']} of 100."


def counted(number: int, one: str, many: str = "") -> str:
    """A number with its noun, such as "2 passages"."""
    return f"{number} {one if number == 1 else many or f'{one}s'}"
