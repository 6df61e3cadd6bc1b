"""What the workers have found for the current job, and how much of it a prompt gets."""

from typing import Any, NamedTuple

from agentkit._common.secrets import without_our_secrets
from agentkit._common.text import clip

from ._conversation import after, conversation_in, is_tool_traffic, speaker
from ._excerpts import quoted, sharing
from ._goal import Goal
from ._node import read
from ._progress import FINDINGS, Place, carried_out_by, failures_in, same_input

NO_ANSWER = "(The worker gave no answer.)"

_LATEST = 10
_MAX_OBJECTIVE = 100
_MAX_CARRIED_OUT = 2_000


class _Report(NamedTuple):
    worker: str
    objective: str
    text: str
    is_cut: bool = False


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
        cut = " (incomplete)" if report.is_cut else ""
        lines.append(f"- {report.worker}{task}: {quoted(text) if text else NO_ANSWER}{cut}")
    return without_our_secrets("\n".join(lines)) if lines else ""


def _reports(state: Any, findings: list[dict[str, Any]], goal: Goal | None) -> list[_Report]:
    recorded = {
        each["id"]: _Report(each["worker"], each["objective"], each["text"], each["is_cut"])
        for each in findings
    }
    later = after(conversation_in(state), goal["message"]) if goal else []
    spoken = [
        recorded.pop(each.id) if each.id in recorded else _Report(speaker(each), "", each.text)
        for each in later
        if each is later[-1] or not is_tool_traffic(each)
    ]
    return [*recorded.values(), *spoken]


def done_before_failing(state: Any, place: Place) -> str:
    """It is shown for the rest of the job, since a worker that fails leaves no findings."""
    notes = carried_out_by(failures_in(state), place)[-_LATEST:]
    return "\n".join(f"- {quoted(note)}" for note in sharing(notes, _MAX_CARRIED_OUT))


def result_of(findings: list[dict[str, Any]], decisions: list[dict[str, Any]]) -> str:
    """The text of the last worker that gave any, and of those beside it.

    `decisions` are those of the job, latest first.
    """
    if not (answered := [at for at, each in enumerate(findings) if each["text"]]):
        return ""
    places = (each["position"] for each in decisions)
    before = [place for place in places if place.get("findings", 0) <= answered[-1]]
    if len(before) > 1 and before[0]["step"] == before[1]["step"]:
        # Workers that were sent together need not come back together.
        together = findings[before[0].get("findings", 0) :]
    else:
        together = [f for f in findings if _step(f) == _step(findings[answered[-1]])]
    return "\n\n".join(each["text"] for each in together if each["text"])


def _step(finding: dict[str, Any]) -> tuple[str, int]:
    return finding["position"]["scope"], finding["position"]["step"]
