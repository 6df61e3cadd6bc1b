"""A small invented library of sources, and what a model might say about it."""

import json

from agentkit import Source

QUESTION = "In which city was the designer of the Kessel Bridge born?"
PASSAGES = {
    "Kessel Bridge": "The Kessel Bridge is the work of the designer Odile Marchetti. "
    "It opened in 1931. Its toll was two crowns.",
    "Odile Marchetti": "Odile Marchetti was an engineer, born in the city of Turin.\n\n"
    "She won the Vega Medal in 1950.",
    "Harlow Bridge": "The Harlow Bridge is the work of a designer born in the city of Leeds.",
    "Lantern Festival": "The Lantern Festival fills the harbour with paper boats each June.",
    **{f"Apple {n}": "An apple of the orchard ripens late." for n in range(8)},
}
ROWS = "\n".join(json.dumps({"title": title, "text": text}) for title, text in PASSAGES.items())


class Fixed:
    """A search that gives these texts whatever is asked, after raising any `failures`."""

    def __init__(self, *texts, title="", location="", failures=()):
        self.sources = [
            Source(id=str(n), title=title, text=text, location=location)
            for n, text in enumerate(texts)
        ]
        self.failures = list(failures)
        self.queries = []

    def search(self, query, limit=5):
        self.queries.append(query)
        if self.failures:
            raise self.failures.pop(0)
        return self.sources


def said(text, *sources):
    return {"text": text, "sources": list(sources)}


ANSWER = said("The Kessel Bridge's designer, Odile Marchetti, was born in the city of Turin.", 1, 2)
OPENED = said("The bridge opened in 1931.", 1)


def analysis(*evidence):
    return {
        "takeaway": "Turin.",
        "evidence": list(evidence),
        "themes": ["bridges"],
        "gaps": ["the year of birth"],
        "confidence": "high",
    }


def report(summary=ANSWER, **sections):
    return {
        "summary": summary,
        "analysis": [],
        "conclusions": [],
        "recommendations": [],
        **sections,
    }


def answer(summary=ANSWER, *evidence):
    return {"evidence": list(evidence), "answer": summary}


def critique(score=5, feedback=""):
    return dict.fromkeys(("answers", "complete", "cited", "concise"), score) | {
        "feedback": feedback
    }


def section(markdown, name):
    return markdown.partition(f"## {name}\n\n")[2].partition("\n\n## ")[0]
