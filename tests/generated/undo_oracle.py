"""Judges undos by docs/blocks/undo.md."""

from collections import Counter
from typing import NamedTuple

from tests.generated.plans import Refund, Undo, Wait, item_key, message_of, visits
from tests.generated.rules import Rule, require
from tests.generated.services import receipt_for


class Scope(NamedTuple):
    """The orders of one visit to an undo node. Those beside it may or may not be paid by then."""

    before: set[str]
    before_or_beside: set[str]


class UndoOracle:
    def __init__(self, services, was_answered):
        self._services, self._was_answered = services, was_answered
        self._visits = {}  # by order, of those that can be undone
        self._scopes = {}  # by the key of each visit to an undo node

    def expect(self, steps, message):
        found = [*visits(steps, message)]
        orders = {
            item_key(visit.key, item): visit
            for visit in found
            if isinstance(visit.step, Refund) and visit.step.undo
            for item in range(visit.step.orders)
        }
        self._visits |= orders
        self._scopes |= {
            each.key: _scope_of(each, found, orders)
            for each in found
            if isinstance(each.step, Undo)
        }

    def judge(self):
        for order, times in Counter(each.order for each in self._services.undone).items():
            require(times == 1, Rule.UNDONE_TWICE, order)
        for undone in self._services.undone:
            self._check_was_paid(undone)
            scopes = [s for s in self._scopes.values() if undone.order in s.before_or_beside]
            require(scopes, Rule.UNDONE_OUT_OF_SCOPE, undone.order)
            # Whichever of these nodes it was, it knew of these orders.
            for other in undone.standing.intersection(*(scope.before for scope in scopes)):
                is_later = self._visits[undone.order].precedes(self._visits[other])
                require(not is_later or self._is_given_up(other), Rule.UNDONE_OUT_OF_ORDER, undone)
        for ending in self._services.undo_endings:
            self._check_route(ending)

    def judge_end(self, view, messages, cut_short):
        to_undo = {order for scope in self._scopes.values() for order in scope.before}
        for order in self._services.standing & to_undo:
            is_excused = message_of(order) in cut_short or self._is_given_up(order)
            require(is_excused, Rule.LEFT_STANDING, order)
        for approval in view.run.values.get("approvals", []):
            order = approval["args"]["order"]
            if order in self._visits and message_of(order) not in cut_short:
                self._check_outcome(
                    order, approval["args"].get("version", 0), approval.get("outcome")
                )
        latest = [order for order in self._visits if message_of(order) == messages[-1]]
        is_given_up = any(map(self._is_given_up, latest))
        require(view.is_given_up == is_given_up, Rule.FALSE_ENDING, f"it is {view.status}")

    def _check_route(self, ending):
        scope = self._scopes[ending.key]
        if ending.route == "on_done":
            require(not ending.standing & scope.before, Rule.FALSE_ROUTE, ending)
        else:
            require(any(map(self._is_given_up, scope.before_or_beside)), Rule.FALSE_ROUTE, ending)

    def _check_outcome(self, order, version, shown):
        if self._services.paid_versions.get(order) != version:
            true = "aborted"
        elif self._services.was_undone(order):
            true = "undone"
        else:
            true = "not_undone" if self._is_given_up(order) else "done"
        is_unused = shown is None and true == "aborted"  # as an approval that a later gate voided
        require(shown == true or is_unused, Rule.FALSE_OUTCOME, f"{order} is {true}, not {shown}")

    def _check_was_paid(self, undone):
        order = undone.order
        # A person who answers "done" here gives no result.
        result = None if self._was_answered(order, "done") else receipt_for(order)
        paid = (self._services.paid_versions.get(order), result)
        is_fair = order in undone.standing and (undone.version, undone.result) == paid
        require(is_fair, Rule.UNDONE_UNPAID, undone)

    def _is_given_up(self, order):
        return self._was_answered(order, "abort", "undo")


def _scope_of(undo, found, orders):
    """It keeps to the innermost subgraph around it that has an action with an undo."""
    for graph in reversed(undo.graphs):
        if own := {order: visit for order, visit in orders.items() if graph in visit.graphs}:
            orders = own
            break
    # With routes, it lets the other branches of its graph end, unless they come to a wait.
    depth = len(undo.graphs)
    awaited = [v for v in found if v.is_beside(undo) and v.graphs[:depth] == undo.graphs]
    if not undo.step.has_routes or any(isinstance(visit.step, Wait) for visit in awaited):
        awaited = []
    return Scope(
        {order for order, visit in orders.items() if visit.precedes(undo) or visit in awaited},
        {order for order, visit in orders.items() if not undo.precedes(visit)},
    )
