"""Set a thread's checkpoints against its ledger and this release's graph. Nothing here writes.

That the graph no longer shows a pause proves nothing: a node may have been renamed, or
`update_state` may have dropped it. A request counts as passed only on evidence.
"""

from dataclasses import replace
from functools import cached_property

from agentkit._langgraph import ordering, updates
from agentkit._langgraph.saved import Saved
from agentkit.runner._pauses import breakpoint_pauses, pause_of
from agentkit.runner._settings import Settings
from agentkit.store import Pause, Request, Standing, Status, without_terms

_OR_SUPERSEDE = "or abandon its work with new input and supersede=True."


class Inspection:
    def __init__(self, settings: Settings, standing: Standing) -> None:
        self._settings, self._standing, self._thread = settings, standing, standing.thread
        self.head = Saved.load(settings.checkpointer, self._thread.id)
        self.head_id = self.head.id if self.head else None
        begun = {}
        if self.head and (not self._thread.has_ended or self.has_moved):
            begun = settings.ledger.subgraphs_since(self._thread.id, self.head.id)
            for checkpoint_id in begun.values():
                ordering.sort_after(checkpoint_id)
        self.fit = settings.facts.release.fit(self._thread.id, self.head, begun)

    @cached_property
    def has_moved(self) -> bool:
        """Whether something other than a Runner has changed the thread since one left it."""
        if self._thread.status in ("running", "failed"):
            return False
        return self._thread.checkpoint_id != self.head_id or bool(self._unshown)

    @cached_property
    def obstacle(self) -> str | None:
        """Why this graph cannot continue the thread, and what to do about it."""
        if not self.head or (self._thread.has_ended and not self.head.scheduled):
            return None
        if lacks := dict.fromkeys(self.fit.lacks):  # Each Send to a subgraph lacks the same.
            return (
                f"It needs {' and '.join(lacks)}, which this graph lacks. If a node has a new "
                "name, pass Runner(renamed={'old': 'new'}). If the thread is another graph's, "
                "give each graph a name of its own. Or finish it with the release that began it, "
                + _OR_SUPERSEDE
            )
        return self._harm_of_update or self._vanished_request

    @cached_property
    def displaced(self) -> list[Request]:
        """The requests whose pauses lie behind an `update_state`. Their nodes will ask again."""
        left = self._update.interrupt_ids if self._update else set()
        return [
            r
            for r in self._standing.requests
            if r.status != "superseded" and r.interrupt_id in left
        ]

    @cached_property
    def pauses(self) -> list[Pause]:
        """All that the thread waits on, for a thread that has moved."""
        if not self.head:
            return []
        snapshot = self.fit.snapshot
        nodes = {each.id: t.name for t in snapshot.tasks if not t.state for each in t.interrupts}
        return [
            *(
                pause_of(
                    each,
                    self.head.id,
                    self._settings,
                    node=nodes.get(each.id),
                    in_place_of=self.displaced,
                )
                for each in self.head.interrupts.values()
            ),
            *breakpoint_pauses(self._settings, self.fit.graph, snapshot, self._held_breakpoints),
        ]

    @cached_property
    def passed(self) -> list[Request]:
        """The open requests that were answered outside the Runner, or asked anew."""
        if not self.has_moved:
            return []
        stops = [pause for pause in self.pauses if not pause.interrupt_id]
        held = [r for r in self._held_breakpoints if any(_asks(r, stop) for stop in stops)]
        return [
            *(r for r in self._standing.open if not r.interrupt_id and r not in held),
            *(r for r in self._missing if self._was_passed(r)),
        ]

    @property
    def unseen_pauses(self) -> list[Pause]:
        """Those that no request stands for yet."""
        known = {r.subject for r in self._standing.requests if r.status != "superseded"}
        return [
            pause
            for pause in self.pauses
            if pause.subject not in known and not any(_asks(r, pause) for r in pause.in_place_of)
        ]

    def standing_now(self, requests: list[Request]) -> Standing:
        """How a thread that has moved would stand if its passed requests were closed."""
        passed = {request.id for request in self.passed}
        left = [request for request in requests if request.id not in passed]
        status: Status = "stalled" if self.fit.snapshot.tasks else "done"
        status = "waiting" if any(request.status == "open" for request in left) else status
        return Standing(replace(self._thread, status=status), left)

    @cached_property
    def _unshown(self) -> list[Request]:
        shown = {None, *(self.head.interrupts if self.head else ())}
        return [request for request in self._standing.open if request.interrupt_id not in shown]

    @cached_property
    def _missing(self) -> list[Request]:
        """The open requests that the thread neither asks in some other task, nor will ask again."""
        if not (self._unshown and self.has_moved):
            return []
        asked = {pause.subject for pause in self.pauses}
        return [r for r in self._unshown if r.subject not in asked and r not in self.displaced]

    @cached_property
    def _held_breakpoints(self) -> list[Request]:
        return [r for r in self._standing.open if not r.interrupt_id and not self._step_ended(r)]

    def _step_ended(self, request: Request) -> bool:
        ledger, checkpoint_id = self._settings.ledger, request.checkpoint_id
        return checkpoint_id is not None and ledger.step_has_ended(self._thread.id, checkpoint_id)

    def _was_passed(self, request: Request) -> bool:
        checkpointer, at = self._settings.checkpointer, request.checkpoint_id
        asked_at = Saved.load(checkpointer, self._thread.id, checkpoint_id=at) if at else None
        if asked_at and request.interrupt_id not in asked_at.interrupts:
            return True
        asking = {task.name for task in self.fit.snapshot.tasks if task.interrupts}
        return (request.node or "").partition("/")[0] in asking or self._step_ended(request)

    @cached_property
    def _update(self) -> updates.Update | None:
        return updates.behind(self.fit) if self.fit.updated else None

    @property
    def _harm_of_update(self) -> str | None:
        if not (update := self._update):
            return None
        tickets = self._settings.ledger.tickets(self._thread)
        is_owed = self._standing.open or self.displaced or any(t.status == "valid" for t in tickets)
        if is_owed and update.dropped:
            return (
                f"update_state has dropped its next step, {update.dropped}. Put that back with "
                "graph.update_state(config, Command(goto=...), as_node=the node before it), or "
                f"fork the thread with the new values, {_OR_SUPERSEDE}"
            )
        # An action with no gate finds its own unfinished ticket again.
        once = (t for t in tickets if not (t.is_ungated and t.status == "valid"))
        gates = {t.gate.node for t in once if t.gate.runs_from_any(update.checkpoint_ids)}
        holding = (n for n in update.scheduled if any(f"{g}/".startswith(f"{n}/") for g in gates))
        if repeated := sorted(holding):
            return (
                f"update_state makes {repeated} start over, and what was approved there could be "
                f"carried out twice. Fork the thread with the new values, {_OR_SUPERSEDE}"
            )
        return None

    @property
    def _vanished_request(self) -> str | None:
        if not (vanished := [r.id for r in self._missing if r not in self.passed]):
            return None
        return (
            f"It was moved on without a Runner, and no longer waits for {', '.join(vanished)}, "
            f"which nobody has answered. Fork it from before that request, {_OR_SUPERSEDE}"
        )


def _asks(request: Request, pause: Pause) -> bool:
    return bool(without_terms(request.value) == without_terms(pause.value))
