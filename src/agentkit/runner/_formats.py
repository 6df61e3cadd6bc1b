"""Requests in other people's formats, which publish no schema for their answers.

A batch comes from `HumanInTheLoopMiddleware` and deepagents. The Agent Inbox has a list of
requests, and takes a list of answers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from agentkit.blocks import expand
from agentkit.store import Request, is_escalation, parts_of, terms_of

Schema = dict[str, Any]
ToolSchema = Callable[[str], Schema | None]

_TEXT = {"type": "string"}
_INBOX_TYPES = {"accept": "accept", "edit": "edit", "respond": "response", "ignore": "ignore"}


class Call(NamedTuple):
    """One action that a request asks about."""

    name: str
    args: Any
    description: Any


def calls_in(value: Any) -> list[Call]:
    """One for our own blocks, one or several in the other formats, and otherwise none."""
    if _batch(value):
        actions = value["action_requests"]
        return [Call(str(a.get("name")), a.get("args"), a.get("description")) for a in actions]
    if _inbox(value):
        parts = value if isinstance(value, list) else [value]
        actions = [(part["action_request"], part.get("description")) for part in parts]
        return [Call(action["action"], action.get("args"), text) for action, text in actions]
    match value:
        case {"name": str(name), "args": dict(args)}:
            return [Call(name, args, None)]
    return []


def edits_in(answer: Any) -> dict[int, Any]:
    """By the position of its call, the arguments of each edit in an answer."""
    edits = {}
    for number, part in enumerate(parts_of(answer)):
        match part:
            case {"type": "edit", "edited_action": {"args": args}} | {
                "type": "edit",
                "args": {"args": args},
            }:
                edits[number] = args
    return edits


def name_in(value: Any) -> str | None:
    """The action that a request is about. Several are joined."""
    if names := [name for name, _ in _batch(value) or _inbox(value)]:
        return ", ".join(dict.fromkeys(names))
    name = value.get("name") if isinstance(value, dict) else None
    return name if isinstance(name, str) else None


def schema_of(request: Request) -> Schema | None:
    """A request that 0.2.0 stored may lack the schema that is derived today."""
    schema: Schema | None = request.answer_schema
    return derived_schema(request.value, lambda name: None) if schema is None else schema


def derived_schema(value: Any, tool_schema: ToolSchema) -> Schema | None:
    if batch := _batch(value):
        decisions = [_decisions(name, review, tool_schema) for name, review in batch]
        return _object({"decisions": _one_each(decisions)})
    if inbox := _inbox(value):
        replies = [_replies(name, allowed) for name, allowed in inbox]
        listed = _one_each(replies)
        # A graph that sends a bare request may be written for a bare answer.
        return listed if isinstance(value, list) else {"anyOf": [listed, *replies]}
    return None


def spelt_out(value: Any, answer: Any) -> Any:
    """One short answer, such as a bare word, stands for the same answer to each part."""
    batch, inbox = _batch(value), _inbox(value)
    if inbox and isinstance(answer, str):
        answer = {"type": answer.strip().lower(), "args": None}
    # In a schema of the user's own, `note` is likely a field in its own right.
    is_ours = batch or is_escalation(value) or terms_of(value)
    if not (inbox or (isinstance(answer, dict) and "note" in answer and not is_ours)):
        answer = expand(answer, to_escalation=is_escalation(value))
    if not (isinstance(answer, dict) and "type" in answer):
        return answer
    if batch and isinstance(edit := answer.get("edited_action"), dict):
        if batch[1:]:
            return answer  # One edit must not be copied onto several calls.
        answer = answer | {"edited_action": {"name": batch[0][0]} | edit}
    if batch:
        return {"decisions": [answer] * len(batch)}
    return (
        [answer] * len(inbox) if inbox and not (answer["type"] == "edit" and inbox[1:]) else answer
    )


def choices_in(schema: Any) -> list[str]:
    """The types of answer that a schema offers; in a list of answers, those that fit all."""
    match schema:
        case {"properties": {"type": {"enum": listed}}}:
            return [word for word in listed if isinstance(word, str)]
        case {"properties": {"type": {"const": str(word)}}}:
            return [word]
        case {"properties": {"decisions": {"prefixItems": [*parts]}}} | {"prefixItems": [*parts]}:
            first, *others = [*map(choices_in, parts)] or [[]]
            return [word for word in first if all(word in each for each in others)]
        case {"$defs": dict(defined)} if "oneOf" not in schema and "anyOf" not in schema:
            options = [*defined.values()]
        case {"oneOf": [*options]} | {"anyOf": [*options]}:
            defined = schema.get("$defs", {})
            named = {str(o.get("$ref")).rpartition("/")[2] for o in options if isinstance(o, dict)}
            options = [*(defined[name] for name in defined if name in named), *options]
        case _:
            return []
    return [*dict.fromkeys(word for option in options for word in choices_in(option))]


def _batch(value: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each action's name, with how it may be reviewed."""
    match value:
        case {"action_requests": [*actions], "review_configs": [*reviews]} if all(
            isinstance(each, dict) for each in (*actions, *reviews)
        ):
            by_name = {review.get("action_name"): review for review in reviews}
            named = [str(action.get("name")) for action in actions]
            return [(name, by_name[name]) for name in named] if by_name.keys() >= {*named} else []
    return []


def _inbox(value: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each action's name, with what is allowed."""
    found = []
    for request in value if isinstance(value, list) else [value]:
        match request:
            case {"action_request": {"action": str(name)}, "config": dict(allowed)} if any(
                allowed.get(f"allow_{flag}") for flag in _INBOX_TYPES
            ):
                found.append((name, allowed))
            case _:
                return []
    return found


def _decisions(name: str, review: dict[str, Any], tool_schema: ToolSchema) -> Schema:
    def decision(kind: str) -> Schema:
        fields: Schema = {"type": {"const": kind}}
        if kind == "edit":
            args = review.get("args_schema") or tool_schema(name) or {"type": "object"}
            fields["edited_action"] = _object({"name": {"const": name}, "args": args})
        # The middleware passes a message on to the model. Notes are only for the record.
        if kind in ("approve", "edit"):
            return _object(fields | {"notes": {"type": ["string", "null"]}}, optional="notes")
        return _object(
            fields | {"message": _TEXT}, optional="message" if kind == "reject" else None
        )

    return {"oneOf": [*map(decision, dict.fromkeys(review["allowed_decisions"]))]}


def _replies(name: str, allowed: dict[str, Any]) -> Schema:
    def reply(kind: str) -> Schema:
        fields: Schema = {"type": {"const": kind}}
        if kind == "edit":
            edited = {"action": {"const": name}, "args": {"type": "object"}}
            fields["args"] = _object(edited, optional="action")
        elif kind == "response":
            fields["args"] = _TEXT
        return _object(fields)

    return {
        "oneOf": [
            reply(kind) for flag, kind in _INBOX_TYPES.items() if allowed.get(f"allow_{flag}")
        ]
    }


def _one_each(items: list[Schema]) -> Schema:
    return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}


def _object(fields: Schema, optional: str | None = None) -> Schema:
    required = [name for name in fields if name != optional]
    return {"type": "object", "properties": fields, "required": required}
