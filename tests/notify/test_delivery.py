"""Who is told how often, when hooks are slow or fail and other processes sweep."""

import asyncio
import os
import signal
import threading
from datetime import timedelta

import pytest

from agentkit import (
    ApprovalPolicy,
    ConfigurationError,
    Monitor,
    RecoveryState,
    Runner,
    Slack,
    make_escalation,
    open_checkpointer,
    prune,
)
from agentkit.store._checkpointer import store_of
from tests.support.graphs import (
    Bank,
    Clock,
    ViaAsync,
    asking,
    at_once,
    chain,
    refund_graph,
    side_by_side,
)
from tests.support.servers import wait_until
from tests.support.worker import PROCESSES, exit_code, process


def question(saver):
    return chain(asking("go?")).compile(saver)


class Hook:
    """Notes each call. It then waits while `is_free` is clear, and raises while `is_down`."""

    def __init__(self, name="hook", *, is_down=False, hangs=False):
        self.__name__, self.is_down, self.calls = name, is_down, []
        self.is_free = threading.Event()
        if not hangs:
            self.is_free.set()

    def __call__(self, subject):
        self.calls.append(subject)
        self.is_free.wait(60)
        if self.is_down:
            raise ConnectionError("down")


def calls_have_ended():
    return not any("on_request" in thread.name for thread in threading.enumerate())


def test_many_sweeps_at_once_tell_each_request_once(saver):
    opened = [Runner(question(saver)).start({}).pending[0].id for _ in range(10)]
    hooks = [Hook(), Hook()]
    runners = [Runner(question(saver), on_request=hooks) for _ in range(4)]
    assert at_once(*(runner.sweep for runner in runners)) == [[]] * 4
    assert [sorted(each.id for each in hook.calls) for hook in hooks] == [sorted(opened)] * 2


def start_and_hang(url, entered):
    def hook(pending):
        entered.set()
        threading.Event().wait()

    Runner(question(open_checkpointer(url)), on_request=hook, lease_seconds=1.2).start({})


def test_a_slow_hook_keeps_its_claim_until_its_process_dies(url, saver):
    def held_until():
        query = "SELECT held_until, DB_NOW AS now FROM agentkit_deliveries"
        return store_of(saver).database.read(lambda session: session.first(query))

    def sweep():
        runner.sweep()
        return hook.calls

    hook, entered = Hook(), PROCESSES.Event()
    runner = Runner(question(saver), on_request=hook)
    with process(start_and_hang, url, entered) as child:
        assert entered.wait(60)
        first_claim = held_until()["held_until"]
        wait_until(lambda: sweep() or held_until()["now"] > first_claim + 0.2)
        assert hook.calls == []
        os.kill(child.pid, signal.SIGKILL)
        exit_code(child)
    assert wait_until(sweep) == runner.inbox()


def test_a_sweep_leaves_a_request_to_the_worker_that_still_has_its_thread(memory):
    def beside(state):
        wait_until(runner.inbox)
        runner.sweep()
        return {"log": [len(hook.calls)]}

    hook = Hook()
    graph = side_by_side(ask=asking("go?"), beside=beside).compile(memory)
    runner = Runner(graph, on_request=hook)
    run = runner.start({})
    assert (run.values["log"], hook.calls) == ([0], run.pending)


def test_a_failing_target_backs_off_and_makes_no_other_repeat(saver, make_runner):
    clock, good, bad = Clock(), Hook("good"), Hook("bad", is_down=True)
    make_runner(question(saver), on_request=[bad, good], clock=clock).start({})
    other, counts = make_runner(question(saver), on_request=[good, bad], clock=clock), []
    for seconds in (0, 0, 1, 0.9, 1.1, 1.9, 2.1):
        clock.now += seconds
        other.sweep()
        counts.append(len(bad.calls))
    assert counts == [2, 2, 3, 3, 4, 4, 5]
    bad.is_down = False
    for _ in range(2):
        clock.now += 900
        other.sweep()
    assert (len(good.calls), len(bad.calls)) == (1, 6)


def test_a_rate_limit_is_waited_out(memory, web):
    clock = Clock()
    for _ in range(2):
        Runner(question(memory), clock=clock).start({})
    web.replies.append((429, "rate_limited", {"Retry-After": 30}))
    runner, counts = Runner(question(memory), on_request=Slack(web.url), clock=clock), []
    for seconds in (0, 1, 28, 1, 1000):
        clock.now += seconds
        runner.sweep()
        counts.append(len(web.posts))
    assert counts == [1, 2, 2, 3, 3]


