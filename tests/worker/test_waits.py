"""Events and timers on workers."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from agentkit import Chat, Runner
from tests.support.chats import desk, reply
from tests.support.host import hosting
from tests.support.parcels import parcel_graph
from tests.support.servers import wait_until
from tests.worker.sleepers import runners

KINDS = ("fixed", "rebuilt")


def lines(name):
    return sorted(Path(name).read_text().split()) if Path(name).exists() else []


def test_two_workers_fire_each_timer_once_and_run_on_after_an_event(workers, database):
    threads, told = [], []
    for kind in KINDS:
        parcels, refunds = runners(database, kind)
        for amount in range(4):
            threads.append((parcels, parcels.start({"amount": amount, "seconds": 1}).thread_id))
            (request,) = refunds.start({"amount": amount}).pending
            told += [f"{request.id}-None", f"{request.id}-reminder"]
        threads.append((parcels, parcels.start({}, thread_id=kind).thread_id))
        assert workers.signal(parcels, kind, "packed", {"boxes": 2}).status == "running"
    assert workers.signal(parcels, "later", "packed", {"boxes": 2}) is None

    with ExitStack() as stack:
        command = [sys.executable, "-m", "tests.worker.sleepers"]
        both = [stack.enter_context(subprocess.Popen(command)) for _ in range(2)]
        for process in both:
            stack.callback(process.kill)
        wait_until(lambda: all(runner.get(each).status == "done" for runner, each in threads))
        wait_until(lambda: {*lines("told")} == {*told})
    assert lines("undone") == [f"{kind}-{amount}" for kind in KINDS for amount in range(4)]
    assert lines("told") == sorted(told)
    assert parcels.get("rebuilt").values["log"] == [2]


def test_a_signal_message_that_comes_twice_counts_once(workers, memory):
    workers.add(runner := Runner(parcel_graph().compile(memory), name="parcels"))

    def send(thread_id):
        arguments = ("parcels", thread_id, "packed", {"boxes": 2})
        workers.app.tasks["agentkit.signal"].apply(arguments, task_id="m1")

    runner.start({}, thread_id="t")
    send("t")
    assert runner.get("t").status == "done"
    runner.start({}, thread_id="t")
    send("t")
    assert runner.get("t").status == "waiting"
    send("later")
    assert runner.start({}, thread_id="later").status == "done"


def test_the_server_leaves_the_work_after_an_event_to_a_worker(workers, memory):
    (runner := Runner(parcel_graph().compile(memory), name="parcels")).start({}, thread_id="t")
    with hosting(runner, workers=workers) as client:
        reply = client().post(
            "/threads/t/signal", json={"event": "packed", "payload": {"boxes": 2}}
        )
    assert reply.json()["status"] == "running"
    with workers.app.connection_for_read() as broker:
        assert broker.SimpleQueue("agentkit.parcels").get(timeout=30).payload[0] == ["parcels", "t"]


def test_the_server_leaves_a_chat_to_a_worker_and_keeps_a_persons_part_itself(workers, memory):
    with hosting(runner := desk(memory), workers=workers) as client:

        def send(text):
            sent = client("customer").post("/threads/t/messages", json={"text": text}).json()
            return sent["status"], sent["reply"]

        assert send("help") == ("running", "")
        request = runner.recover("t").takeover
        assert send("Hello?") == ("done", "")
        assert client().answer(vars(request), reply("Hi")).json()["status"] == "done"
    assert [m.text for m in Chat(runner).history("t")] == ["help", "One moment.", "Hello?", "Hi"]
