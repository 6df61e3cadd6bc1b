"""`agentkit check`, `sweep`, `worker`, `status` and `prune`."""

import asyncio
import logging
import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import agentkit
from agentkit.cli import _display
from agentkit.cli._display import say
from agentkit.cli._graphs import catalog_of, own_runner
from agentkit.cli._options import Alerts, Db, Graph, Json, Tenant, parsed_limits, webhook
from agentkit.cli._systems import SYSTEMS
from agentkit.errors import ConfigurationError

if TYPE_CHECKING:
    from agentkit import Monitor
    from agentkit.monitor import Summary, Times, Waits

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_ALERT_URL = "AGENTKIT_ALERT_URL"
_CRITICAL = 3


def check(graph: Graph = None, as_json: Json = False, db: Db = None) -> None:
    """List the unfinished threads that a graph cannot continue. Any such thread exits with 3."""
    if not graph:
        raise ConfigurationError("Name the graph to check with --graph MODULE:NAME.")
    with own_runner(graph, db) as runner:
        stranded = runner.check()
    if as_json:
        _display.print_json([{"thread_id": s.thread_id, "reason": s.reason} for s in stranded])
    elif stranded:
        say("\n".join(f"{each}: {each.reason}" for each in stranded))
    else:
        say(f"The graph {runner.name!r} can continue all its unfinished threads.")
    if stranded:
        raise typer.Exit(_CRITICAL)


def sweep(graph: Graph = None, tenant: Tenant = None, as_json: Json = False, db: Db = None) -> None:
    """Apply the timeouts, expiries and reminders that are due, and run what is queued, once."""
    if not graph:
        raise ConfigurationError("Name the graph to sweep with --graph MODULE:NAME.")
    with own_runner(graph, db) as runner:
        moved = asyncio.run(runner.asweep(tenant=tenant))
    if as_json:
        return _display.print_json(moved)
    lines = (
        " ".join([_display.standing(run), *(f"Request {each.id} is open." for each in run.pending)])
        for run in moved
    )
    return say("\n".join(lines) or "No thread was moved.")


def worker(
    graph: Annotated[
        list[str] | None,
        Option(metavar="MODULE:NAME", help="Repeatable. By default the research systems."),
    ] = None,
    concurrency: Annotated[int, Option(metavar="N", min=1, help="Threads to run at once.")] = 8,
    sweep_seconds: Annotated[
        float, Option(metavar="N", help="How often to look for lost and stalled work.")
    ] = 15,
    db: Db = None,
) -> None:
    """Run what is handed over with --queue, through the broker at AGENTKIT_BROKER_URL."""
    workers = agentkit.Workers(sweep_seconds=sweep_seconds)
    from agentkit.cli._unattended import find_runner
    from agentkit.worker import Served

    logging.getLogger("agentkit").setLevel(logging.INFO)
    with ExitStack() as stack:
        for spec in graph or ():
            workers.add(stack.enter_context(own_runner(spec, db)))
        if not graph:
            checkpointer = stack.enter_context(agentkit.open_checkpointer(db))
            for system in SYSTEMS:
                served = Served(catalog_of(checkpointer), partial(find_runner, checkpointer))
                workers._serve(system, served)
        workers.run(concurrency=concurrency)


