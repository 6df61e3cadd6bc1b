"""What a reviewer may answer, in LangChain's vocabulary plus `revise` and `always`."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Union

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    with_config,
)
from typing_extensions import TypedDict

from agentkit.errors import InvalidAnswerError

_Comment = Annotated[str, StringConstraints(max_length=10_000)]
_COMMENT_WORDS = ("note", "notes", "feedback", "message")
_COMMENT_FIELD = dict.fromkeys(("approve", "always", "edit", "done", "retry", "abort"), "notes")
_COMMENT_FIELD |= {"revise": "feedback", "reject": "message"}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Approve(_Strict):
    """Go on with the proposal as it stands."""

    type: Literal["approve"]
    notes: _Comment | None = None


class Always(_Strict):
    """Go on, and do not ask about this tool again on this thread."""

    type: Literal["always"]
    notes: _Comment | None = None


class Revise(_Strict):
    """Send the proposal back to be done again."""

    type: Literal["revise"]
    feedback: _Comment = Field(pattern=r"\S")


class Reject(_Strict):
    """Do not go on with the proposal."""

    type: Literal["reject"]
    message: _Comment | None = None


def expand(answer: Any, *, to_escalation: bool = False) -> Any:
    """Spell out the short forms: a bare type, `args` for an edit, any word for the comment.

    Raises:
        InvalidAnswerError: Two words for the comment have different text.
    """
    if isinstance(answer, str):
        return {"type": answer.strip().lower()}
    if not isinstance(answer, dict):
        return answer
    answer, kind = dict(answer), str(answer.get("type"))
    if kind == "edit" and "args" in answer and "edited_action" not in answer:
        answer["edited_action"] = {"args": answer.pop("args")}
    field = "note" if to_escalation else _COMMENT_FIELD.get(kind)
    if field and (words := [word for word in _COMMENT_WORDS if word in answer]):
        filled = [word for word in words if answer[word] not in (None, "")] or words[:1]
        comment = answer[filled[0]]
        if any(answer[word] != comment for word in filled):
            raise InvalidAnswerError(
                f"The answer has different comments under {' and '.join(filled)}. Give only one. "
                "The request is still open."
            )
        answer = {key: answer[key] for key in answer if key not in words} | {field: comment}
    return answer


def comment_of(answer: dict[str, Any]) -> str:
    return answer.get(_COMMENT_FIELD[answer["type"]]) or ""


def args_like(args: dict[str, Any]) -> Any:
    """A type for arguments with the same names and JSON types as these."""
    fields: Any = tuple((name, type(value)) for name, value in args.items())
    return _args_type(fields)


@lru_cache(maxsize=128)
def _args_type(fields: tuple[tuple[str, Any], ...]) -> Any:
    types = {name: Any if kind is type(None) else kind for name, kind in fields}
    return with_config(extra="forbid", strict=True)(TypedDict("Args", types))  # type: ignore[operator]


@lru_cache(maxsize=128)
def answer_type(name: str, editable: Any, can_revise: bool, can_allow: bool = False) -> Any:
    """The answers to a request. `editable` is the type of edited arguments, or None."""
    choices: list[Any] = [Approve] if editable is None else [Approve, _edit_type(name, editable)]
    choices += [Always] if can_allow else []
    choices += [Revise, Reject] if can_revise else [Reject]
    return Annotated[Union[tuple(choices)], Discriminator("type"), WrapValidator(_as_sent)]  # noqa: UP007


def _edit_type(action_name: str, editable: Any) -> type[BaseModel]:
    class EditedAction(_Strict):
        name: Literal[action_name] = action_name  # type: ignore[valid-type]
        args: editable

    class Edit(_Strict):
        """Go on with these arguments instead."""

        type: Literal["edit"]
        edited_action: EditedAction
        notes: _Comment | None = None

    return Edit


def _as_sent(answer: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate, but keep the reviewer's own JSON: exactly that is what goes on."""
    answer = expand(answer)
    validate(answer)
    return answer
