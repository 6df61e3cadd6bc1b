"""Find out how an attempt ended: from the service if it can say, or else from a person."""

import json
import logging
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from langgraph.errors import GraphBubbleUp

from agentkit._common.drivers import Driver
from agentkit._common.json_data import storable
from agentkit._common.secrets import describe
from agentkit._common.text import clip
from agentkit.blocks._gate import as_request, ruling
from agentkit.blocks._safeguards import KEY_PARAMETER, Safeguards, with_wanted
from agentkit.store import Action, Effect, Request, RunHandle, doubt_about, terms_of

logger = logging.getLogger("agentkit")

_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {
        "type": {"enum": ["done", "retry", "abort"]},
        "result": {"description": "With done: what the call would have returned."},
        "notes": {"type": "string"},
    },
    "required": ["type"],
    "additionalProperties": False,
}


class Verdict(NamedTuple):
    """`retry` says that the attempt had no effect."""

    type: Literal["done", "retry", "abort"]
    result: Any = None


@dataclass(frozen=True)
class Doubt:
    """A ticket's doubt about the latest attempt under its key."""

    handle: RunHandle
    ticket_id: str
    effect: Effect

    @property
    def subject(self) -> str:
        return doubt_about(self.ticket_id, self.effect)

    async def look_up(self, io: Driver, safeguards: Safeguards) -> Verdict | None:
        """None if the service cannot say, or if it is for a person to."""
        effect, lookup = self.effect, safeguards.lookup
        if not lookup or effect.status == "undoing" or self.handle.request_about(self.subject):
            return None
        delay = 0 if effect.has_plainly_failed else safeguards.delay_seconds
        if effect.status == "failed":  # Of any other call, only the beginning is known.
            delay -= max(0, self.handle.now() - effect.updated_at)
        try:
            ask = with_wanted(lookup, effect.action["args"], effect.id)
            if not (found := await io.call(ask)) and delay > 0:
                await io.sleep(delay)  # The call may still be on its way through the service.
                found = await io.call(ask)
            verdict = Verdict("done", storable(found)) if found else Verdict("retry")
        except GraphBubbleUp:
            raise
        except Exception as error:
            logger.warning("The lookup of %s failed: %s", effect.action["name"], describe(error))
            self.handle.effects.note_lookup(effect, error=describe(error))
            return None
        self.handle.effects.note_lookup(effect, found=verdict.type == "done")
        return verdict

    def ask_a_person(self, to_send: Action, *, in_an_undo: bool) -> Verdict:
        """Under a business key, `to_send` can differ from the call that is in doubt."""
        effect, ticket = self.effect, self.handle.tickets.get(self.ticket_id)
        asked = self.handle.request_about(self.subject)
        if asked and asked.status == "answered" and ticket and ticket.used_in and not in_an_undo:
            return Verdict(asked.answer["type"])  # An abort, and a retry has come to it again.
        has_failed = effect.undoes and effect.has_plainly_failed
        content = effect.action | {"description": self._words(in_an_undo), KEY_PARAMETER: effect.id}
        if (args := to_send["args"]) != effect.action["args"]:
            content["retry_sends"] = args
            content["description"] += _other_arguments(effect.action["args"], args)
        kind = "undo_failed" if has_failed else "outcome_unknown"
        request = as_request(content, kind, self.subject, is_undo=bool(effect.undoes))
        answer = ruling(self.handle, request, _ANSWER_SCHEMA).answer
        return Verdict(answer["type"], answer.get("result"))

    def _words(self, in_an_undo: bool) -> str:
        effect, name = self.effect, self.effect.action["name"]
        cause = effect.error or "its worker stopped in mid-call; make sure that it is gone"
        unknown = f"The call to {name} ended with its outcome unknown ({cause})."
        if effect.status == "undoing":
            return (
                f"An earlier {name} with this business key was being undone, and that did not "
                "finish. Check with the service. Answer done if the earlier one still stands, "
                "retry if it was undone, or abort."
            )
        if effect.undoes:
            failed = f"The call to {name} failed ({cause})."
            return (
                f"{failed if effect.has_plainly_failed else unknown} Check with the service. "
                "Answer done once it is undone, retry to call again, or abort to leave it standing."
            )
        if in_an_undo:
            return (
                f"{unknown} The run is being undone. Check with the service, then answer done if "
                "it took effect and is to be undone, or abort if it did not."
            )
        return f"{unknown} Check with the service, then answer done, retry or abort."


def _other_arguments(earlier: dict[str, Any], own: dict[str, Any]) -> str:
    changed = {name: own.get(name) for name in earlier | own if own.get(name) != earlier.get(name)}
    return (
        " That call was for an earlier request, with other arguments. A retry does not repeat it: "
        f"it sends this request, with {clip(json.dumps(changed, ensure_ascii=False), 300)}. Done "
        "says that the earlier call took effect, and this one is then not sent."
    )


def undos_given_up(requests: list[Request]) -> list[str]:
    """The names of the undos that a person has aborted, whose effects so may still stand."""
    answered = (r for r in requests if r.status == "answered" and terms_of(r.value).get("is_undo"))
    return [request.value["name"] for request in answered if request.answer["type"] == "abort"]
