"""Real worker processes, over real Redis and Postgres."""

import signal
from pathlib import Path

import httpx
import pytest

from agentkit import ConfigurationError, Corpus, Monitor, Runner, Workers, build_research_system
from agentkit.serve import create_app
from tests.cli.conftest import HANDBOOK, Command
from tests.support.graphs import chain
from tests.support.host import hosting
from tests.support.servers import wait_until
from tests.support.web import serving
from tests.support.worker import lines
from tests.worker.shop import expiring, shop, slow, speaking


def test_200_refunds_survive_a_kill_a_freeze_and_a_lost_broker(launch, workers, database, redis):
    killed, frozen, _ = launch("shop", count=3)
    runner = shop(database)
    for amount in range(200):
        workers.start(runner, {"amount": amount}, thread_id=f"t{amount}")
    wait_until(lambda: len(runner.inbox(limit=200)) == 200)
    requests = runner.inbox(limit=200)

    def approve(some):
        for request in some:
            assert workers.resume(runner, request.id, "approve").status == "running"

    approve(requests[:40])
    for worker in (killed, frozen):
        Path(f"hold-{worker.pid}").touch()
    approve(requests[40:120])
    wait_until(lambda: len([*Path().glob("held-*")]) == 2)
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    approve(requests[120:180])
    redis.stop()
    approve(requests[180:183])
    redis.start()
    approve(requests[183:])

    def all_at_rest():
        return Monitor(database).health().graphs["shop"].unfinished == 0

    wait_until(all_at_rest, 120)
    Path(f"hold-{frozen.pid}").unlink()
    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: "LeaseLostError" in frozen.log())
    unknown = runner.inbox()
    assert len(unknown) >= 2
    for request in unknown:  # as a person would, from the bank's records
        assert request.kind == "outcome_unknown"
        was_paid = str(request.value["args"]["amount"]) in lines("bank")
        workers.resume(runner, request.id, "done" if was_paid else "retry")
    wait_until(all_at_rest)

    assert {runner.get(f"t{amount}").status for amount in range(200)} == {"done"}
    assert sorted(map(int, lines("bank"))) == [*range(200)]


def test_sigterm_drains_at_a_step_and_another_worker_goes_on(launch, workers, database):
    [first], runner = launch("slow"), slow(database)
    workers.start(runner, {"log": ["a"]}, thread_id="t")
    wait_until(lambda: lines("entered"))
    first.terminate()
    wait_until(lambda: "Draining" in first.log())
    Path("go").touch()
    assert first.wait(60) == 0
    assert runner.get("t").values["log"] == ["a", "first"]

    launch("slow")
    wait_until(lambda: runner.get("t").status == "done")
    assert (runner.get("t").values["log"], len(lines("entered"))) == (["a", "first", "second"], 1)


def test_a_worker_whose_tasks_all_end_while_redis_is_down_comes_back(
    launch, workers, database, redis
):
    [worker], runner = launch("slow", concurrency=1), slow(database)
    workers.start(runner, {"log": ["a"]})
    wait_until(lambda: lines("entered"))
    redis.stop()
    Path("go").touch()
    wait_until(lambda: "Couldn't ack" in worker.log())
    redis.start()
    workers.start(runner, {"log": ["b"]}, thread_id="later")
    wait_until(lambda: runner.get("later").status == "done")


def test_without_an_opt_in_a_killed_node_waits_for_someone_to_ask(launch, workers, database):
    [first], runner = launch("slow"), slow(database)
    message = {"args": ("slow", {"log": ["a"]}), "kwargs": {"thread_id": "t"}, "task_id": "m1"}
    workers.app.send_task("agentkit.start", queue="agentkit.slow", **message)
    wait_until(lambda: lines("entered"))
    first.kill()
    wait_until(runner.stalled)
    Path("go").touch()

    [second] = launch("slow")
    workers.app.send_task("agentkit.start", queue="agentkit.slow", **message)  # a redelivery
    wait_until(lambda: "'t' of slow is stalled" in second.log())
    assert len(lines("entered")) == 1
    workers.recover(runner, "t")
    wait_until(lambda: runner.get("t").status == "done")
    assert runner.get("t").values["log"] == ["a", "first", "second"]

    workers.start(runner, {"log": ["fail"]})
    wait_until(lambda: "ValueError: password=***" in second.log())
    assert "hunter22" not in second.log()


def test_repeated_messages_from_another_service_pay_once(launch, workers, database):
    [worker], runner = launch("shop", sweep_seconds=600), shop(database)

    def twice(task, *args, **kwargs):
        for _ in range(2):
            workers.app.send_task(task, ("shop", *args), kwargs, queue="agentkit.shop")

    twice("agentkit.start", {"amount": 7}, idempotency_key="order-7")
    wait_until(lambda: worker.log().count("is waiting") == 2)
    [request] = runner.inbox()
    twice("agentkit.resume", request.id, "approve", by="ana")
    wait_until(lambda: worker.log().count("is done") == 2)
    assert lines("bank") == ["7"]


