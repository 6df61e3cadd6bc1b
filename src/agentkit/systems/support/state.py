"""The support system's input and state, and the models that guard their boundaries."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, Self

from langgraph.channels import EphemeralValue
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
)
from typing_extensions import TypedDict

from agentkit import ApprovalState, InputError, RecoveryState, RouterState, history
from agentkit.search.text import cleaned

MAX_MESSAGE_CHARS = 2000

Change = Literal["refund", "cancel"]
Route = Literal["knowledge_agent", "order_agent", "escalation"]


class SupportInput(TypedDict):
    """One message from a customer.

    Attributes:
        message: What they wrote.
        customer_id: Who they are. With it, only their own orders are visible.
        owner: Who may write to the thread; by default `customer_id`. Both stay once set.
        held: Set by `SupportChat` for a message that arrives while an earlier one waits.
    """

    message: Annotated[str, EphemeralValue]
    customer_id: NotRequired[Annotated[str | None, EphemeralValue]]
    owner: NotRequired[Annotated[str | None, EphemeralValue]]
    held: NotRequired[Annotated[dict[str, Any] | None, EphemeralValue]]


class Held(BaseModel):
    """What the conversation waits on: the reply that says so, and the order."""

    notice: str
    order_id: str | None


class Turn(BaseModel):
    """A `SupportInput`, checked."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    message: str = Field(max_length=MAX_MESSAGE_CHARS)
    customer_id: str | None = Field(default=None, min_length=1, max_length=200)
    owner: str | None = Field(default=None, min_length=1, max_length=220)
    held: Held | None = None

    @field_validator("message")
    @classmethod
    def _has_text(cls, message: str) -> str:
        if not (message := cleaned(message).strip()):
            raise ValueError("String should not be empty")
        return message

    @classmethod
    def checked(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            rule = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{problem['loc'][0]}: {rule}.") from None


class OrderChange(BaseModel):
    """The arguments of an approval, and so of the change that follows it.

    Attributes:
        already_refunded: What the order showed as paid back when a refund was asked for.
    """

    action: Change
    order_id: str
    amount: Decimal
    currency: str
    already_refunded: Decimal = Decimal(0)

    @model_serializer(mode="wrap")
    def _as_stored(self, dump: SerializerFunctionWrapHandler) -> Any:
        # The ledger compares arguments, so a first change keeps those that 0.2.0 gave it.
        fields = dump(self)
        if not self.already_refunded:
            fields.pop("already_refunded", None)
        return fields


class Message(BaseModel):
    """One entry of the conversation. An agent's has the `route` that wrote it."""

    role: Literal["customer", "agent"]
    content: str
    route: Route | None = None
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Escalation(BaseModel):
    """What a person needs to take a conversation over. A repeat has the same `id`."""

    id: str
    thread_id: str | None
    customer_id: str | None
    reason: str
    summary: str


class SupportState(RouterState, ApprovalState, RecoveryState, total=False):
    """One conversation.

    Attributes:
        messages: The whole conversation, as the fields of `Message`.
        turn: The latest message, as the fields of `Turn`.
        intent: What the customer wants now, when the conversation and not the router says so.
        order_id: The order that was last talked about.
        asked: The intent that waits for an order number.
        offered: The change that a "yes" would ask for.
        change: The fields of the `OrderChange` to approve, and its `description`.
        route: Who answered the latest message.
        reply: The latest reply.
        source: The id of the FAQ entry that it came from.
        escalated: Whether the latest message was handed to a person.
        trouble: Why, for that person.
    """

    messages: Annotated[list[dict[str, Any]], history()]
    turn: dict[str, Any]
    intent: str | None
    order_id: str | None
    asked: str | None
    offered: Change | None
    change: dict[str, Any] | None
    route: Route | None
    reply: str
    source: str | None
    escalated: bool
    trouble: str


def replying(route: Route, text: str, **more: Any) -> dict[str, Any]:
    """The update with which a node answers the customer."""
    message = Message(role="agent", content=text, route=route).model_dump(mode="json")
    return {"route": route, "reply": text, "messages": [message], **more}
