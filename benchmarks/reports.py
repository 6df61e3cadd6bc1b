"""Whether the research system's reports answer their questions, and whether its score knows.

    python -m benchmarks.reports CORPUS.jsonl QUESTIONS.jsonl [--rerank]

The corpus has rows of {id, title, text}. The questions are rows of {question, gold_sentences}, as
in CLAPnq, with no sentence where there is no answer; or of {question, answer}, as in HotpotQA.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from sklearn.metrics import roc_auc_score

import agentkit
from agentkit.search.text import stems
from benchmarks.retrieval import rows

LONGEST_SUMMARY_WORDS = 150


@dataclass
class Report:
    score: int
    passes: bool
    summary: str
    text: str


def report_on(graph, question):
    state = graph.invoke({"query": question})
    draft = state["attempt"]["draft"] if state["attempt"] else {}
    return Report(
        score=state["quality_score"],
        passes=state["quality_score"] >= state["options"]["quality_threshold"],
        summary=" ".join(claim["text"] for claim in draft.get("summary", ())),
        text=" ".join(claim["text"] for claims in draft.values() for claim in claims),
    )


def holds(text, gold):
    return f" {' '.join(stems(gold))} " in f" {' '.join(stems(text))} "


def is_right(report, gold_sentences):
    if not gold_sentences:
        return not report.passes
    is_short = len(report.summary.split()) <= LONGEST_SUMMARY_WORDS
    return report.passes and is_short and any(holds(report.summary, s) for s in gold_sentences)


def outcomes(questions, reports):
    pairs = [
        (report, row["gold_sentences"]) for row, report in zip(questions, reports, strict=True)
    ]
    answerable = [bool(gold) for _, gold in pairs]
    return {
        "Right outcomes": fmean(is_right(*pair) for pair in pairs),
        "Answerable, and answered": fmean(is_right(report, gold) for report, gold in pairs if gold),
        "No answer, but passed": fmean(report.passes for report, gold in pairs if not gold),
        "AUROC of the score": roc_auc_score(answerable, [report.score for report in reports]),
    }


def gold_answers(questions, reports):
    pairs = [(report, row["answer"]) for row, report in zip(questions, reports, strict=True)]
    return {
        "Gold answer in the summary": fmean(holds(report.summary, gold) for report, gold in pairs),
        "Gold answer in the report": fmean(holds(report.text, gold) for report, gold in pairs),
        "Passed": fmean(report.passes for report in reports),
    }


def main():
    parser = argparse.ArgumentParser(description="Measure the research system's reports.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--rerank", action="store_true")
    args = parser.parse_args()
    questions = rows(args.questions)
    options = {"rerank": agentkit.load_reranker()} if args.rerank else {}

    with tempfile.TemporaryDirectory() as folder:
        search = agentkit.Corpus(args.corpus, index_dir=folder)
        graph = agentkit.build_research_system(
            search=search, require_human_approval=False, **options
        )
        started = time.process_time()
        reports = [report_on(graph, row["question"]) for row in questions]
        seconds = (time.process_time() - started) / len(questions)

    measure = outcomes if "gold_sentences" in questions[0] else gold_answers
    parts = {"all": slice(None), "1st, 3rd..": slice(0, None, 2), "2nd, 4th..": slice(1, None, 2)}
    figures = [measure(questions[part], reports[part]) for part in parts.values()]
    print(f"{f'{len(questions)} questions':<28}" + "".join(f"{name:>12}" for name in parts))
    for name in figures[0]:
        print(f"{name:<28}" + "".join(f"{each[name]:>12.3f}" for each in figures))
    print(f"CPU a question: {seconds:.2f} s")


if __name__ == "__main__":
    main()
