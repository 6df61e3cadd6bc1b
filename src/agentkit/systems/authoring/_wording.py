"""The headings and sentences that a report adds to what its sources say."""

from collections.abc import Mapping
from string import Formatter
from types import MappingProxyType

from agentkit import ConfigurationError

WORDING: Mapping[str, str] = MappingProxyType(
    {
        "summary": "Summary",
        "findings": "Findings",
        "analysis": "Analysis",
        "conclusions": "Conclusions",
        "recommendations": "Recommendations",
        "nearest": "Nearest passages",
        "tentative": "What the model makes of them",
        "missing": "Missing",
        "method": "Method",
        "references": "References",
        "quotation": "“{text}”",
        "not_answered": "The sources do not clearly answer this question.",
        "unverified": "Unverified.",
        "from_memory": "No search was made. This report rests on the model's own knowledge, which "
        "may be wrong or out of date.",
        "memory": "the model's own knowledge, unverified",
        "part_missing": "No clear answer was found on: {part}",
        "queries": "{count} query|{count} queries",
        "passages": "{count} passage|{count} passages",
        "statements": "{count} statement|{count} statements",
        "searched": "{queries} found {passages}.",
        "recalled": "The sources are notes that the model wrote from memory.",
        "by_model": "A model wrote what is not in quotation marks; code matched its words to the "
        "sources.",
        "by_quoting": "No model wrote this: it quotes the sentences that best match the question.",
        "unmet": "Asked for in review, but not found: {wishes}.",
        "unsupported": "Left out for lack of support: {statements} by the model.",
        "keywords_missing": "Keyword coverage: {percent}%, without {keywords}.",
        "score": "Quality score: {score} of 100.",
        "search_failed": "A search failed, so sources may be missing.",
        "query_failed": "The search for “{query}” failed: {error}",
        "subtask_failed": "No findings on “{subtask}”: {error}",
        "not_researched": "Not researched: {subtask}",
        "model_unusable": "A step was done without the model, whose answer was unusable.",
        "skipped": "The {agent} failed and was skipped.",
        "partial": "This report is partial. {reason}",
        "work_undone": "Not done: the work of the {agent}, and all that follows it",
        "searches_undone": "Not done: the searches",
        "answer_undone": "Not done: the written answer",
        "retry_undone": "Not done: a second try at the answer",
        "check_undone": "Not done: the critic's check",
        "revision_undone": "Not done: the revision that was asked for",
        "date": "Date",
        "query": "Query",
        "documents": "Documents",
        "iterations": "Iterations",
        "approval": "Approval",
        "notes": "Notes",
        "approved": "approved",
        "edited": "edited and approved",
        "rejected": "rejected",
        "not_required": "not required",
        "not_given": "not given",
        "by": "{verdict} by {reviewer}",
    }
)
"""A report's own words in English. In a phrase with `{count}`, what precedes `|` is for one."""


class Wording:
    """Phrases to use in place of those in `WORDING`, such as a translation. The rest stay English.

    Raises:
        ConfigurationError: A phrase's name, or a `{field}` in it, is not one of `WORDING`'s.
    """

    def __init__(self, phrases: "Mapping[str, str] | Wording | None" = None) -> None:
        given = phrases._phrases if isinstance(phrases, Wording) else phrases
        given = {} if given is None else given
        if not isinstance(given, Mapping):
            raise ConfigurationError(
                f"wording must be like {{'summary': 'Résumé'}}, not a {type(given).__name__}."
            )
        for name, phrase in given.items():
            _check(name, phrase)
        self._phrases: dict[str, str] = {**WORDING, **given}

    def __call__(self, name: str, /, **fields: object) -> str:
        """The phrase of that name, with its fields filled in."""
        phrase = self._phrases[name]
        if "count" in fields:
            phrase = phrase.split("|")[0 if fields["count"] == 1 else -1]
        return phrase.format(**fields)


def _check(name: str, phrase: object) -> None:
    if name not in WORDING:
        raise ConfigurationError(f"wording has no {name!r}. Its phrases are: {', '.join(WORDING)}.")
    allowed = _fields(WORDING[name])
    try:
        is_valid = isinstance(phrase, str) and bool(phrase.strip()) and _fields(phrase) <= allowed
    except ValueError:
        is_valid = False
    if not is_valid or (name == "quotation" and "{text}" not in str(phrase)):
        raise ConfigurationError(
            f"The wording of {name!r} must be text with no other fields than in "
            f"{WORDING[name]!r}, not {phrase!r}."
        )


def _fields(phrase: str) -> set[tuple[str | None, ...]]:
    return {tuple(field) for _, *field in Formatter().parse(phrase) if field[0] is not None}
