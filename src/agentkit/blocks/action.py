"""A node that carries out exactly what a gate approved, once."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.types import Command

from agentkit._common.drivers import Driver
from agentkit.blocks._effect import KEY_PARAMETER, Outcome, Performance, key_for
from agentkit.blocks._gate import is_ticket
from agentkit.blocks._node import Node, check_functions, node_name, records_in
from agentkit.blocks.approval import Approval, ApprovalState
from agentkit.errors import ConfigurationError, NotApprovedError
from agentkit.store import _effects
from agentkit.store._database import Session, jsonable
from agentkit.store._handle import RunHandle


def make_action(
    fn: Callable[..., Any],
    *,
    idempotent: bool = False,
    name: str | None = None,
    key: Callable[[dict[str, Any]], Any] | None = None,
    on_done: str | None = None,
    on_abort: str | None = None,
    update: Callable[[Approval], Mapping[str, Any]] | None = None,
) -> Runnable[Any, Any]:
    """Make a node that calls `fn` with the arguments of each unused approval of its name.

    On replay, a call that is recorded as done is not made again. One whose outcome is unknown is
    repeated with the same key if `idempotent`; otherwise the node pauses, and a person answers
    `done`, `retry` or `abort`.

    Args:
        fn: The effect; may be async. It also gets `idempotency_key` if it has that parameter.
        idempotent: Whether the service ignores a repeat. If not, the node needs the Runner.
        name: The proposal's `name` that this node carries out; by default the function's.
        key: From the arguments to a business key, such as the order id. Of all approvals with
            the same name and key, on any thread, only the first takes effect.
        on_done: Where to go next. An ordinary edge works too, but also fires after an abort.
        on_abort: Where to go after an abort; by default nowhere.
        update: From the approval, with its `outcome` and `result`, to further changes of state.

    Raises:
        NotApprovedError: From the node, when it is reached without a valid approval.
    """
    check_functions(fn=fn, key=key, update=update)
    action = _Action(fn, name or _name_of(fn), idempotent, key, on_done, on_abort, update)
    return Node(action.name or "action", action.run, (on_done, on_abort))


def _name_of(fn: Callable[..., Any]) -> str | None:
    name: str = getattr(fn.func if isinstance(fn, partial) else fn, "__name__", "")
    return name if name.isidentifier() else None


@dataclass(frozen=True)
class _Action:
    fn: Callable[..., Any]
    name: str | None
    idempotent: bool
    key: Callable[[dict[str, Any]], Any] | None
    on_done: str | None
    on_abort: str | None
    update: Callable[[Approval], Mapping[str, Any]] | None

    async def run(self, io: Driver, state: Any) -> Command[str]:
        handle = RunHandle.current()
        if not handle and not self.idempotent:
            raise ConfigurationError(
                f"The action {node_name()!r} is not idempotent, so it needs the Runner's ledger. "
                "Drive the graph with agentkit.Runner."
            )
        used: list[Approval] = []
        for ticket in await self._tickets(io, handle, state):
            outcome = await self._carry_out(io, handle, ticket)
            used.append({**ticket, "outcome": outcome.status, "result": outcome.result})
        changes: list[tuple[str, Any]] = [("approvals", used)]
        if self.update:
            for approval in used:
                changes += (await io.call(self.update, approval) or {}).items()
        aborted = any(approval["outcome"] == "aborted" for approval in used)
        return Command(update=changes, goto=(self.on_abort if aborted else self.on_done) or ())

    async def _tickets(self, io: Driver, handle: RunHandle | None, state: Any) -> list[Approval]:
        tickets = [*filter(is_ticket, records_in(state, "approvals", ApprovalState))]
        if handle:
            tickets = await io.call(_as_in_ledger, handle, tickets)
        named = [ticket for ticket in tickets if self.name in (None, ticket["name"])]
        # Parallel gates may approve the same action for different nodes.
        routed_here = [ticket for ticket in named if ticket.get("to") == node_name()]
        if chosen := routed_here or (self.name and named):
            return chosen
        others = ", ".join(sorted({repr(ticket["name"]) for ticket in tickets}))
        hint = f"Approved is {others}; if that is this action, pass it as name=." if others else ""
        raise NotApprovedError(
            f"{node_name()!r} was reached without an unused approval of {self.name or 'it'!r}. "
            + (hint or "Route to it from a make_approval gate, and fork before that gate.")
        )

    async def _carry_out(self, io: Driver, handle: RunHandle | None, ticket: Approval) -> Outcome:
        action = {"name": ticket["name"], "args": ticket["args"]}
        key = key_for(ticket["id"], action, self.key)
        signature = inspect.signature(self.fn)
        arguments = dict(ticket["args"])
        if KEY_PARAMETER in signature.parameters:
            arguments[KEY_PARAMETER] = key
        # A call that cannot even be made must not count as an attempt with an unknown outcome.
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise TypeError(
                f"The function of {node_name()!r} cannot take the approved arguments "
                f"{sorted(ticket['args'])}: {error}. Mend it, and recover the thread."
            ) from None

        async def call() -> Any:
            return await io.call(self.fn, **copy.deepcopy(arguments))

        if handle:
            performance = Performance(io, handle, ticket["id"], key, action, self.idempotent)
            return await performance.run(call)
        return Outcome("done", jsonable(await call()))


def _as_in_ledger(handle: RunHandle, tickets: list[Approval]) -> list[Any]:
    """Those of the tickets that the ledger knows, with the name and arguments that it holds."""

    def look_up(session: Session) -> list[Any]:
        found = [(t, _effects.ticket(session, handle.thread, str(t.get("id")))) for t in tickets]
        return [{**ticket, **action} for ticket, action in found if action]

    return handle.database.read(look_up)
