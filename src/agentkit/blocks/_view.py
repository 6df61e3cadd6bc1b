"""All that a supervisor's model reads of the work. Each part has a bound."""

from collections.abc import Callable
from typing import Any

from agentkit._common.text import clip

from ._excerpts import quoted, sections, without_tokens
from ._findings import digest, done_before_failing
from ._goal import Goal, outline, told
from ._node import read
from ._progress import FINDINGS
from ._round import Round

_MAX_VIEW = 4_000
_MAX_FINDINGS = 3_000
_RECENT_STEPS = 5


def view_of(state: Any, current: Round, goal: Goal | None, describe: Callable[[Any], str]) -> str:
    described = outline(state, goal) if describe is outline else describe(state)
    found = digest(state, read(state, FINDINGS) or [], goal, _MAX_FINDINGS)
    # Without a goal, `describe` is there to keep the rest of the state from the model.
    carried_out = done_before_failing(state, current.place) if goal else ""
    failed = [
        f"- {error['node']}: {error['type']}: {quoted(error['message'])}"
        for error in current.latest_errors[-_RECENT_STEPS:]
    ]
    done = [each["next"] for each in current.delegations[-_RECENT_STEPS:]]
    # The environment's secrets are gone from the goal and the findings already.
    parts = [
        without_tokens(told(state, goal)) if goal else "",
        sections(
            ("State", clip(described, _MAX_VIEW)),
            ("Findings so far", without_tokens(found)),
            ("Carried out by workers that then failed", without_tokens(carried_out)),
            ("Failures since your last decision", "\n".join(failed)),
        ),
        f"Latest workers: {', '.join(done) or 'none'}",
    ]
    return "\n\n".join(filter(None, parts))
