"""Recall and speed of `Corpus` beside plain SQLite FTS5.

    python benchmarks/retrieval.py CORPUS.jsonl QUESTIONS.jsonl

The corpus has rows of {id, title, text}, and the questions rows of {question, supporting}, where
`supporting` lists the ids of the gold passages. `--embeddings PROVIDER:MODEL` adds a row for hybrid
search, with a model that LangChain's `init_embeddings` knows.
"""

import argparse
import json
import re
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from langchain.embeddings import Embeddings, init_embeddings

from agentkit import Corpus

Finder = Callable[[str, int], list[str]]


def rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def plain_fts5(db: sqlite3.Connection, corpus: Path) -> Finder:
    """One BM25 query with Porter stems and the title weighted three times."""
    db.execute("CREATE VIRTUAL TABLE p USING fts5(id UNINDEXED, title, text, tokenize=porter)")
    db.executemany("INSERT INTO p VALUES (:id, :title, :text)", rows(corpus))
    db.commit()

    def find(question: str, limit: int) -> list[str]:
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        sql = "SELECT id FROM p WHERE p MATCH ? ORDER BY bm25(p, 0, 3, 1) LIMIT ?"
        return [found for (found,) in db.execute(sql, [query, limit])]

    return find


def agentkit_corpus(folder: str, corpus: Path, embeddings: Embeddings | None = None) -> Finder:
    search = Corpus(corpus, index_dir=folder, embeddings=embeddings).search
    return lambda question, limit: [source.id for source in search(question, limit)]


def measure(name: str, build: Callable[[], Finder], questions: list[Any], limit: int) -> float:
    started = time.perf_counter()
    find = build()
    built = time.perf_counter()
    found = [set(find(row["question"], limit)) for row in questions]
    per_query = (time.perf_counter() - built) / len(questions)
    gold = [set(row["supporting"]) for row in questions]
    recall = sum(map(len, map(set.intersection, gold, found))) / sum(map(len, gold))
    complete = sum(map(set.issubset, gold, found)) / len(gold)
    print(
        f"{name:<12}{recall:>8.1%}{complete:>10.1%}{built - started:>9.2f}{per_query * 1e3:>10.1f}"
    )
    return per_query


def main() -> None:
    parser = argparse.ArgumentParser(description="Recall and speed of Corpus beside plain FTS5.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--limit", type=int, default=5)
    parser.add_argument("--embeddings", type=init_embeddings)
    args = parser.parse_args()
    questions = rows(args.questions)

    print(f"{len(questions)} questions, top {args.limit}")
    print(f"{'':<12}{'recall':>8}{'all gold':>10}{'index s':>9}{'query ms':>10}")
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/p.db")) as db:
        peer = measure("plain FTS5", lambda: plain_fts5(db, args.corpus), questions, args.limit)
        ours = measure(
            "Corpus", lambda: agentkit_corpus(folder, args.corpus), questions, args.limit
        )
        if args.embeddings:
            hybrid = partial(agentkit_corpus, f"{folder}/hybrid", args.corpus, args.embeddings)
            measure("hybrid", hybrid, questions, args.limit)
    print(f"A Corpus query takes {ours / peer:.1f}x the time of a plain one.")


if __name__ == "__main__":
    main()
