"""The world outside the graph. It outlives every process, and records what really happened."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple
from uuid import uuid4

from agentkit.testing import ScriptedModel
from tests.generated.plans import KEY_LIFETIME


class PlannedError(Exception):
    """A failure that the plan asked for. This one is a plain refusal."""


class OutageError(PlannedError, TimeoutError):
    """It does not say whether the call took effect."""


class Undone(NamedTuple):
    """An undo that took effect: what it was given, and the orders that stood paid until then."""

    order: str
    version: int
    result: Any
    standing: set[str]


class UndoEnding(NamedTuple):
    """The route that a visit to an undo node took, and the orders that stood paid by then."""

    key: str
    route: str
    standing: set[str]


class Services:
    def __init__(self, clocks):
        self.name = uuid4().hex  # of the thread, its graph and its shop, so cases share a database
        self.payments = Counter()
        self.paid_versions = {}  # of each order's arguments
        self.versions_by_key = defaultdict(set)
        self.undone = []
        self.undo_endings = []
        self.waits_begun = {}  # when
        self.wait_endings = defaultdict(set)  # payloads, and None for a timeout
        self.told = []  # what `on_request` was given
        self.model_calls = 0
        self.repaired = set()
        self.has_failed = set()
        self.uncaught_failures = 0
        self.still_failing = set()  # tasks whose last attempt failed with nothing to catch it
        self._clocks = clocks
        self._attempts = Counter()
        self._key_seen_at = {}

    @property
    def now(self):
        return self._clocks.skipped

    @property
    def standing(self):
        return set(self.payments - Counter(each.order for each in self.undone))

    def was_undone(self, order):
        return any(each.order == order for each in self.undone)

    def pay(self, process, refund, order, version, idempotency_key):
        is_caught = refund.on_error != "raises"

        def time_out_once(moment):
            if refund.bank_times_out == moment:
                # An action that is not idempotent catches a timeout, and asks a person.
                self.attempt(process, order, 1, is_caught=is_caught or not refund.idempotent)

        with process.reaching_out():
            self.versions_by_key[order, idempotency_key].add(version)
            process.come_to("before paying")
            if refund.is_declined_once:
                self.attempt(process, order, 1, is_caught=is_caught, error=PlannedError)
            time_out_once("before paying")
            if self._takes_effect(refund, idempotency_key):
                self.payments[order] += 1
                self.paid_versions[order] = version
            process.come_to("after paying")
            time_out_once("after paying")
            return receipt_for(order)

    def undo(self, process, refund, order, version, result, idempotency_key):
        fails, task = refund.undo.fails, undo_of(order)

        def come_to(moment):
            process.come_to(moment)
            if fails == moment:
                self.attempt(process, task, 1, is_caught=True)

        with process.reaching_out():
            come_to("before undoing")
            if fails in ("once", "until repaired"):
                failures = 1 if fails == "once" else fails
                self.attempt(process, task, failures, is_caught=True, error=PlannedError)
            if self._takes_effect(refund, idempotency_key):
                self.undone.append(Undone(order, version, result, self.standing))
            come_to("after undoing")

    def look_up(self, process, refund, order, idempotency_key):
        with process.reaching_out():
            if refund.lookup == "is down":
                raise OutageError(order)
            return idempotency_key in self._key_seen_at and receipt_for(order)

    def _takes_effect(self, refund, key):
        """The bank's records outlast its memory of a key."""
        if refund.idempotent and key and key in self._key_seen_at:
            is_forgotten = refund.key_expires and self.now - self._key_seen_at[key] >= KEY_LIFETIME
            if not is_forgotten:
                return False
        self._key_seen_at[key] = self.now
        return True

    def call_model(self, process):
        def reply(prompt):
            with process.reaching_out():
                self.model_calls += 1
                process.come_to("model call")
            return "Done"

        ScriptedModel([reply]).invoke("Go on")

    def attempt(self, process, key, failures, is_caught, error=OutageError):
        with process.reaching_out():
            self._attempts[key] += 1
            self.still_failing.discard(key)
            if key in self.repaired:
                return
            if failures == "until repaired" or self._attempts[key] <= failures:
                self.has_failed.add(key)
                if not is_caught:
                    self.uncaught_failures += 1
                    self.still_failing.add(key)
                raise error(key)


def receipt_for(order):
    return f"receipt for {order}"


def undo_of(order):
    return f"{order} undo"
