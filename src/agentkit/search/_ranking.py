"""Rank passages: the query's own words, then a second hop from the best of them.

The answer is often in a passage that shares few words with the question, but that a good match
leads to: the question names a film, the film's passage names its director, and the director's
passage has the answer. Scores of different queries cannot be compared, so the lists take turns.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from agentkit.search._index import Index
from agentkit.search._source import Source
from agentkit.search.text import keywords, names, subject_of, tokens

_LONGEST_TITLE_WORDS = 10
_MOST_NAMES = 50


def rank(index: Index, query: str, limit: int, similar: Sequence[Source] = ()) -> list[Source]:
    """The best passages. `similar` are those nearest to the query in meaning, if known."""
    asked = keywords(query) or {word: word for word in tokens(query.casefold())}
    direct = _fused(index.match(asked.values(), limit), similar)
    if not (direct and asked):
        return direct[:limit]
    best = direct[0]
    matched = keywords(f"{best.title}\n{best.text}")
    unmatched = [word for stem, word in asked.items() if stem not in matched]
    leads = [word for stem, word in names(best.text).items() if stem not in asked][:_MOST_NAMES]

    mentions = {phrase for text in (query, best.text) for phrase in _possible_titles(text)}
    # Headings such as "Notes" are too common to follow from a passage, so only the query names one.
    named = [*_possible_titles(query), subject_of(query)]
    linked = index.match([*asked.values(), *leads], limit, subjects=mentions, headings=named)
    bridged = index.match([*unmatched, *leads], limit) if unmatched and leads else []
    starts = index.introductions([*asked.values()], limit // 2)
    return [*dict.fromkeys([best, *starts, *_take_turns(direct, linked, bridged)])][:limit]


def _fused(*rankings: Sequence[Source]) -> list[Source]:
    """Reciprocal rank fusion, steep enough that agreement on poor matches buries no first place."""
    scores: defaultdict[Source, float] = defaultdict(float)
    for ranking in rankings:
        for place, source in enumerate(dict.fromkeys(ranking), 1):
            scores[source] += 1 / (1 + place)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _possible_titles(text: str) -> Iterator[str]:
    """Every short run of words that starts as a name does."""
    words = tokens(text)
    for start, first in enumerate(words):
        if not first.islower():
            for end in range(start, min(start + _LONGEST_TITLE_WORDS, len(words))):
                yield " ".join(words[start : end + 1]).casefold()


def _take_turns(*rankings: list[Source]) -> list[Source]:
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*rankings)))))
