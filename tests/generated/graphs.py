"""Builds the graph of a plan. Each step is added after the one that follows it."""

import operator
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Annotated

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

import agentkit  # for the blocks that 0.2.0 lacks
from agentkit import (
    ApprovalPolicy,
    ApprovalState,
    Budget,
    BudgetState,
    RecoveryState,
    make_action,
    make_approval,
    make_error_handler,
    make_escalation,
    merge_by_id,
)
from tests.generated import plans
from tests.generated.plans import item_key
from tests.generated.processes import Process
from tests.generated.services import PlannedError, Services, UndoEnding

VERSIONS = count(1)
RETRY = RetryPolicy(initial_interval=0, jitter=False, max_attempts=10, retry_on=PlannedError)


class Results(ApprovalState, BudgetState):
    """What a subgraph hands back."""

    errors: Annotated[list[dict], merge_by_id]
    escalations: Annotated[list[dict], merge_by_id]
    log: Annotated[list[dict], merge_by_id]


class State(Results, RecoveryState):
    message: str
    rounds: Annotated[dict[str, int], operator.or_]
    payloads: Annotated[dict[str, str], operator.or_]


class RootState(State):
    messages: Annotated[list[str], operator.add]


def log(entry):
    return {"log": [{"id": entry}]}


def is_logged(state, entry):
    return {"id": entry} in state["log"]


def do_nothing(state):
    return {}


@dataclass(frozen=True)
class Release:
    """What all the nodes of one process's graph share."""

    services: Services
    process: Process
    budget: Budget
    renaming: str | None = None
    renamed: dict[str, str] = field(default_factory=dict)  # filled in as the graph is built


@dataclass(frozen=True)
class Place:
    """Where a step is in the plan, and which loops and `Send`s are around it."""

    path: tuple[int, ...] = ()
    repeated_by: tuple[str, ...] = ()

    @property
    def name(self):
        return "_".join(map(str, self.path))

    def child(self, position):
        return replace(self, path=(*self.path, position))

    def repeated(self):
        return replace(self, repeated_by=(*self.repeated_by, self.name))

    def key(self, state):
        rounds = [state["rounds"][name] for name in self.repeated_by]
        return plans.task_key(state["message"], self.path, rounds)


class Level:
    """One graph or subgraph. Each numbers its nodes afresh, so names recur between them."""

    def __init__(self, release, builder):
        self.release = release
        self.builder = builder
        self._counts = Counter()

    def name(self, role):
        self._counts[role] += 1
        name = f"{role}{self._counts[role]}"
        if self.release.renaming in (role, "every node"):
            return self.release.renamed.setdefault(name, f"new_{name}")
        return name

    def add(self, role, node, *followers, **options):
        name = self.name(role)
        self.builder.add_node(name, node, **options)
        for follower in followers:
            self.builder.add_edge(name, follower)
        return name

    def add_router(self, route, *followers):
        name = self.add("route", do_nothing, *followers)
        self.builder.add_conditional_edges(name, route)
        return name

    def add_subgraph(self, fill, then, **options):
        """`fill` adds the nodes to the level that it is given, and returns the first."""
        inner = Level(self.release, StateGraph(State, output_schema=Results))
        inner.builder.add_edge(START, fill(inner))
        return self.add("subgraph", inner.builder.compile(), then, **options)


def build_graph(steps, release, checkpointer):
    root = Level(release, StateGraph(RootState))
    root.builder.add_edge(START, add_steps(root, steps, Place(), END))
    return root.builder.compile(checkpointer=checkpointer)


def add_steps(level, steps, place, then):
    for position, step in reversed([*enumerate(steps)]):
        then = add_step(level, step, place.child(position), then)
    return then


def add_step(level, step, place, then):
    """Adds the step's nodes so that they lead to `then`, and returns the first."""
    match step:
        case plans.Parallel() | plans.Refund(layout="sent") if then != END:
            # Branches of uneven length need a join, and a subgraph's end is one.
            return level.add_subgraph(lambda inner: add_step(inner, step, place, END), then)
        case plans.Spend(retried_by="its subgraph"):
            return level.add_subgraph(
                lambda inner: add_spend(inner, step, place, END), then, retry_policy=RETRY
            )
    return ADDERS[type(step)](level, step, place, then)


def add_subgraph(level, step, place, then):
    return level.add_subgraph(lambda inner: add_steps(inner, step.steps, place, END), then)


def add_retried(level, step, place, then):
    services, process = level.release.services, level.release.process

    def fail(state):
        services.attempt(process, place.key(state), step.failures, is_caught=True)

    def fill(inner):
        return add_steps(inner, step.steps, place, inner.add("fail", fail, END))

    if step.by == "a policy":
        return level.add_subgraph(fill, then, retry_policy=RETRY)
    again = level.name("again")
    handler = handler_to(again) if step.by.endswith("records") else lambda _: Command(goto=again)
    subgraph = level.add_subgraph(fill, then, error_handler=handler)
    level.builder.add_node(again, do_nothing).add_edge(again, subgraph)
    return subgraph


