"""What a round of work is for, and the state around it, as a model reads them."""

import json
from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from agentkit._common.secrets import redact, secret_values, without_our_secrets
from agentkit._common.text import clip, printable
from agentkit._langgraph.loop import calling_node, keys_older_than_input
from agentkit._langgraph.running import takes_one_value_a_step
from agentkit.errors import ConfigurationError

from ._conversation import after, conversation_in, index_of, is_tool_traffic, mark_of, speaker
from ._excerpts import excerpt, labelled, sections, sharing, without_tokens
from ._node import read
from ._progress import Place, work_in
from .new_job import kept_keys

_MAX_GOAL = 6_000
_MAX_EARLIER = 2_000
_EARLIER_MESSAGES = 8
_MAX_FEEDBACK = 3_000
_LATEST_FEEDBACK = 5
_MAX_VALUE = 400


class Goal(TypedDict):
    """It is settled as a round begins, so that no worker's message or write can replace it.

    Attributes:
        text: What is asked.
        sources: The keys of the state that the text was read from.
        earlier: The end of the conversation before that.
        brief: What the graph around this one has asked of it.
        feedback: What was said as the work was sent back.
        message: Marks the message after which the job began.
        approvals: How many approvals are older than the job.
        handoffs: The length of the handoff log as the round began.
        turn: That of the place at which it was settled. A fork has another.
    """

    text: str
    sources: list[str]
    earlier: str
    brief: str
    feedback: list[str]
    message: str | int | None
    approvals: int
    handoffs: int
    turn: str


def goal_of(
    state: Any,
    place: Place,
    decisions: list[dict[str, Any]],
    given: Callable[[Any], str] | None = None,
) -> Goal:
    """The goal of a new round. `decisions` are those of the job so far, latest first."""
    if settling := next((each for each in decisions if "goal" in each), None):
        last = next(each for each in decisions if each["node"] == settling["node"])
        goal = _renewed(state, place, settling["goal"], last["position"]["message"])
    else:
        goal = _first(state, place)
    if given:
        if not isinstance(text := given(state), str):
            raise ConfigurationError(f"goal must return text, not a {type(text).__name__}.")
        text = printable(excerpt(without_our_secrets(text), _MAX_GOAL))
        goal = {**goal, "text": text, "sources": [], "earlier": ""}
    return {**goal, "handoffs": len(read(state, "handoffs") or ()), "turn": place["turn"]}


def goal_of_worker(state: Any, place: Place, decisions: list[dict[str, Any]]) -> Goal:
    """The round's goal, with what a fork has changed since."""
    settled: Goal | None = next((each["goal"] for each in decisions if "goal" in each), None)
    if settled and settled["turn"] == place["turn"]:
        return settled
    # With no supervisor to settle a goal, any node may give a brief.
    return {**goal_of(state, place, decisions), "handoffs": settled["handoffs"] if settled else 0}


def end_of_conversation(state: Any) -> str | int | None:
    conversation = conversation_in(state)
    return mark_of(conversation, len(conversation) - 1) if conversation else None


def _first(state: Any, place: Place) -> Goal:
    """The user's latest message, and what this input has put in the state."""
    conversation, older = conversation_in(state), keys_older_than_input()
    asked = [index for index, message in enumerate(conversation) if message.type == "human"]
    at = asked[-1] if asked and "messages" not in older else len(conversation)
    hidden = older | kept_keys()
    keys = [
        key
        for key, value in _beside_the_chat(state).items()
        if key not in hidden and not _names_a_credential(key) and _may_be_asked(key, value)
    ]
    question, approvals = conversation[at : at + 1], _approvals(state)
    if approvals and approvals[-1].get("status") == "revise" and "approvals" not in older:
        approvals.pop()  # That gate has sent the work here.
    return Goal(
        text=_text(state, question, keys),
        sources=["messages", *keys] if question else keys,
        earlier=without_our_secrets(_earlier(conversation[:at])),
        brief=excerpt(told_brief(_brief_of_graph(state, place)), _MAX_FEEDBACK),
        feedback=[],
        message=mark_of(conversation, at) if question else end_of_conversation(state),
        approvals=len(approvals),
        handoffs=0,
        turn=place["turn"],
    )


def _renewed(state: Any, place: Place, goal: Goal, seen: str | int | None) -> Goal:
    """The same sources as they are now. What a user or a critic said after `seen` is feedback."""
    conversation, values = conversation_in(state), _beside_the_chat(state)
    keys, question = [*goal["sources"]], []
    at = index_of(conversation, goal["message"])
    if "messages" in keys and at is not None:
        keys.remove("messages")
        question = [conversation[at]]
    elif "messages" in keys and conversation and goal["turn"] != place["turn"]:
        return _first(state, place)  # A fork has replaced the conversation.
    # A source may have been trimmed away, or lie outside the node's input schema.
    is_readable = goal["sources"] and all(key in values for key in keys)
    said = [each for each in after(conversation, seen) if each.type == "human"]
    latest = [labelled(speaker(each), excerpt(each.text, _MAX_FEEDBACK)) for each in said]
    return {
        **goal,
        "text": _text(state, question, keys) if is_readable else goal["text"],
        "feedback": [*goal["feedback"], *map(without_our_secrets, latest)][-_LATEST_FEEDBACK:],
    }


def _may_be_asked(key: str, value: Any) -> bool:
    """A list with a reducer is a log of the work."""
    is_given_list = isinstance(value, list) and takes_one_value_a_step(key)
    return (is_given_list or isinstance(value, str | Mapping)) and bool(value)


