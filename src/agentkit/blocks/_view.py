"""All that a supervisor's model reads of the work. Each part has a bound."""

from collections.abc import Callable
from typing import Any

from agentkit._common.secrets import redact
from agentkit._common.text import clip

from ._excerpts import quoted, sections
from ._findings import digest
from ._goal import Goal, beyond, outline, told
from ._node import read
from ._progress import FINDINGS
from ._round import Round

_MAX_VIEW = 4_000
_MAX_FINDINGS = 3_000
_RECENT_STEPS = 5


def view_of(state: Any, current: Round, goal: Goal | None, describe: Callable[[Any], str]) -> str:
    described = describe(state)
    if goal and describe is outline:
        described = beyond(goal, described)
    found = digest(state, read(state, FINDINGS) or [], goal, _MAX_FINDINGS)
    failed = [
        f"- {error['node']}: {error['type']}: {quoted(error['message'])}"
        for error in current.latest_errors[-_RECENT_STEPS:]
    ]
    done = [each["next"] for each in current.delegations[-_RECENT_STEPS:]]
    # The environment's secrets are gone from the goal and the findings already.
    parts = [
        redact(told(goal), []) if goal else "",
        sections(
            ("State", clip(described, _MAX_VIEW)),
            ("Findings so far", redact(found, [])),
            ("Failures since your last decision", "\n".join(failed)),
        ),
        f"Latest workers: {', '.join(done) or 'none'}",
    ]
    return "\n\n".join(filter(None, parts))
