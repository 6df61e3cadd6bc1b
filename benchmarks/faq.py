"""How often the support chat states the right FAQ entry, offers it, or states a wrong one.

    python benchmarks/faq.py FOLDER [--embeddings] [--distinct] [--threshold 0.55]

The folder holds `train.jsonl` and `test.jsonl`, with `text` and `label`. Each training message
becomes an entry, and those of one label share an answer unless `--distinct` is given. Each test
message starts a new chat. An answer to one with the label `oos` is wrong. `--embeddings` adds
all-MiniLM-L6-v2, and needs the `rerank` extra.
"""

import argparse
from pathlib import Path

from langchain_core.embeddings import Embeddings

from agentkit import (
    Faq,
    Runner,
    SupportChat,
    build_support_system,
    load_examples,
    open_checkpointer,
)

OUT_OF_SCOPE = "oos"


class MiniLM(Embeddings):
    def __init__(self):
        from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")

    def embed_documents(self, texts):
        return self.model.encode(texts, show_progress_bar=False).tolist()

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def faq_of(train, embeddings, distinct):
    """The answers hold no words, so only the questions can match."""
    labels = [label for _, label in train]
    rows = [
        {"id": at, "question": text, "answer": f"Answer{at if distinct else labels.index(label)}"}
        for at, (text, label) in enumerate(train)
    ]
    return Faq(rows, embeddings=embeddings), labels


def through_the_chat(faq, threshold, messages):
    """For each message, the id of the stated entry and the questions on offer."""
    with open_checkpointer(":memory:") as checkpointer:
        graph = build_support_system(faq=faq, faq_threshold=threshold, checkpointer=checkpointer)
        chat = SupportChat(Runner(graph))
        for number, message in enumerate(messages):
            reply = chat.send(f"chat-{number}", message)
            state = graph.get_state({"configurable": {"thread_id": f"chat-{number}"}})
            yield state.values.get("source"), reply.choices


def through_find(faq, threshold, messages):
    for message in messages:
        found = faq.find(message, threshold=threshold)
        yield found.answer and found.answer.id, [choice.question for choice in found.choices]


def share(outcomes):
    return f"{sum(outcomes) / max(len(outcomes), 1):.1%} ({sum(outcomes)} of {len(outcomes)})"


def report(name, replies, faq, labels, test):
    label_of = {entry.id: label for entry, label in zip(faq.entries, labels, strict=True)}
    by_question = {entry.question: label_of[entry.id] for entry in reversed(faq.entries)}
    right, at_once, reached, strays = [], [], [], []
    for (source, choices), (_, label) in zip(replies, test, strict=True):
        stated = label_of.get(source)
        # A wrong answer hides the choices, and the chat also offers what is no question.
        offered = [] if stated else [by_question[each] for each in choices if each in by_question]
        if stated:
            right.append(stated == label)
        if label == OUT_OF_SCOPE:
            strays.append(bool(offered))
            continue
        at_once.append(stated == label)
        reached.append(label in (stated, *offered))
    print(name)
    print(f"  Stated answers that are right: {share(right)}")
    print(f"  In-scope messages answered right at once: {share(at_once)}")
    print(f"  In-scope messages whose entry is stated or offered: {share(reached)}")
    print(f"  Out-of-scope messages that are offered choices: {share(strays)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings", action="store_true")
    parser.add_argument("--distinct", action="store_true")
    parser.add_argument("--threshold", type=float, default=0.55)
    args = parser.parse_args()
    train = [row for row in load_examples(args.folder / "train.jsonl") if row[1] != OUT_OF_SCOPE]
    test = load_examples(args.folder / "test.jsonl")
    faq, labels = faq_of(train, MiniLM() if args.embeddings else None, args.distinct)
    for name, ask in (("Through the chat", through_the_chat), ("Faq.find alone", through_find)):
        report(name, ask(faq, args.threshold, [text for text, _ in test]), faq, labels, test)


if __name__ == "__main__":
    main()