def test_nobody_is_told_of_what_is_closed_and_pruning_leaves_nothing(saver):
    clock, hook = Clock(), Hook(is_down=True)
    clock.now = 1_000.0
    graph = refund_graph(Bank().refund, {"policy": ApprovalPolicy(expires_in=60)}).compile(saver)
    runner = Runner(graph, on_request=hook, clock=clock)
    answered, cancelled, _ = (runner.start({"amount": 1}).pending[0] for _ in range(3))
    runner.resume(answered.id, "reject")
    runner.cancel(cancelled.thread_id)
    clock.now += 61
    runner.sweep()
    assert len(hook.calls) == 3
    assert prune(saver, older_than=timedelta(0)).threads == 3
    assert not store_of(saver).database.read(lambda s: s.first("SELECT 1 FROM agentkit_deliveries"))


def test_a_tenants_sweep_tells_only_of_its_requests(saver):
    for tenant in ("acme", "globex", None):
        Runner(question(saver)).start({}, tenant=tenant)
    runner = Runner(question(saver), on_request=(hook := Hook()))
    runner.sweep(tenant="globex")
    assert [pending.tenant for pending in hook.calls] == ["globex"]
    runner.sweep()
    assert [pending.tenant for pending in hook.calls] == ["globex", "acme", None]


def test_a_hanging_target_holds_up_neither_an_async_sweep_nor_another_target(memory):
    stuck, good = Hook("stuck", hangs=True), Hook("good")
    runner = ViaAsync(Runner(question(memory), on_request=[stuck, good], lease_seconds=0.6))
    for _ in range(2):
        runner.start({}, defer=True)
    assert [run.status for run in runner.sweep()] == ["waiting"] * 2
    wait_until(lambda: len(good.calls) == 2)
    stuck.is_free.set()
    wait_until(calls_have_ended)
    runner.sweep()
    assert [len(stuck.calls), len(good.calls)] == [2, 2]


def test_a_sync_sweep_tells_of_everything_in_the_callers_thread(memory):
    def hook(pending):
        threads.append(threading.current_thread())

    threads = []
    for _ in range(12):
        Runner(question(memory)).start({})
    Runner(question(memory), on_request=hook, lease_seconds=0.003).sweep()
    assert threads == [threading.current_thread()] * 12


def test_one_tenants_rate_limit_silences_no_other(memory, web):
    for tenant in ("acme", "acme", "globex"):
        Runner(question(memory)).start({}, tenant=tenant)
    web.replies.append((429, "rate_limited", {"Retry-After": 30}))
    channels = {"acme": Slack(web.url), "globex": Hook()}
    Runner(question(memory), on_request=lambda pending: channels[pending.tenant](pending)).sweep()
    assert (len(web.posts), len(channels["globex"].calls)) == (1, 1)


def test_a_hanging_target_takes_a_bounded_number_of_threads(memory, caplog):
    stuck = Hook(hangs=True)
    runner = ViaAsync(Runner(question(memory), on_request=stuck, lease_seconds=0.05))
    while "skips hook until one of its 8 calls returns" not in caplog.text:
        Runner(question(memory)).start({})
        runner.sweep()
    assert 0 < len(stuck.calls) <= 8
    stuck.is_free.set()
    wait_until(calls_have_ended)


@pytest.mark.anyio
async def test_an_async_sweep_runs_an_async_hook_on_its_own_loop(memory):
    loops = []

    async def hook(pending):
        loops.append(asyncio.get_running_loop())

    await Runner(question(memory)).astart({})
    await Runner(question(memory), on_request=hook).asweep()
    assert loops == [asyncio.get_running_loop()]


def test_a_handover_fails_only_if_nobody_is_reached(memory, make_runner):
    first, second = Hook(is_down=True), Hook(is_down=True)
    node = make_escalation(pause=False, reason="Out of stock", notify=[first, second])
    runner = make_runner(side_by_side(RecoveryState, escalate=node).compile(memory))
    with pytest.raises(ConnectionError):
        runner.start({}, thread_id="t")
    second.is_down = False
    (record,) = runner.recover("t").values["escalations"]
    assert [(case["id"], case["thread_id"]) for case in second.calls] == [(record["id"], "t")] * 2


def test_an_alert_is_retried_as_it_was_and_only_where_it_failed(memory):
    def run(divisor):
        Runner(side_by_side(a=lambda _: {"log": [1 / divisor]}).compile(memory)).start({})

    with pytest.raises(ZeroDivisionError):
        run(0)
    good, bad = Hook(), Hook(is_down=True)
    monitor = Monitor(memory, on_alert=[bad, good])
    monitor.check()
    run(1)
    bad.is_down = False
    monitor.check()
    monitor.check()
    assert good.calls[0].id
    assert [vars(alert) for alert in bad.calls] == [vars(alert) for alert in good.calls] * 2


def test_a_wrong_hook_is_refused_at_once(memory):
    with pytest.raises(ConfigurationError, match=r"on_request takes a function.*Got a str\.$"):
        Runner(question(memory), on_request="http://127.0.0.1/hush")
    with pytest.raises(ConfigurationError, match=r"Runner\(on_request=\)"):
        make_escalation(notify=print)
