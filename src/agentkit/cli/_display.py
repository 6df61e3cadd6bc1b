"""Draw results. Whatever came from a user, a file or a model is shown as plain text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from difflib import unified_diff
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from agentkit._common.text import clip, printable

if TYPE_CHECKING:
    from agentkit import AuditEntry, Change, ChatMessage, Pending, Run, Span

_SUMMARY_CHARACTERS = 200
_CHANGED_LINES = 20


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def note(text: str) -> None:
    """Progress and hints go to standard error, so that the result can be piped."""
    Console(stderr=True, soft_wrap=True).print(Text(printable(text), "dim"))


def markdown(text: str) -> None:
    from rich.markdown import Markdown

    console = Console()
    if not console.is_terminal:
        return say(text)
    # Without hyperlinks, a link shows where it leads.
    console.print(Markdown(printable(text), hyperlinks=False), width=min(console.width, 100))
    return say()


def as_json(value: Any, *, indent: int | None = None, for_people: bool = True) -> str:
    from agentkit._common.json_data import jsonable

    return json.dumps(jsonable(value), indent=indent, ensure_ascii=not for_people)


def print_json(value: Any) -> None:
    print(as_json(value, indent=2, for_people=False))


def standing(run: "Run") -> str:
    waits = " and for ".join(map(str, run.waits))
    if waits and run.status == "waiting" and not run.pending:
        return f"Thread {run.thread_id} is waiting for {waits}."
    return f"Thread {run.thread_id} is {run.status}." + (waits and f" It also waits for {waits}.")


def request_details(pending: "Pending") -> None:
    say(f"Request {pending.id} ({pending.kind.replace('_', ' ')})", "bold")
    say(as_json(pending.value, indent=2))
    if pending.policy:
        say(_votes(pending))
    if pending.expires_at:
        say(f"Expires at {pending.expires_at:%Y-%m-%d %H:%M} UTC.")


def takeover(request: "Pending") -> None:
    say(f"Request {request.id} (take-over)", "bold")
    say(
        "\n".join(
            filter(None, [request.value["reason"], request.value["summary"], _holder(request)])
        )
    )


def conversation(messages: Sequence["ChatMessage"]) -> None:
    """Further lines are indented, so that no text can pass for another speaker's."""
    if not messages:
        say("The thread has no messages.")
    for each in messages:
        speaker = each.person or ("Customer" if each.role == "user" else "Agent")
        say(f"{speaker}: " + "\n    ".join(each.text.splitlines()), "bold" * (each.role == "user"))


def inbox(requests: Sequence["Pending"]) -> None:
    if not requests:
        say("Nothing is waiting.")
    for pending in requests:
        asked = f"{pending.created_at:%Y-%m-%d %H:%M} UTC"
        say(_line([pending.id, asked, pending.graph, f"thread {pending.thread_id}"]), "bold")
        say(f"  {_summary(pending.value)}")
        if pending.kind == "takeover":
            say(f"  {_holder(pending)}")
        elif pending.policy:
            asker = pending.requested_by and f"Asked by {pending.requested_by}."
            say(f"  {_line([asker, _votes(pending)])}")


def audit(entries: Iterable["AuditEntry"]) -> None:
    for entry in entries:
        action = entry.name
        if action and entry.args is not None:
            action += f" {_short(as_json(entry.args))}"
        details = entry.details and _short(as_json(entry.details))
        who = entry.by and f"by {entry.by}"
        say(_line([f"{entry.at:%Y-%m-%d %H:%M:%S}", f"{entry.event:14}", who, action, details]))


def trace(spans: Iterable["Span"]) -> None:
    for span in spans:
        wait = span.kind == "wait" and f"waits for {span.waits_for or 'an answer'}"
        began, took = f"{span.started_at:%Y-%m-%d %H:%M:%S}", f"{span.seconds:12,.3f} s"
        say(_line([began, took, f"{span.status:10}", span.node, wait]))


def changes(by_key: Mapping[str, "Change"]) -> None:
    if not by_key:
        say("The outcomes are the same.")
    for key, change in by_key.items():
        say(f"\n{key}", "bold")
        texts = (value if isinstance(value, str) else as_json(value, indent=1) for value in change)
        before, after = map(str.splitlines, texts)
        lines = [line for line in [*unified_diff(before, after, n=0)][2:] if line[0] != "@"]
        for line in lines[:_CHANGED_LINES]:
            say(_short(line), "red" if line[0] == "-" else "green")
        if len(lines) > _CHANGED_LINES:
            say(f"and {len(lines) - _CHANGED_LINES:,} more lines, which --json shows", "dim")


def _holder(takeover: "Pending") -> str:
    if holder := takeover.value["claimed_by"]:
        return f"{holder} has the conversation."
    roles = " or ".join((takeover.policy or {}).get("roles", ()))
    return f"The conversation waits for a person{roles and f' with the role {roles}'}."


def _votes(pending: "Pending") -> str:
    policy = pending.policy or {}
    names = ", ".join(policy["roles"])
    roles = names and f", with the roles {names}"
    votes = ", ".join(pending.votes) or "nobody"
    others = " or ".join(pending.escalated_to)
    escalated = others and f" Escalated: the role {others} may answer too."
    return f"Needs {policy['approvers']} to approve{roles}. So far: {votes}.{escalated}"


def _summary(value: Any) -> str:
    if isinstance(value, dict) and (text := value.get("description") or value.get("reason")):
        about = value.get("query") or value.get("args")
        return _line([_short(str(text)), about and _short(as_json(about))])
    return _short(as_json(value))


def _line(parts: Iterable[Any]) -> str:
    return "  ".join(filter(None, parts)).replace("\n", " ").rstrip()


def _short(text: str) -> str:
    return clip(text, _SUMMARY_CHARACTERS)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.table import Table

    drawn = Table(box=None, pad_edge=False)
    for at, name in enumerate(header):
        drawn.add_column(Text(printable(name)), justify="right" if at else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(printable(str(cell))) for cell in row))
    Console().print(drawn)
