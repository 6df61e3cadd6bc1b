"""`agentkit serve` and `agentkit eval`."""

import inspect
import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import agentkit
from agentkit._common.text import printable
from agentkit.cli import _display
from agentkit.cli._display import note, say
from agentkit.cli._embeddings import load_embeddings
from agentkit.cli._graphs import imported, own_runner
from agentkit.cli._operations import monitor_of
from agentkit.cli._options import Alerts, BaseUrl, Db, Graph, Json, Model, webhook
from agentkit.errors import ConfigurationError

if TYPE_CHECKING:
    from agentkit.evals import Evaluation
    from agentkit.systems.support import Escalation

_MODEL_FOR_OPENAI_KEY = "openai:gpt-4o-mini"
_CLASSIFIER_SECONDS = 30

FaqFile = Annotated[
    Path | None, Option("--faq", metavar="FILE", help="Your FAQ: CSV, JSON Lines or Markdown.")
]
EmbeddingModel = Annotated[
    str | None,
    Option(
        "--embeddings",
        metavar="PROVIDER:NAME",
        help="Also match the FAQ by meaning, such as with openai:text-embedding-3-small.",
    ),
]
Examples = Annotated[
    Path | None,
    Option("--examples", metavar="FILE", help="Labelled messages to train the classifier on."),
]
Threshold = Annotated[
    float | None, Option("--threshold", metavar="0-1", help="The least confidence that is routed.")
]