def handler_to(node):
    return make_error_handler(on_retry=node, on_escalate=node, sleep=lambda seconds: None)


def add_parallel(level, step, place, then):
    branches = enumerate(step.branches)
    firsts = [add_steps(level, steps, place.child(number), then) for number, steps in branches]
    return level.add("fork", do_nothing, *firsts)


def add_loop(level, step, place, then):
    def end_round(state):
        number = state["rounds"][place.name] + 1
        goto = first if number < step.times else then
        return Command(update={"rounds": {place.name: number}}, goto=goto)

    first = add_steps(level, step.steps, place.repeated(), level.add("again", end_round))
    return level.add("loop", lambda state: {"rounds": {place.name: 0}}, first)


def add_sends(level, step, place, then):
    def send(state):
        rounds = [state["rounds"] | {place.name: number} for number in range(step.times)]
        return [Send(subgraph, state | {"rounds": each}) for each in rounds]

    subgraph = add_subgraph(level, step, place.repeated(), then)
    return level.add_router(send)


def add_note(level, step, place, then):
    services, process = level.release.services, level.release.process

    def note(state):
        services.attempt(process, place.key(state), step.failures, is_caught=False)
        return log(place.key(state))

    return level.add("note", note, then)


def add_spend(level, step, place, then):
    services, process = level.release.services, level.release.process

    def spend(state):
        key = item_key(place.key(state), state.get("item", 0))
        for _ in range(step.calls):
            services.call_model(process)
        services.attempt(process, key, step.failures, is_caught=step.retried_by != "nobody")
        return log(key)

    def report(state):
        return log(f"{place.key(state)} stopped") if Budget.spent(state).stopped else {}

    last = level.add("report", report, then)
    guarded = level.release.budget.guard(spend, then=last, on_exhausted=last)
    retry = RETRY if step.retried_by == "its node" else None
    name = level.add("spend", guarded, retry_policy=retry)
    if not step.sends:
        return name
    return level.add_router(
        lambda state: [Send(name, state | {"item": item}) for item in range(step.sends)]
    )


def add_fetch(level, step, place, then):
    services, process = level.release.services, level.release.process
    name = level.name("fetch")

    def fetch(state):
        services.attempt(process, place.key(state), step.failures, is_caught=True)
        return log(place.key(state))

    def ask(state):
        return Command(goto=name if interrupt({"summary": place.key(state)}) == "retry" else then)

    def own_handler(state):
        return Command(goto=escalation)

    if step.handler == "custom":
        escalation, handler = level.add("ask", ask), own_handler
    else:
        escalation = level.add(
            "ask", make_escalation(on_retry=name, on_skip=then, summary=place.key)
        )
        handler = make_error_handler(
            on_retry=name,
            on_escalate=escalation,
            retry_on=lambda error: step.handler == "retries",
            sleep=lambda seconds: None,
        )
    level.builder.add_node(name, fetch, error_handler=handler).add_edge(name, then)
    return name


def add_refund(level, step, place, then):
    services, process = level.release.services, level.release.process
    in_subgraphs = step.layout.startswith("subgraphs")
    # An action that no ticket leads straight to takes all of its name, even another refund's.
    is_led_to = step.gates and not (in_subgraphs or step.node_before_action)
    action_name = "refund" if is_led_to else f"refund_{place.name}"

    def pay(order, idempotency_key, version=0):
        return services.pay(process, step, order, version, idempotency_key)

    options = {"name": action_name, "idempotent": step.idempotent}
    options |= action_options(level.release, step, place)
    payment, handler = level.name("pay"), None
    if step.on_error in ("retries", "goes on"):
        handler = handler_to(payment if step.on_error == "retries" else then)
    action = make_action(pay, on_done=then, on_abort=then, **options)
    level.builder.add_node(payment, action, error_handler=handler)
    if not step.gates and step.layout == "sent":
        return level.add_router(
            lambda state: [Send(payment, state | {"item": item}) for item in range(step.orders)]
        )
    if step.node_before_action:
        payment = level.add("prepare", do_nothing, payment)
    sign_offs = SignOffs(step, place, action_name)
    if in_subgraphs:
        return sign_offs.add_in_subgraphs(level, payment, then)
    return sign_offs.add(level, payment, then)


def action_options(release, refund, place):
    """Only those that the refund uses, since 0.2.0 has few of them."""
    services, process = release.services, release.process

    def args(state):
        order = item_key(place.key(state), state.get("item", 0))
        return {"order": order, "version": next(VERSIONS) if refund.arguments_change else 0}

    def lookup(order, idempotency_key):
        return services.look_up(process, refund, order, idempotency_key)

    def undo(order, result, idempotency_key, version=0):
        services.undo(process, refund, order, version, result, idempotency_key)

    def undo_without_key(order, result, version=0):
        undo(order, result, None, version)

    def undo_lookup(order):
        with process.reaching_out():
            return services.was_undone(order)

    options = {}
    if not refund.gates:
        options |= {"args": args}
    if refund.has_business_key:
        options |= {"key": lambda args: f"{services.name} {args['order']}"}
    if refund.key_expires:
        options |= {"key_lifetime": plans.KEY_LIFETIME}
    if refund.lookup != "none":
        options |= {"lookup": lookup, "lookup_delay": 0}
    if refund.undo:
        options |= {"undo": undo if refund.undo.takes_key else undo_without_key}
    if refund.undo and refund.undo.has_lookup:
        options |= {"undo_lookup": undo_lookup, "lookup_delay": 0}
    return options


