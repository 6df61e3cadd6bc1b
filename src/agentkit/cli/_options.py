"""Options that several commands share."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import agentkit
from agentkit.errors import ConfigurationError, InputError

Db = Annotated[
    str | None,
    Option(
        "--db",
        metavar="URL",
        help="A SQLite path or a Postgres URL. By default DATABASE_URL, else under .agentkit/.",
    ),
]
Graph = Annotated[
    str | None,
    Option(
        "--graph",
        metavar="MODULE:NAME",
        help="Your own Runner, graph or StateGraph, or a function that returns one.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and never prompt.")]
By = Annotated[
    str | None, Option("--by", metavar="NAME", help="Who you are. By default your login name.")
]
Roles = Annotated[
    list[str] | None, Option("--role", metavar="ROLE", help="A role of yours. Repeatable.")
]
Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="PROVIDER:NAME",
        envvar="AGENTKIT_MODEL",
        help="A chat model, such as openai:gpt-4o-mini or ollama:smollm2.",
    ),
]
BaseUrl = Annotated[
    str | None,
    Option("--base-url", metavar="URL", help="The model's API. By default AGENTKIT_BASE_URL."),
]
RequestId = Annotated[str, Argument(metavar="ID", help="The request's id, from the inbox.")]
AnyId = Annotated[str, Argument(metavar="ID", help="A thread's id, or that of a request of it.")]
Question = Annotated[str, Argument(metavar="QUESTION", help="What to find out.")]
Corpus = Annotated[
    list[Path] | None,
    Option("--corpus", metavar="PATH", help="A file or folder to search. Repeatable."),
]
Rerank = Annotated[
    bool,
    Option("--rerank", help="Pick and score passages by their meaning. Needs the rerank extra."),
]
Reranker = Annotated[
    str | None,
    Option("--reranker", metavar="NAME", help="Rerank with this cross-encoder, or this folder."),
]
Wording = Annotated[
    Path | None,
    Option("--wording", metavar="FILE", help="The report's own headings and sentences, as JSON."),
]
Web = Annotated[bool, Option("--web", help="Search the web with Tavily. Needs TAVILY_API_KEY.")]
CacheSeconds = Annotated[
    int | None,
    Option("--cache-seconds", metavar="N", min=1, help="Reuse a web search for this long."),
]
Rate = Annotated[
    float | None,
    Option("--requests-per-second", metavar="N", help="A limit on calls to the model."),
]
Budget = Annotated[
    str | None,
    Option(
        "--budget",
        metavar="LIMITS",
        help="For each question, such as calls=20,cost=0.25. Also tokens, seconds.",
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Approve the report without asking.")]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="FILE",
        help="Write the approved report here, as Markdown. A server or a worker writes it only "
        "if it runs as you on this machine. `agentkit show ID --out FILE` always does.",
    ),
]
Tenant = Annotated[str | None, Option("--tenant", metavar="NAME", help="Keep to this tenant.")]
Limit = Annotated[int, Option(metavar="N", min=1, help="The most to list.")]
Queue = Annotated[bool, Option("--queue", help="Save it, and leave the work to `agentkit worker`.")]
Alerts = Annotated[
    str | None,
    Option(
        "--alerts",
        metavar="LIMITS",
        help="Such as error_rate=0.1,p95_seconds=300,cap_used=off. Also idle_seconds.",
    ),
]


def parsed_limits(
    option: str, text: str | None, kinds: Mapping[str, Callable[[str], Any]], example: str
) -> dict[str, Any]:
    try:
        pairs = [
            part.split("=") for part in (text or "").lower().replace(" ", "").split(",") if part
        ]
        return {name: kinds[name](value.removeprefix("$")) for name, value in pairs}
    except (KeyError, ValueError):
        raise ConfigurationError(f"{option} takes limits like {example}. Got {text!r}.") from None


def webhook(url: str) -> "agentkit.Webhook":
    return agentkit.Webhook(url, secret=os.environ.get("AGENTKIT_WEBHOOK_SECRET") or None)


def parsed_json(what: str, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{what} is not valid JSON: {error}.") from error
