"""One worker: a checkpointer, a graph and a Runner of its own, and the faults that befall it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Any

from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl

from agentkit import Budget, Runner, open_checkpointer
from agentkit.store._checkpointer import store_of
from tests.generated.graphs import Release, State, build_graph, do_nothing
from tests.generated.operations import Cancel, CloseStream, Drain, Kill
from tests.generated.plans import has_notices, has_waits
from tests.generated.processes import Process

STREAMS = {"start": "stream", "resume": "stream_resume"}


@dataclass(frozen=True)
class Invocation:
    method: str
    arguments: tuple
    options: dict[str, Any]


@dataclass
class Outcome:
    """What the caller learned. `fault` is the one that struck, if any did."""

    invocation: Invocation
    error: BaseException | None = None
    fault: Kill | Cancel | CloseStream | Drain | None = None
    bystander_status: str | None = None
    has_run_away: bool = False


class Machine:
    def __init__(self, url, name, case, services, renaming):
        self._name, self._case, self._services = name, case, services
        self._saver = open_checkpointer(url, pool_size=2)
        self.database = store_of(self._saver).database
        self.process = Process(self.database)
        self._control = RunControl()  # shared by all its calls, as in a server
        self.graph, renamed = self._build(renaming)
        options = {"renamed": renamed} if renamed else {}
        if has_notices(case.steps) or has_waits(case.steps):
            options["on_request"] = self._tell
        self.runner = Runner(self.graph, name=name, max_recoveries=1, **options)

    def close(self):
        self._saver.close()

    def runner_that_hides(self, renaming):
        return Runner(self._build(renaming)[0], name=self._name)

    def call(self, invocation, is_async=False, fault=None, runner=None):
        outcome = Outcome(invocation)
        if isinstance(fault, CloseStream) and not _can_stream(invocation):
            fault = None
        stops_one_call = isinstance(fault, Cancel | CloseStream)
        with self._bystander(outcome) if stops_one_call else nullcontext():
            try:
                if is_async or isinstance(fault, Cancel):
                    asyncio.run(self._call_async(runner or self.runner, outcome, fault))
                else:
                    self._call_sync(runner or self.runner, outcome, fault)
            except (Exception, asyncio.CancelledError) as error:
                outcome.error = error
        outcome.has_run_away = self.process.has_run_away
        if isinstance(outcome.fault, Drain):
            self._control = RunControl()
        return outcome

    def _tell(self, request):
        with self.process.reaching_out():
            self._services.told.append(request)

    def _build(self, renaming):
        budget = Budget(calls=self._case.call_limit)
        release = Release(self._services, self.process, budget, renaming)
        return build_graph(self._case.steps, release, self._saver), release.renamed

    def _invoke(self, runner, method, invocation):
        # Nobody keeps the thread for long, so a longer wait would only slow a failure down.
        options = invocation.options | {"control": self._control, "wait": 10}
        return getattr(runner, method)(*invocation.arguments, **options)

    def _call_sync(self, runner, outcome, fault):
        invocation = outcome.invocation
        if not isinstance(fault, CloseStream):
            with self._armed(fault, outcome):
                self._invoke(runner, invocation.method, invocation)
            return
        with closing(self._invoke(runner, STREAMS[invocation.method], invocation)) as events:
            if all(event["type"] != "run" for event in islice(events, fault.after_events)):
                outcome.fault = fault

    async def _call_async(self, runner, outcome, fault):
        invocation = outcome.invocation
        if not isinstance(fault, CloseStream):
            task = asyncio.current_task()
            with self._armed(fault, outcome, task):
                await self._invoke(runner, f"a{invocation.method}", invocation)
            return
        stream = self._invoke(runner, f"a{STREAMS[invocation.method]}", invocation)
        async with aclosing(stream) as events:
            for _ in range(fault.after_events):
                if (await anext(events))["type"] == "run":
                    return
            outcome.fault = fault

    def _armed(self, fault, outcome, task=None):
        def trap(point, nth, strike):
            def spring():
                outcome.fault = fault
                strike()

            return self.process.trap(point, nth, spring)

        match fault:
            case Kill(at, nth):
                return trap(at, nth, self.process.kill)
            case Drain(nth):
                return trap("after commit", nth, self._control.request_drain)
            case Cancel(nth):
                loop = task.get_loop()
                return trap("after commit", nth, lambda: loop.call_soon_threadsafe(task.cancel))
        return nullcontext()

    @contextmanager
    def _bystander(self, outcome):
        """Another thread's call with the same control, which is in mid-run for the whole block."""
        has_begun, may_go_on = threading.Event(), threading.Event()

        def linger(state):
            has_begun.set()
            may_go_on.wait()

        builder = StateGraph(State).add_sequence([linger, do_nothing]).add_edge(START, "linger")
        runner = Runner(builder.compile(checkpointer=self._saver), name="bystander")
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(runner.start, {"message": "Hello"}, control=self._control)
            call.add_done_callback(lambda _: has_begun.set())
            has_begun.wait()
            try:
                yield
            finally:
                may_go_on.set()
            outcome.bystander_status = call.result().status


def _can_stream(invocation):
    return invocation.method in STREAMS and not invocation.options.get("defer")