def add_undo(level, step, place, then):
    services, process = level.release.services, level.release.process

    def add_route(route):
        def report(state):
            with process.reaching_out():
                services.undo_endings.append(UndoEnding(place.key(state), route, services.standing))
            return log(place.key(state))

        return level.add("report", report, then)

    if step.has_routes:
        routes = {route: add_route(route) for route in ("on_done", "on_abort")}
        return level.add("undo", agentkit.make_undo(**routes))
    last = level.add("report", lambda state: log(place.key(state)), then)
    return level.add("undo", agentkit.make_undo(), last)


def add_wait(level, step, place, then):
    services, process = level.release.services, level.release.process

    def timeout(state):
        with process.reaching_out():
            services.waits_begun[place.key(state)] = services.now
        return plans.TIMEOUT if step.times_out else None

    def end(state, payload=None):
        with process.reaching_out():
            services.wait_endings[place.key(state)].add(payload)
        return log(place.key(state))

    def end_with_event(state):
        return end(state, state["payloads"][place.name])

    wait = agentkit.make_wait(
        step.event,
        timeout=timeout,
        on_event=step.event and level.add("event", end_with_event, then),
        on_timeout=level.add("timeout", end, then),
        update=lambda payload: {"payloads": {place.name: payload}},
    )
    return level.add("wait", wait)


def policy_of(gate):
    terms = {"approvers": gate.approvers, "expires_in": plans.EXPIRES_IN if gate.expires else None}
    if gate.reminds:
        terms |= {"remind_after": plans.REMIND_AFTER}
    if gate.escalates:
        terms |= {
            "roles": "clerk",
            "escalate_to": "manager",
            "escalate_after": plans.ESCALATE_AFTER,
        }
    return None if (policy := ApprovalPolicy(**terms)) == ApprovalPolicy() else policy


@dataclass(frozen=True)
class SignOffs:
    """The gates of one refund."""

    refund: plans.Refund
    place: Place
    action_name: str

    def add(self, level, on_approve, on_reject, item=0):
        for number, gate in reversed([*enumerate(self.refund.gates)]):
            name = level.add("gate", self._make_gate(number, gate, item, on_approve, on_reject))
            on_approve = self._add_way_to(level, name, number)
        return on_approve

    def add_in_subgraphs(self, level, payment, then):
        def add_order(item, follower):
            return level.add_subgraph(lambda inner: self.add(inner, END, END, item), follower)

        items, gates = range(self.refund.orders), len(self.refund.gates)
        first = level.add_router(lambda state: payment if self._passed(state, gates) else then)
        if self.refund.layout == "subgraphs side by side":
            return level.add("fork", do_nothing, *(add_order(item, first) for item in items))
        for item in reversed(items):
            first = add_order(item, first)
        return first

    def _make_gate(self, number, gate, item, on_approve, on_reject):
        def propose(state):
            order = item_key(self.place.key(state), state.get("item", item))
            return {"name": self.action_name, "args": {"order": order}, "sign_off": number}

        def log_decision(approval):
            return log(f"{approval['args']['order']} {approval['status']} at {number}")

        return make_approval(
            propose,
            on_approve=on_approve,
            on_reject=on_reject,
            when=lambda state: gate.asks,
            policy=policy_of(gate),
            update=log_decision,
        )

    def _add_way_to(self, level, gate, number):
        def send(state):
            return [Send(gate, state | {"item": item}) for item in self._passed(state, number)]

        before = self.refund.before_last_gate if number == len(self.refund.gates) - 1 else "nothing"
        beside = []
        if before == "a fork to an idle subgraph":
            beside = [level.add_subgraph(lambda inner: inner.add("idle", do_nothing), END)]
        if self.refund.layout == "sent":
            return level.add_router(send, *beside)
        return gate if before == "nothing" else level.add("fork", do_nothing, gate, *beside)

    def _passed(self, state, gates):
        """The items that have passed so many gates."""
        orders = {item: item_key(self.place.key(state), item) for item in range(self.refund.orders)}
        return [
            item
            for item, order in orders.items()
            if all(is_logged(state, f"{order} approved at {number}") for number in range(gates))
        ]


ADDERS = {
    plans.Subgraph: add_subgraph,
    plans.Retried: add_retried,
    plans.Parallel: add_parallel,
    plans.Loop: add_loop,
    plans.Sends: add_sends,
    plans.Note: add_note,
    plans.Spend: add_spend,
    plans.Fetch: add_fetch,
    plans.Refund: add_refund,
    plans.Undo: add_undo,
    plans.Wait: add_wait,
}
