"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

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
