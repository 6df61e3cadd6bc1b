"""A conversation that a person has is no request that waits."""

import time

from agentkit import Monitor
from tests.support.chats import call_a_person, desk, reply

HOUR = 3600


def test_a_takeover_waits_only_while_nobody_has_it(saver):
    def hours_ago(hours):
        return desk(saver, clock=lambda: time.time() - hours * HOUR)

    def figures(**options):
        health = Monitor(saver, **options).health()
        summary = health.graphs["desk"]
        assert (summary.review_wait, summary.unfinished, health.alerts) == (None, 0, [])
        return summary.waiting, round(summary.longest_wait / HOUR)

    request = call_a_person(hours_ago(9), tenant="north")
    call_a_person(hours_ago(1), "u", tenant="south")
    assert (figures(), figures(tenant="south")) == ((2, 9), (1, 1))
    hours_ago(8).resume(request.id, reply("Hi"), by="Ana")
    assert figures(tenant="north") == (0, 0)
    hours_ago(3).resume(request.id, "release", by="Ana")
    assert figures() == (2, 3)
    hours_ago(2).resume(request.id, "hand_back", by="Bob")
    assert figures() == (1, 1)
