"""Accuracy, speed and thresholds of `ExampleClassifier`, beside a plain TF-IDF pipeline.

    python benchmarks/routing.py TRAIN TEST [--validation FILE] [--embeddings]

Each file has `text` and `label`, and the label `oos` is out of scope. The threshold is picked on
the validation file; without one, on every other row of the test file, and then measured on the
rest. `--embeddings` adds all-MiniLM-L6-v2, and needs onnxruntime, tokenizers 1 and huggingface-hub.
"""

import argparse
import time

import numpy as np
from langchain_core.embeddings import Embeddings
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from agentkit import ExampleClassifier, InputError, load_examples, pick_threshold

OUT_OF_SCOPE = "oos"


class MiniLM(Embeddings):
    def __init__(self):
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer

        name = "Xenova/all-MiniLM-L6-v2"
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        tokenizer.padding = None
        self.tokenizer = tokenizer.compile()
        self.session = InferenceSession(hf_hub_download(name, "onnx/model.onnx"))

    def embed_query(self, text):
        ids = np.array([self.tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return self.session.run(None, inputs)[0][0].mean(axis=0).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def in_scope(rows):
    return [row for row in rows if row[1] != OUT_OF_SCOPE]


def measure(name, label_of, test):
    rows, started = in_scope(test), time.perf_counter()
    right = sum(label_of(text) == label for text, label in rows)
    each = (time.perf_counter() - started) / len(rows)
    print(f"{name}: in-scope accuracy {right / len(rows):.1%}, {each * 1000:.2f} ms a message")
    return each


def report_threshold(name, classifier, threshold, test):
    guesses = [(classifier.classify(text), label) for text, label in test]
    routed = [(guess.label, label) for guess, label in guesses if guess.confidence >= threshold]
    precision = sum(guess == label for guess, label in routed) / max(len(routed), 1)
    strays_routed = len(routed) - len(in_scope(routed))
    recall = 1 - strays_routed / (len(test) - len(in_scope(test)))
    print(
        f"{name} ({threshold:.2f}): precision {precision:.1%}, "
        f"coverage {len(routed) / len(test):.1%}, out-of-scope recall {recall:.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=load_examples)
    parser.add_argument("test", type=load_examples)
    parser.add_argument("--validation", type=load_examples)
    parser.add_argument("--embeddings", action="store_true")
    args = parser.parse_args()
    train, test = in_scope(args.train), args.test

    plain = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(*zip(*train, strict=True))
    peer = measure("Word TF-IDF", lambda text: plain.predict([text])[0], test)
    started = time.perf_counter()
    classifier = ExampleClassifier(train, embeddings=MiniLM() if args.embeddings else None)
    print(f"Trained on {len(train)} examples in {time.perf_counter() - started:.0f} s")
    ours = measure("ExampleClassifier", lambda text: classifier.classify(text).label, test)
    print(f"A message takes {ours / peer:.2f}x the time of the plain pipeline")

    report_threshold("The default threshold", classifier, 0.5, test)
    traffic, held_out = (args.validation, test) if args.validation else (test[::2], test[1::2])
    try:
        picked = pick_threshold(classifier, traffic, precision=0.95, out_of_scope=OUT_OF_SCOPE)
    except InputError as error:
        return print(error)
    return report_threshold("Picked for 95%", classifier, picked.threshold, held_out)


if __name__ == "__main__":
    main()