def test_the_command_line_hands_research_to_a_worker(launch):
    agentkit = Command()
    Path("handbook.md").write_text(HANDBOOK)
    asking = ("research", "When are refunds paid?", "--corpus", "handbook.md", "--queue")
    thread = agentkit(*asking).stdout.strip()
    assert "is running" in agentkit("show", thread).stdout
    [worker] = launch()
    wait_until(lambda: "is waiting" in worker.log())
    request = agentkit.json("show", thread)["pending"][0]["id"]
    assert agentkit.json("approve", request, "--queue")["status"] == "running"
    wait_until(lambda: "is done" in worker.log())
    assert "five working days" in agentkit.json("show", thread)["report"]
    assert "Leave out --yes" in agentkit.error(*asking, "--yes")


def test_a_worker_writes_the_file_of_a_report_that_its_sweep_finds_approved(launch, database):
    agentkit = Command()
    Path("handbook.md").write_text(HANDBOOK)
    asking = ("research", "When are refunds paid?", "--corpus", "handbook.md", "--out", "r.md")
    request = agentkit.json(*asking)["pending"][0]["id"]
    graph = build_research_system(search=Corpus("handbook.md"), checkpointer=database)
    Runner(graph).resume(request, "approve", defer=True)  # No message tells a worker of it.
    [worker] = launch()
    wait_until(lambda: "is done" in worker.log())
    assert "five working days" in Path("r.md").read_text()


def test_the_server_hands_the_work_after_an_answer_to_a_worker(launch, workers, database):
    runner = shop(database)
    request = runner.start({"amount": 7}).pending[0]
    with serving(create_app(runner, workers=workers)) as url:
        answered = httpx.post(f"{url}/inbox/{request.id}", json={"answer": "approve"})
    assert (answered.json()["status"], lines("bank")) == ("running", [])
    launch("shop")
    wait_until(lambda: runner.get(request.thread_id).status == "done")


def test_a_client_follows_a_run_on_a_worker_which_has_the_threads_own_options(
    launch, workers, database
):
    runner = speaking(database)
    with hosting(runner, workers=workers) as client:
        lead, body = client("lead@north"), {"input": {"log": []}, "thread_id": "t"}
        with lead.following("/runs/stream", body) as events:
            seen = next(events)
        [worker] = launch("speaking")
        with lead.following("/threads/t/events", params={"after": seen["id"]}) as events:
            said, _, end = events
    assert (said["data"], end["status"]) == (["north", worker.pid], "done")


def test_a_worker_without_a_threads_options_leaves_it_queued(launch, workers, database):
    runner = shop(database)
    (request,) = runner.start({"amount": 7}, config={"configurable": {"account": "north"}}).pending
    workers.resume(runner, request.id, "approve")
    [worker] = launch("shop")
    wait_until(lambda: "options=" in worker.log())
    assert (runner.get(request.thread_id).status, lines("bank")) == ("running", [])


def test_a_workers_sweep_applies_expiries(launch, database):
    thread_id = expiring(database).start({"amount": 7}).thread_id
    launch("expiring")
    wait_until(lambda: expiring(database).get(thread_id).status == "done")
    assert "expired" in [entry.event for entry in expiring(database).audit(thread_id)]


@pytest.mark.parametrize("broker", [None, "localhost:6379", "redis://:pass/word@127.0.0.1:1"])
def test_a_missing_or_malformed_broker_is_refused_and_not_shown(broker):
    with pytest.raises(ConfigurationError, match=r"^Workers need a broker") as refused:
        Workers(broker)
    assert "word@" not in str(refused.value)


def test_another_apps_broker_is_not_used(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://127.0.0.1:2/0")
    app = Workers("redis://127.0.0.1:1/0").app
    assert (app.connection_for_read().port, app.connection_for_write().port) == (1, 1)


def test_a_worker_that_cannot_go_on_exits_with_an_error(monkeypatch, redis):
    monkeypatch.setenv("AGENTKIT_BROKER_URL", redis.url.replace("redis:", "sentinel:"))
    assert "Error: The worker stopped" in Command()("worker", status=1).stderr


def test_a_start_message_gives_earlier_work_its_context(workers, memory):
    def sign(state, runtime):
        return {"log": [runtime.context["tenant"]]}

    runner = Runner(chain(sign).compile(memory), name="signing")
    workers.add(runner, options=lambda thread_id: {"context": {"tenant": "acme"}})
    runner.start({"log": [1]}, thread_id="t", defer=True)
    workers.app.tasks["agentkit.start"].apply(("signing", {"log": [2]}), {"thread_id": "t"})
    assert runner.get("t").values["log"] == [1, "acme", 2, "acme"]
