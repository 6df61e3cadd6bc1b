"""A comparison in words and in a Markdown table."""

from collections.abc import Iterator
from typing import Protocol

from agentkit.systems.authoring import as_text, counted

from ._figures import Judging, Measure, Result

# Each row's title, and the scale and format of its figures.
_ROWS = {
    "score": ("Rubric score, 0 to 100", 1, ".1f"),
    "gold_answer": ("Holds the gold answer, %", 100, ".0f"),
    "own_gold_answer": ("The model's own answer holds it, %", 100, ".0f"),
    "gold_sources": ("Gold sources cited, %", 100, ".0f"),
    "valid_citations": ("Citations valid, %", 100, ".0f"),
    "removed": ("Statements removed by the citation check", 1, ".2f"),
    "words": ("Words", 1, ".0f"),
    "judge": ("Judged better in both orders, %", 100, ".0f"),
    "failed": ("Failed, %", 100, ".0f"),
    "calls": ("Model calls", 1, ".1f"),
    "tokens": ("Tokens", 1, ",.0f"),
    "cost": ("US dollars for 1,000 questions", 1000, ",.2f"),
    "seconds": ("Seconds", 1, ",.2f"),
}


class _Compared(Protocol):
    """What the table reads of a `Comparison`."""

    systems: tuple[str, str]
    setup: str
    price_as: str | None
    measures: dict[str, Measure]
    judging: Judging | None
    results: dict[str, dict[str, Result]]

    @property
    def winner(self) -> str | None: ...


def title_of(field: str, comparison: _Compared) -> str:
    at_other_price = field == "cost" and comparison.price_as
    return _ROWS[field][0] + (f", at the price of {comparison.price_as}" if at_other_price else "")


def as_markdown(comparison: _Compared) -> str:
    names = [_cell(name) for name in comparison.systems]
    rows = [["Mean a question", *names, "Difference (95% interval)"], ["---", *["---:"] * 3]]
    calls = comparison.measures.get("calls")
    always = [
        "score",
        "judge",
        *(["own_gold_answer"] if calls and any(calls.means.values()) else []),
    ]
    for field, (_, scale, form) in _ROWS.items():
        measure = comparison.measures.get(field)
        if measure and (any(measure.means.values()) or field in always):
            means = [format(scale * mean, form) for mean in measure.means.values()]
            rows.append([_cell(title_of(field, comparison)), *means, _gap(measure, scale, form)])
    heading = ". ".join(
        filter(None, [counted(len(comparison.results), "question"), comparison.setup])
    )
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    blocks = [as_text(heading), table, as_text(" ".join(_conclusion(comparison)))]
    if comparison.judging:
        blocks.append(as_text(_on_the_judge(comparison.judging)))
    return "\n\n".join(blocks) + "\n"


def _cell(text: str) -> str:
    return as_text(text).replace("|", "\\|")


def _gap(measure: Measure, scale: float, form: str) -> str:
    difference, *ends = (
        format(scale * value, f"+z{form}")
        for value in (measure.difference, *(measure.interval or ()))
    )
    return f"{difference} ({' to '.join(ends)})" if ends else difference


def _conclusion(comparison: _Compared) -> Iterator[str]:
    measures = comparison.measures
    if measures["score"].interval is None:
        yield "These are too few questions to tell the systems apart."
    elif comparison.winner:
        yield f"By the rubric, {comparison.winner} is better."
    else:
        yield "By the rubric, the difference in quality is within the noise."
    if (judge := measures.get("judge")) and judge.is_clear:
        yield f"The judge prefers {comparison.systems[judge.difference < 0]}."
    if (tokens := measures.get("tokens")) and all(tokens.means.values()):
        less, more = sorted(tokens.means, key=tokens.means.__getitem__)
        yield f"Tokens: {more} uses {tokens.means[more] / tokens.means[less]:.1f} times as many."
    if unknown := [field for field in ("tokens", "cost") if field not in measures]:
        yield f"Not known for every call: {', '.join(unknown)}."


def _on_the_judge(judging: Judging) -> str:
    wins = ", ".join(f"{name} {count}" for name, count in judging.wins.items())
    on_gold = (
        "Where only one answer held the gold answer, it chose that one in "
        f"{judging.gold_agreement} votes."
        if judging.gold_agreement.whole
        else "On no question did only one answer hold the gold answer."
    )
    return (
        f"The judge's verdicts: {wins}. It voted alike in both orders on {judging.self_agreement} "
        f"questions, and for the answer shown first in {judging.first_place} votes. {on_gold} "
        f"Its own usage, in no row above: {judging.usage}. No person has checked it."
    )
