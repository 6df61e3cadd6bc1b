"""The files that a comparison leaves."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path

from agentkit._common.extras import needs_extra
from agentkit._common.files import read_rows
from agentkit._common.text import printable
from agentkit.errors import InputError, MissingExtraError

from ._comparison import Comparison, Pair
from ._table import title_of

_YOURS = ("your_choice", "your_notes")
_COLUMNS = ("id", "question", "gold_answer", "answer_a", "answer_b", *_YOURS, "judge", "a", "b")


def write_all(
    folder: Path, comparison: Comparison, pairs: Sequence[Pair], note: Callable[[str], object]
) -> None:
    try:
        (folder / "comparison.json").write_text(comparison.model_dump_json(indent=1), "utf-8")
        (folder / "comparison.md").write_text(comparison.markdown(), "utf-8")
        _write_sheet(folder / "spot-check.csv", pairs)
        _draw(folder / "quality-cost.svg", comparison)
    except MissingExtraError as error:
        note(str(error))
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename}: {error.strerror}. The answers are kept: close the "
            "file or free some space, and run the comparison again."
        ) from None


def _write_sheet(path: Path, pairs: Sequence[Pair]) -> None:
    """A and B as the judge first saw them. What gives them away stands in the last columns."""
    earlier = [row.cells for row in read_rows(path, ("id", *_YOURS))] if path.exists() else []
    filled_in = [row for row in earlier if row.keys() & _YOURS]
    rows = {}
    for question, trials, verdict in pairs:
        a, b = verdict.order if verdict else trials
        winner = {a: "A", b: "B"}.get(verdict.winner, "tie") if verdict else ""
        texts = (trials[a].answer.text, trials[b].answer.text)
        asked = (question.id, question.question, question.answer or "")
        cells = (*asked, *texts, *("" for _ in _YOURS), winner, a, b)
        rows[_as_text(question.id)] = dict(zip(_COLUMNS, map(_as_text, cells), strict=True))
    # A person's verdict stays with the answers that they read.
    rows |= {row.get("id", ""): row for row in filled_in}
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark.
        sheet = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
        sheet.writeheader()
        sheet.writerows(rows.values())


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = printable(cell).strip()
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def _draw(path: Path, comparison: Comparison) -> None:
    with needs_extra("chart", "The chart"):
        from matplotlib.figure import Figure

    measures = comparison.measures
    known = (f for f in ("cost", "tokens") if f in measures and any(measures[f].means.values()))
    effort = next(known, "seconds")
    scale = 1000 if effort == "cost" else 1
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, colour, marker in zip(comparison.systems, ("C0", "C1"), "os", strict=True):
        results = [both[name] for both in comparison.results.values()]
        spent = [scale * getattr(result, effort) for result in results]
        axes.scatter(spent, [each.score for each in results], 14, colour, marker=marker, alpha=0.35)
        mean = scale * measures[effort].means[name], measures["score"].means[name]
        label = printable(name).replace("$", r"\$")
        axes.scatter(
            *mean, 150, colour, marker=marker, edgecolors="black", label=f"mean of {label}"
        )
    axes.set(xlabel=title_of(effort, comparison), ylabel=title_of("score", comparison))
    axes.set(xlim=(0, None), ylim=(-4, 104), title="Quality against cost: a dot is a question")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})