def _text(state: Any, question: list[BaseMessage], keys: list[str]) -> str:
    values = {key: _without_credentials(read(state, key)) for key in keys}
    parts = [*(each.text for each in question), *_lines(values, _MAX_GOAL, without_tokens)]
    return printable("\n".join(sharing([*map(without_our_secrets, parts)], _MAX_GOAL)))


def _brief_of_graph(state: Any, place: Place) -> Mapping[str, Any]:
    """The latest for the node that runs this graph, unless its sender has ended that round."""
    name = calling_node()
    briefs = (record["brief"] for record in reversed(read(state, "handoffs") or ()))
    if not (brief := name and next((each for each in briefs if each["receiver"] == name), None)):
        return {}
    for decision in reversed(read(state, "decisions") or ()):
        if decision["node"] == brief["sender"] and decision["position"]["scope"] != place["scope"]:
            if decision["outcome"] != "delegated":
                return {}
            if decision["next"] == name:
                break
    return dict(brief)


def told(state: Any, goal: Goal) -> str:
    # A gate can send work back within a round too, so its comments are not settled with the goal.
    comments = [
        labelled(f"{each['gate']} ({each['status']})", without_our_secrets(each["comment"]))
        for each in _approvals(state)[goal["approvals"] :]
        if each.get("status") in ("revise", "rejected") and each.get("comment")
    ]
    feedback = sharing([*goal["feedback"], *comments[-_LATEST_FEEDBACK:]], _MAX_FEEDBACK)
    return sections(
        ("Earlier conversation, only as background", goal["earlier"]),
        ("Goal", goal["text"]),
        ("This team's part in the work toward that goal", goal["brief"]),
        ("Feedback on the work so far", "\n".join(feedback)),
    )


def told_brief(brief: Mapping[str, Any]) -> str:
    """With the fields of any subclass."""
    lines = [
        labelled(field, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for field, value in brief.items()
        if field not in ("sender", "receiver") and value not in ("", [], {}, None)
    ]
    return without_our_secrets("\n".join(lines))


def _approvals(state: Any) -> list[Mapping[str, Any]]:
    """The gates' records. A graph may keep others under the same key."""
    approvals = read(state, "approvals")
    records = approvals if isinstance(approvals, list) else []
    return [each for each in records if isinstance(each, Mapping) and "gate" in each]


def _earlier(conversation: list[BaseMessage]) -> str:
    """What the user said, and the last reply to each."""
    spoken = [each for each in conversation if not is_tool_traffic(each)]
    kept = [
        each for each, then in pairwise(spoken) if (each.type, then.type) != ("ai", "ai")
    ] + spoken[-1:]
    latest = kept[-_EARLIER_MESSAGES:]
    texts = sharing([each.text for each in latest], _MAX_EARLIER)
    return "\n".join(map(labelled, map(speaker, latest), texts))


def outline(state: Any, goal: Goal | None = None) -> str:
    """Each key of the state with the start of its value, or a long list's latest entries."""
    return "\n".join(_outline(_beside_the_chat(state), goal, _MAX_VALUE))


def outline_of_job(state: Any, goal: Goal, room: int) -> str:
    """The keys that are kept or were written since the latest input, and name no credential."""
    left_over = keys_older_than_input() - kept_keys()
    values = {
        key: value
        for key, value in _beside_the_chat(state).items()
        if key not in left_over and not _names_a_credential(key)
    }
    return "\n".join(sharing(_outline(values, goal, _MAX_GOAL), room))


def _outline(values: Mapping[str, Any], goal: Goal | None, limit: int) -> list[str]:
    """A line for each value that the goal does not show."""
    older, known = keys_older_than_input(), goal["text"].splitlines() if goal else []
    # What an earlier input left comes last, and so is the first to be cut.
    values = dict(sorted(values.items(), key=lambda item: item[0] in older))
    for key in goal["sources"] if goal else ():
        if key in values and _text(values, [], [key]) in known:
            del values[key]
    lines = _lines(values, limit, lambda text: redact(text, []))
    return [
        f"(from an earlier input) {line}" if key in older else line
        for key, line in zip(values, lines, strict=True)
    ]


def _beside_the_chat(state: Any) -> dict[str, Any]:
    has_chat = read(state, "messages") == [] or conversation_in(state)
    return {k: value for k, value in work_in(state).items() if not (k == "messages" and has_chat)}


def _lines(values: Mapping[str, Any], limit: int, mask: Callable[[str], str]) -> list[str]:
    lines, secrets = [], secret_values()
    for key, value in values.items():
        text = mask(without_our_secrets(excerpt(_shown(value, limit), 2 * limit), secrets))
        lines.append(labelled(key, (clip if isinstance(value, list) else excerpt)(text, limit)))
    return lines


def _names_a_credential(key: object) -> bool:
    return redact(line := f"{key}: value", []) != line


def _without_credentials(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            key: "***" if _names_a_credential(key) else _without_credentials(each)
            for key, each in value.items()
        }
    return [*map(_without_credentials, value)] if isinstance(value, list) else value


def _shown(value: Any, limit: int) -> str:
    if not (isinstance(value, list) and value):
        return str(value)
    count = f"{len(value)} entries"
    # Lazily, since a log may be very long.
    lengths = accumulate((len(_entry(each)) + len(" | ") for each in value), initial=len(count))
    if all(length <= limit for length in lengths):
        return f"{count}: {' | '.join(map(_entry, value))}"
    return f"{count}, latest first: {' | '.join(map(_entry, value[:-4:-1]))}"


def _entry(entry: Any) -> str:
    return str(getattr(entry, "content", entry))
