"""A supervisor that delegates by rule first, and always stops."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from langchain_core.language_models import BaseChatModel
from langgraph.constants import END
from langgraph.managed import RemainingSteps
from langgraph.types import Command

from agentkit._common.drivers import Driver
from agentkit._common.settings import check_count
from agentkit._langgraph.running import node_name, step_id
from agentkit.errors import ConfigurationError
from agentkit.models import load_model
from agentkit.store import RunHandle

from ._choice import FINISH, Choice, Rule, by_model, by_rule, outline
from ._node import Node, records_in
from ._progress import check_names, fingerprint, here
from ._round import Round, escalation_is_due
from .handoff import HandoffBrief, HandoffState
from .state import RECORDS


class SupervisorState(HandoffState, total=False):
    """The state that `make_supervisor` needs.

    Attributes:
        decisions: One record a decision, oldest first, with its `outcome`, `reason` and `next`.
        remaining_steps: LangGraph's own count, by which a new input is told from a loop.
    """

    decisions: Annotated[list[dict[str, Any]], RECORDS]
    remaining_steps: RemainingSteps


def make_supervisor(
    *,
    rules: Mapping[str, Rule] | Sequence[tuple[str, Rule]] = (),
    model: BaseChatModel | str | None = None,
    workers: Mapping[str, str] | None = None,
    on_done: str = END,
    on_stop: str | None = None,
    max_steps: int | Callable[[Any], int] = 10,
    max_repeats: int | None = 2,
    max_rounds: int = 5,
    progress: Callable[[Any], object] | None = None,
    describe: Callable[[Any], str] = outline,
    brief: Callable[[Any, HandoffBrief], HandoffBrief] | None = None,
) -> Node:
    """A node that picks the next worker, records why, and hands it a brief.

    Give each worker an edge back to this node, and give this node none. A decision is saved with
    its brief, so it is logged once; only a supervisor killed in mid-decision asks its model again.

    Args:
        rules: Worker names, each with a function of the state. The first that holds decides, and
            a string that it returns is the reason. A rule for `on_done` finishes the work.
        model: Decides when no rule holds. Without one, the work is then done.
        workers: What each worker does, by name. The model chooses among these, or among the
            workers of the rules if there are none.
        on_done: Where finished work goes.
        on_stop: Where work goes that a limit stopped. The default is `on_done`.
        max_steps: The most delegations in a round of work, failed ones included, or a function
            of the state that gives it. A round starts with new input, and when finished work
            comes back.
        max_repeats: How often a worker may get the same state in a round. `None` allows polling.
        max_rounds: The most rounds that the graph may start by itself, with no input or answer
            between them. Work that comes back once more ends the run.
        progress: The part of the state that shows progress. The default is all of it.
        describe: The state as the model reads it, cut at 4,000 characters.
        brief: From the state and the default brief to the brief that the worker gets.

    Raises:
        ConfigurationError: A setting is wrong. A misspelt node fails at `compile()`.
    """
    ordered = list(rules.items() if isinstance(rules, Mapping) else rules)
    check_names(on_done=on_done, on_stop=on_stop or on_done)
    for target, rule in ordered:
        check_names(rules=target)
        if not callable(rule) or inspect.iscoroutinefunction(rule):
            raise ConfigurationError(
                f"The rule for {target!r} must be a plain function of the state, not {rule!r}."
            )
    if not isinstance(workers, Mapping | None):
        raise ConfigurationError(f"workers must map names to what they do. Got {workers!r}.")
    team = dict(workers or {target: "" for target, _ in ordered if target != on_done})
    if not team or not (ordered or model):
        raise ConfigurationError("A supervisor needs rules, or a model and workers.")
    if FINISH in team or on_done in team:
        raise ConfigurationError(f"No worker may be named {FINISH!r} or {on_done!r} (on_done).")
    if not callable(max_steps):
        check_count("max_steps", max_steps)
    if max_repeats is not None:
        check_count("max_repeats", max_repeats)
    check_count("max_rounds", max_rounds)
    supervisor = _Supervisor(
        rules=ordered,
        model=load_model(model) if model else None,
        workers=team,
        on_done=on_done,
        on_stop=on_stop or on_done,
        max_steps=max_steps,
        max_repeats=max_repeats,
        max_rounds=max_rounds,
        progress=progress,
        describe=describe,
        brief=brief,
    )
    targets = [*(target for target, _ in ordered), *(team if model else ()), on_done, on_stop]
    return Node("supervisor", supervisor.decide, targets, always_routes=True)


@dataclass(frozen=True, kw_only=True)
class _Supervisor:
    rules: list[tuple[str, Rule]]
    model: BaseChatModel | None
    workers: dict[str, str]
    on_done: str
    on_stop: str
    max_steps: int | Callable[[Any], int]
    max_repeats: int | None
    max_rounds: int
    progress: Callable[[Any], object] | None
    describe: Callable[[Any], str]
    brief: Callable[[Any, HandoffBrief], HandoffBrief] | None

    async def decide(self, driver: Driver, state: Any) -> Command[str]:
        log = records_in(state, "decisions", SupervisorState)
        records_in(state, "handoffs", SupervisorState)
        place = here(state, SupervisorState)
        if escalation_is_due(state, place):
            return Command()
        name = node_name()
        current = Round.at(place, state, [each for each in log if each["node"] == name])
        cap = self.max_steps(state) if callable(self.max_steps) else self.max_steps
        check_count("max_steps", cap)
        mark = fingerprint(state, self.progress) if self.max_repeats else ""
        choice = self._limit(await self._choose(driver, state, current, cap), current, cap, mark)
        exits = {"done": self.on_done, "round_cap": END}
        target = choice.worker or exits.get(choice.outcome, self.on_stop)
        steps = len(current.delegations) + bool(choice.worker)
        if handle := RunHandle.current():
            handle.record_cap_used(steps / cap)
        decision = {
            "id": step_id("decision"),
            "node": name,
            "outcome": choice.outcome,
            "next": target,
            "by": choice.by,
            "reason": choice.reason,
            "steps": steps,
            "max_steps": cap,
            "skipped": sorted(current.skipped),
            "usage": choice.usage.model_dump() if choice.usage else None,
            "position": current.position(mark),
        }
        handoffs = [self._brief(state, choice, target).record()] if choice.worker else []
        return Command(goto=target, update={"decisions": [decision], "handoffs": handoffs})

    async def _choose(self, driver: Driver, state: Any, current: Round, cap: int) -> Choice:
        if current.number > self.max_rounds:
            reason = f"The work was sent back {self.max_rounds} times, with no person in between."
            return Choice("round_cap", "limit", reason)
        if choice := by_rule(self.rules, state, on_done=self.on_done, skipped=current.skipped):
            return choice
        available = {name: job for name, job in self.workers.items() if name not in current.skipped}
        if self.model is None or not available:
            return Choice("done", "rule", "No rule holds.")
        if len(current.delegations) >= cap:
            return _at_cap(cap)
        done = [each["next"] for each in current.delegations]
        return await by_model(driver, self.model, available, self.describe(state), done)

    def _limit(self, choice: Choice, current: Round, cap: int, mark: str) -> Choice:
        if choice.worker is None:
            return choice
        if len(current.delegations) >= cap:
            return _at_cap(cap)
        if self.max_repeats and current.repeats(choice.worker, mark) >= self.max_repeats:
            reason = f"{choice.worker} made no progress (tries: {self.max_repeats})."
            return replace(choice, outcome="no_progress", by="limit", reason=reason, worker=None)
        return choice

    def _brief(self, state: Any, choice: Choice, worker: str) -> HandoffBrief:
        default = HandoffBrief(
            sender=node_name(),
            receiver=worker,
            objective=choice.objective or self.workers.get(worker) or f"Do the {worker} step.",
            context=choice.reason,
        )
        brief = self.brief(state, default) if self.brief else default
        if not isinstance(brief, HandoffBrief) or brief.receiver != worker:
            raise ConfigurationError(f"brief must return a HandoffBrief with receiver={worker!r}.")
        return brief


def _at_cap(cap: int) -> Choice:
    return Choice("step_cap", "limit", f"The work was not finished at the cap of {cap} steps.")
