"""An action's functions and settings, which its own node and the undo node both use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from agentkit._common.drivers import Driver
from agentkit._common.json_data import storable
from agentkit._langgraph import loop, running
from agentkit._langgraph.running import node_name
from agentkit.blocks._effect import Outcome
from agentkit.blocks._node import specs_in
from agentkit.blocks._safeguards import KEY_PARAMETER, Safeguards, takes, with_all, with_wanted
from agentkit.errors import ConfigurationError
from agentkit.store import Effect


@dataclass(frozen=True, kw_only=True)
class ActionSpec:
    """`make_action` says what each means."""

    fn: Callable[..., Any]
    name: str | None
    safeguards: Safeguards
    undo: Callable[..., Any] | None
    undo_lookup: Callable[..., Any] | None

    @property
    def undo_safeguards(self) -> Safeguards:
        """That a charge is harmless to repeat says nothing of a refund which is given no key."""
        own = self.safeguards
        idempotent = own.idempotent and bool(self.undo and takes(self.undo, KEY_PARAMETER))
        return Safeguards(
            idempotent=idempotent,
            key_lifetime=own.key_lifetime if idempotent else None,
            lookup=self.undo_lookup,
            lookup_delay=own.lookup_delay,
        )

    def of_undo(self) -> dict[str, bool]:
        """What the running action's ticket is to say of its undo."""
        around = loop.graphs_around()[1:] if self.undo else []
        here = running.position().node
        # One node can call either of two subgraphs, whose nodes have the same names.
        shown = (spec for path, spec in specs_in(around, ActionSpec) if path == here)
        return {"has_undo": bool(self.undo), "is_shadowed": any(s is not self for s in shown)}

    def check_callable_with(self, args: dict[str, Any]) -> None:
        """A call that cannot be made is no attempt. Nor is one made that could not be undone."""
        if self.undo and "result" in args and takes(self.undo, "result"):
            raise ConfigurationError(
                f"The undo of {node_name()!r} takes `result`, which is what the action returned, "
                "but one of the action's arguments has that name too. Rename the argument."
            )
        undoing = partial(with_wanted, result=None)
        for what, fn, bind in (
            ("function", self.fn, with_all),
            ("lookup", self.safeguards.lookup, with_wanted),
            ("undo", self.undo, undoing),
            ("undo_lookup", self.undo_lookup, with_wanted),
        ):
            try:
                if fn:
                    bind(fn, args, "")
            except TypeError as error:
                raise TypeError(
                    f"The {what} of {node_name()!r} cannot take the approved arguments "
                    f"{sorted(args)}: {error}. Mend it, and recover the thread."
                ) from None

    async def call(self, io: Driver, args: dict[str, Any], key: str) -> Outcome:
        return Outcome("done", storable(await io.call(with_all(self.fn, args, key))))

    async def attempt(self, io: Driver, effect: Effect) -> Outcome:
        return await self.call(io, effect.action["args"], effect.id)
