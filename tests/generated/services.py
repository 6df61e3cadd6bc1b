"""The world outside the graph. It outlives every process, and records what really happened."""

from collections import Counter

from agentkit.testing import ScriptedModel


class OutageError(TimeoutError):
    """A failure that the plan asked for."""


class Services:
    def __init__(self):
        self.payments = Counter()
        self.model_calls = 0
        self.repaired = set()
        self.uncaught_failures = 0
        self.still_failing = set()  # tasks whose last attempt failed with nothing to catch it
        self._attempts = Counter()
        self._idempotency_keys = set()

    def pay(self, process, refund, order, idempotency_key):
        def time_out_once(moment):
            if refund.bank_times_out == moment:
                # An action that is not idempotent catches a timeout, and asks a person.
                self.attempt(process, order, failures=1, is_caught=not refund.idempotent)

        with process.reaching_out():
            process.come_to("before paying")
            time_out_once("before paying")
            if not (refund.idempotent and idempotency_key in self._idempotency_keys):
                self._idempotency_keys.add(idempotency_key)
                self.payments[order] += 1
            process.come_to("after paying")
            time_out_once("after paying")

    def call_model(self, process):
        def reply(prompt):
            with process.reaching_out():
                self.model_calls += 1
                process.come_to("model call")
            return "Done"

        ScriptedModel([reply]).invoke("Go on")

    def attempt(self, process, key, failures, is_caught):
        with process.reaching_out():
            self._attempts[key] += 1
            self.still_failing.discard(key)
            if key in self.repaired:
                return
            if failures == "until repaired" or self._attempts[key] <= failures:
                if not is_caught:
                    self.uncaught_failures += 1
                    self.still_failing.add(key)
                raise OutageError(key)
