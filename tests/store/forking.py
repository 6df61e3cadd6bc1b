"""Programs that fork, each run in a process of its own: `forking.py NAME [URL]`."""

import asyncio
import gc
import os
import signal
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from agentkit import (
    CircuitBreaker,
    Corpus,
    Runner,
    WebSearch,
    Workers,
    open_checkpointer,
    resilient,
)
from tests.support.graphs import chain
from tests.support.servers import wait_until


def fork(work):
    """The child ends as a program does, with its finalisers."""
    if pid := os.fork():
        return pid
    signal.alarm(60)
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    sys.exit(0)


def succeed(*children):
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * len(children)


def in_background(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def echo(state):
    return {"log": state["log"][-1:]}


def hold(state):
    if state["log"] == ["hold"]:
        Path("holding").touch()
        wait_until(Path("go").exists)


def used_runner(url, **options):
    runner = Runner(chain(hold, echo).compile(checkpointer=open_checkpointer(url)), **options)
    use(runner, "first", 1)
    return runner


def use(runner, name, times=5):
    for n in range(times):
        word = f"{name}-{n}"
        assert runner.start({"log": [word]}, thread_id=word).values["log"] == [word] * 2
        assert asyncio.run(runner.astart({"log": [word]})).values["log"] == [word] * 2


def all_at_once(url):
    """Each fork comes while another thread is in the middle of its calls."""
    runner, stop = used_runner(url), threading.Event()

    def keep_busy():
        while not stop.is_set():
            runner.start({"log": ["busy"]})

    def child():
        assert runner.get("first-0").status == "done"
        use(runner, os.getpid())

    busy = in_background(keep_busy)
    children = [fork(child) for _ in range(4)]
    use(runner, "parent")
    stop.set()
    busy.join()
    succeed(*children)
    shared = [] if url == "memory" else children
    assert {runner.get(f"{name}-4").status for name in ["parent", *shared]} == {"done"}


def children_leave_connections_alone(url):
    import psycopg

    runners = [used_runner(url)]

    def backends():
        with psycopg.connect(url, application_name="counting") as connection:
            query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'parent'"
            return set(connection.execute(query))

    before = backends()
    succeed(
        fork(lambda: None),
        fork(runners[0].graph.checkpointer.close),
        fork(lambda: (runners.clear(), gc.collect())),
    )
    use(runners[0], "parent")
    assert backends() >= before > set()


def parent_exits_first(url):
    runner, parent = used_runner(url), os.getpid()

    def child():
        use(runner, "early", 1)
        Path("started").touch()
        wait_until(lambda: os.getppid() != parent)
        use(runner, "late", 1)
        os._exit(0)  # so that only what was committed counts

    fork(child)
    wait_until(Path("started").exists)
    use(runner, "parent", 1)


def child_renews_its_lease(url):
    runner = used_runner(url, lease_seconds=2)
    child = fork(lambda: runner.start({"log": ["hold"]}, thread_id="t"))
    wait_until(Path("holding").exists)
    time.sleep(3)
    status = runner.get("t").status
    Path("go").touch()
    succeed(child)
    assert status == "running"


def parents_lease_runs_out(url):
    runner = used_runner(url, lease_seconds=1)
    in_background(lambda: runner.start({"log": ["hold"]}, thread_id="t"))
    wait_until(Path("holding").exists)

    def child():
        wait_until(lambda: runner.start({"log": ["beat"]}) and runner.get("t").status == "stalled")

    fork(child)
    os._exit(0)


def slots_and_breakers():
    entered, ticking, go = threading.Event(), threading.Event(), threading.Event()

    def clock():
        if threading.current_thread() is not threading.main_thread():
            ticking.set()
            go.wait()
        return time.monotonic()

    def fail():
        with breaker.guard(failure=bool):
            raise OSError

    def child():
        assert limited(lambda: "free") == "free"
        assert breaker.state == "closed"

    limited = resilient(lambda work: work(), max_concurrency=1)
    breaker = CircuitBreaker(failure_threshold=1, clock=clock)
    in_background(lambda: limited(lambda: (entered.set(), go.wait())))
    in_background(fail)  # It stops in the clock, with the breaker's lock.
    assert entered.wait(60)
    assert ticking.wait(60)
    succeed(fork(child))


def corpus():
    Path("notes.md").write_text("# Tides\n\nThe tide turns at six.")
    notes, stop = Corpus("notes.md"), threading.Event()

    def keep_busy():
        while not stop.is_set():
            notes.refresh()

    def child():
        notes.refresh()
        assert len(notes.search("tide")) == 1
        os._exit(0)

    busy = in_background(keep_busy)
    for _ in range(10):
        succeed(fork(child))
    stop.set()
    busy.join()


def workers():
    runner, handing = used_runner("shop.db", name="shop"), Workers()

    def hand_over():
        for _ in range(20):
            handing.start(runner, {"log": ["queued"]})

    hand_over()
    children = [fork(hand_over) for _ in range(2)]
    hand_over()
    succeed(*children)
    with handing.app.connection_for_read() as connection:
        assert connection.default_channel.client.llen("agentkit.shop") == 80


def web_search():
    ports = []

    class KeepAlive(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            ports.append(self.client_address[1])
            self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n{"results": []}')

    server = ThreadingHTTPServer(("127.0.0.1", 0), KeepAlive)
    in_background(server.serve_forever)
    web = WebSearch("made-up", base_url=f"http://127.0.0.1:{server.server_port}")
    web.search("before")
    succeed(fork(lambda: web.search("child")))
    web.search("after")
    assert ports[0] == ports[2] != ports[1]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
