"""A request, an escalation or an alert in words, for a person to read.

Each part has its own limit, so that a long text cannot push the arguments out.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from agentkit._common.secrets import redact, redact_field
from agentkit._common.text import clip, printable
from agentkit.notify._subjects import is_notice, kind_of, roles_that_may_answer, seconds_waited

_MOST_IN_FACT = 200
_MOST_IN_LINE = 400
_MOST_IN_PASSAGE = 2_500
_PLAIN_NAME = re.compile(r"[\w ,-]{1,80}")
_TITLES = {
    "approval": "Approval needed",
    "outcome_unknown": "Outcome unknown",
    "undo_failed": "Undo failed",
    "breakpoint": "Paused at a breakpoint",
    "takeover": "A conversation needs a person",
}
_NOTICES = {"reminder": "Reminder", "escalation": "Escalated"}
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Message:
    """Only the facts' and the passages' values can hold a stranger's markup.

    Attributes:
        facts: One line each, by their labels.
        passages: Text of any number of lines, likewise.
    """

    title: str
    facts: dict[str, str]
    passages: dict[str, str]
    link: str | None = None


class _Listing(str):
    """Lines of data that are already masked and cut."""


def message_of(data: Any, link_to: Callable[[str], str | None]) -> Message:
    match kind_of(data):
        case "request":
            return _request(data, link_to(data["id"]))
        case "escalation":
            facts = {"Reason": data["reason"], "Customer": data.get("customer_id")}
            passages = {"Summary": data["summary"], "Carried out": data.get("carried_out")}
            return _message("Handed over to a person", facts | _place(data), passages)
        case "alert":
            title = _titled(f"{data['severity']} alert".capitalize(), data["graph"])
            return _message(title, {"Alert": data["message"], "Rule": data["rule"]} | _place(data))
    return _message("Notification", {}, {"Details": _listed(data)})


def _request(request: dict[str, Any], link: str | None) -> Message:
    value, name = request["value"], request.get("name")
    rest = dict(value) if isinstance(value, dict) else {}
    title, reason = _TITLES.get(request["kind"], "Answer needed"), None
    passages = {"Description": rest.pop("description", None)}
    who = {}
    if rest.get("type") == "escalation" and rest.keys() >= {"reason", "summary"}:
        title, reason = "Escalation", rest.get("reason")
        passages = {"Summary": rest.get("summary"), "Carried out": rest.get("carried_out")}
    elif request["kind"] == "takeover":
        reason, passages = rest.get("reason"), {"Summary": rest.get("summary")}
        who = {
            "Claimed by": rest.get("claimed_by"),
            "May answer": " or ".join(roles_that_may_answer(request)),
        }
    elif actions := _actions(value):
        passages["Arguments"] = _fitted(actions)
    elif name and "args" in rest:
        passages["Arguments"] = _listed(rest.pop("args"))
        passages["Details"] = _listed(
            {k: rest[k] for k in rest if k not in ("name", "requested_by")}
        )
    else:
        passages["Details"] = _listed(rest if isinstance(value, dict) else value)
    expiry = request["expires_at"] and datetime.fromisoformat(request["expires_at"])
    facts = {
        "Action": name,
        "Reason": reason,
        "Asked by": request.get("requested_by"),
        **who,
        "Expires": expiry and f"{expiry.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC",
        **_place(request),
        "Request": request["id"],
    }
    is_undo = request["kind"] == "undo_failed"
    title = _titled(title, name.removeprefix("undo ") if name and is_undo else name)
    if is_notice(request):
        title = f"[{_NOTICES[request['notice']]}] {title}"
        facts = {
            "Unanswered for": _duration(seconds_waited(request)),
            "May answer": " or ".join(roles_that_may_answer(request)) or "any reviewer",
            **facts,
        }
    return _message(title, facts, passages, link)


def _duration(seconds: int) -> str:
    """In the largest unit that it has two of, rounded down."""
    unit = next((unit for unit, size in _UNITS.items() if seconds >= 2 * size), "second")
    count = seconds // _UNITS[unit]
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def _actions(value: Any) -> list[str]:
    """The calls in a request of LangChain's middleware, or of the Agent Inbox."""
    lines = []
    for part in value if isinstance(value, list) else [value]:
        match part:
            case {"action_requests": [*actions]}:
                pass
            case {"action_request": action}:
                actions = [action]
            case _:
                return []
        for action in actions:
            match action:
                case {"name": name, "args": args} | {"action": name, "args": args}:
                    lines += [_line(name, _MOST_IN_FACT), *(f"  {each}" for each in _lines(args))]
                    if description := action.get("description") or part.get("description"):
                        lines.append(f"  ({_line(description, _MOST_IN_LINE)})")
    return lines


def _place(data: dict[str, Any]) -> dict[str, Any]:
    return {
        "Tenant": data.get("tenant"),
        "Graph": data.get("graph"),
        "Thread": data.get("thread_id"),
    }


def _titled(title: str, name: Any) -> str:
    """A title goes into a header and a push notice, where markup cannot be turned off."""
    return f"{title}: {name}" if isinstance(name, str) and _PLAIN_NAME.fullmatch(name) else title


def _message(
    title: str,
    facts: dict[str, Any],
    passages: dict[str, Any] | None = None,
    link: str | None = None,
) -> Message:
    lines = {label: _line(fact, _MOST_IN_FACT) for label, fact in facts.items() if fact}
    texts = {
        label: text if isinstance(text, _Listing) else _text(text, _MOST_IN_PASSAGE)
        for label, text in (passages or {}).items()
        if text
    }
    lines, texts = (
        {label: text for label, text in each.items() if text} for each in (lines, texts)
    )
    return Message(title, lines, texts, link)


def _listed(data: Any) -> str:
    return data if isinstance(data, str) else _fitted([*_lines(data)])


def _lines(data: Any) -> Iterator[str]:
    """Values are JSON, so that a text shows where it begins and ends."""
    if not isinstance(data, dict):
        yield _json(_masked(data), _MOST_IN_PASSAGE // 2)
        return
    for key, value in _masked(data).items():
        yield f"{_line(key, _MOST_IN_FACT)}: {_json(value, _MOST_IN_LINE)}"


def _json(data: Any, limit: int) -> str:
    return " ".join(clip(printable(json.dumps(data, ensure_ascii=False)), limit).splitlines())


def _masked(data: Any) -> Any:
    """Each text apart, since JSON's escapes would hide a secret, and a match could span fields."""
    if isinstance(data, dict):
        return {_masked(key): redact_field(str(key), _masked(value)) for key, value in data.items()}
    if isinstance(data, list):
        return [*map(_masked, data)]
    return redact(data[: 4 * _MOST_IN_PASSAGE]) if isinstance(data, str) else data


def _fitted(lines: list[str]) -> _Listing:
    room = _MOST_IN_PASSAGE - len("… and 1,000,000 more lines")
    for number, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return _Listing(
                "\n".join([*lines[:number], f"… and {len(lines) - number:,} more lines"])
            )
    return _Listing("\n".join(lines))


def _line(value: Any, limit: int) -> str:
    return " ".join(_text(value, limit).splitlines())


def _text(value: Any, limit: int) -> str:
    # The first cut bounds the search for secrets. One that straddles it lies past the second.
    text = str(value).strip()
    shown = printable(redact(text[: 4 * limit]))
    return clip(shown + "…" if len(text) > 4 * limit else shown, limit)
