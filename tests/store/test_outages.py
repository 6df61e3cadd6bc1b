"""Postgres goes away. Waits are shortened, and told apart by their outcome and not by a clock."""

import threading
from contextlib import contextmanager

import psycopg
import pytest

from agentkit import Runner, StoreError, open_checkpointer
from agentkit.store import _postgres_pool
from tests.support.graphs import asking, chain
from tests.support.servers import Link, running_pgbouncer

THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture
def link(postgres, postgres_url):
    link = Link(postgres.port)
    link.url = postgres_url.replace(f":{postgres.port}/", f":{link.port}/")
    yield link
    link.refuse()


@pytest.fixture
def wait_for(monkeypatch):
    return lambda seconds: monkeypatch.setattr(_postgres_pool, "_OUTAGE_SECONDS", seconds)


@contextmanager
def soon(action, seconds=0.5):
    timer = threading.Timer(seconds, action)
    timer.start()
    yield
    timer.join()


@pytest.mark.parametrize("outage", [Link.refuse, Link.silence])
def test_an_outage_is_waited_out_once_and_the_first_call_after_it_works(link, wait_for, outage):
    with open_checkpointer(link.url) as saver:
        runner = Runner(chain(asking("go?")).compile(checkpointer=saver))
        [request] = runner.start({"log": []}, thread_id="t").pending
        wait_for(0.2)
        outage(link)
        with pytest.raises(StoreError, match="Postgres is away"):
            saver.get(THREAD)
        wait_for(3600)  # A call that waited again would never end.
        for call in (lambda: runner.get("t"), lambda: runner.resume(request.id, "yes")):
            with pytest.raises(StoreError, match="Postgres is away"):
                call()
        link.restore()
        assert runner.resume(request.id, "yes").status == "done"

        link.refuse()  # The next outage gets a whole wait.
        with soon(link.restore):
            assert runner.get("t").status == "done"


def test_a_run_that_loses_the_server_fails_and_can_be_recovered(link, wait_for, make_runner):
    outages = [link.refuse]

    def cut(state):
        if outages:
            outages.pop()()
            with pytest.raises(StoreError):
                saver.get(THREAD)
            wait_for(3600)
        return {"log": ["cut"]}

    wait_for(0.2)
    with open_checkpointer(link.url) as saver:
        runner = make_runner(chain(cut).compile(checkpointer=saver), lease_seconds=1)
        with pytest.raises(StoreError):
            runner.start({"log": []}, thread_id="t")
        link.restore()
        assert runner.recover("t", wait=60).values["log"] == ["cut"]


def test_a_silent_server_behind_a_pooler_is_given_up(link, wait_for, pgbouncer_url):
    with (
        running_pgbouncer(link, link.url) as pooled,
        open_checkpointer(pooled) as saver,
    ):
        wait_for(0.2)
        link.silence()
        with pytest.raises(StoreError, match="does not answer"):
            saver.get(THREAD)
        link.restore()
        assert saver.get(THREAD) is None


def test_a_slow_query_on_a_live_server_is_no_outage(postgres_url, wait_for):
    wait_for(0.2)
    with open_checkpointer(postgres_url) as saver, psycopg.connect(postgres_url) as other:
        other.execute("LOCK TABLE checkpoints")
        with soon(other.rollback, 3):
            assert saver.get(THREAD) is None
