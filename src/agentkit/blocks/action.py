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
from agentkit._common.json_data import storable
from agentkit._langgraph import running
from agentkit._langgraph.running import node_name
from agentkit._langgraph.writes import is_overwrite
from agentkit.blocks._effect import KEY_PARAMETER, Outcome, ProtectedCall, key_for
from agentkit.blocks._gate import by_id, is_of_this_graph, needs_runner
from agentkit.blocks._node import Node, check_functions, records_in
from agentkit.blocks.approval import Approval, ApprovalState
from agentkit.errors import NotApprovedError
from agentkit.store import RunHandle, is_ticket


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
    return Node(
        action.name or "action", action.run, (on_done, on_abort), needs_runner=not idempotent
    )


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
            raise needs_runner(f"The action {node_name()!r} is not idempotent")
        used: list[Approval] = []
        for ticket in await self._tickets(io, handle, state):
            outcome = await self._carry_out(io, handle, ticket)
            used.append(ticket | {"outcome": outcome.status, "result": outcome.result})
        changes: list[tuple[str, Any]] = [("approvals", used)]
        if self.update:
            for approval in used:
                changes += (await io.call(self.update, approval) or {}).items()
        if handle:
            await io.call(handle.tickets.use, [approval["id"] for approval in used])
        aborted = any(approval["outcome"] == "aborted" for approval in used)
        goto = self.on_abort if aborted else self.on_done
        # With no ticket left by the tasks beside it, it cannot say how the effect ended.
        return Command(update=_as_one_step(changes), goto=goto if goto and used else ())

    async def _tickets(self, io: Driver, handle: RunHandle | None, state: Any) -> list[Any]:
        approvals = records_in(state, "approvals", ApprovalState)
        if handle:
            shown = by_id(approvals)
            take = partial(handle.tickets.take, self.name, running.position(), shown=shown)
            if (taken := await io.call(take, is_sent=running.is_sent())) is not None:
                return [{**each.record, "id": each.id, **each.action} for each in taken]
            known = await io.call(handle.tickets.all)
            others = {ticket.action["name"] for ticket in known if ticket.status == "valid"}
            voiding = [t.voided_by.node for t in known if t.voided_by and t.id in shown]
        else:
            tickets = [*filter(is_ticket, approvals)]
            named = [ticket for ticket in tickets if self.name in (None, ticket["name"])]
            # Parallel gates may approve the same action for different nodes.
            routed_here = [t for t in named if t.get("to") == node_name() and _may_be_ours(t)]
            if chosen := routed_here or (self.name and named):
                return chosen
            others, voiding = {ticket["name"] for ticket in tickets}, []
        names = ", ".join(sorted(map(repr, others - {self.name})))
        hint = f"Approved is {names}; if that is this action, pass it as name=." if names else ""
        hint = hint or (f"A later decision at {voiding[-1]!r} made it void." if voiding else "")
        raise NotApprovedError(
            f"{node_name()!r} was reached without an unused approval of {self.name or 'it'!r}. "
            + (hint or "Route to it from a make_approval gate, and fork before that gate.")
        )

    async def _carry_out(self, io: Driver, handle: RunHandle | None, ticket: Approval) -> Outcome:
        action = {"name": ticket["name"], "args": ticket["args"]}
        key = key_for(handle, ticket["id"], action, self.key)
        signature = inspect.signature(self.fn)

        def arguments(key: str) -> dict[str, Any]:
            given = {KEY_PARAMETER: key} if KEY_PARAMETER in signature.parameters else {}
            return copy.deepcopy(ticket["args"]) | given

        # A call that cannot even be made must not count as an attempt with an unknown outcome.
        try:
            signature.bind(**arguments(key))
        except TypeError as error:
            raise TypeError(
                f"The function of {node_name()!r} cannot take the approved arguments "
                f"{sorted(ticket['args'])}: {error}. Mend it, and recover the thread."
            ) from None

        async def call(key: str) -> Outcome:
            return Outcome("done", storable(await io.call(self.fn, **arguments(key))))

        if handle:
            protected = ProtectedCall(io, handle, ticket["id"], key, action, self.idempotent)
            return await protected.run(lambda effect: call(effect.id))
        return await call(key)


def _may_be_ours(approval: Approval) -> bool:
    """An approval that 0.2.0 stored does not name its subgraph."""
    return "subgraph" not in approval or is_of_this_graph(approval)


def _as_one_step(changes: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The changes as if each had a step of its own: a value that replaces earlier ones wins."""
    kept: list[tuple[str, Any]] = []
    for key, value in changes:
        if is_overwrite(value) or running.takes_one_value_a_step(key):
            kept = [change for change in kept if change[0] != key]
        kept.append((key, value))
    return kept
