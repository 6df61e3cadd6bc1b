"""A checked draft as Markdown. Code numbers the citations and writes the references."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import cast
from urllib.parse import quote

from agentkit.search.text import clip, keywords, subject_of
from agentkit.systems.authoring._blocks import ITEM
from agentkit.systems.authoring._checks import Assessment
from agentkit.systems.authoring._markup import as_block_quote, as_text
from agentkit.systems.authoring._shapes import Assignment, Claim, Document, Draft, claims_in

_PRONOUN = re.compile(r"(?:He|She|It|They|His|Her|Its|Their)\b")
_THE = re.compile(r"Th(?:e|is) [a-z]+ (?:is|was|has|had)\b")
_LABEL_CHARS = 100
_LISTS = ("findings", "recommendations", "nearest")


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
    Under the assignment's threshold, it says that it has no clear answer, and has no summary.
    """
    say, claims = assignment.wording, claims_in(draft)
    sections = {n: cast("dict[str, list[Claim]]", draft).get(n, []) for n in Draft.__annotations__}
    blocks = [f"# {as_text(assignment.question)}"]
    if claims and assessment["score"] < assignment.threshold:
        blocks.append(f"**{as_text(say('not_answered'))}**")
        sections = {
            "nearest": [claim for claim in claims if claim["quoted"]],
            "tentative": [claim for claim in claims if not claim["quoted"]],
        }
    body = _Body(assignment, [claim for each in sections.values() for claim in each], documents)
    if not all(document["verified"] for document in body.cited):
        blocks.append(f"> **{as_text(say('unverified'))}** {as_text(say('from_memory'))}")

    texts = {name: body.section(each, is_list=name in _LISTS) for name, each in sections.items()}
    unanswered = [say("part_missing", part=part) for part in assessment.get("unanswered", ())]
    texts["missing"] = "\n".join(f"- {as_text(gap)}" for gap in (*gaps, *unanswered))
    if claims:
        method = [*_method(assignment, claims, documents, assessment), *caveats]
        texts |= {"method": as_text(" ".join(method)), "references": body.references()}
    blocks += [f"## {as_text(say(name))}\n\n{text}" for name, text in texts.items() if text]
    return "\n\n".join(blocks) + "\n"


class _Body:
    """The claims of one report, and the numbers of what they cite."""

    def __init__(
        self, assignment: Assignment, claims: Sequence[Claim], documents: Sequence[Document]
    ) -> None:
        self._say = assignment.wording
        self._by_id = {document["id"]: document for document in documents}
        self.cited = [self._by_id[key] for claim in claims for key in claim["documents"]]
        # Passages from one place share a reference.
        self._references = list(dict.fromkeys(map(self._reference, self.cited)))

    def references(self) -> str:
        return "\n".join(f"- [{n}] {line}" for n, line in enumerate(self._references, 1))

    def section(self, claims: Sequence[Claim], *, is_list: bool) -> str:
        titles = ["", *(self._by_id[claim["documents"][0]]["title"] for claim in claims)]
        entries = list(map(self._entry, claims, titles))
        if not is_list:
            return "\n\n".join(entries)
        return "\n".join(f"- {textwrap.indent(entry, '  ').lstrip()}" for entry in entries)

    def _entry(self, claim: Claim, previous_title: str) -> str:
        text, cited = claim["text"], [self._by_id[key] for key in claim["documents"]]
        numbers = sorted({self._references.index(self._reference(d)) + 1 for d in cited})
        marks, title = ", ".join(f"[{number}]" for number in numbers), cited[0]["title"]
        if claim["quoted"] and "\n" in text:
            return f"{title and f'**{_label(title)}** '}{marks}\n{as_block_quote(text)}"
        line = as_text(self._say("quotation", text=ITEM.sub("", text)) if claim["quoted"] else text)
        # Under its title, a sentence's "she" or "it" can be understood.
        is_named = keywords(subject_of(title)).keys() <= keywords(text).keys()
        is_unclear = _PRONOUN.match(text) or (
            not is_named and (claim["quoted"] or _THE.match(text))
        )
        if is_unclear and title not in ("", previous_title) and len(cited) == 1:
            line = f"**{_label(title)}**: {line}"
        return f"{line} {marks}"

    def _reference(self, document: Document) -> str:
        title = document["title"]
        source = document["source"] if document["verified"] else self._say("memory")
        if re.fullmatch(r"https?://\S+", source):
            place = f"<{quote(source, safe=':/?#@!$&()*+,;=%')}>"
        else:
            place = as_text(source)
        if (own_id := document["source_id"]) and re.search(r", (?:line|item) \d+$", source):
            place += "" if source.split(",")[0] in own_id else f" (id {as_text(own_id)})"
        return f"{as_text(title)} — {place}" if title and title != source else place


def _label(title: str) -> str:
    """The page and the innermost heading. The reference has those between."""
    page, *headings = title.split(": ")
    return as_text(clip(": ".join([page, *headings[-1:]]), _LABEL_CHARS))


def _method(
    assignment: Assignment,
    claims: Sequence[Claim],
    documents: Sequence[Document],
    assessment: Assessment,
) -> Iterator[str]:
    say = assignment.wording
    if all(document["verified"] for document in documents):
        queries = say("queries", count=max(len(assignment.tried), 1))
        yield say("searched", queries=queries, passages=say("passages", count=len(documents)))
    else:
        yield say("recalled")
    if any(not claim["quoted"] for claim in claims):
        yield say("by_model")
    else:
        yield say("by_quoting")
        # With a model, feedback may be about style, which leaves no words to look for.
        if assessment["unmet"]:
            yield say("unmet", wishes="; ".join(assessment["unmet"]))
    if dropped := len(assessment["unsupported"]):
        yield say("unsupported", statements=say("statements", count=dropped))
    if missing := assessment["missing"]:
        percent = round(100 * assessment["coverage"])
        yield say("keywords_missing", percent=percent, keywords=", ".join(missing))
    yield say("score", score=assessment["score"])


def counted(number: int, one: str, many: str = "") -> str:
    """A number with its noun, such as "2 passages"."""
    return f"{number} {one if number == 1 else many or f'{one}s'}"