def status(
    since: Annotated[str, Option(metavar="TIME", help="How far back, such as 30m or 7d.")] = "24h",
    alerts: Alerts = None,
    notify: Annotated[bool, Option("--notify", help=f"Post each alert to {_ALERT_URL}.")] = False,
    langsmith: Annotated[
        str | None, Option(metavar="PROJECT", help="Read a LangSmith project, not the database.")
    ] = None,
    tenant: Tenant = None,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Show how each graph is doing. A critical alert exits with 3."""
    from agentkit.monitor import LangSmithProject

    if notify and not os.environ.get(_ALERT_URL):
        raise ConfigurationError(f"--notify needs {_ALERT_URL}.")
    window = _duration("--since", since)
    with ExitStack() as stack:
        source: Any = langsmith and LangSmithProject(langsmith)
        if not source:
            source = stack.enter_context(agentkit.open_checkpointer(db))
        monitor = monitor_of(source, alerts, window=window, tenant=tenant)
        health = monitor.check() if notify else monitor.health()
    if as_json:
        _display.print_json(health)
    elif not health.graphs:
        say(f"Nothing has run in the last {since}.")
    else:
        rows = [*_ROWS.items()][: -3 if langsmith else None]
        cells = ([title, *map(show, health.graphs.values())] for title, show in rows)
        _display.table([f"Last {since}", *health.graphs], cells)
        for name, summary in health.graphs.items():
            for waits in summary.waits:
                say(f"{name}: {_sleepers(waits)}")
        for alert in health.alerts:
            colour = "red" if alert.severity == "critical" else "yellow"
            say(f"{alert.severity.upper()} {alert.graph}: {alert.message}", colour)
    if health.is_critical:
        raise typer.Exit(_CRITICAL)


def monitor_of(source: Any, alerts: str | None, **options: Any) -> "Monitor":
    kinds = dict.fromkeys(vars(agentkit.AlertRules()), _limit_or_off)
    limits = parsed_limits("--alerts", alerts, kinds, "error_rate=0.1,p95_seconds=300,cap_used=off")
    hook = webhook(url) if (url := os.environ.get(_ALERT_URL)) else None
    return agentkit.Monitor(source, rules=agentkit.AlertRules(**limits), on_alert=hook, **options)


def _limit_or_off(text: str) -> float | None:
    if text == "off":
        return None
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def _times(times: "Times | None") -> str:
    return " / ".join(map(_seconds, (times.mean, times.p50, times.p95))) if times else "-"


def _seconds(seconds: float) -> str:
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.2f} s"


def _floor(summary: "Summary", name: str, figure: str) -> str:
    if name not in summary.unknown:
        return figure
    return f"at least {figure}" if getattr(summary, name) else "unknown"


def _with_longest(count: int, seconds: float) -> str:
    return f"{count:,} ({_seconds(seconds)})" if count else "0"


def _sleepers(waits: "Waits") -> str:
    event = f" for the event {waits.event!r}" if waits.event else ""
    first = ", the first" if waits.count > 1 else ""
    until = f"{first} until {waits.until:%Y-%m-%d %H:%M:%S} UTC" if waits.until else ""
    return f"{waits.count:,} waiting at {waits.node}{event}{until}."


# A LangSmith project has none of the last three.
_ROWS: dict[str, Callable[["Summary"], str]] = {
    "Runs": lambda s: f"{s.runs:,}",
    "Errors": lambda s: f"{s.errors:,} ({s.error_rate:.1%})",
    "Working time: mean / p50 / p95": lambda s: _times(s.working_time),
    "Tokens": lambda s: _floor(s, "tokens", f"{s.tokens:,}"),
    "Cost": lambda s: _floor(s, "cost", f"${s.cost:,.4f}"),
    "Unfinished threads (longest idle)": lambda s: _with_longest(s.unfinished, s.longest_idle),
    "Wait for review: mean / p50 / p95": lambda s: _times(s.review_wait),
    "Open requests (oldest)": lambda s: _with_longest(s.waiting, s.longest_wait),
    "Most of a step cap used": lambda s: f"{s.cap_used:.0%}",
}


def prune(
    older_than: Annotated[
        str | None, Option(metavar="TIME", help="Drop threads that are done for so long, as 30d.")
    ] = None,
    keep_steps: Annotated[
        int | None, Option(metavar="N", min=1, help="Drop all but a thread's last N checkpoints.")
    ] = None,
    thread: Annotated[str | None, Option(metavar="ID", help="Only this thread.")] = None,
    tenant: Tenant = None,
    drop_audit: Annotated[
        bool, Option("--drop-audit", help="Also drop the audit trail of old threads.")
    ] = False,
    drop_effects: Annotated[
        bool, Option("--drop-effects", help="Also drop their effects and business keys.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    as_json: Json = False,
    db: Db = None,
) -> None:
    """Drop old finished threads, or old checkpoints."""
    if older_than is None and keep_steps is None:
        raise ConfigurationError("Say what to prune: --older-than 30d, --keep-steps 10, or both.")
    age = None if older_than is None else _duration("--older-than", older_than)
    with agentkit.open_checkpointer(db) as checkpointer:
        pruned = agentkit.prune(
            checkpointer,
            older_than=age,
            keep_steps=keep_steps,
            thread_id=thread,
            tenant=tenant,
            drop_audit=drop_audit,
            drop_effects=drop_effects,
            dry_run=dry_run,
        )
    if as_json:
        return _display.print_json(pruned)
    counts = (f"{name.replace('_', ' ')} {count:,}" for name, count in vars(pruned).items())
    return say(f"{'Would drop' if dry_run else 'Dropped'}: {', '.join(counts)}.")


def _duration(option: str, text: str) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text.strip().lower())):
        raise ConfigurationError(f"{option} takes a time like 90m, 12h or 30d. Got {text!r}.")
    return timedelta(**{_UNITS[found[2]]: float(found[1])})