def serve(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Beyond loopback, this needs --reviewers.")
    ] = "127.0.0.1",
    reviewers: Annotated[
        Path | None,
        Option(metavar="FILE", envvar="AGENTKIT_REVIEWERS", help="Each name, token and roles."),
    ] = None,
    sign_in_url: Annotated[
        str | None, Option(metavar="URL", help="Where a customer gets a fresh link to the chat.")
    ] = None,
    faq: FaqFile = None,
    embeddings: EmbeddingModel = None,
    orders_url: Annotated[
        str | None, Option(metavar="URL", help="Your order API. Its token: AGENTKIT_ORDERS_TOKEN.")
    ] = None,
    orders_connections: Annotated[
        int | None, Option(metavar="N", min=1, help="The most requests to it at once.")
    ] = None,
    order_id_pattern: Annotated[
        str | None, Option(metavar="REGEX", help="What your order numbers look like.")
    ] = None,
    shop_fault: Annotated[
        str, Option(metavar="FAULT", help="For the demo shop: down, flaky, slow or lost_reply.")
    ] = "none",
    escalation_url: Annotated[
        str | None,
        Option(metavar="URL", envvar="AGENTKIT_ESCALATION_URL", help="Where to post escalations."),
    ] = None,
    scenarios: Annotated[
        Path | None, Option(metavar="FILE", help="What /eval/run runs on your FAQ.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    examples: Examples = None,
    threshold: Threshold = None,
    queue: Annotated[
        bool, Option("--queue", help="Leave the work after an answer to `agentkit worker`.")
    ] = False,
    alerts: Alerts = None,
    graph: Graph = None,
    db: Db = None,
) -> None:
    """Serve the support chat and the approval inbox, or the inbox of your own graph."""
    from agentkit.cli._unattended import find_runner
    from agentkit.evals import SUPPORT_SCENARIOS, load_scenarios, run_scenarios
    from agentkit.serve import create_app, is_loopback, load_reviewers

    if not reviewers and not is_loopback(host):
        raise ConfigurationError(
            f"Without reviewer tokens anyone could approve, so it will not listen on {host}. "
            "Pass --reviewers FILE."
        )
    options: dict[str, Any] = {
        "reviewers": reviewers and load_reviewers(reviewers),
        "customer_secret": os.environ.get("AGENTKIT_CUSTOMER_SECRET") or None,
        "sign_in_url": sign_in_url,
        "workers": agentkit.Workers() if queue else None,
    }
    with ExitStack() as stack:
        listener = stack.enter_context(_listening(host, port))
        if graph:
            runner = stack.enter_context(own_runner(graph, db))
        else:
            by_key = _MODEL_FOR_OPENAI_KEY if os.environ.get("OPENAI_API_KEY") else None
            build = _builder(model or (None if examples else by_key), base_url, examples, threshold)
            own_faq = _faq_option(faq, embeddings)
            options["evaluate"] = partial(
                run_scenarios,
                load_scenarios(scenarios or SUPPORT_SCENARIOS),
                partial(build, **own_faq) if scenarios else build,
            )
            checkpointer = stack.enter_context(agentkit.open_checkpointer(db))
            options["find_runner"] = partial(find_runner, checkpointer)
            support = build(
                **own_faq,
                orders=stack.enter_context(
                    _shop(orders_url, orders_connections, shop_fault, checkpointer)
                ),
                order_id_pattern=order_id_pattern,
                on_escalation=_reporter(escalation_url),
                checkpointer=checkpointer,
            )
            runner = agentkit.Runner(support)
            if reviewers and not options["customer_secret"]:
                note("Without AGENTKIT_CUSTOMER_SECRET, anyone can look up any order number.")
        app = create_app(runner, monitor=monitor_of(runner.graph.checkpointer, alerts), **options)
        note("Answers need a reviewer's token." if reviewers else "Demo: anyone here may approve.")
        _run(app, listener)


def evaluate(
    scenarios: Annotated[
        Path | None, Argument(metavar="[FILE]", help="JSON Lines. By default the shipped set.")
    ] = None,
    faq: FaqFile = None,
    embeddings: EmbeddingModel = None,
    model: Model = None,
    base_url: BaseUrl = None,
    examples: Examples = None,
    threshold: Threshold = None,
    graph: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="A StateGraph, or a function of checkpointer=."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run scenarios through the support system or your own graph. A miss exits with 1."""
    from agentkit.evals import SUPPORT_SCENARIOS, load_scenarios, run_scenarios

    loaded = load_scenarios(scenarios or SUPPORT_SCENARIOS)
    build = _own_builder(graph) if graph else _builder(model, base_url, examples, threshold)
    evaluation = run_scenarios(loaded, partial(build, **_faq_option(faq, embeddings)))
    (_display.print_json if as_json else _show)(evaluation)
    if not scenarios and not as_json:
        say("These model-labelled scenarios are a regression set, not a measure of accuracy.")
    if evaluation.passed < evaluation.total:
        raise typer.Exit(1)


def _show(evaluation: "Evaluation") -> None:
    for result in evaluation.results:
        for failure in result.failures:
            say(f"FAIL {result.name}. {failure}", "red")
    if confusion := evaluation.confusion:
        rows = ([route, *counts.values()] for route, counts in confusion.items())
        _display.table(["expected \\ actual", *confusion], rows)
    say(f"{evaluation.passed} of {evaluation.total} scenarios passed.", "bold")


def _builder(
    model: str | None, base_url: str | None, examples: Path | None, threshold: float | None
) -> Callable[..., Any]:
    """`build_support_system` with its classifier, which is announced."""
    from agentkit.systems.support import LABELS

    options: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
    if examples:
        pairs = agentkit.load_examples(examples)
        if not {label for _, label in pairs} & LABELS.keys():
            raise ConfigurationError(f"{examples} has none of the labels {', '.join(LABELS)}.")
        options["classifier"] = agentkit.ExampleClassifier(pairs)
        note(f"Classifying with a model trained on {len(pairs):,} examples.")
    elif model:
        options["model"] = agentkit.load_model(
            model, base_url=base_url, timeout=_CLASSIFIER_SECONDS
        )
        note(f"Classifying with the model {model}, and with rules when it fails.")
    else:
        note("Classifying with rules.")
    return partial(agentkit.build_support_system, **options)


def _faq_option(path: Path | None, embeddings: str | None) -> dict[str, Any]:
    """`faq=` for the builder, unless it is the plain sample."""
    from agentkit.systems.support import SAMPLE_FAQ

    if not embeddings:
        return {"faq": agentkit.Faq(path)} if path else {}
    faq = agentkit.Faq(path or SAMPLE_FAQ, embeddings=load_embeddings(embeddings))
    note(f"Matching the FAQ with the embeddings {embeddings}, and by words when they fail.")
    return {"faq": faq}


def _own_builder(spec: str) -> Callable[..., Any]:
    from langgraph.graph import StateGraph

    found = imported(spec, str(Path.cwd()))
    if isinstance(found, StateGraph):
        return found.compile
    if inspect.isroutine(found) or isinstance(found, partial):
        return found
    raise ConfigurationError(
        f"Each scenario needs a new graph, so {spec} must be a StateGraph, or a function that "
        "takes checkpointer= and returns a compiled graph."
    )


@contextmanager
def _shop(
    url: str | None, connections: int | None, fault: Any, checkpointer: Any
) -> Iterator["agentkit.OrderApi"]:
    if url:
        token = os.environ.get("AGENTKIT_ORDERS_TOKEN")
        with agentkit.HttpOrderApi(url, token=token, max_connections=connections) as client:
            yield client
    else:
        shop = agentkit.DemoShop(checkpointer)
        shop.fault = fault
        note(f"Orders come from the demo shop{'' if fault == 'none' else f', which is {fault}'}.")
        yield shop


def _reporter(url: str | None) -> Callable[["Escalation"], None]:
    post = url and agentkit.resilient(webhook(url), max_wait=2)

    def report(escalation: "Escalation") -> None:
        note(printable(f"Escalated thread {escalation.thread_id}: {escalation.reason}"))
        if post:
            post(escalation, escalation.id)

    return report


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. Pass another --port."
        ) from None


def _run(app: Any, listener: socket.socket) -> None:
    import uvicorn

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: Any) -> None:
            app.state.site.background.control.request_drain()  # Or it waits for whole runs.
            super().handle_exit(sig, frame)

    host, port = listener.getsockname()[:2]
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    note(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}")
    Server(uvicorn.Config(app, log_level="warning", server_header=False)).run([listener])
