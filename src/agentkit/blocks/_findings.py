"""What the workers have found for the current job, and how much of it a prompt gets."""

from typing import Any, NamedTuple

from agentkit._common.text import clip

from ._conversation import after, conversation_in, is_tool_traffic, speaker
from ._excerpts import quoted, sharing, without_our_secrets
from ._goal import Goal
from ._node import read
from ._progress import FINDINGS, Place, same_input

NO_ANSWER = "(The worker gave no answer.)"

_LATEST = 10
_MAX_OBJECTIVE = 100


class _Report(NamedTuple):
    worker: str
    objective: str
    text: str


def decisions_of_job(state: Any, place: Place) -> list[dict[str, Any]]:
    """Those that this graph's supervisors have made since its latest input, latest first."""
    found = []
    for decision in reversed(read(state, "decisions") or ()):
        if decision["position"]["scope"] == place["scope"]:
            if not same_input(decision["position"], place):
                break
            found.append(decision)
    return found


def findings_of_job(state: Any, place: Place) -> list[dict[str, Any]]:
    """A job's first decision drops those of earlier jobs from the state."""
    findings = [*(read(state, FINDINGS) or ())]
    if not findings or decisions_of_job(state, place):
        return findings
    return [each for each in findings if same_input(each["position"], place)]


def digest(state: Any, findings: list[dict[str, Any]], goal: Goal | None, room: int) -> str:
    """The latest findings, and each worker's last however old, in `room` characters of text.

    With a goal, what other nodes have added to the conversation since counts as findings too.
    """
    reports = _reports(state, findings, goal)
    last_of_each = {report.worker: index for index, report in enumerate(reports)}.values()
    chosen = {*range(len(reports))[-_LATEST:], *sorted(last_of_each)[-2 * _LATEST :]}
    shown = [reports[index] for index in sorted(chosen)]
    lines = [f"({left} more are left out.)"] if (left := len(reports) - len(shown)) else []
    for report, text in zip(shown, sharing([each.text for each in shown], room), strict=True):
        task = report.objective and f", asked {quoted(clip(report.objective, _MAX_OBJECTIVE))}"
        lines.append(f"- {report.worker}{task}: {quoted(text) if text else NO_ANSWER}")
    return without_our_secrets("\n".join(lines)) if lines else ""


def _reports(state: Any, findings: list[dict[str, Any]], goal: Goal | None) -> list[_Report]:
    recorded = {
        each["id"]: _Report(each["worker"], each["objective"], each["text"]) for each in findings
    }
    later = after(conversation_in(state), goal["message"]) if goal else []
    spoken = [
        recorded.pop(each.id) if each.id in recorded else _Report(speaker(each), "", each.text)
        for each in later
        if each is later[-1] or not is_tool_traffic(each)
    ]
    return [*recorded.values(), *spoken]


def result_of(findings: list[dict[str, Any]]) -> str:
    """The text of the last workers that gave any, who may have worked side by side."""
    answered = [each for each in findings if each["text"]]
    last = answered[-1]["position"]["step"] if answered else None
    return "\n\n".join(each["text"] for each in answered if each["position"]["step"] == last)
