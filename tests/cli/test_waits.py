"""Sleeping threads, events, escalations and undos on the command line, all in this process."""

import re
import time

import pytest

from agentkit import Runner
from tests.support.graphs import refund_graph
from tests.support.parcels import DAY, ESCALATING, parcel_graph

PARCELS, REFUNDS = f"--graph {__name__}:parcels", f"--graph {__name__}:refunds"
UNTIL = r"until \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC"
skipped = []


def clock():
    return time.time() + sum(skipped)


def parcels(checkpointer):
    return Runner(parcel_graph().compile(checkpointer), name="parcels", clock=clock)


def refunds(checkpointer):
    graph = refund_graph(lambda amount: None, {"policy": ESCALATING})
    return Runner(graph.compile(checkpointer), name="refunds", clock=clock)


@pytest.fixture(autouse=True)
def no_time_skipped():
    skipped.clear()


def test_every_view_of_a_sleeping_thread_says_what_it_waits_for(run):
    said = run(f"start {{}} --thread t {PARCELS}")
    assert "agentkit signal t packed [JSON]" in said
    assert f"agentkit sweep {PARCELS}" in said
    run("prune --older-than 0s --keep-steps 1")
    for line in ("show t", "recover t", "trace t", "status"):
        assert re.search(f"for the event 'packed' {UNTIL}", run(line)), line
    assert re.search(r'wait_began .* packed +{.*"until"', run("audit t"))
    (wait,) = run("show t --json")["waits"]
    assert run("trace t --json")[-1]["waits_for"] == wait
    assert run("audit t --json")[-1]["details"]["until"][:19] == wait["until"][:19]
    figures = run("status --json")["graphs"]["parcels"]
    assert (figures["waiting"], figures["unfinished"]) == (0, 0)
    assert figures["waits"][0]["until"] == wait["until"]
    assert (run("inbox --json"), run("recover --json")) == ([], [])
    assert "--supersede" in run(f"start {{}} --thread t {PARCELS}", 1)
    assert "is cancelled" in run("cancel t")


def test_an_event_is_checked_and_ends_the_wait(run):
    run(f"start {{}} --thread t --tenant north {PARCELS}")
    assert "not valid JSON" in run("signal t packed {boxes", 1)
    assert "boxes: Field required" in run("signal t packed {}", 1)
    assert "for the tenant 'south'" in run("""signal t packed '{"boxes": 1}' --tenant south""", 1)
    assert "not waiting for 'pakced'" in run("signal t pakced")
    ended = run("""signal t packed '{"boxes": 2}' --tenant north --by depot --json""")
    assert (ended["status"], ended["values"]["log"]) == ("done", [2])
    assert re.search("event_taken +by depot +packed", run("audit t"))


def test_an_early_event_is_kept_once_and_pruned_if_its_thread_never_begins(run):
    early = """signal t packed '{"boxes": 2}' --idempotency-key k"""
    assert "name its graph with --graph" in run(early, 1)
    assert "has not begun" in run(f"{early} {PARCELS}")
    assert run(f"{early} {PARCELS} --json")["status"] == "not_begun"
    assert run(f"start {{}} --thread t {PARCELS} --json")["status"] == "done"
    assert run(f"start {{}} --thread t {PARCELS} --json")["status"] == "waiting"
    skipped.append(-DAY)
    run(f"signal never other {PARCELS}")
    assert "events 1" in run("prune --older-than 1h")


def test_a_sweep_applies_the_timeout_and_an_abandoned_undo_fails_the_command(run):
    run(f"""start '{{"amount": 13}}' --thread t {PARCELS}""")
    assert "--graph" in run("sweep", 1)
    assert "No thread was moved" in run(f"sweep {PARCELS}")
    skipped.append(4 * DAY)
    assert run(f"sweep {PARCELS} --tenant other --json") == []
    (moved,) = run(f"sweep {PARCELS} --json")
    request = moved["pending"][0]["id"]
    assert re.search(
        r'undo charge failed.*card is closed.*standing\. +{"amount": 13}', run("inbox")
    )
    assert f"agentkit answer {request} retry" in run("show t")
    said = run(f"answer {request} abort", 1)
    assert "undo: did not undo charge" in said
    assert "Error: A person gave up on undo charge" in said
    shown = run("show t")
    assert "may still stand" in shown
    assert "agentkit recover" not in said + shown


def test_an_escalated_role_is_shown_and_may_answer(run):
    request = run(f"""start '{{"amount": 5}}' {REFUNDS} --json""")["pending"][0]["id"]
    assert "manager" not in run("inbox")
    run(f"approve {request} --by boss --role manager", 1)
    skipped.append(3 * DAY)
    run(f"sweep {REFUNDS}")
    assert "the role manager may answer too" in run("inbox")
    assert "is done" in run(f"approve {request} --by boss --role manager")
