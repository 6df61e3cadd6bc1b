"""Judges waits and events by docs/blocks/wait.md."""

from collections import Counter
from dataclasses import dataclass
from math import inf

from tests.generated.plans import TIMEOUT
from tests.generated.rules import Rule, require


@dataclass
class Event:
    """It came at some time from the start of its first call until it was known to be kept."""

    name: str
    sent_at: float
    older: set[str]  # the payloads of that name that were kept before
    kept_by: float = inf


class WaitOracle:
    """Each event has a payload of its own, which is also the name of its sender."""

    def __init__(self, services, steps):
        self._services, self._steps = services, steps
        self._events = {}
        self._last_judged_at = 0

    def judge(self, view, outcomes):
        self._hear_signals(view, outcomes)
        for request in [*view.inbox, *self._services.told]:
            require(request.kind != "wait", Rule.WAIT_IN_INBOX, request.value)
        recorded = Counter(entry.by for entry in view.entries("event_taken"))
        delivered = self._delivered()
        for payload, times in (recorded | delivered).items():
            require(times == 1, Rule.EVENT_TAKEN_TWICE, payload)
        untaken = {each: e for each, e in self._events.items() if each not in recorded | delivered}
        for key, endings in self._services.wait_endings.items():
            require(len(endings) == 1, Rule.ENDED_TWO_WAYS, f"{key} by {endings}")
            self._check_ending(key, *endings, untaken)
        if view.status == "waiting":
            kept = {event.name for event in untaken.values() if event.kept_by < inf}
            for wait in view.waits:
                require(wait.event not in kept, Rule.EVENT_LOST, f"it still waits for {wait}")

    def judge_end(self, view, messages, cut_short):
        require(not view.waits, Rule.REQUEST_LINGERS, view.waits)
        for message, entry in view.by_message(messages, "event_taken"):
            is_accounted_for = message in cut_short or entry.by in self._delivered()
            require(is_accounted_for, Rule.EVENT_LOST, f"{entry.by} reached no node")

    def _hear_signals(self, view, outcomes):
        now, recorded = self._services.now, {entry.by for entry in view.entries("signalled")}
        kept = {payload: e.name for payload, e in self._events.items() if e.kept_by < inf}
        for outcome in outcomes:
            if outcome.invocation.method == "signal":
                _, name, payload = outcome.invocation.arguments
                older = {each for each in kept if kept[each] == name}
                event = self._events.setdefault(payload, Event(name, self._last_judged_at, older))
                if payload in recorded or not outcome.fault:
                    event.kept_by = min(event.kept_by, now)
        self._last_judged_at = now

    def _delivered(self):
        endings = self._services.wait_endings.values()
        return Counter(payload for each in endings for payload in each if payload)

    def _check_ending(self, key, payload, untaken):
        wait = self._steps[key]
        deadline = self._services.waits_begun[key] + (TIMEOUT if wait.times_out else inf)
        if payload:
            event = self._events[payload]
            is_fair = event.name == wait.event and event.sent_at < deadline
            require(is_fair, Rule.ENDED_WRONGLY, f"{key} took {event}")
            require(event.older.isdisjoint(untaken), Rule.EVENT_OVERTOOK, f"{key} took {event}")
            return
        require(deadline <= self._services.now, Rule.ENDED_WRONGLY, f"{key} timed out")
        for event in untaken.values():
            was_in_time = event.name == wait.event and event.kept_by < deadline
            require(not was_in_time, Rule.EVENT_LOST, f"{key} timed out in spite of {event}")
